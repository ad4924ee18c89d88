package stream

import (
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream/checkpoint"
	"shellstreaming/internal/sys/posix"
)

// A queue gives up on records that keep making its readers fail, so it must learn whether the records caused a
// failure. The stage that fails tells the head of its pipeline at once. A stage on another host cannot do that, so
// the failed end says the same, and the tail hands that end to the head.

// blamedError is an error that some records have caused.
type blamedError struct {
	error
	blame frame.Blame
}

func (e blamedError) Unwrap() error { return e.error }

// Blame marks err as caused by the records that m describes, if records can cause such an error. Call it in the
// order of the input. An error that is not marked counts as the stage's own.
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
		// A command that has read nothing knows nothing of the records, except for a window's key in its environment.
		return err
	}
	window := m.WindowID(s.header.Load())
	return blamedError{err, frame.Blame{Place: m.Place, Window: window, Worked: !first.Overlaps(m.Place), Unread: command.Unread}}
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

// reportToHeads returns once the queue readers at the head of the pipeline know why the stage has failed.
// They would otherwise see the stage go away before they had heard the reason.
func (s *Stage) reportToHeads(err error, dst Sink) {
	end := s.Failure(err)
	if _, last := dst.(*checkpoint.Tail); last && errors.Is(err, posix.ErrReaderGone) {
		// The program that read this tool's text is no stage, so it will not report its own failure.
		end.Blame = new(frame.Blame)
	}
	if h := s.header.Load(); h != nil && h.Replay == frame.ReplayQueue && end.Blame != nil {
		checkpoint.ReportFailure(h.Heads, end)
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

// MarkShown records in e that this tool prints the text trouble, which is the Message or the Fault of e.
func (s *Stage) MarkShown(e *frame.End, trouble string) { e.Shown = s.shownTag(trouble) }

// WasShown reports whether an earlier tool has printed trouble to this tool's stderr already.
func (s *Stage) WasShown(e frame.End, trouble string) bool {
	return e.Shown != "" && e.Shown == s.shownTag(trouble)
}

func (s *Stage) shownTag(trouble string) string {
	if s.StderrID == "" {
		return ""
	}
	// JSON will replace bytes that are not UTF-8. The conversion to runes does the same, so the tag still matches then.
	return fmt.Sprintf("%016x", xxhash.Sum64String(s.StderrID+"\n"+string([]rune(trouble))))
}
