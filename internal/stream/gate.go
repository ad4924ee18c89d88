package stream

import (
	"errors"
	"sync"

	"shellstreaming/internal/frame"
)

var errShut = errors.New("the stream has ended")

// gate lets one goroutine at a time into a Sink, for a whole batch at a time, until it is shut.
type gate struct {
	mu     sync.Mutex
	closed bool
	torn   bool // a call has failed, or a goroutine has left inside a batch
}

// shut waits for the batch under way, and lets nothing more through.
func (g *gate) shut() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
	if g.torn {
		return errShut
	}
	return nil
}

// entrance is the Sink through which one goroutine passes a gate. It holds the gate's lock between the parts of a batch.
type entrance struct {
	gate    *gate
	to      Sink
	inBatch bool
	// err is the first error from behind the gate.
	err error
}

// pass makes a call behind the gate. more says that the batch is not over, so that the gate stays locked.
func (e *entrance) pass(more bool, call func() error) error {
	if e.err != nil {
		return e.err
	}
	if !e.inBatch {
		e.gate.mu.Lock()
	}
	if e.gate.closed {
		e.err = errShut
	} else {
		e.err = call()
		if e.err != nil {
			e.gate.closed, e.gate.torn = true, true
		}
	}
	e.inBatch = more && e.err == nil
	if !e.inBatch {
		e.gate.mu.Unlock()
	}
	return e.err
}

// leave lets go of the gate. Nothing can follow half a batch, so leaving inside a batch shuts the gate.
func (e *entrance) leave() {
	if e.inBatch {
		e.inBatch, e.gate.closed, e.gate.torn = false, true, true
		e.gate.mu.Unlock()
	}
}

func (e *entrance) Header(h *frame.Header) error {
	return e.pass(false, func() error { return e.to.Header(h) })
}

func (e *entrance) Batch(b *frame.Batch) error {
	return e.pass(b.More, func() error { return e.to.Batch(b) })
}

func (e *entrance) Mark(m *Mark) error { return e.pass(false, func() error { return e.to.Mark(m) }) }
func (e *entrance) Flush() error       { return e.pass(e.inBatch, e.to.Flush) }
