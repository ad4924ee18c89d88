package stream

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/stream/checkpoint"
	"shellstreaming/internal/sys/posix"
)

// Stage is one tool's place in a stream. An operator should take only the few methods and fields that it needs.
type Stage struct {
	Self frame.Stage
	// StderrID is the same in tools whose messages go to the same place, and empty if that is unknown.
	StderrID string
	// MaxRecord is the size of the largest record, in bytes.
	MaxRecord int

	Log
	Signals
	Rejecter
	Stats

	ctx       context.Context
	fail      context.CancelCauseFunc
	keepers   checkpoint.Keepers
	numbering *Numbering // nil unless Originate has been called
	continues bool       // Continue has been called
	sightings record.Sightings
	// header is the input's latest header, and firstRecords the place of its first batch that had any records.
	header       atomic.Pointer[frame.Header]
	firstRecords atomic.Pointer[frame.Place]
}

// Stats holds the figures that --stats and SIGUSR1 show.
type Stats struct {
	// In and Out count what Run takes and passes on.
	In, Out frame.Traffic

	mu       sync.Mutex
	counters []Counter
}

// Counter is a figure of the tool's own.
type Counter struct {
	Name  string
	Value *atomic.Int64
}

// Counter adds a figure to the tool's counters.
func (s *Stats) Counter(name string) *atomic.Int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counters = append(s.counters, Counter{name, new(atomic.Int64)})
	return s.counters[len(s.counters)-1].Value
}

// Counters returns what Counter has added.
func (s *Stats) Counters() []Counter {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counters
}

// NewStage returns a stage with the default limits, which lives as long as ctx.
func NewStage(ctx context.Context, self frame.Stage, log Log) *Stage {
	s := &Stage{Self: self, Log: log, MaxRecord: frame.DefaultMaxRecord}
	s.stop = make(chan struct{})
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

// Keep makes k part of every checkpoint. name tells the tool's keepers apart, and must be the same in every run.
// Call it before Run, or from the Operator.
func (s *Stage) Keep(name string, k checkpoint.Keeper) { s.keepers.Add(s.Self.Tool+":"+name, k) }

// Continue says that the stage leaves out what an earlier run has delivered, so that neither it nor a later stage replaces
// a file. Call it before Run.
func (s *Stage) Continue() { s.continues = true }

// continued returns h as it holds for the stage's output.
func (s *Stage) continued(h *frame.Header) *frame.Header {
	if s.continues {
		h = h.Clone()
		h.Continues = true
	}
	return h
}

// Finite reports whether the stage's input is known to have an end of its own.
func (s *Stage) Finite() bool {
	h := s.header.Load()
	return h != nil && !h.Endless
}

// Operator builds the Sink that does a tool's own work and writes the results to out. That Sink may call out from
// any goroutine, but must keep the order of calls that [Sink] describes.
type Operator func(out Sink) (Sink, error)

// Run passes the stream from src through op, if there is one, to dst, and returns the end that it gave dst.
// If src fails, op gets a failed End. If op or dst fails, op gets no End, and a call on op may still be under way
// when Run returns; op learns of the failure from Context.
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
		if cause := context.Cause(s.ctx); cause != nil && out.end.Load() == nil {
			err = cause
		} else if cause != nil && err == nil {
			// The output has its end, so the result of that call decides, and not what has gone wrong since.
			err = <-done
		}
	}
	if err != nil {
		s.reportToHeads(err, dst)
		s.fail(err)
		// The output may know why its reader went away, as an exec: pipeline does from its status.
		if endErr := out.End(s.Failure(err)); errors.Is(err, posix.ErrReaderGone) && endErr != nil {
			err = endErr
		}
	}
	if e := out.end.Load(); e != nil {
		end = *e
	}
	return end, err
}

// pump runs the source, and passes its end, or its failure, to the operator.
func (s *Stage) pump(src Source, in *inlet) error {
	var watcher sync.WaitGroup
	watching, stopWatching := context.WithCancel(s.ctx)
	watcher.Go(func() { s.watchFields(watching) })
	defer watcher.Wait()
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
	watcher.Wait()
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
