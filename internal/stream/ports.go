package stream

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream/checkpoint"
)

// inlet is the Sink in front of a tool's operator. It counts the input, and restores the keepers before any batch.
type inlet struct {
	stage    *Stage
	to       Sink
	out      *outlet
	header   *frame.Header
	restored bool
	// err is the first error from the operator.
	err error
}

// check returns err, and remembers it if it is the first.
func (in *inlet) check(err error) error {
	in.err = cmp.Or(in.err, err)
	return err
}

func (in *inlet) Header(h *frame.Header) error {
	if in.restored && in.header.Replay == "" && h.Replay != "" {
		// The keepers have already decided to replace their files, and this input will be read only once.
		for _, files := range in.stage.keepers.Replaced() {
			in.stage.Warn(fmt.Sprintf("each run replaces %s, but an input from --state or a queue has joined late, and will not be sent again; give ss-sink -a", files))
		}
	}
	if in.restored && !in.header.Continues && h.Continues {
		for _, files := range in.stage.keepers.Replaced() {
			in.stage.Warn(fmt.Sprintf("%s has been replaced, but an input from ss-shell --resume has joined late, and leaves out its earlier output; give ss-sink -a", files))
		}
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
	return in.check(err)
}

func (in *inlet) restore(m *Mark) error {
	if in.restored {
		return nil
	}
	in.restored = true
	// The output may be a keeper too, and the operator may call it from a goroutine of its own.
	return in.out.do(func() error { return in.stage.keepers.Restore(in.stage.continued(in.header), m) })
}

func (in *inlet) Batch(b *frame.Batch) error {
	if err := in.restore(&Mark{}); err != nil {
		return in.check(err)
	}
	in.stage.In.Add(b)
	in.stage.addUnsaved(b.Unsaved)
	b.Unsaved = 0
	if b.Records.Count > 0 && in.stage.firstRecords.Load() == nil {
		in.stage.firstRecords.Store(new(b.Place))
	}
	meta := b.Meta
	err := in.to.Batch(b)
	// Only a reject of input is surely about this batch. A command may be failing on an earlier one.
	if r, ok := errors.AsType[Reject](err); ok && !r.Output {
		err = in.stage.Blame(new(meta), err)
	}
	return in.check(err)
}

func (in *inlet) Mark(m *Mark) error {
	if m.Start && !m.Loose {
		if err := in.restore(m); err != nil {
			return in.check(err)
		}
	}
	return in.check(in.to.Mark(m))
}

func (in *inlet) Flush() error { return in.check(in.to.Flush()) }

func (in *inlet) End(e frame.End) error {
	in.stage.Unsaved.Add(e.Unsaved)
	return in.to.End(e)
}

// outlet is the Sink behind a tool's operator. It counts the output, adds the keepers' notes to checkpoints, and
// lets nothing follow the end.
type outlet struct {
	stage  *Stage
	mu     sync.Mutex
	to     Sink
	header *frame.Header
	dead   checkpoint.DeadWindowFilter
	end    atomic.Pointer[frame.End]
}

func (o *outlet) do(call func() error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.end.Load() != nil {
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
	h := o.stage.continued(o.header)
	if n := o.stage.numbering; n != nil {
		h = h.Clone()
		n.nameSource(h)
		n.Announce(h)
	}
	return o.to.Header(h)
}

func (o *outlet) Batch(b *frame.Batch) error {
	return o.do(func() (err error) {
		if o.stage.numbering != nil {
			b, err = o.dead.TakeOut(o.header, b)
			if b == nil {
				return err
			}
		}
		o.stage.Out.Add(b)
		b.Unsaved = o.stage.TakeUnsaved()
		return o.to.Batch(b)
	})
}

func (o *outlet) Mark(m *Mark) error {
	return o.do(func() error {
		if m.Start && !m.Loose && o.stage.numbering != nil {
			// The origin has only now been restored, so the header is sent again with the numbers that it skips.
			if err := o.sendHeader(); err != nil {
				return err
			}
		}
		if m.Checkpoint {
			if err := o.stage.FlushRejects(); err != nil {
				return err
			}
			if err := o.stage.keepers.Answer(o.header, m); err != nil {
				return err
			}
		}
		o.dead.Attach(m)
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
	if o.end.Load() != nil {
		return nil
	}
	if e.Status != frame.Failed {
		if err := o.stage.FlushRejects(); err != nil {
			return err
		}
	}
	// A run that rejects every record fails even if it saves them, unless it sees only a share of a queue's records.
	if s := o.stage; s.SaveReject != nil && s.AllRejected() && (o.header == nil || o.header.Replay != frame.ReplayQueue) {
		s.addUnsaved(s.Rejects.Load())
	}
	e.Unsaved += o.stage.TakeUnsaved()
	o.end.Store(&e)
	return o.to.End(e)
}
