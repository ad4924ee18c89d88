package window

import "encoding/binary"

// reorder is the engine that counts records in the order of their own times. It holds
// them in short spans, and hands each to counts, sorted, once the watermark has passed it.
type reorder struct {
	held   *spans
	counts *counts
	sorter *sorter
	// seq numbers the entries anew, in the order in which they are counted.
	seq   int64
	order []byte
}

func newReorder(c *counts, steps grid, s *sorter) *reorder {
	r := &reorder{counts: c, sorter: s}
	r.held = &spans{shared: c.shared, grid: steps, size: steps.step, close: r.pass}
	return r
}

func (r *reorder) add(e *entry, watermark int64) error { return r.held.add(e, watermark) }

func (r *reorder) pass(sel *selection) error {
	const prefix = 16
	err := r.held.each(sel.bags[0], func(e *entry) error {
		r.order = binary.BigEndian.AppendUint64(r.order[:0], uint64(e.time)^1<<63)
		// Of the entries of one instant, the first to come is the first to count.
		r.order = append(binary.BigEndian.AppendUint64(r.order, e.seq), e.order...)
		e.order = r.order
		return r.sorter.add(e, 0)
	})
	if err != nil {
		return err
	}
	return r.sorter.drain(func(e *entry) error {
		if err := r.counts.advance(e.time); err != nil {
			return err
		}
		e.order, e.seq = e.order[prefix:], uint64(r.seq)
		r.seq++
		return r.counts.add(e, unknown)
	})
}

func (r *reorder) due() int64 {
	due := r.counts.due()
	if due != never {
		due = r.held.grid.next(due - 1)
	}
	return min(due, r.held.due())
}

func (r *reorder) advance(watermark int64) error {
	if err := r.held.advance(watermark); err != nil {
		return err
	}
	return r.counts.advance(r.held.grid.floor(min(watermark, latest)))
}

func (r *reorder) drain() error {
	if err := r.held.drain(); err != nil {
		return err
	}
	return r.counts.drain()
}

func (r *reorder) save(n *noteWriter) {
	n.ints(r.seq)
	r.held.save(n)
	r.counts.save(n)
}

func (r *reorder) load(n *noteReader, watermark int64) {
	n.ints(&r.seq)
	r.held.load(n, watermark)
	r.counts.load(n, watermark)
}
