// Package source starts a stream: it turns files, pipes, commands and generators into batches.
//
// One goroutine decides all of it. An input hands text to a reading, which cuts it into records; the batcher gathers those
// into batches. In a flood, package ahead has other cores read and check the text first.
// Every wait goes through run.wait, which sends held records, takes checkpoints and notices a stop.
package source

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/stage/source/ahead"
	"shellstreaming/internal/stage/source/batcher"
	"shellstreaming/internal/stage/source/generate"
	"shellstreaming/internal/stage/source/resume"
	"shellstreaming/internal/stage/source/statefile"
	"shellstreaming/internal/stream"
)

// Config says what to read and how. At most one of Files, Command and Generator is set.
type Config struct {
	// Files are read in order. "-" is Stdin, and so is none at all.
	Files []string
	Stdin *os.File
	// Command is a program and its arguments. It gets Stdin unless that is a terminal, and Stderr.
	Command   []string
	Stderr    io.Writer
	Generator *generate.Generator

	// Follow reads on as Files grow and rotate, or starts Command again. FromEnd skips what Files hold at the start.
	Follow, FromEnd bool

	Format   *record.Format
	Encoding string

	// Max is the number of records to stop at, or Unlimited.
	Max uint64
	// Rate is the most records in a second; 0 is any number.
	Rate float64
	batcher.Options

	// State is the path of the state file, if there is one.
	State string
	// Progress, if set, is told how far the reading of files has come.
	Progress Progress

	// These are the fields of the stream.Stage that have the same names.
	MaxRecord int
	Strict    bool
	*stream.Signals
	Out *frame.Traffic
}

// Stage is what a source calls of its [stream.Stage].
type Stage interface {
	stream.Log
	Reject(r stream.Reject) error
}

// batchBytes is how much text is read at once.
const batchBytes = stream.FloodBatch

// Unlimited is the Max of a source that reads all there is.
const Unlimited = ^uint64(0)

// Progress shows how much of the files has been read.
type Progress interface {
	Show(done, total int64)
	Clear()
}

// New returns the source that cfg describes, for stage to run once.
func New(stage Stage, cfg Config) stream.Source { return &run{Config: cfg, stage: stage} }

// These errors end the reading early, but are not failures.
var (
	errStopped = errors.New("stopped")
	errEnough  = errors.New("enough records")
)

type run struct {
	Config
	stage Stage
	ctx   context.Context
	out   *batcher.Batcher
	pace  pace
	// slept is the total time that wait has spent blocked.
	slept time.Duration
	// buf is nil until [run.buffer] is called.
	buf     []byte
	blocks  ahead.Reader
	columns columns
	// lastCutter and lastName belong to the file that was begun last.
	lastCutter   *cut.Cutter
	lastName     string
	checkpointer *resume.Checkpointer
	// rest is the unfinished record at the end of the last file, as of the closing checkpoint.
	rest []byte
}

func (s *run) Run(ctx context.Context, to stream.Sink) (frame.End, error) {
	s.ctx, s.out, s.pace = ctx, batcher.New(to, s.Options), pace{rate: s.Rate}
	s.out.Header.Endless = s.Follow || s.Generator != nil
	s.out.Live = s.Follow
	if s.Progress != nil {
		defer s.Progress.Clear()
	}
	s.checkpointer = &resume.Checkpointer{Out: s.out, Sent: s.Out, Wait: s.wait, Stop: s.Stop, Warn: s.stage.Warn}
	defer s.checkpointer.Close()
	if s.State != "" {
		if err := s.openState(); err != nil {
			return frame.End{}, err
		}
	}
	err := s.read()
	stopped := errors.Is(err, errStopped)
	if err != nil && !stopped && !errors.Is(err, errEnough) {
		_ = s.out.Ship() // the records before the fault are good
		return frame.End{}, err
	}
	if err := s.checkpointer.CloseRun(ctx, !stopped); err != nil {
		return frame.End{}, err
	}
	if stopped {
		return s.Stopped(&s.out.Header, s.State != ""), s.out.Ship()
	}
	return frame.End{Status: frame.Complete}, s.checkpointer.EndRun(ctx, s.rest)
}

// openState opens the state file. A generator whose seed the user left open gets the seed of the last run.
func (s *run) openState() error {
	job := statefile.Job{Names: cleanNames(s.Files), Format: s.Format.Identity(), Encoding: s.Encoding}
	g := s.Generator
	if g == nil {
		return s.checkpointer.Open(s.State, job, false)
	}
	job.Generator, job.Seed = g.Spec, g.Seed
	err := s.checkpointer.Open(s.State, job, !g.Seeded)
	g.Seed = s.checkpointer.Last.Job.Seed
	return err
}

