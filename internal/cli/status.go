package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/posix"
)

// Exit statuses.
const (
	statusFailed     = 1
	statusUsage      = 2
	statusBadInput   = 3
	statusCtrlC      = posix.Signalled + int(syscall.SIGINT)
	statusReaderGone = posix.BrokenPipe
)

// errShown ends a tool that has shown its help or its version.
var errShown = errors.New("nothing to run")

// finish prints the last messages, and returns the exit status.
func (t *Tool) finish(err error) int {
	if errors.Is(err, errShown) {
		return 0
	}
	if err != nil && !t.ran {
		t.passOnFailure(err)
	}
	// Even a tool that has failed saves the rejects that it has met.
	err = errors.Join(err, t.FlushRejects())
	if err == nil && t.rejects != nil {
		// Some file systems tell of a full disk only now.
		err = t.rejects.check(t.rejects.Close())
	}
	if t.end.Interrupted() {
		// The end of the stream can overtake the signal that caused it.
		t.AwaitSignals()
	}
	status := t.reportEnd(err)
	if status != statusReaderGone {
		status = max(status, t.reportRejects())
	}
	if t.Signal() == syscall.SIGINT && t.Finite() {
		// Even if no work was left undone, whoever pressed Ctrl-C wants the script to stop.
		status = statusCtrlC
	}
	if t.options.stats {
		t.printStats()
	}
	return status
}

// reportEnd prints why the tool or its stream has failed, if either has, and returns the status for that.
func (t *Tool) reportEnd(err error) int {
	switch {
	case errors.Is(err, posix.ErrReaderGone):
		return statusReaderGone
	case errors.Is(err, stream.ErrInterrupted):
		return posix.Signalled + int(t.Signal())
	case err == nil && t.end.Interrupted():
		// Whoever signalled this tool knows why it has stopped.
		if t.last && t.Signal() == 0 {
			t.log.Warn("a signal interrupted the job upstream, so the output is incomplete")
		}
		return posix.Signalled + t.end.Signal
	case err == nil && t.end.Status == frame.Failed:
		if t.last && !t.WasShown(t.end, t.end.Message) {
			t.log.say("failed upstream: " + t.end.Message)
		}
		return statusBadInput
	case err == nil:
		return 0
	}
	t.log.say(err.Error())
	command, _ := errors.AsType[stream.CommandError](err)
	switch {
	case errors.As(err, new(stream.UsageError)):
		return statusUsage
	case errors.As(err, new(stream.InputError)):
		return statusBadInput
	case command.Status == posix.CannotRun || command.Status == posix.NotFound:
		return command.Status
	}
	return statusFailed
}

// reportRejects prints the count of rejects and any fault further up, and returns the status for those.
func (t *Tool) reportRejects() int {
	own, unsaved := t.Rejects.Load(), t.Unsaved.Load()
	switch saved := t.options.rejects; {
	case t.rejects != nil && t.rejects.failed.Load():
		// The error of the failed write has been printed.
	case own > 0 && saved != "" && t.AllRejected() && unsaved > 0:
		t.log.say(fmt.Sprintf("every record was rejected (%d); %s has them and the reasons%s", own, saved, t.formatAdvice()))
	case own > 0 && saved != "":
		t.log.Warn(fmt.Sprintf("%s saved in %s%s", stream.Counted(own, "reject"), saved, t.formatAdvice()))
	case own > 0 && !t.Strict:
		t.log.say(stream.Counted(own, "record") + " rejected" + t.rejectAdvice())
	case unsaved > 0 && t.last && t.end.Status != frame.Failed:
		t.log.Warn(stream.Counted(unsaved, "record") + " rejected upstream")
	}
	if t.end.Fault != "" && t.last && !t.WasShown(t.end, t.end.Fault) {
		t.log.say("upstream: " + t.end.Fault)
	}
	if unsaved > 0 || t.end.Flawed() {
		return statusFailed
	}
	return 0
}

// passOnFailure sends the next tool a failed end for an error that came before there was a stream. That tool then
// need not guess why its input is empty, and can pass the reason on to a queue.
func (t *Tool) passOnFailure(err error) {
	out, statErr := os.Stdout.Stat()
	if statErr != nil || out.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 || !t.framesToStdout() {
		return
	}
	// A pipe that also takes the messages leads to a log or a pager, and not to a tool.
	if messages, statErr := os.Stderr.Stat(); statErr == nil && os.SameFile(out, messages) {
		return
	}
	_ = stream.NewEncoder(os.Stdout).End(t.Failure(err)) // the reader may have gone as well
}

// framesToStdout reports whether the tool was certain to write frames there.
func (t *Tool) framesToStdout() bool {
	// ss-sink has a hidden -o, only to say that it takes none.
	if out := t.Flags.Lookup("out"); out == nil || out.Hidden || out.Changed || t.PrintsText {
		return false
	}
	// Parsing stops at a bad option, so a later -o may not have been seen.
	namesOutput := func(arg string) bool { return strings.HasPrefix(arg, "-o") || strings.HasPrefix(arg, "--out") }
	return t.parsed || !slices.ContainsFunc(os.Args[1:], namesOutput)
}
