package outfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"shellstreaming/internal/sys/rotation"
)

const reopenFlags = os.O_RDWR | os.O_APPEND | os.O_CREATE

// createWait is the time that logrotate gets to make the next file itself. It moves aside one that it finds there.
const createWait = 100 * time.Millisecond

// keepUp goes on in the file that has the name now, if the open one has been renamed, removed or truncated.
func (f *File) keepUp() error {
	if f.special {
		return nil
	}
	info, err := os.Stat(f.path)
	switch same := err == nil && os.SameFile(info, f.info); {
	case same && info.Size() >= f.size:
		return nil
	case same:
		return f.checkLength()
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil // nothing says that the open file is the wrong one
	case f.Mend != nil:
		return f.checkLinked()
	case err != nil && f.name == "":
		time.Sleep(createWait)
		if err := os.MkdirAll(filepath.Dir(f.path), 0o777); err != nil {
			return err
		}
	}
	return f.reopen()
}

// reopen leaves the open file for the one that has its name.
func (f *File) reopen() error {
	// The next note stands for what is in both.
	if f.dirty {
		if err := f.file.Sync(); err != nil {
			return err
		}
	}
	file, err := f.openName(reopenFlags)
	if err != nil {
		return fmt.Errorf("%s has been moved or removed, and cannot be made anew: %w", f.path, err)
	}
	_ = f.file.Close()
	f.file = file
	if f.noting && f.name == "" {
		if err := f.lock(); err != nil {
			return err
		}
	}
	return f.renew()
}

// renew takes the open file for a new one, whose present bytes are not to be cut.
func (f *File) renew() error {
	f.written, f.resumed, f.recent, f.tag.Created = false, false, nil, false
	f.packed = packedState{}
	if err := f.identify(); err != nil || !f.noting {
		return err
	}
	return f.claim()
}

// checkLength notices that the open file has been truncated.
func (f *File) checkLength() error {
	expected := f.size
	if err := f.measure(); err != nil || f.size >= expected {
		return err
	}
	return f.truncated(expected)
}

// truncated goes on in a file that had this length.
func (f *File) truncated(length int64) error {
	if f.Mend != nil {
		return fmt.Errorf("%s has been truncated; %s", f.path, mendCure)
	}
	if err := f.rescue(length); err != nil {
		return err
	}
	return f.renew()
}

// mendCure is for a file of frames, since another cannot be begun in the middle of a stream.
const mendCure = "a file of frames can be rotated only between two runs"

// checkLinked fails if the open file no longer has any name.
func (f *File) checkLinked() error {
	info, err := f.file.Stat()
	if err != nil {
		return err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Nlink == 0 {
		return fmt.Errorf("%s has been removed; %s", f.path, mendCure)
	}
	return nil
}

// isRotated reports whether rotation may have made the file in info of the one at path, after that was written at since.
func isRotated(info fs.FileInfo, path string, since time.Time) bool {
	if info.ModTime().Nanosecond() == 0 { // bzip2 keeps only the seconds
		since = since.Truncate(time.Second)
	}
	return info.Mode().IsRegular() && !info.ModTime().Before(since) && rotation.Descends(info.Name(), filepath.Base(path))
}
