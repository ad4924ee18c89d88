package posix

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const getTermios, flushAndSetTermios = unix.TCGETS, unix.TCSETSF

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

// HasWriter reports whether some process is known to have a file open for writing. The system then refuses a lease on it.
// It tells only the file's owner. file must be open for reading alone.
func HasWriter(file *os.File) bool {
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	}
	return errors.Is(err, unix.EAGAIN)
}
