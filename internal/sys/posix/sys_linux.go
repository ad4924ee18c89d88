package posix

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// pipeSize returns how many bytes a pipe can hold.
func pipeSize(fd int) int {
	size, _ := unix.FcntlInt(uintptr(fd), unix.F_GETPIPE_SZ, 0)
	return size
}

// resizePipe reports whether the system has given a pipe this size.
func resizePipe(fd, size int) bool {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, size)
	return err == nil
}

// OwnSession starts a process in a session and a group of its own, from where it
// cannot take the terminal. The process is killed when its parent dies.
func OwnSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}

// AwaitHandlers returns once every signal handler that was running has finished. It makes a system call on all
// threads, which reaches each thread by a signal, and that signal has to wait for the handler that is running there.
// In a build with cgo it does nothing.
func AwaitHandlers() {
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_GETPID, 0, 0, 0)
}
