package stream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/sys/spill"
)

// headerPatience is how long the first input of a merge waits for the others to be heard from.
const headerPatience = time.Second

// Merge returns the Source that reads several sources at once. Marks still return to their own heads, but take no
// notes after the merge, since one head's checkpoint cannot account for records that came from another head.
func Merge(sources []Source) Source {
	if len(sources) == 1 {
		return sources[0]
	}
	return &merge{sources: sources, pool: spill.NewPool(32 << 20)}
}

// Replayer is a Source that knows its header's Replay before it has a header.
type Replayer interface{ Replay() frame.Replay }

type merge struct {
	sources []Source
	root    string
	pool    *spill.Pool
	// firstHeader starts the timer of headerPatience.
	firstHeader sync.Once

	// shape is the header of the input whose shape went out last. The gate guards it.
	shape *frame.Header

	mu      sync.Mutex
	changed *sync.Cond
	inputs  []*mergeInput
	patient bool // headerPatience has not run out yet
	failed  bool
}

type mergeInput struct {
	*entrance
	merge   *merge
	header  *frame.Header
	drained bool // the input has sent a drain mark, and no records since
	end     *frame.End
	// parts holds a batch of several parts until it is whole.
	parts   *spill.Buffer
	scratch []byte
}

func (m *merge) Run(ctx context.Context, to Sink) (frame.End, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(errShut)
	m.root, m.changed, m.patient = frame.NewID().String(), sync.NewCond(&m.mu), true
	defer context.AfterFunc(ctx, func() { m.update(func() { m.failed = true }) })()
	g := new(gate)
	for range m.sources {
		m.inputs = append(m.inputs, &mergeInput{entrance: &entrance{gate: g, to: to}, merge: m, parts: m.pool.New()})
	}
	results := make(chan result, len(m.sources))
	for i, src := range m.sources {
		go func() {
			in := m.inputs[i]
			end, err := src.Run(ctx, in)
			in.leave()
			in.parts.Close()
			if err != nil {
				end.Status = frame.Failed
			}
			m.update(func() { in.end = &end })
			results <- result{end, err}
		}()
	}
	var all *result
	for range m.sources {
		r := <-results
		switch {
		case all == nil || errors.Is(all.err, errShut):
			all = &r
		case all.end.Status != frame.Failed:
			all = &result{all.end.Join(r.end), r.err}
		}
		if r.end.Status == frame.Failed {
			cancel(errShut)
		}
	}
	return all.end, all.err
}

func (m *merge) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	m.changed.Broadcast()
}

// await waits until behind is false for every input that has not ended, or until the merge has failed.
func (m *merge) await(behind func(*mergeInput) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for !m.failed && slices.ContainsFunc(m.inputs, func(in *mergeInput) bool { return in.end == nil && behind(in) }) {
		m.changed.Wait()
	}
}

// combine returns the header of all inputs, for batches of the given shape.
func (m *merge) combine(shape *frame.Header) *frame.Header {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := &frame.Header{Format: shape.Format, Windowed: shape.Windowed, Root: m.root}
	sizesKnown := true
	for i, in := range m.inputs {
		h := in.header
		if h == nil {
			h = &frame.Header{Awaited: true}
			// The first header decides whether files are replaced, and a queue may be long in answering.
			if src, ok := m.sources[i].(Replayer); ok {
				h.Replay = src.Replay()
			}
		}
		all.MaxRecord, all.Sized, all.Awaited = max(all.MaxRecord, h.MaxRecord), all.Sized || h.Sized, all.Awaited || h.Awaited
		all.Endless, all.Continues = all.Endless || h.Endless, all.Continues || h.Continues
		all.Size, sizesKnown = all.Size+h.Size, sizesKnown && h.Size > 0
		if h.Replay != "" && all.Replay != frame.ReplayQueue {
			all.Replay = h.Replay
		}
		all.Suspects, all.Trouble = append(all.Suspects, h.Suspects...), cmp.Or(all.Trouble, h.Trouble)
		all.Heads, all.Feeds = union(all.Heads, h.Heads), union(all.Feeds, h.Feeds)
		all.Lanes, all.Skip = union(all.Lanes, h.Lanes), append(all.Skip, h.Skip...)
	}
	if !sizesKnown {
		all.Size = 0
	}
	return all
}

func union[T comparable](set, more []T) []T {
	for _, v := range more {
		if !slices.Contains(set, v) {
			set = append(set, v)
		}
	}
	return set
}

func (in *mergeInput) Header(h *frame.Header) error {
	m := in.merge
	m.update(func() { in.header = h })
	m.firstHeader.Do(func() { time.AfterFunc(headerPatience, func() { m.update(func() { m.patient = false }) }) })
	m.await(func(other *mergeInput) bool { return m.patient && other.header == nil })
	return in.pass(false, func() error {
		if m.shape == nil || len(m.shape.Format) == 0 {
			m.shape = h
		}
		return in.to.Header(m.combine(m.shape))
	})
}

// Batch gathers the parts of a batch before it passes any on. Half a batch would hold up the other inputs, and its
// rest may come from a fork that is waiting to write to one of those.
func (in *mergeInput) Batch(b *frame.Batch) error {
	if !b.More && in.parts.Len() == 0 {
		return in.send(b)
	}
	in.scratch = frame.AppendBatch(in.scratch[:0], b)
	if _, err := in.parts.Write(in.scratch); err != nil || b.More {
		return err
	}
	defer in.parts.Close()
	return frame.ReadBatches(in.parts.Reader(), in.send)
}

func (in *mergeInput) send(b *frame.Batch) error {
	m, first := in.merge, !in.inBatch
	if first && b.Records.Count > 0 {
		m.update(func() { in.drained = false })
	}
	return in.pass(b.More, func() error {
		if first && len(in.header.Format) > 0 && !SameShape(in.header, m.shape) {
			m.shape = in.header
			if err := in.to.Header(m.combine(m.shape)); err != nil {
				return err
			}
		}
		return in.to.Batch(b)
	})
}

// SameShape reports whether the batches after one header could as well follow the other.
func SameShape(a, b *frame.Header) bool {
	return a.Windowed == b.Windowed && bytes.Equal(a.Format, b.Format)
}

// Mark holds a drain back until every input has sent one.
func (in *mergeInput) Mark(mark *Mark) error {
	m := in.merge
	mark.Loose = true
	// A run that is over does not wait for an input that has no end.
	if mark.Drain && mark.Closing && m.combine(in.header).Endless {
		mark.Drain = false
	}
	if mark.Drain {
		m.update(func() { in.drained = true })
		if err := in.Flush(); err != nil {
			return err
		}
		m.await(func(other *mergeInput) bool { return !other.drained })
		m.update(func() {
			// An input that was cut off has more to come, so nothing may be forced out.
			if m.failed || slices.ContainsFunc(m.inputs, func(other *mergeInput) bool {
				return other.end != nil && other.end.Status != frame.Complete && !other.drained
			}) {
				mark.Drain, mark.Declined = false, true
			}
		})
	}
	return in.entrance.Mark(mark)
}

// End is never called: a Source returns its end.
func (in *mergeInput) End(frame.End) error { return nil }
