package follow

import (
	"io/fs"
	"syscall"
)

// statusOf is what every system tells of a file.
func statusOf(info fs.FileInfo, err error) (status, error) {
	if err != nil {
		return status{}, err
	}
	st := status{Stamp: Stamp{Size: info.Size(), Modified: info.ModTime().UnixNano()}, regular: info.Mode().IsRegular()}
	if sys, ok := info.Sys().(*syscall.Stat_t); ok {
		st.Inode, st.device, st.unlinked = sys.Ino, uint64(sys.Dev), sys.Nlink == 0
	}
	return st, nil
}
