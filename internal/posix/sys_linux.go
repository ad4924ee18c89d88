package posix

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// GrowPipe lets a pipe hold at least size bytes, if the system allows. It does nothing to other files.
func GrowPipe(fd uintptr, size int) {
	if now, err := unix.FcntlInt(fd, unix.F_GETPIPE_SZ, 0); err == nil && now < size {
		_, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, size)
	}
}

// OwnGroup starts a process in a group of its own. Where the system allows, it dies with this one.
func OwnGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
