package order

import (
	"shellstreaming/internal/frame"
	"shellstreaming/internal/sys/spill"
)

// Reorder puts batches back in the order of their places. Those that come early
// wait in memory, and beyond a budget on disk. Each batch has a tag, which comes out with its parts.
type Reorder[T any] struct {
	emit    func(*frame.Batch, T) error
	order   Order[early[T]]
	pool    *spill.Pool
	inBatch bool
	waiting *spill.Buffer // takes the batch under way, unless that is due
	held    int
	scratch []byte
}

type early[T any] struct {
	frames *spill.Buffer // nil if the batch has gone straight through
	tag    T
}

// NewReorder returns a Reorder that passes batches to emit.
func NewReorder[T any](emit func(*frame.Batch, T) error) *Reorder[T] {
	return &Reorder[T]{emit: emit, pool: spill.NewPool(32 << 20)}
}

// Batch takes one part of a batch.
func (r *Reorder[T]) Batch(b *frame.Batch, tag T) (err error) {
	if !r.inBatch && !r.order.Due(b.Place) {
		r.waiting = r.pool.New()
		r.held++
	}
	place := b.Place
	r.inBatch = b.More
	if r.waiting == nil {
		err = r.emit(b, tag)
	} else {
		r.scratch = frame.AppendBatch(r.scratch[:0], b)
		_, err = r.waiting.Write(r.scratch)
	}
	if err != nil || r.inBatch {
		return err
	}
	e := early[T]{r.waiting, tag}
	r.waiting = nil
	return r.order.Add(place, e, r.release)
}

// Skip fills places that no batch will come for.
func (r *Reorder[T]) Skip(places []frame.Place) error {
	for _, p := range places {
		if err := r.order.Skip(p, r.release); err != nil {
			return err
		}
	}
	return nil
}

// Drain emits all that waits, whatever the gaps.
func (r *Reorder[T]) Drain() error { return r.order.Drain(r.release) }

// Holding reports whether any batch waits.
func (r *Reorder[T]) Holding() bool { return r.held > 0 }

func (r *Reorder[T]) release(_ frame.Place, e early[T]) error {
	if e.frames == nil {
		return nil
	}
	defer e.frames.Close()
	r.held--
	return frame.ReadBatches(e.frames.Reader(), func(b *frame.Batch) error { return r.emit(b, e.tag) })
}
