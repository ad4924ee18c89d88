// Package shell feeds a stream's records to a command, and passes the output on in the order of the input.
//
// It wires its subpackages together. The input waits in a pool, and each of the pool's jobs takes a handful of records at
// a time, which a runner or a daemon gets answered. A command that runs once for the whole stream needs no pool, and is
// left to package single. All of them reach the command through a child.Host. With a list of hosts, package fleet keeps
// those at work, and each is reached through packages login and remote.
package shell

import (
	"sync"
	"sync/atomic"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stage/shell/daemon"
	"shellstreaming/internal/stage/shell/dryrun"
	"shellstreaming/internal/stage/shell/joblog"
	"shellstreaming/internal/stage/shell/pool"
	"shellstreaming/internal/stage/shell/protocol"
	"shellstreaming/internal/stage/shell/runner"
	"shellstreaming/internal/stage/shell/single"
	"shellstreaming/internal/stream"
)

// Config says how to run a command.
type Config struct {
	protocol.Options
	pool.Config
	// New sets Child's MaxJobs, CaptureStderr and Runs.
	Child child.Config
	// Asking is to be set while ssh has the terminal for its questions.
	Asking *atomic.Bool
	// Hosts counts only if Spread is set.
	Hosts Hosts
	Log   joblog.Config
	// DryRun answers each record with its command. It needs the Options that package dryrun gives, and no Spread.
	DryRun bool
}

// Stage is what a Shell needs of its stage.
type Stage interface {
	protocol.Stage
	pool.Stage
	single.Stage
	joblog.Stage
}

// Shell is one stage that runs a command. Close it.
type Shell struct {
	stage  Stage
	config Config
	setup  pool.Setup
	// here is the host if there is no list of them, and otherwise caller is set.
	here       child.Host
	caller     *caller
	background sync.WaitGroup
	// log is nil if there is no job log.
	log *joblog.Log
}

// New prepares to run the command in stage.
func New(stage Stage, c Config) (*Shell, error) {
	c.Child.MaxJobs, c.Child.CaptureStderr, c.Child.Runs = c.MaxJobs, stage.SavesRejects(), stage.Counter("runs")
	s := &Shell{stage: stage, config: c}
	s.setup = pool.Setup{Config: c.Config, Protocol: protocol.New(stage, c.Options), Retried: stage.Counter("retries")}
	if err := s.openLog(c); err != nil {
		return nil, err
	}
	if c.DryRun {
		s.here = dryrun.Host{}
		return s, nil
	}
	if c.Spread {
		s.caller = newCaller(stage, c)
		return s, nil
	}
	child.AllowThreads(c.MaxJobs)
	var err error
	s.here, err = child.NewLocal(stage.Context(), c.Options, c.Child)
	return s, err
}

// openLog opens the job log, if there is one.
func (s *Shell) openLog(c Config) (err error) {
	if c.Log.Path == "" {
		return nil
	}
	s.log, err = joblog.Open(s.stage, c.Log, c.Options)
	if err == nil {
		s.setup.Journal = s.log
	}
	return err
}

// Operator is the stage's stream.Operator.
func (s *Shell) Operator(out stream.Sink) (stream.Sink, error) {
	if s.log != nil {
		out = s.log.Output(out)
	}
	in, err := s.operator(out)
	if s.config.DryRun {
		in = dryrun.Guard(in)
	}
	return in, err
}

func (s *Shell) operator(out stream.Sink) (stream.Sink, error) {
	if s.setup.PreferStream {
		return s.setup.LearnTypes(&chooser{Sink: out, shell: s}), nil
	}
	sink, err := s.newSink(out)
	return s.setup.LearnTypes(sink), err
}

func (s *Shell) newSink(out stream.Sink) (stream.Sink, error) {
	setup := s.setup
	switch setup.Mode {
	case protocol.Stream:
		site, err := s.onlyHost()
		if err != nil {
			return out, err
		}
		c := single.Config{Protocol: setup.Protocol, Host: site.Host, Stop: setup.Stop}
		if s.log != nil {
			c.Ran = s.log.Single(site.Name)
		}
		return single.New(s.stage, c, &s.background, out), nil
	case protocol.Daemon:
		setup.NewWorker = daemon.Workers()
	default:
		setup.NewWorker = runner.New
		if s.config.DryRun {
			setup.NewWorker = dryrun.New
		}
	}
	p := pool.New(s.stage, setup, &s.background, out)
	s.staff(p)
	return p, nil
}

// Close ends every process that is left. Call it when the stage has run.
func (s *Shell) Close() {
	if s.log != nil {
		s.log.Close()
	}
	if s.caller != nil {
		s.caller.close()
	} else {
		s.here.Close()
	}
	s.background.Wait()
}

// chooser is the Sink that lets the first header decide how the command runs. Until that header comes, its Sink is the
// stage's output, so that a stream which ends early still passes its end on.
type chooser struct {
	stream.Sink
	shell  *Shell
	chosen bool
}

func (c *chooser) Header(h *frame.Header) error {
	if !c.chosen {
		c.chosen = true
		if !needsHandfuls(h) {
			c.shell.setup.Mode = protocol.Stream
		}
		var err error
		c.Sink, err = c.shell.newSink(c.Sink)
		if err != nil {
			return err
		}
	}
	return c.Sink.Header(h)
}

// needsHandfuls reports whether an earlier tool counts on an answer to each of its batches: because the user chose their
// bounds, or to acknowledge them, or to restore their order.
func needsHandfuls(h *frame.Header) bool {
	return h.Windowed || h.Sized || h.Replay != "" || h.Dealt
}
