//go:build !linux

package child

import (
	"errors"
	"os"
	"syscall"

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

func unread(int) int { return -1 }

func namelessFile() (*os.File, error) { return spill.TempFile() }

func descendants(int) []int { return nil }

func look(int, int) Idleness { return Polling }

func hoardsInput(int) bool { return false }

func brandDescendants(uint64) {}
