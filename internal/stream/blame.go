package stream

import (
	"errors"
	"io"
	"slices"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/sys/posix"
)

// A queue gives up on records that keep making its readers fail, so it must learn
// whether a failure was their fault. The stage that fails tells the head of its
// pipeline at once. It says the same in its failed end, which the tail hands to
// the head too, for a stage that runs on another host.

// tellingPatience is how long a stage that has failed waits for a head to hear why.
const tellingPatience = 2 * time.Second

// blamedError is an error that some records have caused.
type blamedError struct {
	error
	blame frame.Blame
}

func (e blamedError) Unwrap() error { return e.error }

// Blame lays err to the records that m describes, if it is of a kind that records
// can cause. Call it in the order of the input. Every other error is the stage's own.
func (s *Stage) Blame(m *frame.Meta, err error) error {
	first := s.firstRecords.Load()
	if err == nil || m == nil || first == nil || errors.As(err, new(blamedError)) {
		return err
	}
	command, ran := errors.AsType[CommandError](err)
	switch {
	case !ran && !errors.As(err, new(Reject)):
		return err
	case command.Status == posix.CannotRun || command.Status == posix.NotFound:
		return err
	case command.Unread && (m.Window == nil || !m.Window.Keyed):
		// Only a window's key reaches a command that has read nothing, in its environment.
		return err
	}
	window := m.WindowID(s.header.Load())
	return blamedError{err, frame.Blame{Place: m.Place, Window: window, Worked: !first.Overlaps(m.Place), Unread: command.Unread}}
}

// blameReject is for an error that came while b was passed to the operator. Only a
// reject of input is surely about b: a command may be failing on an earlier batch.
func (s *Stage) blameReject(b frame.Meta, err error) error {
	if r, ok := errors.AsType[Reject](err); ok && !r.Output {
		return s.Blame(&b, err)
	}
	return err
}

// blameFor returns nil for an error that only shows that another tool has died.
func blameFor(err error) *frame.Blame {
	if blamed, ok := errors.AsType[blamedError](err); ok {
		return &blamed.blame
	}
	if errors.Is(err, ErrReaderGone) || errors.As(err, new(InputError)) {
		return nil
	}
	return new(frame.Blame)
}

// tellHeads returns once the readers of queues that head the pipeline know why the
// stage has failed. They would otherwise see it go before they had heard.
func (s *Stage) tellHeads(err error, dst Sink) {
	end := s.Failure(err)
	if _, last := dst.(*Tail); last && errors.Is(err, ErrReaderGone) {
		// What read this tool's output was no stage, and will tell nobody anything.
		end.Blame = new(frame.Blame)
	}
	h := s.header.Load()
	if h == nil || h.Replay != frame.ReplayQueue || end.Blame == nil {
		return
	}
	var messenger Tail
	for _, name := range h.Heads {
		l := messenger.link(name)
		if l == nil {
			continue
		}
		_ = l.conn.SetDeadline(time.Now().Add(tellingPatience))
		l.tell(end)
		// With an end of its own, this connection is not taken for a tail that has died.
		_ = l.End(frame.End{Status: frame.Stopped})
		_, _ = io.Copy(io.Discard, l.conn)
		_ = l.conn.Close()
	}
}

// tell passes a failed end to the head. One that cannot be told finds out that its pipeline has gone.
func (l *headLink) tell(end frame.End) {
	_ = l.do(func() error { return frame.WriteJSON(l.w, frame.KindFailure, end) })
	_ = l.Flush()
}

// hearFailure takes what tell has sent.
func (h *Head) hearFailure(f frame.Frame) error {
	end, err := frame.Decode[frame.End](f)
	if err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failures = append(h.failures, *end)
	return nil
}

// Failure returns the failed end that best explains why the pipeline has gone. It
// waits a little for tails that have yet to see that end. It is zero if nobody has told.
func (h *Head) Failure() frame.End {
	for deadline := time.Now().Add(tellingPatience); ; time.Sleep(5 * time.Millisecond) {
		h.mu.Lock()
		failures, silent := h.failures, h.gone == len(h.conns)
		h.mu.Unlock()
		if i := slices.IndexFunc(failures, func(e frame.End) bool { return e.Blame != nil }); i >= 0 {
			return failures[i]
		}
		if !silent && time.Now().Before(deadline) {
			continue
		}
		if len(failures) == 0 {
			return frame.End{}
		}
		return failures[0]
	}
}
