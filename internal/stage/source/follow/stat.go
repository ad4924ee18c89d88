package follow

import (
	"io/fs"
	"syscall"
)

// Identity tells one file from another on a disk.
type Identity struct {
	Inode uint64 `json:"inode"`
	// Born is the time of creation, if the file system keeps it. It tells apart files that have had the same inode.
	Born int64 `json:"born,omitempty"`
}

// Stamp is what stat(2) shows of a file. Times are Unix nanoseconds.
type Stamp struct {
	Identity
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"`
}

// status is a Stamp with the facts that are not stored, since they hold only until the next boot.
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

// statusOf converts the results of a portable stat, which has no time of creation.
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
