package cli

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"shellstreaming/internal/sys/chans"
	"shellstreaming/internal/sys/posix"
)

// sameSignal is how soon a second signal is taken for an echo of the first:
// timeout(1) signals both its command and the whole process group.
const sameSignal = 50 * time.Millisecond

// markerSignal is what a tool sends itself to learn that earlier signals have been handled. Nothing else uses it,
// and when several signals are pending it is handled after SIGINT and SIGTERM.
const markerSignal = syscall.SIGVTALRM

// watchSignals halts the stage at the first SIGINT or SIGTERM, and exits at the second. It runs until the exit.
func (t *Tool) watchSignals() {
	t.background = signal.Ignored(syscall.SIGINT)
	signals, marked := make(chan os.Signal, 8), make(chan struct{}, 1)
	// Catching SIGPIPE turns it into an error; ignoring it would pass that on to commands.
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGPIPE, markerSignal)
	passMarker := func() {
		_ = syscall.Kill(os.Getpid(), markerSignal)
		select {
		case <-marked:
		case <-time.After(time.Second): // a flood of other signals can crowd it out
		}
	}
	t.AwaitSignals = func() {
		passMarker()          // some thread has taken each earlier signal
		posix.AwaitHandlers() // and has queued it
		passMarker()          // and the loop below has seen it
	}
	go func() {
		var first time.Time
		for sig := range signals {
			number, _ := sig.(syscall.Signal)
			switch {
			case sig == syscall.SIGPIPE:
			case sig == markerSignal:
				chans.Notify(marked)
			case sig == syscall.SIGUSR1:
				go t.printStats()
			case first.IsZero():
				first = time.Now()
				t.Halt(number)
			case time.Since(first) > sameSignal:
				t.tidyUp()
				t.exit(posix.Signalled + int(number))
			}
		}
	}()
}

// AtSecondSignal gives tidy a moment to run if a second signal ends the tool at once.
func (t *Tool) AtSecondSignal(tidy func()) { t.tidy.Store(&tidy) }

func (t *Tool) tidyUp() {
	tidy, done := t.tidy.Load(), make(chan struct{})
	if tidy == nil {
		return
	}
	go func() {
		defer close(done)
		(*tidy)()
	}()
	select {
	case <-done:
	case <-time.After(time.Second): // it may be stuck in a write, which is why the user has signalled again
	}
}

// exit ends the process. After Ctrl-C the process dies of SIGINT rather than exit with status 130. A shell shows
// both as 130, but leaves its loop or script only for the signal.
func (t *Tool) exit(status int) {
	if status == statusCtrlC && t.Signal() == syscall.SIGINT && !t.background {
		signal.Reset(syscall.SIGINT)
		_ = syscall.Kill(os.Getpid(), syscall.SIGINT)
		time.Sleep(time.Second) // the signal may be delivered to another thread
	}
	os.Exit(status)
}
