package stream

import (
	"cmp"
	"errors"
	"sync/atomic"
	"syscall"

	"shellstreaming/internal/frame"
)

// ErrInterrupted says that a signal has ended one of a stage's outputs, which may have left work undone.
var ErrInterrupted = errors.New("interrupted")

// Signals is what a stage knows of SIGINT and SIGTERM.
type Signals struct {
	// Stop is closed by the first signal. Only a Source needs to watch it: the rest of a tool sees a stopped end.
	Stop <-chan struct{}
	// AwaitSignals returns once Stop shows every signal that has been sent so far.
	AwaitSignals func()

	stop   chan struct{}
	signal atomic.Int32
}

// Halt closes Stop, and records the signal that was the reason. Call it once at most.
func (s *Signals) Halt(sig syscall.Signal) {
	s.signal.Store(int32(sig))
	close(s.stop)
}

// Signal returns the signal that closed Stop, or 0.
func (s *Signals) Signal() syscall.Signal { return syscall.Signal(s.signal.Load()) }

// Interrupt changes e to say that a signal has left work undone, even if e was complete. A failed end stays as it is.
func (s *Signals) Interrupt(e frame.End) frame.End {
	if e.Status != frame.Failed {
		e.Status, e.Signal = frame.Stopped, cmp.Or(e.Signal, int(s.Signal()), int(syscall.SIGINT))
	}
	return e
}

// Stopped returns the end of a Source that a signal has stopped. h is its latest
// header, or nil if it had none; kept is as in frame.End.
func (s *Signals) Stopped(h *frame.Header, kept bool) frame.End {
	end := frame.End{Status: frame.Stopped, Kept: kept}
	if h != nil && h.Endless {
		return end
	}
	return s.Interrupt(end)
}
