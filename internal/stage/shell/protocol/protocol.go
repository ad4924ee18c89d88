// Package protocol says what a command is sent for each record, and how its output becomes records again. The pool of
// jobs and the single run share it.
package protocol

import (
	"bytes"
	"slices"
	"sync/atomic"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/encode"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/stage/shell/command"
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

// Options says how the command runs, what it is sent and what it prints. Its maker checks that the parts fit the mode.
type Options struct {
	Command *command.Command
	Mode    Mode
	// PreferStream turns PerHandful into Stream, unless the stream's first header calls for handfuls.
	PreferStream bool
	// Timeout limits a run, or a daemon's answer, unless it is 0.
	Timeout time.Duration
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

// UsesStdin reports whether the command gets its records on stdin.
func (o *Options) UsesStdin() bool { return o.Mode != PerRecord && !o.Command.ReadsFile() }

// Stage is what a Protocol needs of its stage.
type Stage interface {
	Format(*frame.Header) (*record.Format, error)
	Reject(stream.Reject) error
	Warn(string)
}

// Protocol is the options, and what the input has shown so far. All the jobs of a stage share one.
type Protocol struct {
	Options
	stage    Stage
	heritage atomic.Pointer[heritage]
}

// New returns the Protocol of a stage.
func New(stage Stage, o Options) *Protocol {
	p := &Protocol{Options: o, stage: stage}
	p.heritage.Store(&heritage{})
	return p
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

// AnswersEach reports whether every answer belongs to one record.
func (p *Protocol) AnswersEach() bool {
	return p.Mode == PerRecord || p.Mode == Daemon && p.Marker == nil
}

// SendsRecords reports whether the command reads the records themselves, and not something that is made of them.
func (p *Protocol) SendsRecords() bool {
	return p.Send.Fields == nil && p.Send.As == nil && p.Send.End == nil && p.Mode != PerRecord
}

// Formats is a header with the formats of the records that follow it, in and out. A format is nil while it is unknown.
type Formats struct {
	Header  *frame.Header
	In, Out *record.Format
}

// FormatsOf returns the formats that hold after h. It also checks that the options fit the input's format.
func (p *Protocol) FormatsOf(h *frame.Header) (*Formats, error) {
	output := p.Output
	if p.Mode == Daemon { // package daemon skips the first lines, once for each process
		output = output.Midway()
	}
	f := &Formats{Header: h, Out: output}
	if len(h.Format) == 0 {
		if p.Output.IsSame() {
			f.Out = nil
		}
		return f, nil
	}
	var err error
	f.In, err = p.stage.Format(h)
	if err != nil {
		return nil, err
	}
	f.Out, err = output.Resolve(f.In)
	if err == nil {
		if p.Send.As == nil && p.Send.Fields == nil {
			f.Out = f.Out.Echoing(f.In)
		}
		_, err = rows.NewReader(f.In, slices.Concat(p.Keep, p.Send.Fields)...)
	}
	return f, stream.Usage(err)
}

// TiesLines reports whether several lines of the answer to b may belong together, in a way that the output's format does
// not show. unseen says that the command gets further records along with those of b.
//
// Where no format is named, the output is taken for lines, and that guess must do no harm. So such an answer is marked as
// uncut, and a later ss-shell never divides it among its runs.
func (p *Protocol) TiesLines(b *frame.Batch, in *record.Format, unseen bool) bool {
	switch {
	case p.Keep != nil, p.OutputNamed && !p.Output.IsSame():
		return false
	case b.Uncut:
		return p.Mode != PerRecord
	case p.Output.IsSame(), p.Mode == Daemon && p.Marker == nil && p.Reply == nil:
		return false
	case in == nil, in.OneLine(), p.sendsLines():
		return false
	}
	return unseen || hasSeveralLines(b.Records)
}

// sendsLines reports whether the command gets one line for each record, whatever that holds.
func (p *Protocol) sendsLines() bool {
	if p.Send.As != nil {
		return *p.Send.As != encode.CSV
	}
	return p.Send.Fields != nil && p.Send.End == nil && p.Mode != PerRecord
}

func hasSeveralLines(recs frame.Records) bool {
	if recs.Lens == nil {
		return false
	}
	for _, rec := range recs.All() {
		if i := bytes.IndexByte(rec, '\n'); i >= 0 && i < len(rec)-1 {
			return true
		}
	}
	return false
}

// OutputStamp returns a stamp of the input as the output has it. Unless a command
// gives records back in their own format, a field of the same name may hold other times.
func (p *Protocol) OutputStamp(s frame.Stamp) frame.Stamp {
	if p.Output.IsSame() {
		return s
	}
	return frame.Stamp{}
}
