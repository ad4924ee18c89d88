package engine

import (
	"shellstreaming/internal/stage/window/codec"
	"shellstreaming/internal/stage/window/eventtime"
)

// reorder is the engine that counts records in the order of their own times. It keeps them in
// short spans of time. When the watermark closes a span, the replayer passes its records on to counts.
type reorder[B any] struct {
	*spans[B]
	replayer *replayer[B]
}

// replayer is the contents of reorder's spans.
type replayer[B any] struct {
	Backlog[B]
	counts interface {
		Engine
		Expecter
	}
	// seq numbers the records anew, in the order in which they are counted.
	seq int64
}

func (p *replayer[B]) Emit(w *Window[B]) error {
	var expect func(key []byte)
	if p.counts.Crowded() {
		expect = p.counts.Expect
	}
	return p.Replay(w.Panes[0], expect, func(r *Record) error {
		if err := p.counts.Advance(r.Time); err != nil {
			return err
		}
		r.Seq = uint64(p.seq)
		p.seq++
		return p.counts.Add(r, eventtime.Unknown)
	})
}

func (r *reorder[B]) Due() int64 {
	due := r.replayer.counts.Due()
	if due != eventtime.Never {
		due = r.grid.next(due - 1)
	}
	return min(due, r.spans.Due())
}

func (r *reorder[B]) Advance(watermark int64) error {
	if err := r.spans.Advance(watermark); err != nil {
		return err
	}
	return r.replayer.counts.Advance(r.grid.floor(min(watermark, eventtime.Latest)))
}

// Drain also cuts short the windows that the waiting records fill, since later ones could have come before those.
func (r *reorder[B]) Drain(ended bool) error {
	if err := r.spans.Drain(ended); err != nil {
		return err
	}
	return r.replayer.counts.Drain(ended)
}

func (r *reorder[B]) Draft(watermark int64) error { return r.replayer.counts.Draft(watermark) }

func (r *reorder[B]) Save(n *codec.Writer) {
	n.Ints(r.replayer.seq)
	r.spans.Save(n)
	r.replayer.counts.Save(n)
}

func (r *reorder[B]) Load(n *codec.Reader, watermark int64) {
	n.Ints(&r.replayer.seq)
	r.spans.Load(n, watermark)
	r.replayer.counts.Load(n, watermark)
}
