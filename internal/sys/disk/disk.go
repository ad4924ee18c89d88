// Package disk is the part of a file system that durable state needs, as an
// interface, so that tests can cut the power or fill the disk (see disktest).
//
// What its users may assume of a crash: a file's bytes are safe after its Sync,
// and a name (made, renamed or removed) after SyncDir of its folder. Any part of
// what came later may be lost, in any order, but it harms no other bytes, and a
// rename is never half done.
package disk

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// FS is a file system. Its errors wrap those of package os.
type FS interface {
	Open(path string) (File, error)   // opens a file that exists, to read and write
	Create(path string) (File, error) // makes or empties a file, for its owner alone
	Rename(from, to string) error
	Remove(path string) error
	MkdirAll(dir string) error
	List(dir string) ([]string, error) // returns the names, sorted
	SyncDir(dir string) error
	// Lock makes path if need be, and holds it until Close or the process's
	// death. It fails with ErrLocked if another process keeps it for LockPatience.
	Lock(path string) (io.Closer, error)
}

// File is an open file.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	Sync() error
}

// ErrLocked means that another process holds the lock.
var ErrLocked = errors.New("in use by another process")

// IsFull reports whether err comes from a full disk or quota.
func IsFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// TempSuffix ends the name of the file that Replace writes first. A crash may leave one.
const TempSuffix = ".tmp"

// Replace puts data in the file at path, durably. After a crash or an error the
// file is whole, with the old data or the new. The caller must be its only
// writer. To ensure that, lock another file, since a lock on this one would go when it is replaced.
func Replace(fsys FS, path string, data []byte) error {
	return ReplaceWith(fsys, path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// ReplaceWith is Replace for contents that may be larger than memory.
func ReplaceWith(fsys FS, path string, write func(io.Writer) error) error {
	temp := path + TempSuffix
	f, err := fsys.Create(temp)
	if err != nil {
		return err
	}
	if err = write(io.NewOffsetWriter(f, 0)); err == nil {
		err = f.Sync()
	}
	if err = cmp.Or(err, f.Close()); err == nil {
		err = fsys.Rename(temp, path)
	}
	if err != nil {
		_ = fsys.Remove(temp)
		return err
	}
	return fsys.SyncDir(filepath.Dir(path))
}

// Free returns how many bytes this user may still write to the real file system that holds dir.
func Free(dir string) (int64, error) {
	var st syscall.Statfs_t
	if err := syscall.Statfs(dir, &st); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	return int64(st.Bavail * blockSize(&st)), nil
}

// OS is the real file system.
type OS struct{}

type osFile struct{ *os.File }

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func open(path string, flags int) (File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|flags, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

// Open implements FS.
func (OS) Open(path string) (File, error) { return open(path, 0) }

// Create implements FS. It follows no link that was left at path.
func (OS) Create(path string) (File, error) {
	return open(path, os.O_CREATE|os.O_TRUNC|syscall.O_NOFOLLOW)
}

// Rename implements FS.
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements FS.
func (OS) Remove(path string) error { return os.Remove(path) }

// MkdirAll implements FS. The folders that it makes are durable.
func (o OS) MkdirAll(dir string) error {
	dir = filepath.Clean(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return os.MkdirAll(dir, 0o700) // this only reports what is wrong, if anything
	}
	if err := o.MkdirAll(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return o.SyncDir(filepath.Dir(dir))
}

// List implements FS.
func (OS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	return names, err
}

// SyncDir implements FS.
func (OS) SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	if err = f.Sync(); errors.Is(err, syscall.EINVAL) {
		err = nil // some network and FUSE file systems have no such call
	}
	return errors.Join(err, f.Close())
}

// Lock implements FS.
func (OS) Lock(path string) (io.Closer, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := LockFile(f, LockPatience); err != nil {
		_ = f.Close()
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return f, nil
}

// LockPatience is how long a restart waits for a lock. A process that has been
// killed keeps its locks until its last write is done and its memory is freed.
const LockPatience = 3 * time.Second

// LockFile locks f until it is closed. It fails with ErrLocked if another process keeps the lock for that long.
func LockFile(f *os.File, patience time.Duration) error {
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		if time.Since(began) >= patience {
			return ErrLocked
		}
	}
}
