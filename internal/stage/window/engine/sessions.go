package engine

import (
	"slices"

	"shellstreaming/internal/stage/window/codec"
	"shellstreaming/internal/stage/window/eventtime"
	"shellstreaming/internal/stage/window/heap"
	"shellstreaming/internal/stage/window/keyed"
	"shellstreaming/internal/stage/window/tree"
)

// sessions is the engine of windows that a gap closes.
type sessions[P any] struct {
	base[P]
	keys keyed.Table[*sessionKey[P]]
	// all holds the keys in a stable order, so that one note differs little from the last.
	all []*sessionKey[P]
	// closing may hold a session by an earlier end than it has now, so that adding a record need not touch the heap.
	closing heap.Heap[keyed.Turn[*session[P]]]
}

// sessionKey holds the open sessions of one key, by time. They do not overlap.
type sessionKey[P any] struct {
	keyed.Name
	open  tree.List[session[P]]
	index int // in sessions.all
}

// session is one window. A session that has been merged into another stays in the heap, with no records.
type session[P any] struct {
	pane[P]
	start, end int64
	owner      *sessionKey[P]
}

func (s *session[P]) Key() *keyed.Name { return &s.owner.Name }

// find returns the first session that ends after t, if there is one, and the number of sessions before that.
func (k *sessionKey[P]) find(t int64) (*session[P], int) {
	return k.open.Search(func(s *session[P]) bool { return s.end > t })
}

func (s *sessions[P]) Add(r *Record, watermark int64) error {
	t, end := r.Time, r.Time+int64(s.Gap)
	k := s.keys.Find(r.Key())
	// in is the session that the record joins, and other is the one after that.
	var in, other *session[P]
	var i int
	if k != nil {
		in, i = k.find(t)
		other = k.open.At(i + 1)
	}
	if in != nil && in.start >= end {
		in = nil
	}
	var err error
	switch {
	case t < watermark && (in == nil || t < in.start):
		// Behind the watermark, any time outside an open session might belong to a session that has closed.
		return ErrLate
	case in == nil:
		in, err = s.start(r.Key(), t, end)
	case other != nil && other.start < end:
		// The record bridges two sessions. The smaller is merged into the larger.
		t, end = in.start, other.end
		if other.count > in.count {
			in, other = other, in
			k.open.Delete(i)
		} else {
			k.open.Delete(i + 1)
		}
		in.count, other.count = in.count+other.count, 0
		err = s.contents.Merge(&in.contents, &other.contents)
	}
	if err != nil {
		return err
	}
	in.start, in.end = min(in.start, t), max(in.end, end)
	return s.contents.Add(s.fill(&in.pane, 1), r)
}

func (s *sessions[P]) start(key []byte, start, end int64) (*session[P], error) {
	k, weight := s.keys.Find(key), 1
	if k == nil {
		k = &sessionKey[P]{Name: keyed.NameOf(key), index: len(s.all)}
		s.keys.Add(key, k)
		s.all = append(s.all, k)
		weight += k.Weight()
	}
	_, i := k.find(start)
	opened := k.open.Insert(i, session[P]{start: start, end: end, owner: k})
	s.closing.Push(keyed.TurnOf(end, opened))
	return opened, s.reserve(weight)
}

// forget drops a key that has no session left. The last key takes its index, so that no other key moves.
func (s *sessions[P]) forget(k *sessionKey[P]) {
	last := s.all[len(s.all)-1]
	s.all[k.index], last.index = last, k.index
	s.all = slices.Delete(s.all, len(s.all)-1, len(s.all))
	s.keys.Remove(k)
	s.release(k.Weight())
}

func (s *sessions[P]) Due() int64 {
	if len(s.closing) == 0 {
		return eventtime.Never
	}
	return s.closing[0].At
}

// NextEnd returns the earliest end of any session. Unlike Due it is exact, and so must look at them all.
func (s *sessions[P]) NextEnd() int64 {
	var end int64 = eventtime.Never
	for _, t := range s.closing {
		if t.Window.count > 0 {
			end = min(end, t.Window.end)
		}
	}
	return end
}

func (s *sessions[P]) Drain(bool) error {
	s.cutShort = true
	defer func() { s.cutShort = false }()
	weight := len(s.closing)
	for _, k := range s.all {
		weight += k.Weight()
	}
	defer s.release(weight)
	open := s.appendOpen(s.closing[:0])
	s.keys, s.all, s.closing = keyed.Table[*sessionKey[P]]{}, nil, nil
	for o := range keyed.InOrder(open, s.fetch) {
		if err := s.closePane(&o.pane, Bounds{Start: o.start, End: o.end}, true); err != nil {
			return err
		}
	}
	return nil
}

// appendOpen appends the sessions, each at its end. open may lie in the memory of the heap.
func (s *sessions[P]) appendOpen(open []keyed.Turn[*session[P]]) []keyed.Turn[*session[P]] {
	for _, t := range s.closing {
		if t.Window.count > 0 {
			t.At = t.Window.end
			open = append(open, t)
		}
	}
	return open
}

func (s *sessions[P]) Draft(int64) error {
	for o := range keyed.InOrder(s.appendOpen(nil), s.fetch) {
		if err := s.emitDraft(s.windowOf(&o.pane, Bounds{Start: o.start, End: o.end}, true)); err != nil {
			return err
		}
	}
	return nil
}

func (s *sessions[P]) Advance(watermark int64) error {
	for len(s.closing) > 0 && s.closing[0].At <= watermark {
		first := s.closing[0].Window
		if first.count > 0 && s.closing[0].At < first.end {
			s.closing[0].At = first.end
			s.closing.Fix()
			continue
		}
		s.closing.Pop()
		s.release(1)
		if first.count == 0 {
			continue
		}
		k := first.owner
		k.open.Delete(0)
		if k.open.Len() == 0 {
			s.forget(k)
		}
		if err := s.closePane(&first.pane, Bounds{Start: first.start, End: first.end}, true); err != nil {
			return err
		}
	}
	return nil
}

func (s *sessions[P]) Save(n *codec.Writer) {
	n.Ints(int64(len(s.all)))
	var key []byte
	for _, k := range s.all {
		key = k.AppendTo(key[:0])
		n.Bytes(key)
		n.Ints(int64(k.open.Len()))
		for open := range k.open.All {
			n.Ints(open.start, open.end)
			s.contents.Save(n, &open.contents)
		}
	}
}

func (s *sessions[P]) Load(n *codec.Reader, _ int64) {
	for range n.List {
		key := slices.Clone(n.Bytes())
		n.Check(s.keys.Find(key) == nil)
		var start, end int64 = eventtime.Unknown, eventtime.Unknown
		for range n.List {
			previousEnd := end
			n.Ints(&start, &end)
			n.Check(previousEnd <= start && start < end)
			opened, err := s.start(key, start, end)
			n.Fail(err)
			s.loadPane(n, &opened.pane)
			n.Check(opened.count > 0)
		}
	}
}
