package route

import (
	"sync"
	"sync/atomic"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
)

// DealerStage is what a Dealer needs of its stage.
type DealerStage interface {
	stream.ForkStage
	Fail(err error)
	Failure(err error) frame.End
}

// Dealer is the Sink that gives each whole batch to the next output with room.
// Each output is written by a goroutine of its own, and has room when that is idle.
type Dealer struct {
	*stream.Fork
	stage DealerStage
	ramp  stream.Ramp
	// dealing says that a batch has come.
	dealing atomic.Bool

	mu      sync.Mutex
	changed *sync.Cond
	outs    []*worker
	next    int
	current *worker // must get the next batch, if it is set
	// pinned says that a command's answer has come which must not be parted. From then on, one output gets every batch.
	pinned bool
	err    error
}

// worker stands before an output, and holds the calls that wait for it. Batches come from the dealer, not from the Fork.
type worker struct {
	stream.Sink
	dealer *Dealer
	calls  []func() error
	busy   bool // one of the calls is a batch
}

// NewDealer returns a Dealer. Its Barrier must be the stage's operator, or the end of it.
func NewDealer(s DealerStage, outs []stream.Sink) *Dealer {
	d := &Dealer{stage: s}
	d.changed = sync.NewCond(&d.mu)
	sinks := make([]stream.Sink, len(outs))
	for i, out := range outs {
		w := &worker{Sink: out, dealer: d}
		d.outs, sinks[i] = append(d.outs, w), w
	}
	d.Fork = stream.NewFork(s, nil, sinks)
	return d
}

// Header implements stream.Sink.
func (d *Dealer) Header(h *frame.Header) error {
	d.ramp.Header(h)
	h = h.Clone()
	h.Dealt = true
	return d.Fork.Header(h)
}

// Batch implements stream.Sink.
func (d *Dealer) Batch(b *frame.Batch) error { return d.ramp.Batch(b, d.deal) }

func (d *Dealer) deal(b *frame.Batch) error {
	d.dealing.Store(true)
	d.mu.Lock()
	defer d.mu.Unlock()
	w := d.withRoom()
	for ; w == nil && d.err == nil; w = d.withRoom() {
		d.changed.Wait()
	}
	if d.err != nil {
		return d.err
	}
	d.pinned = d.pinned || b.Unfinished
	d.current = nil
	if b.More || d.pinned {
		d.current = w
	}
	kept := b.Keep()
	w.busy = true
	w.add(func() error {
		err := w.Batch(kept)
		kept.Release()
		d.mu.Lock()
		defer d.mu.Unlock()
		w.busy = false
		return err
	})
	return nil
}

func (d *Dealer) withRoom() *worker {
	for range d.outs {
		w := d.outs[d.next]
		d.next = (d.next + 1) % len(d.outs)
		if !w.busy && (d.current == nil || d.current == w) {
			return w
		}
	}
	return nil
}

// Barrier returns an operator that holds a checkpoint with notes until every
// output has caught up, since the note of a file is taken before the mark is dealt.
func (d *Dealer) Barrier(out stream.Sink) stream.Sink { return barrier{out, d} }

type barrier struct {
	stream.Sink
	dealer *Dealer
}

func (b barrier) Mark(m *stream.Mark) error {
	if m.Checkpoint && !m.Loose {
		for _, w := range b.dealer.outs {
			if err := w.wait(); err != nil {
				return err
			}
		}
	}
	return b.Sink.Mark(m)
}

// add queues a call, with the dealer's lock held. A goroutine runs for as long as there are any.
func (w *worker) add(call func() error) {
	w.calls = append(w.calls, call)
	if len(w.calls) == 1 {
		go w.run()
	}
}

func (w *worker) run() {
	d := w.dealer
	d.mu.Lock()
	defer d.mu.Unlock()
	for len(w.calls) > 0 {
		call, skip, last := w.calls[0], d.err != nil, len(w.calls) == 1
		d.mu.Unlock()
		var err error
		if !skip {
			err = call()
			if err == nil && last {
				err = w.Sink.Flush()
			}
		}
		d.mu.Lock()
		w.calls = w.calls[1:]
		if err != nil && d.err == nil {
			d.err = err
			d.stage.Fail(err)
		}
		d.changed.Broadcast()
	}
}

// later queues a call. It blocks while too many wait, since marks can keep coming while an output is stuck.
func (w *worker) later(call func() error) error {
	const mostWaiting = 4096
	d := w.dealer
	d.mu.Lock()
	defer d.mu.Unlock()
	for len(w.calls) >= mostWaiting {
		d.changed.Wait()
	}
	w.add(call)
	return d.err
}

func (w *worker) wait() error {
	d := w.dealer
	d.mu.Lock()
	defer d.mu.Unlock()
	for len(w.calls) > 0 {
		d.changed.Wait()
	}
	return d.err
}

func (w *worker) Header(h *frame.Header) error {
	if err := w.wait(); err != nil {
		return err
	}
	if err := w.Sink.Header(h); err != nil {
		return err
	}
	return w.Sink.Flush()
}

// Mark passes m on in the background. Until the first batch it waits for that, since the stage may yet restore
// a file that is an output.
func (w *worker) Mark(m *stream.Mark) error {
	if err := w.later(func() error { return w.Sink.Mark(m) }); err != nil || w.dealer.dealing.Load() {
		return err
	}
	return w.wait()
}

// Flush has nothing to do: a worker flushes whenever it runs out of calls.
func (w *worker) Flush() error { return nil }

func (w *worker) End(e frame.End) error {
	err := w.wait()
	if err != nil {
		e = w.dealer.stage.Failure(err)
	}
	if endErr := w.Sink.End(e); endErr != nil {
		return endErr
	}
	return err
}
