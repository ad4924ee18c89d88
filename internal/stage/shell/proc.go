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
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/encode"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/stream"
)

// Mode is how often the command is started.
type Mode uint8

// The modes.
const (
	PerHandful Mode = iota // once for each window, or each handful of records
	PerRecord              // once for each record, which is its argument
	Daemon                 // once for each job, and kept alive
	Stream                 // once for the whole stream
)

// Config says how to run a command. Whoever makes it checks that its parts fit the mode.
type Config struct {
	Command *Command
	Mode    Mode
	// PreferStream turns PerHandful into Stream, unless the stream's first header calls for handfuls.
	PreferStream bool
	// Reply ends each of a daemon's answers. Marker is sent after each handful. Both are nil if not used.
	Reply, Marker *string
	Stateful      bool
	// Restart gets a value when daemons and spares are to be started anew.
	Restart <-chan os.Signal

	MinJobs, MaxJobs int
	Spares           int
	CPUs             []int

	Send Send
	Keep []string
	// Output and Encoding describe what the command prints.
	Output   *record.Format
	Encoding string
	// OutputNamed says that the user chose Output, so that its records are not a guess.
	OutputNamed bool

	// OK lists the statuses that mean success; nil leaves that to the command.
	OK      []int
	Timeout time.Duration
	Retries int

	// Stderr is where the command's messages go.
	Stderr *os.File
}

// Send says what the command gets for each record.
type Send struct {
	// Fields are sent in place of the record, with Sep between them.
	Fields []string
	Sep    string
	// End follows each record; nil is the usual end.
	End *string
	// As is the notation to write records in, if any.
	As *encode.Notation
}

// ErrSatisfied ends a stage whose command needs no more input, and whose output is complete.
var ErrSatisfied = errors.New("the command needs no more input")

// Shell is one stage that runs a command. Close it.
type Shell struct {
	Config
	stage    *stream.Stage
	launcher *launcher
	store    *store
	heritage atomic.Pointer[heritage]

	// background counts the goroutines that end with the stage's context.
	background sync.WaitGroup
	retries    *atomic.Int64
}

// New prepares to run the command in stage.
func New(stage *stream.Stage, c Config) (*Shell, error) {
	s := &Shell{Config: c, stage: stage, store: newStore()}
	s.heritage.Store(&heritage{})
	var err error
	s.launcher, err = newLauncher(&s.Config, stage)
	s.retries = stage.Counter("retries")
	return s, err
}

// Operator is the stage's stream.Operator.
func (s *Shell) Operator(out stream.Sink) (stream.Sink, error) {
	// Lines have no fields to give a type to, and the input's format has its own.
	if s.Keep == nil && (s.Output.IsSame() || s.Output.Spec().Syntax == record.SyntaxLines) {
		return s.feeder(out), nil
	}
	return &surveyor{Sink: s.feeder(out), Config: &s.Config, heritage: &s.heritage}, nil
}

// feeder returns what gives the records to the command.
func (s *Shell) feeder(out stream.Sink) stream.Sink {
	switch {
	case s.PreferStream:
		return &chooser{Sink: out, shell: s}
	case s.Mode == Stream:
		return newStreamer(s, out)
	}
	return newPool(s, out)
}

// Close ends every process that is left. Call it when the stage has run.
func (s *Shell) Close() {
	s.launcher.close(s.launcher.finished.Load())
	s.background.Wait()
}

// answersEach reports whether every answer belongs to one record.
func (c *Config) answersEach() bool {
	return c.Mode == PerRecord || c.Mode == Daemon && c.Marker == nil
}

// shape is a header, and the formats of the records that follow it, in and out. Each is nil while unknown.
type shape struct {
	header  *frame.Header
	in, out *record.Format
}

// newShape also checks that the options fit the header's format.
func (s *Shell) newShape(h *frame.Header) (*shape, error) {
	output := s.Output
	if s.Mode == Daemon { // it passes over the first lines itself, once for all its answers
		output = output.Midway()
	}
	sh := &shape{header: h, out: output}
	if len(h.Format) == 0 {
		if s.Output.IsSame() {
			sh.out = nil
		}
		return sh, nil
	}
	var err error
	sh.in, err = s.stage.Format(h)
	if err != nil {
		return nil, err
	}
	sh.out, err = output.Resolve(sh.in)
	if err == nil {
		if s.Send.As == nil && s.Send.Fields == nil {
			sh.out = sh.out.Echoing(sh.in)
		}
		_, err = rows.NewReader(sh.in, append(s.Keep[:len(s.Keep):len(s.Keep)], s.Send.Fields...)...)
	}
	return sh, stream.Usage(err)
}

// hasHeaderRow reports whether text in this format starts by naming its columns.
func hasHeaderRow(f *record.Format) bool { return f.IsTable() && f.Names() == nil }
