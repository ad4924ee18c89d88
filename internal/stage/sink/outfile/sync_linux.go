package outfile

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteBack has the disk start on a part of a file, and does not wait for it.
func startWriteBack(f *os.File, from, length int64) {
	_ = unix.SyncFileRange(int(f.Fd()), from, length, unix.SYNC_FILE_RANGE_WRITE)
}

// syncAll syncs the whole file system that holds f.
func syncAll(f *os.File) error { return os.NewSyscallError("syncfs", unix.Syncfs(int(f.Fd()))) }
