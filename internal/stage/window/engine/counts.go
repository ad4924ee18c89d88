package engine

import (
	"slices"

	"shellstreaming/internal/stage/window/codec"
	"shellstreaming/internal/stage/window/eventtime"
	"shellstreaming/internal/stage/window/heap"
	"shellstreaming/internal/stage/window/keyed"
)

// counts is the engine of windows whose size or slide is a number of records. It counts
// records as they come, and their times must not go back. If they might, reorder goes before it.
type counts[P any] struct {
	base[P]
	grid grid // set if the slide is a duration

	keys keyed.Table[*countKey[P]]
	// all holds the keys in a stable order, so that one note differs little from the last.
	all     []*countKey[P]
	closing heap.Heap[keyed.Turn[*countKey[P]]]
	due     []*countKey[P]
	// spare holds panes for reuse.
	spare []*countPane[P]
}

// countKey holds the records of one key. It is never dropped, because it must number the key's next record.
type countKey[P any] struct {
	keyed.Name
	// next is the number of the next record. All records before covered have been emitted or skipped.
	next, covered int64
	// start is where the oldest open window starts, if size and slide are both counts.
	start int64
	// panes hold the records that are still needed, with one pane for each slide.
	panes []*countPane[P]
	// room is the memory of panes while there are few.
	room   [3]*countPane[P]
	slider *slider[P]
	// deadline is when time closes the oldest window. If queued is set, the key is in the heap, perhaps by an earlier deadline.
	deadline int64
	queued   bool
}

type countPane[P any] struct {
	pane[P]
	// from is the number of its first record. time is that of its last if the size is a duration, and otherwise of its first.
	from, time int64
}

// find returns the state of a key, which it adds if the key is new.
func (c *counts[P]) find(key []byte) (*countKey[P], error) {
	if k := c.keys.Find(key); k != nil {
		return k, nil
	}
	k := &countKey[P]{Name: keyed.NameOf(key), deadline: eventtime.Never}
	k.panes, c.all = k.room[:0], append(c.all, k)
	c.keys.Add(key, k)
	return k, c.reserve(1 + k.Weight())
}

func (c *counts[P]) Add(r *Record, _ int64) error {
	k, err := c.find(r.Key())
	if err != nil {
		return err
	}
	k.next++
	if k.next <= k.start {
		k.covered = k.next
		c.Skipped.Add(1)
		return nil
	}
	n, onlyCounts := len(k.panes), c.Size.Count > 0 && c.Slide.Count > 0
	if n == 0 || k.panes[n-1].count == c.Slide.Count || !onlyCounts && k.covered == k.next-1 {
		if err := c.push(k); err != nil {
			return err
		}
		k.panes[n].from, k.panes[n].time = k.next-1, r.Time
		n++
		if c.Slide.Span > 0 {
			c.schedule(k, c.grid.next(r.Time))
		} else if c.Timeout > 0 && n == 1 {
			c.schedule(k, r.Time+int64(c.Timeout))
		}
	}
	if c.Size.Span > 0 {
		k.panes[n-1].time = r.Time
	}
	if err := c.contents.Add(c.fill(&k.panes[n-1].pane, 1), r); err != nil {
		return err
	}
	switch {
	case onlyCounts && k.next-k.start == c.Size.Count:
		return c.close(k, eventtime.Plus(k.start, c.Slide.Count))
	case c.Size.Span > 0 && k.next-k.covered == c.Slide.Count:
		return c.close(k, 0)
	}
	return nil
}

// push adds an empty pane. A key and its first pane together count as one open window.
func (c *counts[P]) push(k *countKey[P]) error {
	if len(c.spare) == 0 {
		c.spare = append(c.spare, &countPane[P]{})
	}
	last := len(c.spare) - 1
	k.panes, c.spare = append(k.panes, c.spare[last]), c.spare[:last]
	if len(k.panes) == 1 {
		return nil
	}
	if len(k.panes) > len(k.room) {
		clear(k.room[:])
	}
	return c.reserve(1)
}

// drop frees the oldest panes for as long as they are done.
func (c *counts[P]) drop(k *countKey[P], done func(*countPane[P]) bool) error {
	const mostSpare = 4096
	for len(k.panes) > 0 && done(k.panes[0]) {
		if err := c.dropOldest(&k.panes[0].pane, k.slider); err != nil {
			return err
		}
		if len(c.spare) < mostSpare {
			*k.panes[0] = countPane[P]{}
			c.spare = append(c.spare, k.panes[0])
		}
		k.panes[0], k.panes = nil, k.panes[1:]
		if len(k.panes) > 0 {
			c.release(1)
		}
		if len(k.panes) <= len(k.room) {
			n := copy(k.room[:], k.panes)
			clear(k.room[n:])
			k.panes = k.room[:n]
		}
	}
	return nil
}

func (c *counts[P]) schedule(k *countKey[P], deadline int64) {
	k.deadline = deadline
	if !k.queued && deadline != eventtime.Never {
		k.queued = true
		c.closing.Push(keyed.TurnOf(deadline, k))
	}
}

