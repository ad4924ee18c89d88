// Package cli is what all the tools share at the command line: options,
// messages, signals, counters and exit statuses.
package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"

	"shellstreaming/internal/endpoint"
	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/stream/checkpoint"
)

// Version is set by the build.
var Version = "devel"

// Tool is one running tool. The function given to Main adds flags, calls Parse, and then one of the Run methods.
type Tool struct {
	*stream.Stage
	Flags *pflag.FlagSet
	// Endpoints opens inputs and outputs.
	Endpoints *endpoint.Opener
	// PrintsText says that this run writes text to stdout, though the tool has -o for frames.
	PrintsText bool

	log     *logger
	options sharedOptions
	started time.Time
	display rejectDisplay
	// rejects is nil without --rejects.
	rejects *rejectsFile
	// background says that the tool was started with SIGINT ignored, as after & in a script, and cannot die of it.
	background bool
	// parsed says that all options have been read, and ran that a stream has been started.
	parsed, ran bool
	// source says that the tool makes its records from text.
	source bool
	// end is what the stream ended with.
	end frame.End
	// tidy is what AtSecondSignal was given.
	tidy atomic.Pointer[func()]
	// last says that no tool reads the output, so that this tool must report failures further up.
	last bool
}

// Main runs a tool, and exits.
func Main(name string, run func(*Tool) error) {
	host, _ := os.Hostname()
	t := &Tool{Flags: pflag.NewFlagSet(name, pflag.ContinueOnError), log: &logger{who: name}, started: time.Now()}
	t.Stage = stream.NewStage(context.Background(), frame.Stage{Tool: name, Host: host, PID: os.Getpid()}, t.log)
	t.StderrID = stderrID(host)
	t.Endpoints = &endpoint.Opener{Stage: t.Stage}
	t.display.say, t.display.advice = t.log.say, t.rejectAdvice
	t.watchSignals()
	t.exit(t.finish(run(t)))
}

// Usagef returns an error that makes the exit status 2.
func Usagef(format string, args ...any) error { return stream.Usage(fmt.Errorf(format, args...)) }

// Run passes the stream from -i through op to -o.
func (t *Tool) Run(op stream.Operator) error {
	src, err := t.input()
	if err != nil {
		return err
	}
	return t.runTo(src, op)
}

// RunSource sends the stream of src to -o.
func (t *Tool) RunSource(src stream.Source) error {
	t.source = true
	return t.runTo(src, nil)
}

// RunSink passes the stream from -i to op, whose output is the pipeline's tail.
func (t *Tool) RunSink(op stream.Operator) error {
	src, err := t.input()
	if err != nil {
		return err
	}
	return t.RunBetween(src, op, new(checkpoint.Tail))
}

// RunFork passes the stream from -i through op, which may be nil, and parts it among the outputs as router says.
func (t *Tool) RunFork(op stream.Operator, router stream.Router, outputs []string) error {
	src, err := t.input()
	if err != nil {
		return err
	}
	outs, err := t.Endpoints.Outputs(outputs)
	if err != nil {
		return err
	}
	return t.RunBetween(src, op, stream.NewFork(t.Stage, router, outs))
}

// RunBetween is for a tool that opens its own Endpoints. op may be nil.
func (t *Tool) RunBetween(src stream.Source, op stream.Operator, dst stream.Sink) (err error) {
	defer t.Endpoints.Close()
	t.ran, t.last = true, !t.Endpoints.Piped
	t.end, err = t.Stage.Run(src, op, dst)
	return err
}

func (t *Tool) input() (stream.Source, error) {
	return t.Endpoints.Input(cmp.Or(t.options.in.text, "-"))
}

func (t *Tool) runTo(src stream.Source, op stream.Operator) error {
	outs, err := t.Endpoints.Outputs([]string{cmp.Or(t.options.out.text, "-")})
	if err != nil {
		return err
	}
	return t.RunBetween(src, op, outs[0])
}
