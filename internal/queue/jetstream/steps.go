package jetstream

import (
	"slices"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/books"
)

// message is some steps of one member. It takes effect only if N is that member's next number. So it can be sent twice
// without harm, and a member whose lease has passed changes nothing. A message with no steps renews the lease.
type message struct {
	Member frame.ID `json:"member"`
	N      uint64   `json:"n"`
	Steps  []step   `json:"steps,omitempty"`
}

// step has one field set, except that ResetsTries goes with Passed.
type step struct {
	Join   *join     `json:"join,omitempty"`
	Leave  *leave    `json:"leave,omitempty"`
	Expire *expire   `json:"expire,omitempty"`
	Swept  int       `json:"swept,omitempty"`  // the member has deleted this many chunks of its Trash
	Purged *frame.ID `json:"purged,omitempty"` // all chunks of that member have been deleted

	Announce *announce `json:"announce,omitempty"`
	Commit   *item     `json:"commit,omitempty"`
	Finish   *finish   `json:"finish,omitempty"`

	Read   *readerTerms `json:"read,omitempty"`
	Credit int          `json:"credit,omitempty"`
	Try    queue.Ticket `json:"try,omitempty"`
	Passed queue.Ticket `json:"passed,omitempty"`
	Ack    *ack         `json:"ack,omitempty"`

	// ResetsTries starts the passed batch's count of tries again. Version 1 leaves it out, as its clients would ignore it.
	ResetsTries bool `json:"absolves,omitempty"`
}

type join struct {
	Lease  time.Duration `json:"lease"`
	Writer bool          `json:"writer,omitempty"`
}

type leave struct {
	Clean   bool           `json:"clean,omitempty"`
	Failure *queue.Failure `json:"failure,omitempty"`
	// Version1 says that the batches go back by the rules of version 1, so that older clients come to the same state.
	Version1 bool `json:"plain,omitempty"`
}

// expire ends the lease of a member, unless the member has sent another message after number N.
type expire struct {
	Member frame.ID `json:"member"`
	N      uint64   `json:"n"`
}

type announce struct {
	Options queue.WriterOptions `json:"options"`
	Header  frame.Header        `json:"header"`
	// Keep has the indexes of the lanes in the writer's last announcement that still apply. Header has only the new
	// lanes.
	Keep frame.Ranges `json:"keep,omitempty"`
}

type finish struct {
	Feeds []frame.Feed `json:"feeds,omitempty"`
	End   frame.End    `json:"end"`
}

type ack struct {
	Tickets frame.Ranges `json:"tickets,omitempty"`
	Drain   uint64       `json:"drain,omitempty"`
	Buried  []uint64     `json:"buried,omitempty"`
	Notes   []note       `json:"notes,omitempty"`
}

func (s *state) apply(msg message) {
	m := s.member(msg.Member)
	if m == nil && msg.N == 1 && len(msg.Steps) > 0 && msg.Steps[0].Join != nil {
		j := msg.Steps[0].Join
		m = &member{ID: msg.Member, Lease: j.Lease, Writer: j.Writer}
		s.Members = append(s.Members, m)
	}
	if m == nil || msg.N != m.N+1 {
		return
	}
	m.N++
	m.Trash, s.Trash = append(m.Trash, s.Trash...), nil
	for _, st := range msg.Steps {
		if st.Leave != nil {
			s.remove(m, *st.Leave)
			break
		}
		s.take(m, st)
	}
	s.settle()
}

func (s *state) take(m *member, st step) {
	switch {
	case st.Expire != nil:
		if o := s.member(st.Expire.Member); o != nil && o != m && o.N == st.Expire.N {
			s.remove(o, leave{})
		}
	case st.Swept > 0:
		m.Trash = m.Trash[min(st.Swept, len(m.Trash)):]
	case st.Purged != nil:
		s.Littered = slices.DeleteFunc(s.Littered, func(id frame.ID) bool { return id == *st.Purged })

	case st.Announce != nil && m.Refused == "":
		s.announce(m, st.Announce)
	case st.Commit != nil:
		s.commit(m, st.Commit)
	case st.Finish != nil && (m.Refused == "" || st.Finish.End.Status != frame.Complete):
		s.Books.Finish(&frame.Header{Feeds: st.Finish.Feeds}, st.Finish.End)

	case st.Read != nil && m.Reader == nil:
		m.Reader, m.Late, m.EndWasTaken = st.Read, s.Ended, s.Ended && !s.Books.EndWaits
	case st.Credit > 0:
		m.Credit += st.Credit
	case st.Try > 0:
		if it := m.held(st.Try); it != nil {
			it.Trying = true
		}
	case st.Passed > 0:
		if it := m.held(st.Passed); it != nil {
			it.Trying, it.Suspect = false, false
			if st.ResetsTries {
				it.Tries = 0
			}
		}
	case st.Ack != nil:
		s.acknowledge(m, st.Ack)
	}
}

func (s *state) announce(m *member, a *announce) {
	m.Lanes = a.lanes(m.Lanes)
	a.Header.Lanes = m.Lanes
	if err := s.Books.Announce(a.Options, &a.Header); err != nil {
		m.Refused = err.Error()
		return
	}
	m.Shape = books.Intern(&s.Shapes, books.ShapeOf(&a.Header))
}

func (s *state) commit(m *member, c *item) {
	fresh := false
	if m.Refused == "" {
		var err error
		fresh, err = s.Books.Admit(c.Place, c.Empty)
		if err != nil {
			m.Refused = err.Error()
		}
	}
	if !fresh {
		m.Trash = append(m.Trash, c.Chunks...)
		return
	}
	s.Waiting = append(s.Waiting, &item{blob: c.blob, Place: c.Place, Shape: m.Shape})
	s.WaitingBytes += c.Size
}

func (s *state) acknowledge(m *member, a *ack) {
	m.Held = slices.DeleteFunc(m.Held, func(it *item) bool {
		done, _ := a.Tickets.Has(frame.Range{From: uint64(it.Ticket), To: uint64(it.Ticket) + 1})
		if done {
			s.Books.Acknowledge(it.Place)
			m.Trash = append(m.Trash, it.Chunks...)
		}
		return done
	})
	for i, n := range a.Notes {
		if j := slices.IndexFunc(m.Notes, func(old note) bool { return old.Name() == n.Name() }); n.At > 0 && j >= 0 {
			old := m.Notes[j].Data
			a.Notes[i].At, a.Notes[i].Data = 0, blob{n.Data.Owner, slices.Concat(old.Chunks, n.Data.Chunks), old.Size + n.Data.Size}
			m.Notes = slices.Concat(m.Notes[:j], m.Notes[j+1:])
		}
	}
	for _, n := range m.Notes {
		m.Trash = append(m.Trash, n.Data.Chunks...)
	}
	m.Notes = a.Notes
	s.Books.Buried(a.Buried)
	m.Drained = m.Drained || a.Drain > 0 && a.Drain == m.Drain
}