// oldest returns k's oldest window. It has no panes if all its records have been emitted before.
func (c *counts[P]) oldest(k *countKey[P]) (*Window[P], error) {
	w := c.newWindow(Bounds{Start: k.start, End: k.next, Counted: true}, true)
	switch {
	case c.Slide.Span > 0:
		w.Start = max(k.panes[0].from, k.next-c.Size.Count)
		w.Skip = w.Start - k.panes[0].from
	case c.Size.Span > 0:
		end := k.panes[len(k.panes)-1].time + 1
		w.Bounds = Bounds{Start: end - int64(c.Size.Span), End: end}
		w.Since = w.Start
	}
	if k.covered == k.next {
		return w, nil
	}
	return w, c.gather(w, &k.slider, len(k.panes), func(i int) *P { return &k.panes[i].contents })
}

// close emits k's oldest window, unless all its records have been emitted before.
// If size and slide are both counts, the next window starts at nextStart.
func (c *counts[P]) close(k *countKey[P], nextStart int64) error {
	w, err := c.oldest(k)
	if err == nil && len(w.Panes) > 0 {
		err = c.emit(w)
	}
	if err != nil {
		return err
	}
	done := func(p *countPane[P]) bool { return p.from+p.count <= nextStart }
	switch {
	case c.Slide.Span > 0:
		nextStart = k.next + 1 - c.Size.Count
	case c.Size.Span > 0:
		done = func(p *countPane[P]) bool { return p.time < w.Since }
	default:
		k.start = nextStart
	}
	k.covered, k.deadline = k.next, eventtime.Never
	err = c.drop(k, done)
	if c.Timeout > 0 && len(k.panes) > 0 {
		c.schedule(k, k.panes[0].time+int64(c.Timeout))
	}
	return err
}

func (c *counts[P]) Due() int64 {
	if len(c.closing) == 0 {
		return eventtime.Never
	}
	return c.closing[0].At
}

func (c *counts[P]) Advance(watermark int64) error {
	for len(c.closing) > 0 && c.closing[0].At <= watermark {
		at := c.closing[0].At
		for _, k := range c.popDue(at) {
			k.queued = false
			if k.deadline != at {
				c.schedule(k, k.deadline)
			} else if err := c.close(k, min(eventtime.Plus(k.start, c.Slide.Count), k.next)); err != nil {
				return err
			}
		}
	}
	return nil
}

// popDue takes the first keys out of the heap, if they are there by this time. The result lasts until the next call.
func (c *counts[P]) popDue(at int64) []*countKey[P] {
	most := keyed.Fetched
	if c.Timeout > 0 {
		most = 1 // the key's next window may time out at the same moment, and then comes before the next key
	}
	c.due = c.due[:0]
	for len(c.due) < most && len(c.closing) > 0 && c.closing[0].At == at {
		c.due = append(c.due, c.closing[0].Window)
		c.closing.Pop()
	}
	if c.Crowded() {
		c.fetch(c.due)
	}
	return c.due
}

// appendOpen appends the keys that have panes, each at the end of its window.
func (c *counts[P]) appendOpen(open []keyed.Turn[*countKey[P]]) []keyed.Turn[*countKey[P]] {
	open = slices.Grow(open, len(c.all))
	for _, k := range c.all {
		switch {
		case len(k.panes) == 0:
		case c.Size.Span > 0:
			open = append(open, keyed.TurnOf(k.panes[len(k.panes)-1].time, k))
		default:
			open = append(open, keyed.TurnOf(k.next, k))
		}
	}
	return open
}

func (c *counts[P]) Draft(int64) error {
	for k := range keyed.InOrder(c.appendOpen(nil), c.fetch) {
		w, err := c.oldest(k)
		if err == nil && len(w.Panes) > 0 {
			err = c.emitDraft(w)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *counts[P]) Drain(bool) error {
	c.cutShort = true
	defer func() { c.cutShort = false }()
	// The heap's memory serves to put the keys in order.
	open := c.appendOpen(c.closing[:0])
	c.closing = nil
	for k := range keyed.InOrder(open, c.fetch) {
		if err := c.close(k, k.next); err != nil {
			return err
		}
		if err := c.drop(k, func(*countPane[P]) bool { return true }); err != nil {
			return err
		}
	}
	for _, k := range c.all {
		k.deadline, k.queued = eventtime.Never, false
	}
	c.closing = nil
	return nil
}

func (c *counts[P]) Save(n *codec.Writer) {
	n.Ints(int64(len(c.all)))
	var key []byte
	for _, k := range c.all {
		key = k.AppendTo(key[:0])
		n.Bytes(key)
		n.Ints(k.next, k.covered, k.start, k.deadline, int64(len(k.panes)))
		for _, p := range k.panes {
			n.Ints(p.from, p.time, p.time) // a note has room for the first time and the last
			c.contents.Save(n, &p.contents)
		}
	}
}

func (c *counts[P]) Load(n *codec.Reader, _ int64) {
	for range n.List {
		k, err := c.find(n.Bytes())
		n.Fail(err)
		n.Ints(&k.next, &k.covered, &k.start, &k.deadline)
		for range n.List {
			n.Fail(c.push(k))
			p := k.panes[len(k.panes)-1]
			var last int64
			n.Ints(&p.from, &p.time, &last)
			if c.Size.Span > 0 {
				p.time = last
			}
			c.loadPane(n, &p.pane)
			n.Check(p.count > 0)
		}
		n.Check(k.deadline == eventtime.Never || len(k.panes) > 0)
		c.schedule(k, k.deadline)
	}
}
