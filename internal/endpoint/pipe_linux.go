package endpoint

import (
	"os"

	"golang.org/x/sys/unix"

	"shellstreaming/internal/frame"
)

// growPipe lets a whole frame into a pipe at once, if the system allows.
func growPipe(f *os.File) { _, _ = unix.FcntlInt(f.Fd(), unix.F_SETPIPE_SZ, frame.PartSize) }
