package stream

import (
	"sync"
	"sync/atomic"

	"shellstreaming/internal/frame"
)

// inlet is what a stream passes on its way into a tool's operator.
type inlet struct {
	stage    *Stage
	to       Sink
	out      *outlet
	header   *frame.Header
	restored bool
	// err is the first error from the operator.
	err error
}

func (in *inlet) note(err error) error {
	if in.err == nil {
		in.err = err
	}
	return err
}

func (in *inlet) Header(h *frame.Header) error {
	if in.restored && in.header.Replay == "" && h.Replay != "" {
		in.stage.warnOfReplaced()
	}
	in.stage.header.Store(h)
	in.header = h.Clone()
	in.header.Stages = append(in.header.Stages, in.stage.Self)
	if limit := in.stage.MaxRecord; limit > frame.DefaultMaxRecord {
		in.header.MaxRecord = max(h.MaxRecord, limit)
	}
	err := in.to.Header(in.header)
	if err == nil && !h.Notes {
		err = in.restore(&Mark{})
	}
	return in.note(err)
}

func (in *inlet) restore(m *Mark) error {
	if in.restored {
		return nil
	}
	in.restored = true
	// The output may be a keeper too, and the operator may call it from a goroutine of its own.
	return in.out.do(func() error { return in.stage.restore(in.header, m) })
}

func (in *inlet) Batch(b *frame.Batch) error {
	if err := in.restore(&Mark{}); err != nil {
		return in.note(err)
	}
	in.stage.In.Add(b)
	in.stage.addUnsaved(b.Unsaved)
	b.Unsaved = 0
	if b.Records.Count > 0 && in.stage.firstRecords.Load() == nil {
		in.stage.firstRecords.Store(new(b.Place))
	}
	meta := b.Meta
	if err := in.to.Batch(b); err != nil {
		return in.note(in.stage.blameReject(meta, err))
	}
	return nil
}

func (in *inlet) Mark(m *Mark) error {
	if m.Start && !m.Loose {
		if err := in.restore(m); err != nil {
			return in.note(err)
		}
	}
	return in.note(in.to.Mark(m))
}

func (in *inlet) Flush() error { return in.note(in.to.Flush()) }

func (in *inlet) End(e frame.End) error {
	in.stage.Unsaved.Add(e.Unsaved)
	return in.to.End(e)
}

// outlet is what it passes on its way out.
type outlet struct {
	stage  *Stage
	mu     sync.Mutex
	to     Sink
	header *frame.Header
	dead   deadWindows
	end    atomic.Pointer[frame.End]
}

func (o *outlet) sent() *frame.End { return o.end.Load() }

func (o *outlet) do(call func() error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.sent() != nil {
		return errShut
	}
	return call()
}

func (o *outlet) Header(h *frame.Header) error {
	return o.do(func() error {
		o.header = h
		return o.sendHeader()
	})
}

func (o *outlet) sendHeader() error {
	h := o.header
	if n := o.stage.numbering; n != nil {
		h = h.Clone()
		n.adopt(h)
		n.Announce(h)
	}
	return o.to.Header(h)
}

func (o *outlet) Batch(b *frame.Batch) error {
	return o.do(func() (err error) {
		if o.stage.numbering != nil {
			b, err = o.dead.takeOut(o.header, b)
			if b == nil {
				return err
			}
		}
		o.stage.Out.Add(b)
		b.Unsaved = o.stage.toReport.Swap(0)
		return o.to.Batch(b)
	})
}

func (o *outlet) Mark(m *Mark) error {
	return o.do(func() error {
		if m.Start && !m.Loose && o.stage.numbering != nil {
			// Only now is it known where the origin's numbers go on from.
			if err := o.sendHeader(); err != nil {
				return err
			}
		}
		if m.Checkpoint {
			if err := o.stage.FlushRejects(); err != nil {
				return err
			}
			if err := o.stage.checkpoint(o.header, m); err != nil {
				return err
			}
		}
		o.dead.attach(m)
		return o.to.Mark(m)
	})
}

func (o *outlet) Flush() error {
	return o.do(func() error {
		if err := o.stage.FlushRejects(); err != nil {
			return err
		}
		return o.to.Flush()
	})
}

func (o *outlet) End(e frame.End) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.sent() != nil {
		return nil
	}
	if e.Status != frame.Failed {
		if err := o.stage.FlushRejects(); err != nil {
			return err
		}
	}
	// A worker behind a queue sees only a share of the records, and cannot speak for all.
	if s := o.stage; s.SaveReject != nil && s.AllRejected() && (o.header == nil || o.header.Replay != frame.ReplayQueue) {
		s.addUnsaved(s.Rejects.Load())
	}
	e.Unsaved += o.stage.toReport.Swap(0)
	o.end.Store(&e)
	return o.to.End(e)
}
