// Package order puts batches, or values that stand for them, back in the order of their places.
package order

import (
	"cmp"
	"slices"
	"sort"

	"shellstreaming/internal/frame"
)

// Order puts values back in the order of their places, within each origin and
// branch. It drops nothing: a repeat, or a straggler from a retired epoch, is
// due at once. Its zero value is ready, and its JSON form is stored in notes.
type Order[T any] struct {
	Sequences []*sequence[T] `json:"strands,omitempty"`

	index map[sequenceKey]*sequence[T]
}

type sequenceKey struct {
	id     frame.ID
	branch frame.Branch
}

// sequence is the state of the order for one origin, through all its epochs, along one branch.
type sequence[T any] struct {
	ID     frame.ID     `json:"id"`
	Branch frame.Branch `json:"branch,omitempty"`
	// Epoch and Next are where the first gap is.
	Epoch uint64 `json:"epoch,omitempty"`
	Next  uint64 `json:"next"`
	// Waiting holds the values beyond the gap, sorted by epoch and range.
	Waiting []waiting[T] `json:"waiting,omitempty"`
}

// waiting is a value that came early. If it is Skipped, it only fills its place and is never emitted.
type waiting[T any] struct {
	Place   frame.Place `json:"place"`
	Value   T           `json:"value"`
	Skipped bool        `json:"skipped,omitempty"`
}

// Due reports whether Add would emit a value with this place at once.
func (o *Order[T]) Due(p frame.Place) bool { return o.find(p).due(p) }

// HasGap reports whether any place waits for an earlier one.
func (o *Order[T]) HasGap() bool {
	return slices.ContainsFunc(o.Sequences, func(s *sequence[T]) bool { return len(s.Waiting) > 0 })
}

// Add takes a value, and emits all that is due by then, in order.
func (o *Order[T]) Add(p frame.Place, v T, emit func(frame.Place, T) error) error {
	return o.find(p).add(waiting[T]{Place: p, Value: v}, emit)
}

// Skip fills a place that no value will come for, such as one of a header's Skip.
func (o *Order[T]) Skip(p frame.Place, emit func(frame.Place, T) error) error {
	s := o.find(p)
	// A restarted origin skips all of its earlier epochs. But if some of their values have come here, so will the rest.
	if p.Origin.Epoch > s.Epoch && p.To <= p.Origin.Base && (s.Next > 0 || len(s.Waiting) > 0 && s.Waiting[0].Place.Origin.Epoch < p.Origin.Epoch) {
		return nil
	}
	return s.add(waiting[T]{Place: p, Skipped: true}, emit)
}

// Forget drops the sequences that gone picks, unless something waits in them.
func (o *Order[T]) Forget(gone func(frame.ID, frame.Branch) bool) {
	o.Sequences = slices.DeleteFunc(o.Sequences, func(s *sequence[T]) bool { return len(s.Waiting) == 0 && gone(s.ID, s.Branch) })
	o.index = nil
}

// Drain emits all that waits, in order, whatever the gaps.
func (o *Order[T]) Drain(emit func(frame.Place, T) error) error {
	for _, s := range o.Sequences {
		for len(s.Waiting) > 0 {
			if err := s.pass(s.remove(0), emit); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *Order[T]) find(p frame.Place) *sequence[T] {
	if o.index == nil {
		o.index = map[sequenceKey]*sequence[T]{}
		for _, s := range o.Sequences {
			o.index[sequenceKey{s.ID, s.Branch}] = s
		}
	}
	key := sequenceKey{p.Origin.ID, p.Branch}
	if o.index[key] == nil {
		o.index[key] = &sequence[T]{ID: key.id, Branch: key.branch}
		o.Sequences = append(o.Sequences, o.index[key])
	}
	return o.index[key]
}

func (s *sequence[T]) due(p frame.Place) bool {
	switch {
	case p.Origin.Epoch < s.Epoch:
		return true
	case p.Origin.Epoch > s.Epoch:
		// A new epoch starts with its first batch, once the old ones have come that far.
		return p.From <= p.Origin.Base && p.From <= s.Next
	}
	return p.From <= s.Next
}

func (s *sequence[T]) add(w waiting[T], emit func(frame.Place, T) error) error {
	if !s.due(w.Place) {
		i, found := slices.BinarySearchFunc(s.Waiting, w.Place, func(w waiting[T], p frame.Place) int {
			return cmp.Or(cmp.Compare(w.Place.Origin.Epoch, p.Origin.Epoch), cmp.Compare(w.Place.From, p.From))
		})
		if !found || !w.Skipped || s.Waiting[i].Place != w.Place {
			s.Waiting = slices.Insert(s.Waiting, i, w)
		}
		return nil
	}
	for {
		if err := s.pass(w, emit); err != nil {
			return err
		}
		// Only the first waiting value of each epoch can be due.
		i := 0
		for i < len(s.Waiting) && !s.due(s.Waiting[i].Place) {
			epoch := s.Waiting[i].Place.Origin.Epoch
			i = sort.Search(len(s.Waiting), func(k int) bool { return s.Waiting[k].Place.Origin.Epoch > epoch })
		}
		if i == len(s.Waiting) {
			return nil
		}
		w = s.remove(i)
	}
}

func (s *sequence[T]) remove(i int) waiting[T] {
	w := s.Waiting[i]
	if i > 0 {
		s.Waiting = slices.Delete(s.Waiting, i, i+1)
	} else {
		s.Waiting[0], s.Waiting = waiting[T]{}, s.Waiting[1:]
	}
	return w
}

func (s *sequence[T]) pass(w waiting[T], emit func(frame.Place, T) error) error {
	if epoch := w.Place.Origin.Epoch; epoch > s.Epoch {
		s.Epoch, s.Next = epoch, w.Place.To
	} else if epoch == s.Epoch {
		s.Next = max(s.Next, w.Place.To)
	}
	if w.Skipped {
		return nil
	}
	return emit(w.Place, w.Value)
}
