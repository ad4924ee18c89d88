package stream

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"shellstreaming/internal/sys/posix"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
)

// Stage is one tool's place in a stream.
type Stage struct {
	Self frame.Stage
	Log
	// StderrID is the same in tools whose messages go to the same place, and empty if that is unknown.
	StderrID string
	// MaxRecord is the size of the largest record, in bytes.
	MaxRecord int
	// Stop is closed by the first SIGINT or SIGTERM. Only a Source needs to
	// watch it: the rest of a tool sees a stopped end.
	Stop <-chan struct{}
	// AwaitSignals returns once Stop shows every signal that has been sent so far.
	AwaitSignals func()
	// Strict makes the first reject an error.
	Strict bool
	// SaveReject, if set, stores a reject; else it is shown with ShowReject, and counts as unsaved.
	SaveReject func(Reject) error
	ShowReject func(Reject)
	// FlushRejects writes what SaveReject still holds. It is called at each pause, at each checkpoint and before a good end.
	FlushRejects func() error

	// In and Out count what Run takes and passes on.
	In, Out frame.Traffic
	// Rejects counts this tool's rejects; Unsaved those that were not saved, here or further up.
	Rejects, Unsaved atomic.Uint64
	// Retrying says that the tool tries records again that failed in an earlier run. They may well all fail again.
	Retrying atomic.Bool
	// OutputRejects counts those of Rejects that were in a command's output.
	OutputRejects atomic.Uint64

	stop      chan struct{}
	signal    atomic.Int32
	header    atomic.Pointer[frame.Header] // the input's latest
	ctx       context.Context
	fail      context.CancelCauseFunc
	keepers   []keeper
	numbering *Numbering
	sightings record.Sightings

	// firstRecords is the place of the first batch that had any.
	firstRecords atomic.Pointer[frame.Place]

	mu       sync.Mutex
	counters []Counter
	toReport atomic.Uint64 // unsaved rejects that the output has not been told of
}

// Counter is a figure of the tool's own, for --stats and SIGUSR1.
type Counter struct {
	Name  string
	Value *atomic.Int64
}

// NewStage returns a stage with the default limits, which lives as long as ctx.
func NewStage(ctx context.Context, self frame.Stage, log Log) *Stage {
	s := &Stage{Self: self, Log: log, MaxRecord: frame.DefaultMaxRecord, stop: make(chan struct{})}
	s.Stop, s.AwaitSignals = s.stop, func() {}
	s.ShowReject = func(r Reject) { log.Warn(r.Error()) }
	s.FlushRejects = func() error { return nil }
	s.ctx, s.fail = context.WithCancelCause(ctx)
	return s
}

// Context is cancelled when the stage fails, and when Run returns.
func (s *Stage) Context() context.Context { return s.ctx }

// Fail makes Run return err at once. It is for goroutines that have no caller to return it to.
func (s *Stage) Fail(err error) { s.fail(err) }

// Counter adds a figure to the tool's counters.
func (s *Stage) Counter(name string) *atomic.Int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counters = append(s.counters, Counter{name, new(atomic.Int64)})
	return s.counters[len(s.counters)-1].Value
}

// Counters returns what Counter has added.
func (s *Stage) Counters() []Counter {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counters
}

// Operator makes a tool's own work: a Sink that writes to out. It may call out
// from any goroutine, but must keep the order that a Sink counts on.
type Operator func(out Sink) (Sink, error)

// Run passes the stream from src through op, if there is one, to dst, and
// returns the end that it gave dst. If src fails, op gets a failed End. If op or
// dst fails, op gets no End, and a call on it may still be under way: it learns
// of that from Context.
func (s *Stage) Run(src Source, op Operator, dst Sink) (end frame.End, err error) {
	defer s.fail(errShut)
	out := &outlet{stage: s, to: dst}
	in := &inlet{stage: s, to: out, out: out}
	if op != nil {
		in.to, err = op(out)
	}
	if err == nil {
		done := make(chan error, 1)
		go func() {
			defer close(done)
			done <- s.pump(src, in)
		}()
		select {
		case err = <-done:
		case <-s.ctx.Done():
		}
		if cause := context.Cause(s.ctx); cause != nil && out.sent() == nil {
			err = cause
		} else if cause != nil && err == nil {
			// The output has its end, so whatever went wrong since is for it to report.
			err = <-done
		}
	}
	if err != nil {
		s.tellHeads(err, dst)
		s.fail(err)
		// What reads the output may know better why it went away.
		if endErr := out.End(s.Failure(err)); errors.Is(err, posix.ErrReaderGone) && endErr != nil {
			err = endErr
		}
	}
	if e := out.sent(); e != nil {
		end = *e
	}
	return end, err
}

func (s *Stage) pump(src Source, in *inlet) error {
	stopWatching := s.watchFields()
	defer stopWatching()
	end, err := src.Run(s.ctx, in)
	if in.err != nil {
		return in.err
	}
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	if err != nil {
		end = s.Failure(err)
	}
	if endErr := in.End(end); err == nil {
		err = endErr
	}
	stopWatching()
	for _, name := range s.sightings.Missing() {
		s.warnOfMissingField("no record had", name)
	}
	return err
}

// Who is the tool's name in messages.
func (s *Stage) Who() string {
	if s.Self.Name != "" {
		return fmt.Sprintf("%s (%s)", s.Self.Tool, s.Self.Name)
	}
	return s.Self.Tool
}
