package jetstream

import (
	"slices"
	"sort"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/books"
)

// state is all that is known of a queue after the message At of its log. It
// changes only in apply, which reads no clock and ranges over no map, so every
// client comes to the same state. Its JSON form is the snapshot.
type state struct {
	At uint64 `json:"at"`
	// Snapshot is the last snapshot's place in the log, and Since the bytes of steps after it.
	Snapshot uint64 `json:"snapshot,omitempty"`
	Since    int    `json:"since,omitempty"`

	Books  books.Books   `json:"books"`
	Shapes []books.Shape `json:"shapes,omitempty"`
	Ended  bool          `json:"ended,omitempty"`

	Waiting      []*item `json:"waiting,omitempty"`
	WaitingBytes int64   `json:"waiting_bytes,omitempty"`

	Members []*member `json:"members,omitempty"`
	// Turn is the index of the member to deal to next. Count is the last number given to a ticket or a drain.
	Turn  int    `json:"turn,omitempty"`
	Count uint64 `json:"count,omitempty"`

	// Takers are the shares of the --no-wait readers that have had a batch; see nowait.go.
	Takers []frame.ID `json:"takers,omitempty"`

	Handovers []handover `json:"estates,omitempty"`
	// Trash lists needless chunks that departed members have not deleted. Littered lists the members that died, and so
	// may have uploaded chunks that are in no step.
	Trash    []uint64   `json:"trash,omitempty"`
	Littered []frame.ID `json:"littered,omitempty"`
}

// blob is bytes in the stream of chunks.
type blob struct {
	Owner  frame.ID `json:"owner"`
	Chunks []uint64 `json:"chunks,omitempty"`
	Size   int64    `json:"size"`
}

// item is a batch. Its blob is its frames.
type item struct {
	blob
	Place frame.Place `json:"place"`
	Empty bool        `json:"empty,omitempty"`
	Shape int         `json:"shape,omitempty"`

	Ticket  queue.Ticket `json:"ticket,omitempty"`
	Alone   bool         `json:"alone,omitempty"`
	Suspect bool         `json:"suspect,omitempty"`
	Trying  bool         `json:"trying,omitempty"`
	Tries   int          `json:"tries,omitempty"`
	// Dead tells the batch's next reader to move it to the dead queue, and to pass on an empty batch.
	Dead bool `json:"dead,omitempty"`
}

type note struct {
	frame.Note
	Data blob `json:"data"`
}

// handover is what a reader leaves to the next one. It has batches only if the notes hold records, or a window failed.
type handover struct {
	Notes []note  `json:"notes"`
	Items []*item `json:"items,omitempty"`
}

// member is a writer or a reader.
type member struct {
	ID    frame.ID      `json:"id"`
	N     uint64        `json:"n"` // of its last message
	Lease time.Duration `json:"lease"`
	Trash []uint64      `json:"trash,omitempty"` // chunks that it is to delete

	Writer  bool         `json:"writer,omitempty"`
	Shape   int          `json:"shape,omitempty"`
	Refused string       `json:"refused,omitempty"`
	Lanes   []frame.Lane `json:"lanes,omitempty"` // of its last announcement

	Reader      *readerTerms `json:"reader,omitempty"`
	Active      bool         `json:"active,omitempty"` // else it stands by
	Late        bool         `json:"late,omitempty"`
	EndWasTaken bool         `json:"second,omitempty"` // it came after another reader had taken the end
	Credit      int          `json:"credit,omitempty"`
	Inherited   []*item      `json:"legacy,omitempty"` // inherited, and not yet dealt
	Held        []*item      `json:"held,omitempty"`   // by ticket
	Notes       []note       `json:"notes,omitempty"`
	// Drain is the drain that the reader was given after its last batch, if any.
	Drain   uint64 `json:"drain,omitempty"`
	Drained bool   `json:"drained,omitempty"`
}

type readerTerms struct {
	Exclusive     bool     `json:"exclusive,omitempty"`
	MaxDeliveries int      `json:"max_deliveries"`
	Share         frame.ID `json:"share,omitempty"`
}

func holds(notes []note) bool {
	return slices.ContainsFunc(notes, func(n note) bool { return n.Holds })
}

func (e handover) holds() bool { return holds(e.Notes) || len(e.Items) > 0 }

func (s *state) member(id frame.ID) *member {
	for _, m := range s.Members {
		if m.ID == id {
			return m
		}
	}
	return nil
}

// after returns the index in Held of the first ticket above t.
func (m *member) after(t queue.Ticket) int {
	return sort.Search(len(m.Held), func(i int) bool { return m.Held[i].Ticket > t })
}

func (m *member) held(t queue.Ticket) *item {
	if i := m.after(t) - 1; i >= 0 && m.Held[i].Ticket == t {
		return m.Held[i]
	}
	return nil
}

// settle moves the queue on after some steps: it admits readers, deals batches, and gives out drains and the end.
func (s *state) settle() {
	s.admit()
	s.deal()
	if !s.Books.Finished() || len(s.Waiting) > 0 {
		return
	}
	readers, done := 0, !slices.ContainsFunc(s.Handovers, handover.holds)
	for _, m := range s.Members {
		if !m.Active {
			continue
		}
		if m.Drain == 0 && len(m.Inherited) == 0 && !s.Ended {
			s.Count++
			m.Drain = s.Count
		}
		readers++
		done = done && m.Drained && len(m.Held) == 0 && !holds(m.Notes)
	}
	if done && readers > 0 && !s.Ended {
		s.Ended, s.Books.EndWaits = true, true
		s.admit()
	}
}

