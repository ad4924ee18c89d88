// Package cli is what all the tools share at the command line: options,
// messages, signals, counters and exit statuses.
package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/pflag"

	"shellstreaming/internal/endpoint"
	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
)

// Version is set by the build.
var Version = "devel"

// Tool is one running tool. Its function adds flags, calls Parse, and then one of the Run methods.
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
	// background says that SIGINT was ignored at the start, as a script's & has it. It cannot kill the tool then.
	background bool
	// parsed says that all options have been read, and ran that a stream has been started.
	parsed, ran bool
	// source says that the tool makes its records from text.
	source bool
	// end is what the stream ended with.
	end frame.End
	// last says that no later tool will report a failure further up.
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
