package follow

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func statPath(path string) (status, error) {
	st, err := statx(unix.AT_FDCWD, path, 0)
	if lacksStatx(err) {
		return statusOf(os.Stat(path))
	}
	return st, err
}

func statFile(file *os.File) (status, error) {
	st, err := statx(int(file.Fd()), "", unix.AT_EMPTY_PATH)
	if lacksStatx(err) {
		return statusOf(file.Stat())
	}
	return st, err
}

// lacksStatx reports whether err comes from an old kernel, or from a container that forbids the call.
func lacksStatx(err error) bool { return errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) }

func statx(dir int, path string, flags int) (status, error) {
	var x unix.Statx_t
	if err := unix.Statx(dir, path, flags, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &x); err != nil {
		return status{}, err
	}
	st := status{device: unix.Mkdev(x.Dev_major, x.Dev_minor), regular: x.Mode&unix.S_IFMT == unix.S_IFREG, unlinked: x.Nlink == 0}
	st.Inode, st.Size, st.Modified = x.Ino, int64(x.Size), x.Mtime.Sec*1e9+int64(x.Mtime.Nsec)
	if x.Mask&unix.STATX_BTIME != 0 {
		st.Born = x.Btime.Sec*1e9 + int64(x.Btime.Nsec)
	}
	return st, nil
}
