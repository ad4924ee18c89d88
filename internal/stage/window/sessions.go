package window

import (
	"slices"
	"sort"
)

// sessions is the engine of windows that a gap closes.
type sessions struct {
	*shared
	gap  int64
	keys map[string]*sessionKey
	// all holds the keys in a lasting order, so that one note differs little from the last.
	all     []*sessionKey
	closing heap[*session]
}

// sessionKey is the open sessions of one key, by time. They do not overlap.
type sessionKey struct {
	key  string
	open []*session
	// place is its index in all.
	place int
}

type session struct {
	bag
	start, end int64
	// queued is its place in closing: its end as that was once, so that a record need not move it.
	queued int64
	// of is its key. A session that another has taken in is left in closing, empty.
	of *sessionKey
}

func (s *session) Before(other *session) bool {
	return s.queued < other.queued || s.queued == other.queued && s.of.key < other.of.key
}

// find returns the place of the first session that ends after t.
func (k *sessionKey) find(t int64) int {
	if n := len(k.open); n > 0 && k.open[n-1].start <= t && t < k.open[n-1].end {
		return n - 1
	}
	return sort.Search(len(k.open), func(i int) bool { return k.open[i].end > t })
}

func (s *sessions) add(e *entry, watermark int64) error {
	t, end := e.time, e.time+s.gap
	k := s.keys[string(e.key())]
	var in *session
	var i int
	if k != nil {
		i = k.find(t)
		if i < len(k.open) && k.open[i].start < end {
			in = k.open[i]
		}
	}
	// Behind the watermark, only the inside of an open session is known to be in no closed one.
	if t < watermark && (in == nil || t < in.start) {
		return errLate
	}
	if in == nil {
		in, err := s.start(e.key(), t, end)
		if err != nil {
			return err
		}
		return s.store.add(&in.bag, e)
	}
	if i+1 < len(k.open) && k.open[i+1].start < end {
		// The record bridges two sessions. The larger takes the smaller in.
		other := k.open[i+1]
		t, end = in.start, other.end
		if other.count > in.count {
			in, other = other, in
		}
		k.open = slices.Replace(k.open, i, i+2, in)
		if err := s.move(&in.bag, &other.bag); err != nil {
			return err
		}
	}
	in.start, in.end = min(in.start, t), max(in.end, end)
	return s.store.add(&in.bag, e)
}

func (s *sessions) start(key []byte, start, end int64) (*session, error) {
	k, weight := s.keys[string(key)], 1
	if k == nil {
		k = &sessionKey{key: string(key), place: len(s.all)}
		s.keys[k.key], s.all = k, append(s.all, k)
		weight += keyWeight(k.key)
	}
	opened := &session{start: start, end: end, queued: end, of: k}
	k.open = slices.Insert(k.open, k.find(start), opened)
	s.closing.push(opened)
	return opened, s.reserve(weight)
}

// forget drops a key that has no session left. The last key takes its place, so that no other moves.
func (s *sessions) forget(k *sessionKey) {
	last := s.all[len(s.all)-1]
	s.all[k.place], last.place = last, k.place
	s.all = slices.Delete(s.all, len(s.all)-1, len(s.all))
	delete(s.keys, k.key)
	s.release(keyWeight(k.key))
}

func (s *sessions) due() int64 {
	if len(s.closing) == 0 {
		return never
	}
	return s.closing[0].queued
}

func (s *sessions) drain() error { return s.advance(never) }

func (s *sessions) advance(watermark int64) error {
	for len(s.closing) > 0 && s.closing[0].queued <= watermark {
		first := s.closing[0]
		if first.count > 0 && first.queued < first.end {
			first.queued = first.end
			s.closing.sink()
			continue
		}
		s.closing.pop()
		s.release(1)
		if first.count == 0 {
			continue
		}
		k := first.of
		k.open[0], k.open = nil, k.open[1:]
		if len(k.open) == 0 {
			s.forget(k)
		}
		if err := s.emit(&selection{bags: []*bag{&first.bag}, since: unknown, oneKey: true, start: first.start, end: first.end}); err != nil {
			return err
		}
		if err := s.free(&first.bag); err != nil {
			return err
		}
	}
	return nil
}

func (s *sessions) save(n *noteWriter) {
	n.ints(int64(len(s.all)))
	for _, k := range s.all {
		n.bytes([]byte(k.key))
		n.ints(int64(len(k.open)))
		for _, open := range k.open {
			n.ints(open.start, open.end)
			n.bag(&open.bag)
		}
	}
}

func (s *sessions) load(n *noteReader, _ int64) {
	for range n.count() {
		key := slices.Clone(n.bytes())
		n.check(s.keys[string(key)] == nil)
		var start, end int64 = unknown, unknown
		for range n.count() {
			before := end
			n.ints(&start, &end)
			n.check(before <= start && start < end)
			opened, err := s.start(key, start, end)
			n.fail(err)
			n.bag(&opened.bag)
			n.check(opened.count > 0)
		}
	}
}
