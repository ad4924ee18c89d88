package engine

// Expecter is an engine that keeps a state for each key. With more keys than the processor's cache holds, a record waits for
// memory several times in a row. If the engine knows the next keys, it waits for the states of all of them at once.
// This changes no result.
type Expecter interface {
	// Crowded reports whether there are so many keys that Expect pays.
	Crowded() bool
	// Expect says that a record with this key will be added soon.
	Expect(key []byte)
}

// Toucher is contents whose panes can be brought into the processor's cache.
type Toucher[P any] interface {
	// Touch reads the memory that p is about to use, and returns any number that depends on what it has read.
	Touch(p *P) int
}

// touchPanes brings what the panes in b.fetched hold into the cache.
func (b *base[P]) touchPanes() {
	for _, p := range b.fetched {
		b.touched += int(p.count)
	}
	for i := 0; b.toucher != nil && i < len(b.fetched); i++ {
		b.touched += b.toucher.Touch(&b.fetched[i].contents)
	}
	b.fetched = b.fetched[:0]
}

func (c *counts[P]) Crowded() bool { return c.keys.Crowded() }

func (c *counts[P]) Expect(key []byte) { c.fetch(c.keys.Expect(key)) }

// fetch brings keys into the cache, with their newest panes.
func (c *counts[P]) fetch(keys []*countKey[P]) {
	for _, k := range keys {
		c.touched += k.Weight() + int(k.next) + len(k.panes) + int(k.deadline)
	}
	for _, k := range keys {
		for _, p := range k.panes[max(len(k.panes)-fewPanes, 0):] {
			c.fetched = append(c.fetched, &p.pane)
		}
	}
	for _, k := range keys {
		for _, p := range k.panes[max(len(k.panes)-fewPanes, 0):] {
			c.touched += int(p.time)
		}
	}
	c.touchPanes()
}

// fetch brings sessions into the cache.
func (s *sessions[P]) fetch(open []*session[P]) {
	for _, o := range open {
		s.touched += int(o.end)
		s.fetched = append(s.fetched, &o.pane)
	}
	s.touchPanes()
}

func (s *sessions[P]) Crowded() bool { return s.keys.Crowded() }

func (s *sessions[P]) Expect(key []byte) {
	keys := s.keys.Expect(key)
	for _, k := range keys {
		s.touched += k.Weight()
	}
	for _, k := range keys {
		s.touched += k.open.Len()
	}
	for _, k := range keys {
		last := k.open.At(k.open.Len() - 1)
		s.touched += int(last.end)
		s.fetched = append(s.fetched, &last.pane)
	}
	s.touchPanes()
}