func (s *run) read() error {
	switch {
	case s.Generator != nil:
		return s.generate()
	case s.Command != nil:
		return s.execute()
	}
	return s.readFiles()
}

// start opens the stream. All checks must be over by now, or a sink would replace its file for a run that then fails.
// files is nil unless files are tracked.
func (s *run) start(files *tracker) error {
	if s.Format.Known() {
		s.out.Header.Format = s.Format.OfRecords().JSON()
	}
	var err error
	if s.State != "" {
		err = s.resume(files)
	} else {
		err = s.out.Open()
	}
	if err == nil && s.out.Records >= s.Max {
		return errEnough
	}
	return err
}

// resume is the part of start for a run under --state.
func (s *run) resume(files *tracker) error {
	c := s.checkpointer
	// An idle run would only send again what the last one sent after its closing checkpoint.
	idle := c.Last.Ending != nil && !s.Follow &&
		(c.Last.Records >= s.Max || files != nil && files.hasOnly(*c.Last.Ending))
	switch ok, err := c.Start(s.ctx, idle, s.out.Header.Endless && s.Max == Unlimited); {
	case err != nil:
		return err
	case !ok:
		return errStopped
	case idle:
		return errEnough
	}
	return nil
}

// tick is called between two pieces of work. It notices a stop or Max, and sends a checkpoint if one is due.
func (s *run) tick() error {
	if s.out.Records >= s.Max {
		return errEnough
	}
	select {
	case <-s.Stop:
		return errStopped
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	default:
		_, err := s.checkpointer.Tick()
		return err
	}
}

// wait blocks until the given time, or until ready, which may be nil, gives a value. It reports whether ready did.
func (s *run) wait(until time.Time, ready <-chan struct{}) (bool, error) {
	for {
		if err := s.shipLingering(); err != nil {
			return false, err
		}
		wake := until
		if s.out.Held() > 0 {
			wake = earlier(wake, s.out.LingerEnd())
		}
		due, err := s.checkpointer.Tick()
		if err != nil {
			return false, err
		}
		if err := s.out.Flush(); err != nil {
			return false, err
		}
		got, over, began := false, false, time.Now()
		select {
		case <-ready:
			got = true
		case <-s.Stop:
			return false, errStopped
		case <-s.ctx.Done():
			return false, context.Cause(s.ctx)
		case <-s.checkpointer.News:
		case <-time.After(time.Until(earlier(wake, due))):
			over = !time.Now().Before(until)
		}
		s.slept += time.Since(began)
		if got || over {
			return got, nil
		}
	}
}

// shipLingering sends the held records if they have waited long enough.
func (s *run) shipLingering() error {
	if time.Now().Before(s.out.LingerEnd()) {
		return nil
	}
	return s.out.Ship()
}

// sendDue does for the output what wait would, in a live flood that never makes the source wait.
func (s *run) sendDue() error {
	if err := s.shipLingering(); err != nil {
		return err
	}
	return s.out.Flush()
}

// waitForInput is wait for a source that has read all that its inputs have so far. It tells the batcher for how long it
// has waited, not counting the time for which the output held it up.
func (s *run) waitForInput(until time.Time, ready <-chan struct{}) (bool, error) {
	before := s.slept
	got, err := s.wait(until, ready)
	s.out.Waited(s.slept - before)
	return got, err
}

// earlier returns the earlier of a and b. A zero b means never.
func earlier(a, b time.Time) time.Time {
	if !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (s *run) generate() error {
	const longest = 128 // bytes of a record
	s.out.Header.OneInput = true
	if s.Max != Unlimited && s.Rate == 0 {
		s.out.Header.Size = s.Max // each record has a byte at least
	}
	if err := s.start(nil); err != nil {
		return err
	}
	in := &batcher.Input{Name: "gen"}
	for {
		before := s.slept
		limit, err := s.allowance()
		if err != nil {
			return err
		}
		if s.Generator.Spec == "time" { // the clock is a live input
			s.out.Waited(s.slept - before)
		}
		recs, first := frame.Records{Data: s.buffer()[:0]}, s.out.Records
		for ; len(recs.Data) < batchBytes-longest && recs.Count < limit; recs.Count++ {
			recs.Data = append(s.Generator.Append(recs.Data, first+uint64(recs.Count)), '\n')
		}
		s.pace.sent += recs.Count
		if err := s.out.Add(in, batcher.Span{Records: recs, Line: first + 1, Exact: true, Follows: true}); err != nil {
			return err
		}
		if err := s.tick(); err != nil {
			return err
		}
	}
}
