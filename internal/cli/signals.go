package cli

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"shellstreaming/internal/posix"
)

// sameSignal is how soon a second signal is taken for an echo of the first:
// timeout(1) signals both its command and the whole process group.
const sameSignal = 50 * time.Millisecond

// watchSignals runs for the life of the process.
func (t *Tool) watchSignals() {
	signals := make(chan os.Signal, 8)
	// Catching SIGPIPE turns it into an error; ignoring it would pass that on to commands.
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGPIPE)
	go func() {
		var first time.Time
		for sig := range signals {
			number, _ := sig.(syscall.Signal)
			switch {
			case sig == syscall.SIGPIPE:
			case sig == syscall.SIGUSR1:
				go t.printStats()
			case first.IsZero():
				first = time.Now()
				t.Halt(number)
			case time.Since(first) > sameSignal:
				os.Exit(posix.Signalled + int(number))
			}
		}
	}()
}
