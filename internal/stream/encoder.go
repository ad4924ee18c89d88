package stream

import (
	"io"
	"os"
	"sync"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream/checkpoint"
	"shellstreaming/internal/sys/posix"
)

// Encoder is the Sink that writes frames.
type Encoder struct {
	mu    sync.Mutex // Stopping comes from another goroutine
	w     *frame.Writer
	ended bool
}

// NewEncoder starts a stream on dst.
func NewEncoder(dst io.Writer) *Encoder {
	e := ResumeEncoder(dst)
	e.w.Start()
	return e
}

// NewPipeEncoder starts a stream on a pipe, which grows in a flood. If another of the tools reads it, they share memory.
func NewPipeEncoder(pipe *os.File, log Log) *Encoder {
	e := NewEncoder(posix.Gauged(pipe, frame.PartSize))
	e.w.Share(pipe, log.Debug)
	return e
}

// ResumeEncoder continues a stream whose start has already been written to dst.
func ResumeEncoder(dst io.Writer) *Encoder { return &Encoder{w: frame.NewWriter(dst)} }

func (e *Encoder) do(write func() error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ended {
		return nil
	}
	return posix.WriteError(write())
}

// Header implements Sink.
func (e *Encoder) Header(h *frame.Header) error {
	return e.do(func() error { return frame.WriteJSON(e.w, frame.KindHeader, h) })
}

// Batch implements Sink.
func (e *Encoder) Batch(b *frame.Batch) error { return e.do(func() error { return e.w.Batch(b) }) }

// Mark implements Sink.
func (e *Encoder) Mark(m *Mark) error {
	defer checkpoint.CloseNotes(m.Notes)
	return e.do(func() error { return checkpoint.WriteMark(e.w, m) })
}

// Flush implements Sink.
func (e *Encoder) Flush() error { return e.do(e.w.Pause) }

// End implements Sink.
func (e *Encoder) End(end frame.End) error {
	return e.do(func() error {
		e.ended = true
		e.w.StopSharing()
		_ = frame.WriteJSON(e.w, frame.KindEnd, end)
		return e.w.Flush()
	})
}

// Stopping tells the reader that an end is on its way, however long the work in hand takes.
// It may be called at any time, from any goroutine.
func (e *Encoder) Stopping() {
	_ = e.do(func() error {
		_ = e.w.Write(frame.KindStopping)
		return e.w.Flush()
	})
}
