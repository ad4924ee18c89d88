package aggregate

import (
	"runtime"
	"sync"

	"golang.org/x/sys/cpu"

	"shellstreaming/internal/stage/window/aggregate/keyindex"
	"shellstreaming/internal/stage/window/aggregate/roomy"
	"shellstreaming/internal/stage/window/engine"
)

// A core makes at most portionRows rows at a time, and stops sooner when their text passes portionBytes.
const portionRows, portionBytes = 8 << 10, 1 << 20

// portion is some consecutive rows of a window, which one core makes.
type portion struct {
	rows *rowMaker
	rest []keyindex.Item // the groups whose rows are still to be made
	// text holds the rows that have been made, and ends says where each ends.
	text []byte
	ends []int
	err  error

	// Cores that write to neighbouring memory slow each other down.
	_ cpu.CacheLinePad
}

// writeByKey writes the rows of t in the order of their keys. If they are many, it makes them on all cores.
// Each column must be a bare aggregate, so that no row is a reject.
func (c *Contents) writeByKey(t *table) error {
	items := c.byKey.Sorted(&t.keys)
	defer c.byKey.Reset()
	if c.Top > 0 {
		items = items[:min(len(items), c.Top)]
	}
	cores := min(runtime.GOMAXPROCS(0), 1+len(items)/portionRows)
	c.portions = roomy.Extend(c.portions[:0], cores)
	c.portions[0].rows = c.rows
	for i := 1; i < cores; i++ {
		c.portions[i].rows = c.rows.clone()
	}
	defer clear(c.portions[1:])
	for len(items) > 0 {
		var others sync.WaitGroup
		for i := range c.portions {
			s, n := &c.portions[i], min(len(items), portionRows)
			s.rest, items = items[:n], items[n:]
			if i > 0 {
				others.Go(func() { s.fill(t) })
			}
		}
		c.portions[0].fill(t)
		others.Wait()
		for i := range c.portions {
			if err := c.writePortion(&c.portions[i], t); err != nil {
				return err
			}
		}
	}
	return nil
}

// writePortion writes the rows that s has made, and then the rest.
func (c *Contents) writePortion(s *portion, t *table) error {
	for ; s.err == nil; s.fill(t) {
		start := 0
		c.row = engine.Record{Order: c.row.Order[:0]}
		for _, end := range s.ends {
			c.row.Data, start = s.text[start:end:end], end
			if err := c.Out.Write(&c.row); err != nil {
				return err
			}
		}
		c.row.Data = nil
		if len(s.rest) == 0 {
			return nil
		}
	}
	return s.err
}

// fill replaces the rows of s with the next ones.
func (s *portion) fill(t *table) {
	const ahead = 32
	s.text, s.ends, s.err = s.text[:0], s.ends[:0], nil
	for i := 0; len(s.rest) > 0 && len(s.text) < portionBytes && s.err == nil; i++ {
		if i%ahead == 0 && len(t.heads) > keyindex.Cached {
			t.prefetchGroups(s.rest[:min(len(s.rest), 2*ahead)], ahead)
		}
		g := group{t, int(s.rest[0].Number)}
		s.rows.readKeys(g)
		_, s.err = s.rows.evaluate(g)
		s.text = s.rows.appendRow(s.text)
		s.ends, s.rest = append(s.ends, len(s.text)), s.rest[1:]
	}
}

// prefetchGroups starts to bring the first n of some groups into the processor's cache, and the heads of the others, which
// say where their keys are. There are at most 64.
func (t *table) prefetchGroups(items []keyindex.Item, n int) {
	var room [64]uint32
	numbers := room[:len(items)]
	for i, it := range items {
		numbers[i] = it.Number
	}
	n = min(n, len(items))
	prefetch(t.heads, 1, numbers[n:])
	numbers = numbers[:n]
	t.prefetchAccumulators(numbers)
	for i, number := range numbers {
		numbers[i] = t.heads[number].key
	}
	t.keys.Prefetch(numbers)
}
