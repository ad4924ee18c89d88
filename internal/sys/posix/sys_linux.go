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
// cannot take the terminal. Where the system allows, it dies with this one.
func OwnSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}

// AwaitHandlers returns once no thread is in a signal handler that it was in before. A call that
// is made on all threads reaches each by a signal, which must wait for the handler that runs there.
// In a build with cgo it does nothing.
func AwaitHandlers() {
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_GETPID, 0, 0, 0)
}
