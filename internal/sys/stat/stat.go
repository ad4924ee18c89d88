// Package stat tells files apart, and shows when one has changed. Unlike os.Stat, it gives the time of creation.
package stat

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

// Status is a Stamp with the facts that are not stored, since they hold only until the next boot.
type Status struct {
	Stamp
	Device            uint64
	Regular, Unlinked bool
}

// Key tells one file from all others on this host.
type Key struct {
	Device uint64
	Identity
}

// Key returns the key of the file.
func (s Status) Key() Key { return Key{s.Device, s.Identity} }

// statusOf converts the results of a portable stat, which has no time of creation.
func statusOf(info fs.FileInfo, err error) (Status, error) {
	if err != nil {
		return Status{}, err
	}
	st := Status{Stamp: Stamp{Size: info.Size(), Modified: info.ModTime().UnixNano()}, Regular: info.Mode().IsRegular()}
	sys := info.Sys().(*syscall.Stat_t)
	st.Inode, st.Device, st.Unlinked = sys.Ino, uint64(sys.Dev), sys.Nlink == 0
	return st, nil
}
