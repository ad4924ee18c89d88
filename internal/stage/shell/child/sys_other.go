//go:build !linux

package child

import (
	"errors"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"shellstreaming/internal/sys/spill"
)

func forkExec(path string, argv []string, attr *syscall.ProcAttr, _ []int) (int, error) {
	return syscall.ForkExec(path, argv, attr)
}

// CheckCPU returns why jobs cannot be pinned to a core.
func CheckCPU(int) error { return errors.New("only Linux can pin jobs to cores") }

func newPipe() (r, w int, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	var fds [2]int
	if err = syscall.Pipe(fds[:]); err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	return fds[0], fds[1], err
}

func poll(fds []unix.PollFd, limit time.Duration) int {
	if limit > 0 && limit < time.Millisecond { // poll(2) counts in whole milliseconds
		_, _ = unix.Select(0, nil, nil, nil, new(unix.NsecToTimeval(int64(limit))))
		limit = 0
	}
	n, _ := unix.Poll(fds, int((limit+time.Millisecond-1)/time.Millisecond))
	return n
}

func unread(int) int { return -1 }

func namelessFile() (*os.File, error) { return spill.TempFile() }

func descendants(int) []int { return nil }

func look(int, int) Idleness { return Polling }

func hoardsInput(int) bool { return false }