// admit starts the readers that need not stand by, in the order of their arrival, and gives each a handover.
func (s *state) admit() {
	for _, m := range s.Members {
		if m.Reader == nil || m.Active {
			continue
		}
		if !s.Ended && slices.ContainsFunc(s.Members, func(o *member) bool { return o.Active && (o.Reader.Exclusive || m.Reader.Exclusive) }) {
			continue
		}
		m.Active = true
		// A reader that stood by until the end inherits nothing: the files that the notes describe are still the last
		// reader's.
		if len(s.Handovers) > 0 && s.Ended == m.Late {
			i := slices.IndexFunc(s.Handovers, handover.holds)
			if i < 0 {
				i = len(s.Handovers) - 1
			}
			m.Notes, m.Inherited = s.Handovers[i].Notes, s.Handovers[i].Items
			s.Handovers = slices.Delete(s.Handovers, i, i+1)
		}
	}
}

// deal gives batches to the readers that have credit, round robin.
func (s *state) deal() {
	for i, passed := s.Turn, 0; passed < len(s.Members); i++ {
		i %= len(s.Members)
		m := s.Members[i]
		var it *item
		switch {
		case !m.Active || m.Credit <= 0:
		case len(m.Inherited) > 0:
			it, m.Inherited = m.Inherited[0], m.Inherited[1:]
		case len(s.Waiting) > 0:
			it, s.Waiting[0] = s.Waiting[0], nil
			s.Waiting, s.WaitingBytes = s.Waiting[1:], s.WaitingBytes-it.Size
		}
		if it == nil {
			passed++
			continue
		}
		s.Count++
		it.Ticket = queue.Ticket(s.Count)
		m.Held, m.Credit, m.Drain, m.Drained = append(m.Held, it), m.Credit-1, 0, false
		s.Turn, passed = i+1, 0
		if id := m.Reader.Share; id != 0 && s.Books.Expected() != frame.Forever && !slices.Contains(s.Takers, id) {
			s.Takers = append(s.Takers, id)
		}
	}
}

// remove takes a member out. Its batches go back to the queue, or into a handover with its notes.
func (s *state) remove(m *member, how leave) {
	s.Members = slices.DeleteFunc(s.Members, func(o *member) bool { return o == m })
	s.Trash = append(s.Trash, m.Trash...)
	s.Books.EndWaits = s.Books.EndWaits && (!how.Clean || !m.Active)
	if !how.Clean {
		s.Littered = append(s.Littered, m.ID)
	}
	suspicious, unexplained, inWindow := !how.Clean, !how.Clean, false
	if f := how.Failure; f != nil && m.Reader != nil {
		suspicious, unexplained, inWindow = f.Suspicious(), f.Blame == nil, f.InWindow() && !how.Version1
		s.judge(m, f, !how.Version1)
	}
	for _, it := range m.Held {
		if it.Trying && unexplained && !it.Dead {
			it.Tries++
			if it.Tries >= m.Reader.MaxDeliveries {
				it.Dead = true
				s.Books.Dead++
			}
		}
		it.Ticket, it.Trying, it.Alone, it.Suspect = 0, false, true, !it.Dead && (it.Suspect || suspicious)
	}
	items := slices.Concat(m.Held, m.Inherited)
	if holds(m.Notes) || inWindow && len(m.Notes) > 0 {
		s.Handovers = append(s.Handovers, handover{m.Notes, items})
		return
	}
	if len(m.Notes) > 0 {
		s.Handovers = append(s.Handovers, handover{Notes: m.Notes})
	}
	s.Waiting = slices.Insert(s.Waiting, 0, items...)
	for _, it := range items {
		s.WaitingBytes += it.Size
	}
}

// judge enters a reader's failure in the books, and carries out their verdict on the blamed batch.
func (s *state) judge(m *member, f *queue.Failure, mayDefer bool) {
	others := mayDefer && len(s.Waiting)+len(m.Held) > 1
	verdict := s.Books.Judge(f, m.Reader.MaxDeliveries, others && !m.Reader.Exclusive && !holds(m.Notes))
	switch it := m.held(f.Ticket); {
	case it == nil || it.Dead:
	case verdict == books.Bury:
		it.Dead = true
		s.Books.Dead++
	case verdict == books.Defer:
		m.Held = slices.DeleteFunc(m.Held, func(other *item) bool { return other == it })
		it.Ticket, it.Trying = 0, false
		s.Waiting, s.WaitingBytes = append(s.Waiting, it), s.WaitingBytes+it.Size
	}
}

// blobs yields every blob that the queue still needs.
func (s *state) blobs(yield func(blob) bool) {
	all := append([]handover{{Items: s.Waiting}}, s.Handovers...)
	for _, m := range s.Members {
		all = append(all, handover{m.Notes, m.Held}, handover{Items: m.Inherited})
	}
	for _, e := range all {
		for _, it := range e.Items {
			if !yield(it.blob) {
				return
			}
		}
		for _, n := range e.Notes {
			if !yield(n.Data) {
				return
			}
		}
	}
}

// waitsFor tells the user what an idle queue waits for.
func (s *state) waitsFor() string {
	if slices.ContainsFunc(s.Handovers, handover.holds) {
		return s.Books.Trials.Explain("a reader to take over the open windows of one that has gone")
	}
	return s.Books.Waiting()
}
