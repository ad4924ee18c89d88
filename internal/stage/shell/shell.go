// Package shell feeds a stream's records to a command, and passes its output on in the order of the input.
//
// The input waits in a pool (pool.go). Each job takes a handful of it (take.go),
// as large as the command's pace suggests (pace.go), turns that into what the
// command reads (send.go), and gets it answered by a run (run.go) or a daemon
// (daemon.go). One emitter (emit.go) takes the handfuls back in order, and cuts
// the answers into records. A command that runs once for the whole stream needs
// none of that (streamer.go); the stream's first header decides which it is (choose.go).
package shell

import (
	"sync"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stage/shell/daemon"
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
	// Child needs only the fields that have no counterpart above. New fills in the others.
	Child child.Config
	// PreferStream turns PerHandful into Stream, unless the stream's first header calls for handfuls.
	PreferStream bool
}

// Stage is what a Shell needs of its stage.
type Stage interface {
	protocol.Stage
	pool.Stage
	single.Stage
}

// Shell is one stage that runs a command. Close it.
type Shell struct {
	stage        Stage
	setup        pool.Setup
	preferStream bool
	background   sync.WaitGroup
}

// New prepares to run the command in stage.
func New(stage Stage, c Config) (*Shell, error) {
	c.Child.Command, c.Child.Each, c.Child.Sep = c.Command, c.Mode == protocol.PerRecord, c.Send.Sep
	c.Child.MayFlush = c.Mode == protocol.Daemon || c.Mode == protocol.Stream || c.PreferStream
	c.Child.Timeout, c.Child.MaxJobs = c.Timeout, c.MaxJobs
	c.Child.CaptureStderr, c.Child.Runs = stage.SavesRejects(), stage.Counter("runs")
	host, err := child.NewLocal(stage.Context(), c.Child)
	setup := pool.Setup{Config: c.Config, Protocol: protocol.New(stage, c.Options), Host: host, Retried: stage.Counter("retries")}
	return &Shell{stage: stage, setup: setup, preferStream: c.PreferStream}, err
}

// Operator is the stage's stream.Operator.
func (s *Shell) Operator(out stream.Sink) (stream.Sink, error) {
	if s.preferStream {
		return s.setup.LearnTypes(&chooser{Sink: out, shell: s}), nil
	}
	return s.setup.LearnTypes(s.newSink(out)), nil
}

// newSink returns the Sink that runs the command as the mode says.
func (s *Shell) newSink(out stream.Sink) stream.Sink {
	setup := s.setup
	switch setup.Mode {
	case protocol.Stream:
		c := single.Config{Protocol: setup.Protocol, Host: setup.Host, Timeout: setup.Timeout, Stop: setup.Stop, Implied: s.preferStream}
		return single.New(s.stage, c, &s.background, out)
	case protocol.Daemon:
		setup.NewWorker = daemon.Workers()
	default:
		setup.NewWorker = runner.New
	}
	return pool.New(s.stage, setup, &s.background, out)
}

// Close ends every process that is left. Call it when the stage has run.
func (s *Shell) Close() {
	s.setup.Host.Close()
	s.background.Wait()
}

// chooser is the Sink that lets the first header decide how the command runs.
// Until then it is the stage's output, which is all that an early end needs.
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
		c.Sink = c.shell.newSink(c.Sink)
	}
	return c.Sink.Header(h)
}

// needsHandfuls reports whether a tool further up counts on an answer to each of
// its batches: because the user shaped them, to acknowledge them, or to restore their order.
func needsHandfuls(h *frame.Header) bool {
	return h.Windowed || h.Sized || h.Replay != "" || h.Dealt
}
