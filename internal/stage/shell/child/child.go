// Package child starts a command and talks to it. The rest of ss-shell knows only the interfaces Host and Process, so
// that it does not matter where the command runs. NewLocal returns the Host that runs it on this machine, and package
// remote has the one for other machines.
package child

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"syscall"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/posix"
)

// Tick is how often a silent process should be checked, since its pipes do not always show that it has exited.
const Tick = 250 * time.Millisecond

// Host starts one command, as often as it is asked to. Several goroutines may use it at once.
type Host interface {
	// Start starts one run. Its error is a *Failure if the run's record or window is to blame. A Host that cannot know
	// the error at once returns a Process that has ended, and whose Wait gives it.
	Start(Run) (Process, error)
	NewBell() (Bell, error)

	// Each slot has its own temporary files, {in} and {out}. Write {in} before Start, and read {out} after Wait.
	CreateInput(slot int, perm fs.FileMode) (io.WriteCloser, error)
	OpenOutput(slot int) (io.ReadCloser, error)
	RemoveFiles(slot int)

	// Finish says that all input is done, so that Close gives a moment to what commands left in the background.
	Finish()
	// Close ends every process that is left, and removes the temporary files.
	Close()
}

// Run is what differs between two starts of the command.
type Run struct {
	// Slot is the number of the job, from 1.
	Slot int
	// Under --each, Words are the record's arguments, and Number is its number, from 1.
	Words    []string
	Number   uint64
	Window   *frame.Window
	Flushing Flushing
	// Bell, if set, can interrupt Await. It must come from the same Host.
	Bell Bell
	// SeparateInput says that a second goroutine writes the input and closes it. Wait and Discard then leave it open.
	SeparateInput bool
}

// Flushing says how soon a command is made to write out what it prints.
type Flushing uint8

// The kinds of flushing.
const (
	AsItLikes Flushing = iota
	EachLine
	AtOnce
)

// EachRecord returns the Flushing that brings out each record of format f.
func EachRecord(f *record.Format) Flushing {
	if f.Spec().Delimiter != "" {
		return AtOnce
	}
	return EachLine
}

// Bell wakes a goroutine that waits, either in Wait or for a Process. A ring is remembered until it is heard.
type Bell interface {
	// Ring never blocks. Any goroutine may call it, even after Close.
	Ring()
	Wait()
	Close()
}

// Process is one running command. One goroutine drives it, and must end with Wait or Discard. It must write
// and read in turn, and wait for neither alone, since a command that cannot print stops reading.
type Process interface {
	// Offer writes as much of text as fits without waiting. If the command reads no more, Offer closes the
	// input. That is no error: the command is judged by its status.
	Offer(text []byte) (int, error)
	// Unread returns how many of the bytes written the command has yet to read, or -1 if that is unknown.
	Unread() int
	InputOpen() bool
	CloseInput()

	// Receive reads the output that is there, without waiting. At the end of the output, OutputOpen turns false.
	Receive(buf []byte) int
	OutputOpen() bool

	// Await waits, for limit at most, until one of the wanted events has happened. Under SeparateInput, the writer
	// may wait for Input while the driving goroutine waits for Output.
	Await(want Events, limit time.Duration) Events
	// Doze may pause in a flood, for longest at most, so that the command does not wake the caller for every few
	// kilobytes. moved is the number of bytes written or received since the last call, whichever is greater.
	Doze(moved int, longest time.Duration)

	// Look tells how idle the process and its descendants are, or says Polling if it cannot. The input must be open.
	Look() Idleness
	// HoardsInput reports whether one of them reads a whole buffer before it answers, and so only looks idle.
	HoardsInput() bool

	// Terminate ends the process and its descendants. Expire does so too, and makes the run fail as timed out.
	// Any goroutine may call these two.
	Terminate()
	Expire()
	// ExpireAfter makes the process expire if it runs for so much longer. A timeout of 0 is none.
	ExpireAfter(timeout time.Duration)
	// Lag returns how long a link has held up the process, whose latest input was offered from the time since on. No wait
	// is reported twice. If the lag is not known yet, there is output that must be received first.
	Lag(since time.Time) (lag time.Duration, known bool)
	// State looks for the exit without waiting.
	State() (State, error)
	// Wait waits for the exit. Its error is a *Failure if the status means that the run has failed.
	Wait() (Exit, error)
	// Discard kills a process whose work is not wanted.
	Discard()
}

// State says whether a process has exited, and how Wait would judge it.
type State uint8

// The states.
const (
	Running State = iota
	Succeeded
	Failed
	TimedOut
)

// Exit is the status of a run that has succeeded, and the end of what it wrote to stderr, if that is captured.
type Exit struct {
	Status int
	Stderr []byte
}

// Events is what Await waits for, and what it has found.
type Events struct {
	// Input says that more input fits; Output, that there is output, or its end; Bell, that the bell has rung.
	Input, Output, Bell bool
	// Quiet says that the limit has passed without any event.
	Quiet bool
}

// HasOutput reports whether p has output to receive, or its end, within limit.
func HasOutput(p Process, limit time.Duration) bool {
	return p.Await(Events{Output: true}, limit).Output
}

// TempFileError adds the cure to an error, if there is one, from writing {in}.
func TempFileError(err error) error {
	if err == nil || errors.Is(err, ErrLost) {
		return err
	}
	return fmt.Errorf("the command's temporary file: %w; set TMPDIR to a folder with room", err)
}

// StatusTimedOut is the status of a run that took too long, as timeout(1) has it.
const StatusTimedOut = 124

// Failure is the error of a run or an answer that went wrong. It may be retried, or make its records rejects.
type Failure struct {
	Status int
	Reason string
	Stderr []byte
	// Signal is what ended the process, if one did.
	Signal syscall.Signal
	// Unread says that the process had read none of its input.
	Unread bool
}

func (f *Failure) Error() string { return f.Reason }

// Fatal returns the error that stops the stage. Its message has where before the reason, and cure after it.
func (f *Failure) Fatal(where, cure string) error {
	if where != "" {
		where += ": "
	}
	return stream.CommandError{Status: f.Status, Err: errors.New(where + f.Reason + cure), Unread: f.Unread}
}

// Unstarted reports whether err says that a run did not get as far as its records, or failed for some reason that is not
// the command's. Another host can then try them without harm.
func Unstarted(err error) bool {
	f, failed := errors.AsType[*Failure](err)
	return !failed || f.Unread || f.Status == posix.NotFound
}

// ErrClosed stops work that is still under way when the stage has ended.
var ErrClosed = errors.New("the stage has ended")

// ErrLost is in the error of work whose host has died or cannot be heard. The work is not to blame.
var ErrLost = errors.New("lost")

// Idleness is what can be seen of a process and its descendants. The greater it is, the surer that they are idle.
type Idleness uint8

// The degrees of idleness.
const (
	Deaf    Idleness = iota // input is unread, or nothing waits for it
	working                 // something waits for input, but something else is running
	Polling                 // something may wait for input among other things, as ssh does; or nothing can be seen
	Reading                 // something reads the input, but something else may wake up unaided
	Dozing                  // like Reading, but only a lock's timeout may wake it, as in the runtimes of Go and Java
	Asleep                  // nothing can happen until there is more input
)
