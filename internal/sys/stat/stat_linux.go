package stat

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Path returns the status of the file at path. It follows symbolic links.
func Path(path string) (Status, error) {
	st, err := statx(unix.AT_FDCWD, path, 0)
	if lacksStatx(err) {
		return statusOf(os.Stat(path))
	}
	return st, err
}

// File returns the status of an open file.
func File(file *os.File) (Status, error) {
	st, err := statx(int(file.Fd()), "", unix.AT_EMPTY_PATH)
	if lacksStatx(err) {
		return statusOf(file.Stat())
	}
	return st, err
}

// lacksStatx reports whether err comes from an old kernel, or from a container that forbids the call.
func lacksStatx(err error) bool { return errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) }

func statx(dir int, path string, flags int) (Status, error) {
	var x unix.Statx_t
	if err := unix.Statx(dir, path, flags, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &x); err != nil {
		return Status{}, err
	}
	st := Status{Device: unix.Mkdev(x.Dev_major, x.Dev_minor), Regular: x.Mode&unix.S_IFMT == unix.S_IFREG, Unlinked: x.Nlink == 0}
	st.Inode, st.Size, st.Modified = x.Ino, int64(x.Size), x.Mtime.Sec*1e9+int64(x.Mtime.Nsec)
	if x.Mask&unix.STATX_BTIME != 0 {
		st.Born = x.Btime.Sec*1e9 + int64(x.Btime.Nsec)
	}
	return st, nil
}
