package route

import (
	"io"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/stream/checkpoint"
	"shellstreaming/internal/stream/order"
)

// Ordered returns the operator that puts each source's batches back in order. It passes keep a keeper, which declines
// checkpoints while any batch waits. A single queue is put in order by its reader instead, which can acknowledge each
// batch as it goes.
func Ordered(out stream.Sink, keep func(name string, k checkpoint.Keeper)) stream.Sink {
	o := &ordered{Sink: out}
	o.reorder = order.NewReorder(o.emit)
	keep("order", o)
	return o
}

type ordered struct {
	stream.Sink
	reorder      *order.Reorder[*frame.Header]
	latest, sent *frame.Header
}

func (o *ordered) Header(h *frame.Header) error {
	o.latest, o.sent = h, h
	if err := o.Sink.Header(h); err != nil {
		return err
	}
	return o.reorder.Skip(h.Skip)
}

func (o *ordered) Batch(b *frame.Batch) error { return o.reorder.Batch(b, o.latest) }

func (o *ordered) emit(b *frame.Batch, h *frame.Header) error {
	if len(h.Format) > 0 && !stream.SameShape(h, o.sent) {
		o.sent = o.latest.Clone()
		o.sent.Format, o.sent.Windowed = h.Format, h.Windowed
		if err := o.Sink.Header(o.sent); err != nil {
			return err
		}
	}
	return o.Sink.Batch(b)
}

func (o *ordered) Mark(m *stream.Mark) error {
	if m.Drain {
		if err := o.reorder.Drain(); err != nil {
			return err
		}
	}
	return o.Sink.Mark(m)
}

func (o *ordered) End(e frame.End) error {
	if e.Status != frame.Failed && !e.Kept {
		if err := o.reorder.Drain(); err != nil {
			return err
		}
	}
	return o.Sink.End(e)
}

func (o *ordered) Restore(*frame.Header, io.Reader) error { return nil }
func (o *ordered) Holding() bool                          { return o.reorder.Holding() }

func (o *ordered) Note(io.Writer) (holds bool, err error) {
	if o.Holding() {
		return false, checkpoint.ErrDecline
	}
	return false, nil
}
