package stream

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream/checkpoint"
	"shellstreaming/internal/sys/posix"
)

// Router parts the records of a batch among the outputs of a Fork.
type Router interface {
	// Header says that the format may have changed.
	Header(h *frame.Header) error
	// Route fills parts, one for each output, which are empty to begin with. It is not called for an empty batch.
	Route(b *frame.Batch, parts []frame.Selection) error
}

// ForkStage is what a Fork needs of its [Stage].
type ForkStage interface {
	Debug(msg string)
	Context() context.Context
	TakeUnsaved() uint64
}

// Fork is the Sink that writes to several outputs. Each output gets every mark, and a batch for every batch, even an
// empty one, so that later stages can tell a gap from a range with no records. With one output a Fork is a filter,
// and adds nothing to the branch.
type Fork struct {
	stage   ForkStage
	router  Router
	outs    []Sink
	branch  frame.Branch
	parts   []frame.Selection
	greeted bool
}

// NewFork returns a Fork that parts records as router says. A Fork with no router must be given
// no batches: its caller deals them to the outputs whole, with their places unchanged.
func NewFork(s ForkStage, router Router, outs []Sink) *Fork {
	return &Fork{stage: s, router: router, outs: outs, parts: make([]frame.Selection, len(outs))}
}

// greetingPatience is how long a fork waits for an output that may not end in a tool on this host.
const greetingPatience = 3 * time.Second

// Header implements Sink. The first call returns only when every queue behind the outputs has heard of its branch.
// Otherwise a queue could end, or close a window, before it knew that another branch was coming.
func (f *Fork) Header(h *frame.Header) error {
	if f.router != nil {
		if err := f.router.Header(h); err != nil {
			return err
		}
	}
	if len(f.outs) == 1 {
		return f.outs[0].Header(h)
	}
	f.branch = h.Branch
	if !f.greeted {
		f.greeted = true
		return f.greet(h.Clone())
	}
	return f.sendHeader(h)
}

func (f *Fork) sendHeader(h *frame.Header) error {
	for i, out := range f.outs {
		oh := h.Fork(i, len(f.outs))
		if f.router == nil {
			oh.Lanes, oh.Skip = h.Lanes, h.Skip
		}
		if err := out.Header(oh); err != nil {
			return err
		}
	}
	return nil
}

// greet sends the first header and a mark down every output, and waits for the mark to return. No record may go out
// before that, because a queue waits only for the branches that have been announced.
func (f *Fork) greet(h *frame.Header) error {
	head, err := checkpoint.Listen()
	if err != nil {
		return err
	}
	defer head.Close()
	h.Heads = append(h.Heads, head.Name)
	if err := f.sendHeader(h); err != nil {
		return err
	}
	if _, err := head.Send(f, &Mark{Mark: frame.Mark{Loose: true}}); err != nil {
		return err
	}
	if err := f.Flush(); err != nil {
		return err
	}
	patience := time.NewTicker(greetingPatience)
	defer patience.Stop()
	for {
		select {
		case <-head.Ready():
			// If Ready means that a tail has gone, the next write will fail.
			return nil
		case <-patience.C:
			if !head.AwaitsTail() {
				f.stage.Debug("an output does not end in a tool on this host; going on without its answer")
				return nil
			}
		case <-f.stage.Context().Done():
			return errShut
		}
	}
}

// Batch implements Sink.
func (f *Fork) Batch(b *frame.Batch) error {
	for i := range f.parts {
		f.parts[i].Reset()
	}
	if b.Records.Count > 0 {
		if err := f.router.Route(b, f.parts); err != nil {
			return err
		}
	}
	meta := b.Meta
	meta.Unsaved += f.stage.TakeUnsaved()
	for i, out := range f.outs {
		records, buf := f.parts[i].Gather(&b.Records)
		part := frame.Batch{Meta: meta, Records: records, More: b.More}
		part.Exact = b.Exact && part.Records.Count == b.Records.Count
		if len(f.outs) > 1 {
			part.Place.Branch = b.Place.Branch.Fork(i, len(f.outs))
		}
		err := out.Batch(&part)
		buf.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

// Mark implements Sink. A note of the last run goes down the branch of its stage, and any other down the first.
func (f *Fork) Mark(m *Mark) error {
	if len(f.outs) == 1 {
		return f.outs[0].Mark(m)
	}
	for i, out := range slices.Backward(f.outs) {
		part := &Mark{Mark: m.Mark}
		part.Branch = m.Branch.Fork(i, len(f.outs))
		if m.Only != nil && !part.Branch.LeadsTo(m.Only) {
			part.Drain = false
		}
		m.Notes = slices.DeleteFunc(m.Notes, func(n checkpoint.Note) bool {
			mine := i == 0 || n.Given && n.Branch.Within(f.branch.Fork(i, len(f.outs)))
			if mine {
				part.Notes = append(part.Notes, n)
			}
			return mine
		})
		if err := out.Mark(part); err != nil {
			return err
		}
	}
	return nil
}

// Flush implements Sink.
func (f *Fork) Flush() error {
	for _, out := range f.outs {
		if err := out.Flush(); err != nil {
			return err
		}
	}
	return nil
}

// End implements Sink. All outputs get it at once, since one may not be able to finish before another has.
func (f *Fork) End(e frame.End) error {
	errs := make([]error, len(f.outs))
	var wg sync.WaitGroup
	for i, out := range f.outs {
		wg.Go(func() { errs[i] = out.End(e) })
	}
	wg.Wait()
	return slices.MaxFunc(errs, func(a, b error) int { return severity(a) - severity(b) })
}

// severity ranks the ways in which an output can end, since a fork can return only one error.
func severity(err error) int {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, posix.ErrReaderGone):
		return 1
	case errors.Is(err, ErrInterrupted):
		return 2
	}
	return 3
}
