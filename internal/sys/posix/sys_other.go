//go:build !linux

package posix

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const getTermios, flushAndSetTermios = unix.TIOCGETA, unix.TIOCSETAF

// Here pipes have the size that the system gives them.
func pipeSize(int) int         { return 0 }
func resizePipe(int, int) bool { return false }

// OwnSession starts a process in a session and a group of its own, from where it cannot take the terminal.
func OwnSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// SuspendTogether does nothing here: after Ctrl-Z, commands go on until they wait for a pipe.
func SuspendTogether(func() []int) {}

// OnSuspend does nothing here: Ctrl-Z stops the process at once.
func OnSuspend(func(suspend func())) {}

// AwaitHandlers would wait for the signal handlers that are running. Only Linux has a way.
func AwaitHandlers() {}

// HasWriter would report whether some process has a file open for writing. Only Linux tells.
func HasWriter(*os.File) bool { return false }
