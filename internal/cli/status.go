package cli

import (
	"errors"
	"fmt"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/posix"
	"shellstreaming/internal/stream"
)

// Exit statuses.
const (
	statusFailed     = 1
	statusUsage      = 2
	statusBadInput   = 3
	statusReaderGone = posix.BrokenPipe
)

// errShown ends a tool that has shown its help or its version.
var errShown = errors.New("nothing to run")

// finish says what is left to say, and returns the exit status.
func (t *Tool) finish(err error) int {
	if errors.Is(err, errShown) {
		return 0
	}
	status := t.judge(err)
	if status != statusReaderGone {
		status = max(status, t.judgeRejects())
	}
	if t.options.stats {
		t.printStats()
	}
	return status
}

func (t *Tool) judge(err error) int {
	if errors.Is(err, stream.ErrReaderGone) {
		return statusReaderGone
	}
	if err == nil {
		if t.end.Interrupted() {
			return posix.Signalled + t.end.Signal
		}
		if t.end.Status != frame.Failed {
			return 0
		}
		if t.last {
			t.log.say("failed upstream: " + t.end.Message)
		}
		return statusBadInput
	}
	t.log.say(err.Error())
	var command stream.CommandError
	switch {
	case errors.As(err, new(stream.UsageError)):
		return statusUsage
	case errors.As(err, new(stream.InputError)):
		return statusBadInput
	case errors.As(err, &command) && (command.Status == posix.CannotRun || command.Status == posix.NotFound):
		return command.Status
	}
	return statusFailed
}

func (t *Tool) judgeRejects() int {
	own, unsaved := t.Rejects.Load(), t.Unsaved.Load()
	switch saved := t.options.rejects; {
	case own > 0 && saved != "" && t.AllRejected() && unsaved > 0:
		t.log.say(fmt.Sprintf("every record was rejected (%d); %s has them and the reasons", own, saved))
	case own > 0 && saved != "":
		t.log.Warn(fmt.Sprintf("%s saved in %s", stream.Counted(own, "reject"), saved))
	case own > 0 && !t.Strict:
		t.log.say(stream.Counted(own, "record") + " rejected; --rejects FILE saves such records")
	case unsaved > 0 && t.last:
		t.log.Warn(stream.Counted(unsaved, "record") + " rejected upstream")
	}
	if t.end.Fault != "" && t.last {
		t.log.say("upstream: " + t.end.Fault)
	}
	if unsaved > 0 || t.end.Flawed() {
		return statusFailed
	}
	return 0
}
