package stream

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/cespare/xxhash/v2"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/sys/posix"
)

// A queue gives up on records that keep making its readers fail, so it must learn
// whether a failure was their fault. The stage that fails tells the head of its
// pipeline at once. It says the same in its failed end, which the tail hands to
// the head too, for a stage that runs on another host.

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
	if errors.Is(err, posix.ErrReaderGone) || errors.As(err, new(InputError)) {
		return nil
	}
	return new(frame.Blame)
}

// tellHeads returns once the readers of queues that head the pipeline know why the
// stage has failed. They would otherwise see it go before they had heard.
func (s *Stage) tellHeads(err error, dst Sink) {
	end := s.Failure(err)
	if _, last := dst.(*Tail); last && errors.Is(err, posix.ErrReaderGone) {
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

// Failure returns the end that tells of err, which the tool is about to exit with.
func (s *Stage) Failure(err error) frame.End {
	end := frame.End{Status: frame.Failed, Message: fmt.Sprintf("%s: %v", s.Who(), err), Blame: blameFor(err)}
	if !errors.Is(err, posix.ErrReaderGone) {
		s.MarkShown(&end, end.Message)
	}
	return end
}

// MarkShown records in e that this tool prints trouble, which is e's Message or its Fault.
func (s *Stage) MarkShown(e *frame.End, trouble string) { e.Shown = s.shownTag(trouble) }

// WasShown reports whether an earlier tool has printed trouble to the same stderr as this one has.
func (s *Stage) WasShown(e frame.End, trouble string) bool {
	return e.Shown != "" && e.Shown == s.shownTag(trouble)
}

func (s *Stage) shownTag(trouble string) string {
	if s.StderrID == "" {
		return ""
	}
	// JSON replaces bytes that are not UTF-8, as this conversion does, and the tag must outlast that.
	return fmt.Sprintf("%016x", xxhash.Sum64String(s.StderrID+"\n"+string([]rune(trouble))))
}
