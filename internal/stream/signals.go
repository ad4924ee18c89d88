package stream

import (
	"cmp"
	"errors"
	"syscall"

	"shellstreaming/internal/frame"
)

// ErrInterrupted says that a signal has ended one of a stage's outputs, which may have left work undone.
var ErrInterrupted = errors.New("interrupted")

// Halt closes Stop, and records the signal that was the reason. Call it once at most.
func (s *Stage) Halt(sig syscall.Signal) {
	s.signal.Store(int32(sig))
	close(s.stop)
}

// Signal returns the signal that closed Stop, or 0.
func (s *Stage) Signal() syscall.Signal { return syscall.Signal(s.signal.Load()) }

// Finite reports whether the stage's input is known to have an end of its own.
func (s *Stage) Finite() bool {
	h := s.header.Load()
	return h != nil && !h.Endless
}

// Interrupt returns e as a stage must pass it on if it has left work undone
// because of a signal, even where e is complete. A failed end stays as it is.
func (s *Stage) Interrupt(e frame.End) frame.End {
	if e.Status != frame.Failed {
		e.Status, e.Signal = frame.Stopped, cmp.Or(e.Signal, int(s.Signal()), int(syscall.SIGINT))
	}
	return e
}

// Stopped returns the end of a Source that a signal has stopped. h is its latest
// header, or nil if it had none; kept is as in frame.End.
func (s *Stage) Stopped(h *frame.Header, kept bool) frame.End {
	end := frame.End{Status: frame.Stopped, Kept: kept}
	if h != nil && h.Endless {
		return end
	}
	return s.Interrupt(end)
}
