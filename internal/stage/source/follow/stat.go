package follow

import (
	"io/fs"
	"syscall"
)

// Identity tells one file from another on a disk.
type Identity struct {
	Inode uint64 `json:"inode"`
	// Born tells apart the files that have had one inode, where the file system keeps it.
	Born int64 `json:"born,omitempty"`
}

// Stamp is what a look at a file from outside shows. Times are Unix nanoseconds.
type Stamp struct {
	Identity
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"`
}

// status is a Stamp with what holds only until the next boot.
type status struct {
	Stamp
	device            uint64
	regular, unlinked bool
}

type fileKey struct {
	device uint64
	Identity
}

func (s status) key() fileKey { return fileKey{s.device, s.Identity} }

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
