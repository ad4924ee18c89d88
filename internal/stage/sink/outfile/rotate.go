package outfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"shellstreaming/internal/sys/pack"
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

// Under copytruncate, logrotate copies a file, syncs the copy, and only then
// truncates the file. What is written meanwhile is in neither. So a File keeps
// its last bytes, and writes again those that the copy lacks.
const (
	// recentSize is the least that is kept.
	recentSize = 2 << 20
	// floodSize is a write so large that no buffer would keep up, and that a copy would slow down.
	floodSize = 256 << 10
)

// remember keeps what has just been written. The files of a Set are too many for that.
func (f *File) remember(p []byte) {
	if len(p) >= floodSize || f.name != "" || f.special || f.Mend != nil {
		f.recent = f.recent[:0]
		return
	}
	if len(f.recent) > 2*recentSize {
		f.recent = slices.Delete(f.recent, 0, len(f.recent)-recentSize)
	}
	f.recent = append(f.recent, p...)
	if f.packs() {
		f.writes = append(f.writes, f.size-int64(len(p)))
		if len(f.recent) == len(p) {
			f.writes = f.writes[len(f.writes)-1:]
		}
		first, _ := slices.BinarySearch(f.writes, f.size-int64(len(f.recent)))
		f.writes = f.writes[first:]
	}
}

// wholeWrites widens the end that a compressed file of this length has lost, since the rest of a member is of no use alone.
func (f *File) wholeWrites(lost []byte, length int64) []byte {
	i, exact := slices.BinarySearch(f.writes, length-int64(len(lost)))
	if !exact && i > 0 {
		i--
	}
	if i == len(f.writes) || length-f.writes[i] > int64(len(f.recent)) {
		return nil
	}
	return f.recent[int64(len(f.recent))-(length-f.writes[i]):]
}

// rescue writes again what the file lost when it was truncated from this length, if it has a copy.
func (f *File) rescue(length int64) error {
	// A write may have slipped in behind the truncation. Anything else is another's.
	if f.size >= int64(len(f.recent)) {
		return nil
	}
	slipped, err := io.ReadAll(f.Contents())
	if err != nil || !bytes.HasSuffix(f.recent, slipped) {
		return nil
	}
	lost := f.missingFromCopy(length)
	if len(lost) < len(slipped) {
		lost = slipped
	}
	if len(lost) == 0 {
		return nil
	}
	head := f.head
	if f.packs() {
		lost, head = f.wholeWrites(lost, length), f.packing.Pack(nil, head)
	}
	if int64(len(lost)) < length {
		lost = slices.Concat(head, lost)
	}
	if err := f.cut(0); err != nil {
		return err
	}
	if _, err := f.file.Write(lost); err != nil || !f.noting {
		return err
	}
	return f.file.Sync() // a stored checkpoint may stand for it already
}

// missingFromCopy returns the end of f.recent that the fullest copy of the file lacks.
func (f *File) missingFromCopy(length int64) (lost []byte) {
	dir := filepath.Dir(f.path)
	entries, _ := os.ReadDir(dir)
	copied := false
	// A copy may be compressed at any moment. It sorts before what is made of it, which is whole once it has gone.
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || !isRotated(info, f.path, f.info.ModTime()) {
			continue
		}
		held, err := f.readFrom(filepath.Join(dir, entry.Name()), length-int64(len(f.recent)), int64(len(f.recent)))
		if rest, fits := bytes.CutPrefix(f.recent, held); err == nil && fits && (!copied || len(rest) < len(lost)) {
			lost, copied = rest, true
		}
	}
	return lost
}

// readFrom returns up to limit of the file's bytes that the copy at path holds, from an offset on.
func (f *File) readFrom(path string, offset, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// The copy of x.gz is x.gz.1, and logrotate may compress that once more, to x.gz.1.gz.
	_, added, _ := strings.Cut(filepath.Base(path), filepath.Base(f.path))
	again, _ := pack.ByName(added)
	magic := make([]byte, pack.MaxMagic)
	n, _ := file.ReadAt(magic, 0) // the next read meets the same error
	if packed, _ := pack.Sniff(magic[:n]); packed && (again != nil || !f.packs()) {
		text := pack.NewReader(file)
		if _, err := io.CopyN(io.Discard, text, offset); err != nil {
			return nil, err
		}
		return io.ReadAll(io.LimitReader(text, limit))
	}
	info, err := file.Stat()
	if err != nil || info.Size() < offset {
		return nil, cmp.Or(err, io.ErrUnexpectedEOF)
	}
	return io.ReadAll(io.NewSectionReader(file, offset, min(limit, info.Size()-offset)))
}
