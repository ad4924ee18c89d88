package window

import (
	"cmp"
	"slices"
)

// counts is the engine of windows whose size or slide is a number of records. It
// takes entries as they come, and their times must not go back: see reorder.
type counts struct {
	*shared
	size, slide Extent
	timeout     int64
	grid        grid // of a slide that is a duration

	keys map[string]*tally
	// all holds the keys in a lasting order, so that one note differs little from the last.
	all     []*tally
	recent  *tally
	closing heap[*tally]
	sel     selection
}

// tally is the records of one key. It outlasts them, to number the next.
type tally struct {
	key string
	// next is the number of the next record, and covered that of the first which has been in no window.
	next, covered int64
	// start is where the oldest open window starts, if size and slide are both counts.
	start int64
	// slides hold the records up to next that are still needed, in one bag for each slide.
	slides []*slide
	// deadline is when time closes a window. queued is its place in closing: a
	// deadline that it once had, or never if it is not there.
	deadline, queued int64
}

type slide struct {
	bag
	// from is the number of its first record; first and last are times.
	from, first, last int64
}

func (t *tally) Before(other *tally) bool {
	return t.queued < other.queued || t.queued == other.queued && t.key < other.key
}

func (c *counts) tally(key []byte) (*tally, error) {
	if c.recent != nil && c.recent.key == string(key) {
		return c.recent, nil
	}
	c.recent = c.keys[string(key)]
	if c.recent != nil {
		return c.recent, nil
	}
	c.recent = &tally{key: string(key), deadline: never, queued: never}
	c.keys[c.recent.key], c.all = c.recent, append(c.all, c.recent)
	return c.recent, c.reserve(1 + keyWeight(c.recent.key))
}

// onlyCounts reports whether size and slide are both counts.
func (c *counts) onlyCounts() bool { return c.size.Count > 0 && c.slide.Count > 0 }

func (c *counts) add(e *entry, _ int64) error {
	t, err := c.tally(e.key())
	if err != nil {
		return err
	}
	t.next++
	if t.next <= t.start {
		t.covered = t.next
		c.skipped.Add(1)
		return nil
	}
	n := len(t.slides)
	if n == 0 || t.slides[n-1].count == c.slide.Count || !c.onlyCounts() && t.covered == t.next-1 {
		if err := c.push(t, &slide{from: t.next - 1, first: e.time}); err != nil {
			return err
		}
		n++
		if c.slide.Span > 0 {
			c.schedule(t, c.grid.next(e.time))
		} else if c.timeout > 0 && n == 1 {
			c.schedule(t, e.time+c.timeout)
		}
	}
	t.slides[n-1].last = e.time
	if err := c.store.add(&t.slides[n-1].bag, e); err != nil {
		return err
	}
	switch {
	case c.onlyCounts() && t.next-t.start == c.size.Count:
		return c.close(t, plus(t.start, c.slide.Count))
	case c.size.Span > 0 && t.next-t.covered == c.slide.Count:
		return c.close(t, 0)
	}
	return nil
}

// push adds a slide. The first counts with its key.
func (c *counts) push(t *tally, s *slide) error {
	t.slides = append(t.slides, s)
	if len(t.slides) == 1 {
		return nil
	}
	return c.reserve(1)
}

// drop frees the oldest slides for as long as they are done.
func (c *counts) drop(t *tally, done func(*slide) bool) error {
	for len(t.slides) > 0 && done(t.slides[0]) {
		if err := c.free(&t.slides[0].bag); err != nil {
			return err
		}
		t.slides[0] = nil
		if len(t.slides) == 1 {
			t.slides = t.slides[:0]
		} else {
			t.slides = t.slides[1:]
			c.release(1)
		}
	}
	return nil
}

func (c *counts) schedule(t *tally, deadline int64) {
	t.deadline = deadline
	if t.queued == never && deadline != never {
		t.queued = deadline
		c.closing.push(t)
	}
}

// close emits t's oldest window, unless it has nothing new. If size and slide are both
// counts, the next window starts at nextStart.
func (c *counts) close(t *tally, nextStart int64) error {
	sel := &c.sel
	*sel = selection{bags: sel.bags[:0], since: unknown, oneKey: true, start: t.start, end: t.next, counted: true}
	done := func(s *slide) bool { return s.from+s.count <= nextStart }
	switch {
	case c.slide.Span > 0:
		sel.start = max(t.slides[0].from, t.next-c.size.Count)
		sel.skip, nextStart = sel.start-t.slides[0].from, t.next+1-c.size.Count
	case c.size.Span > 0:
		sel.end, sel.counted = t.slides[len(t.slides)-1].last+1, false
		sel.start = sel.end - int64(c.size.Span)
		sel.since = sel.start
		done = func(s *slide) bool { return s.last < sel.since }
	default:
		t.start = nextStart
	}
	if t.covered < t.next {
		for _, s := range t.slides {
			sel.bags = append(sel.bags, &s.bag)
		}
		if err := c.emit(sel); err != nil {
			return err
		}
	}
	t.covered, t.deadline = t.next, never
	err := c.drop(t, done)
	if c.timeout > 0 && len(t.slides) > 0 {
		c.schedule(t, t.slides[0].first+c.timeout)
	}
	return err
}

func (c *counts) due() int64 {
	if len(c.closing) == 0 {
		return never
	}
	return c.closing[0].queued
}

func (c *counts) advance(watermark int64) error {
	for len(c.closing) > 0 && c.closing[0].queued <= watermark {
		t := c.closing[0]
		stale := t.queued != t.deadline
		c.closing.pop()
		t.queued = never
		if stale {
			c.schedule(t, t.deadline)
		} else if err := c.close(t, min(plus(t.start, c.slide.Count), t.next)); err != nil {
			return err
		}
	}
	return nil
}

func (c *counts) drain() error {
	end := func(t *tally) int64 {
		if c.size.Span > 0 {
			return t.slides[len(t.slides)-1].last
		}
		return t.next
	}
	open := slices.DeleteFunc(slices.Clone(c.all), func(t *tally) bool { return len(t.slides) == 0 })
	slices.SortFunc(open, func(a, b *tally) int { return cmp.Or(cmp.Compare(end(a), end(b)), cmp.Compare(a.key, b.key)) })
	for _, t := range open {
		if err := c.close(t, t.next); err != nil {
			return err
		}
		if err := c.drop(t, func(*slide) bool { return true }); err != nil {
			return err
		}
	}
	for _, t := range c.closing {
		t.deadline, t.queued = never, never
	}
	c.closing = nil
	return nil
}

func (c *counts) save(n *noteWriter) {
	n.ints(int64(len(c.all)))
	for _, t := range c.all {
		n.bytes([]byte(t.key))
		n.ints(t.next, t.covered, t.start, t.deadline, int64(len(t.slides)))
		for _, s := range t.slides {
			n.ints(s.from, s.first, s.last)
			n.bag(&s.bag)
		}
	}
}

func (c *counts) load(n *noteReader, _ int64) {
	for range n.count() {
		t, err := c.tally(n.bytes())
		n.fail(err)
		n.ints(&t.next, &t.covered, &t.start, &t.deadline)
		for range n.count() {
			s := &slide{}
			n.ints(&s.from, &s.first, &s.last)
			n.fail(c.push(t, s))
			n.bag(&s.bag)
			n.check(s.count > 0)
		}
		n.check(t.deadline == never || len(t.slides) > 0)
		c.schedule(t, t.deadline)
	}
}
