package spill

import (
	"os"

	"golang.org/x/sys/unix"
)

// punch gives a part of a file's space back. Where that fails, it comes back when the file is closed.
func punch(f *os.File, offset, size int64) {
	_ = unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, size)
}
