package books

import (
	"slices"
	"strconv"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
)

const (
	// maxUnvouched is how many batches or windows may be given up on while the pipeline has never been seen to work. If
	// more than that fail, the pipeline is probably at fault, and not the records.
	maxUnvouched = 2
	// maxSuspects bounds the stored suspects. The oldest is forgotten first, and its count of tries starts again.
	maxSuspects = 64
)

// Trials is what a queue knows of the records that its readers' tools have failed on.
type Trials struct {
	// Last is the last reader's error, until another finishes a batch.
	Last     string    `json:"last,omitempty"`
	Suspects []Suspect `json:"suspects,omitempty"`
	// Vouched is the place of the last failure of a tool that had first got through other records.
	Vouched frame.Place `json:"vouched,omitzero"`
	// Windows counts the windows that the queue has given up on.
	Windows uint64 `json:"windows,omitempty"`
}

// Suspect is a batch or a window that a tool has failed on.
type Suspect struct {
	Place  frame.Place    `json:"place,omitzero"`
	Window frame.WindowID `json:"window,omitzero"`
	Tries  int            `json:"tries"`
	// Vouched says that the pipeline has been seen to work on other records, so it is not simply broken.
	Vouched  bool `json:"vouched,omitempty"`
	Deferred bool `json:"deferred,omitempty"`
	// Dead is the number of a window that the queue has given up on.
	Dead uint64 `json:"dead,omitempty"`
	// Buried says that the suspect is in the dead queue.
	Buried bool `json:"buried,omitempty"`
}

// Verdict is what a back end is to do with the batch of a Failure's Ticket.
type Verdict int

// The verdicts.
const (
	Retry Verdict = iota
	// Defer moves the batch behind all waiting batches, which will show whether the pipeline works at all.
	Defer
	// Bury moves the batch to the dead queue.
	Bury
)

// Judge enters a reader's failure, and decides what becomes of the blamed batch. limit is the number of tries that a
// batch or a window gets. canDefer says that other batches are waiting, and may overtake the blamed one.
func (b *Books) Judge(f *queue.Failure, limit int, canDefer bool) Verdict {
	t := &b.Trials
	t.Last = f.Message
	if f.Blame == nil || f.Blame.Own() {
		return Retry
	}
	if f.Blame.Worked {
		t.Vouched = f.Blame.Place
		t.vouchForAll()
	}
	var s *Suspect
	switch {
	case f.InWindow():
		// As with a batch, a failure counts as a try only once windows go through the pipeline one at a time.
		alone := len(t.windows()) > 0
		s = t.suspect(frame.Place{}, f.Blame.Window)
		b.Version++
		if !alone {
			s.Vouched = f.Blame.Worked
			return Retry
		}
	case f.Ticket != 0:
		s = t.suspect(f.Blame.Place, frame.WindowID{})
	default:
		return Retry
	}
	s.Tries++
	s.Vouched = s.Vouched || t.Vouched.Overlaps(f.Blame.Place)
	switch {
	case s.Tries < limit || s.Dead > 0 || f.Blame.Unread && !s.Vouched:
		return Retry
	case !s.Vouched && !s.Deferred && canDefer && !f.InWindow():
		s.Deferred = true
		return Defer
	case !s.Vouched && t.countUnvouched() > maxUnvouched:
		t.Last += "; it fails on all that it is given, so the queue gives up on no more"
		return Retry
	case f.InWindow():
		t.Windows++
		s.Dead = t.Windows
		b.Dead++
		return Retry
	}
	s.Buried = true
	return Bury
}

func (t *Trials) suspect(place frame.Place, window frame.WindowID) *Suspect {
	i := slices.IndexFunc(t.Suspects, func(s Suspect) bool { return !s.Buried && s.Place == place && s.Window == window })
	if i < 0 {
		t.Suspects = append(t.Suspects[max(0, len(t.Suspects)+1-maxSuspects):], Suspect{Place: place, Window: window})
		i = len(t.Suspects) - 1
	}
	return &t.Suspects[i]
}

// vouchForAll is called once the pipeline is seen to work. Buried suspects were kept only for countUnvouched.
func (t *Trials) vouchForAll() {
	t.Suspects = slices.DeleteFunc(t.Suspects, func(s Suspect) bool { return s.Buried })
	for i := range t.Suspects {
		t.Suspects[i].Vouched = true
	}
}

// countUnvouched counts the suspects that are not Vouched. Overlapping windows count once: they may share a bad record.
func (t *Trials) countUnvouched() (n int) {
	var counted frame.WindowID
	for _, s := range t.Suspects {
		if !s.Vouched && s.Tries > 0 && !startsWithin(s.Window, counted) {
			n++
			counted = s.Window
		}
	}
	return n
}

// startsWithin reports whether w starts before the end of an earlier window of the same key.
func startsWithin(w, earlier frame.WindowID) bool {
	if w == (frame.WindowID{}) || w.Origin != earlier.Origin || w.Key != earlier.Key {
		return false
	}
	return position(w.Start) < position(earlier.End)
}

// position turns a window's bound, which is a time or a record number, into a number that can be compared.
func position(bound string) int64 {
	if at, err := time.Parse(time.RFC3339Nano, bound); err == nil {
		return at.UnixNano()
	}
	n, _ := strconv.ParseInt(bound, 10, 64)
	return n
}

// finished enters that a reader has got through a batch.
func (t *Trials) finished(p frame.Place) {
	t.Last = ""
	if i := slices.IndexFunc(t.Suspects, func(s Suspect) bool { return !s.Buried && s.Place.Overlaps(p) }); i >= 0 {
		t.Suspects = slices.Delete(t.Suspects, i, i+1)
		t.vouchForAll()
	}
}

// Buried enters that a reader has moved the windows with these numbers to the dead queue.
func (b *Books) Buried(numbers []uint64) {
	for i, s := range b.Trials.Suspects {
		if !s.Buried && slices.Contains(numbers, s.Dead) {
			b.Trials.Suspects[i].Buried = true
			b.Version++
		}
	}
}

// windows lists the suspect windows, which a reader's pipeline must know of.
func (t *Trials) windows() (list []frame.SuspectWindow) {
	for _, s := range t.Suspects {
		if s.Window != (frame.WindowID{}) && !s.Buried {
			list = append(list, frame.SuspectWindow{Window: s.Window, Dead: s.Dead})
		}
	}
	return list
}

// Explain adds the last reader's error to a text that says that the queue waits for a reader.
func (t *Trials) Explain(text string) string {
	if t.Last == "" {
		return text
	}
	return text + " (a reader failed: " + t.Last + ")"
}
