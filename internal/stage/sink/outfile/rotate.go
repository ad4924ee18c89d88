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
	"time"

	"shellstreaming/internal/sys/pack"
	"shellstreaming/internal/sys/rotation"
	"shellstreaming/internal/sys/stat"
)

const reopenFlags = os.O_RDWR | os.O_APPEND | os.O_CREATE

// createWait is how long logrotate gets to create the next file itself. If it found ours there, it would move it aside.
const createWait = 100 * time.Millisecond

// followName switches to the file that has the name now, if the open one has been renamed, removed or truncated.
func (f *File) followName() error {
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

func (f *File) reopen() error {
	// The next checkpoint also covers the records in the old file, so they must be on disk.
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
	if f.takesNotes && f.name == "" {
		if err := f.lock(); err != nil {
			return err
		}
	}
	return f.renew()
}

// renew treats the open file as a new one, whose present bytes are never to be cut.
func (f *File) renew() error {
	f.written, f.resumed, f.recent, f.tag.Created = false, false, nil, false
	f.packed = packedState{}
	if err := f.identify(); err != nil || !f.takesNotes {
		return err
	}
	return f.claim()
}

// checkLength recovers if the open file has been truncated.
func (f *File) checkLength() error {
	expected := f.size
	if err := f.measure(); err != nil || f.size >= expected {
		return err
	}
	return f.truncated(expected)
}

// truncated recovers after something else has truncated the file, which had this length before.
func (f *File) truncated(length int64) error {
	if f.Mend != nil {
		return fmt.Errorf("%s has been truncated; %s", f.path, mendCure)
	}
	if err := f.rescue(length); err != nil {
		return err
	}
	return f.renew()
}

// mendCure is the advice for a file of frames, since a new file cannot begin in the middle of a stream.
const mendCure = "a file of frames can be rotated only between two runs"

// checkLinked fails if the open file no longer has any name.
func (f *File) checkLinked() error {
	st, err := stat.File(f.file)
	if st.Unlinked {
		return fmt.Errorf("%s has been removed; %s", f.path, mendCure)
	}
	return err
}

// isRotated reports whether info may be a rotated generation of the file at path, last written at since or later.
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
	// recentSize is how many bytes are kept at least.
	recentSize = 2 << 20
	// floodSize is the size from which a write is not kept: no buffer would be enough, and the copy would cost time.
	floodSize = 256 << 10
)

// remember adds what has just been written to f.recent. The files of a Set are too many to do that for.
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

// wholeWrites extends lost, the end of a compressed file of this length, back to the start of a member.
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
	// A write of ours may have landed just after the truncation. If the file holds anything else, it is left alone.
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
	head := f.headerRow
	if f.packs() {
		lost, head = f.wholeWrites(lost, length), f.packing.Pack(nil, head)
	}
	if int64(len(lost)) < length {
		lost = slices.Concat(head, lost)
	}
	if err := f.cut(0); err != nil {
		return err
	}
	if _, err := f.file.Write(lost); err != nil || !f.takesNotes {
		return err
	}
	return f.file.Sync() // a stored checkpoint may cover these records already
}

// missingFromCopy returns the end of f.recent that the fullest copy of the file lacks.
func (f *File) missingFromCopy(length int64) (lost []byte) {
	dir := filepath.Dir(f.path)
	entries, _ := os.ReadDir(dir)
	copied := false
	// A copy may be compressed at any moment. Its name sorts before the result's, which is whole once the copy is gone.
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

// readFrom reads up to limit bytes from offset on in the copy at path. It undoes a compression that rotation has added,
// and fails if the copy ends before offset.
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
