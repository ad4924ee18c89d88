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
	"slices"
	"sync"
	"sync/atomic"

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

// Options says what the command is sent and what it prints. Whoever makes it checks that its parts fit the mode.
type Options struct {
	Command *Command
	Mode    Mode
	// Reply ends each of a daemon's answers. Marker is sent after each handful. Each is nil if it is not used.
	Reply, Marker *string

	Send Send
	// Keep names the fields of a record that go before those of its answer.
	Keep []string
	// Output and Encoding describe what the command prints.
	Output   *record.Format
	Encoding string
	// OutputNamed says that the user chose Output, so that its records are not a guess.
	OutputNamed bool
	MaxRecord   int
}

// ProtocolStage is what a Protocol needs of its stage.
type ProtocolStage interface {
	Format(*frame.Header) (*record.Format, error)
	Reject(stream.Reject) error
	Warn(string)
}

// Protocol is the options, and what the input has shown so far. All the jobs of a stage share one.
type Protocol struct {
	Options
	stage    ProtocolStage
	heritage atomic.Pointer[heritage]
}

// NewProtocol returns the Protocol of a stage.
func NewProtocol(stage ProtocolStage, o Options) *Protocol {
	p := &Protocol{Options: o, stage: stage}
	p.heritage.Store(&heritage{})
	return p
}

// Config says how to run a command.
type Config struct {
	Options
	PoolConfig
	// Child needs only the fields that have no counterpart above. New fills in the others.
	Child ChildConfig
	// PreferStream turns PerHandful into Stream, unless the stream's first header calls for handfuls.
	PreferStream bool
}

// Stage is what a Shell needs of its stage.
type Stage interface {
	ProtocolStage
	PoolStage
	SingleStage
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
	stage        Stage
	setup        Setup
	preferStream bool
	background   sync.WaitGroup
}

// New prepares to run the command in stage.
func New(stage Stage, c Config) (*Shell, error) {
	c.Child.Command, c.Child.Each, c.Child.Sep = c.Command, c.Mode == PerRecord, c.Send.Sep
	c.Child.MayFlush = c.Mode == Daemon || c.Mode == Stream || c.PreferStream
	c.Child.Timeout, c.Child.MaxJobs = c.Timeout, c.MaxJobs
	c.Child.CaptureStderr, c.Child.Runs = stage.SavesRejects(), stage.Counter("runs")
	host, err := NewLocal(stage.Context(), c.Child)
	setup := Setup{PoolConfig: c.PoolConfig, Protocol: NewProtocol(stage, c.Options), Host: host, Retried: stage.Counter("retries")}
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
	case Stream:
		c := SingleConfig{Protocol: setup.Protocol, Host: setup.Host, Timeout: setup.Timeout, Stop: setup.Stop, Implied: s.preferStream}
		return newStreamer(s.stage, c, &s.background, out)
	case Daemon:
		setup.NewWorker = DaemonWorkers()
	default:
		setup.NewWorker = newRunner
	}
	return newPool(s.stage, setup, &s.background, out)
}

// Close ends every process that is left. Call it when the stage has run.
func (s *Shell) Close() {
	s.setup.Host.Close()
	s.background.Wait()
}

// answersEach reports whether every answer belongs to one record.
func (p *Protocol) answersEach() bool {
	return p.Mode == PerRecord || p.Mode == Daemon && p.Marker == nil
}

// formats is a header, and the formats of the records that follow it, in and out. Each is nil while unknown.
type formats struct {
	header  *frame.Header
	in, out *record.Format
}

// formatsOf also checks that the options fit the header's format.
func (p *Protocol) formatsOf(h *frame.Header) (*formats, error) {
	output := p.Output
	if p.Mode == Daemon { // it passes over the first lines itself, once for all its answers
		output = output.Midway()
	}
	f := &formats{header: h, out: output}
	if len(h.Format) == 0 {
		if p.Output.IsSame() {
			f.out = nil
		}
		return f, nil
	}
	var err error
	f.in, err = p.stage.Format(h)
	if err != nil {
		return nil, err
	}
	f.out, err = output.Resolve(f.in)
	if err == nil {
		if p.Send.As == nil && p.Send.Fields == nil {
			f.out = f.out.Echoing(f.in)
		}
		_, err = rows.NewReader(f.in, slices.Concat(p.Keep, p.Send.Fields)...)
	}
	return f, stream.Usage(err)
}

// hasHeaderRow reports whether text in this format starts by naming its columns.
func hasHeaderRow(f *record.Format) bool { return f.IsTable() && f.Names() == nil }
