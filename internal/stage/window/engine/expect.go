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

const (
	// cachedKeys is about how many keys stay in the cache.
	cachedKeys = 4096
	// fetchedKeys is how many keys are fetched together.
	fetchedKeys = 32
)

// expect notes a key. Once it has enough, it returns the likely states of those that t has.
// Each loop here and in the callers only reads, so that the processor can run ahead in it.
func (t *keyTable[K]) expect(key []byte) []K {
	t.expected = append(t.expected, hashOf(key))
	if len(t.expected) < fetchedKeys {
		return nil
	}
	mask := uint64(len(t.slots) - 1)
	for _, hash := range t.expected {
		t.touched += t.slots[hash&mask].hash
	}
	states := t.likely[:0]
	for _, hash := range t.expected {
		i := hash & mask
		for t.slots[i].hash != 0 && t.slots[i].hash != hash {
			i = (i + 1) & mask
		}
		if t.slots[i].hash != 0 {
			states = append(states, t.slots[i].state)
		}
	}
	t.expected = t.expected[:0]
	return states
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

func (c *counts[P]) Crowded() bool { return c.keys.count > cachedKeys }

func (c *counts[P]) Expect(key []byte) { c.fetch(c.keys.expect(key)) }

// fetch brings keys into the cache, with their newest panes.
func (c *counts[P]) fetch(keys []*countKey[P]) {
	for _, k := range keys {
		c.touched += int(k.head[0]) + int(k.next) + len(k.panes) + int(k.deadline)
	}
	for _, k := range keys {
		for _, p := range k.panes[max(len(k.panes)-fewPanes, 0):] {
			c.fetched = append(c.fetched, &p.pane)
		}
	}
	for _, k := range keys {
		for _, p := range k.panes[max(len(k.panes)-fewPanes, 0):] {
			c.touched += int(p.last)
		}
	}
	c.touchPanes()
}

func (s *sessions[P]) Crowded() bool { return s.keys.count > cachedKeys }

func (s *sessions[P]) Expect(key []byte) {
	keys := s.keys.expect(key)
	for _, k := range keys {
		s.touched += int(k.head[0])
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
