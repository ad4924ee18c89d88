package source

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// growPipe lets a fast writer get a batch ahead. It does nothing to other files.
func growPipe(f *os.File) {
	if conn, err := f.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) {
			if size, err := unix.FcntlInt(fd, unix.F_GETPIPE_SZ, 0); err == nil && size < batchBytes {
				_, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, batchBytes)
			}
		})
	}
}

func commandAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
