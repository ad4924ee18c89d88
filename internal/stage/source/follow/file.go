package follow

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"shellstreaming/internal/sys/pack"
	"shellstreaming/internal/sys/stat"
)

// Position is how far a text has been read and used. It is stored in state files, so its keys never change.
type Position struct {
	// Input and Name stay the same when the text moves to another file. Path is where the text is now.
	Input uint64 `json:"input"`
	Name  string `json:"name"`
	Path  string `json:"path"`
	// Target is where symbolic links led when the file was last found by a name. They may lead elsewhere next time.
	Target string `json:"target,omitempty"`
	stat.Stamp
	Fingerprint
	// Drained says that the file, as its Stamp shows it, has no more text.
	Drained bool `json:"drained,omitempty"`
	// Gone says that the file was not to be found. The position is kept so that a late copy is not read again.
	Gone bool `json:"gone,omitempty"`

	// The caller sets the remaining fields. Line is the number of the next line, or 0 if that is not known.
	Line int64 `json:"line"`
	// Format is what the caller has learnt from the start of the text, such as a table's columns.
	Format json.RawMessage `json:"format,omitempty"`
	// Open says that the last record was taken without its end.
	Open bool `json:"open,omitempty"`
}

// File is a text that is being read.
type File struct {
	Position
	// Superseded says that this File has ended, and that another will give again all that was not passed to Use.
	Superseded bool
	// Quiet is how long the file had gone unchanged at the last Poll.
	Quiet time.Duration

	set    *Set
	order  int // the index of its name or glob in Config.Names
	device uint64
	file   *os.File
	text   *text
	used   edges // describes the text up to the position, once some has been read
	ahead  int64 // bytes that were read but not used
	// lastBytes is the end of a file that is still unread. It shows a truncation while the file waits its turn.
	lastBytes   []byte
	atEnd       bool
	packed      bool
	overwritten bool  // a read has found other content
	cutShort    error // why a packed file is not whole

	// changed is when the file was last written or renamed.
	opened, changed time.Time
	// written says that the watcher has seen a write. news says that Poll must return the file.
	written, news bool
	// unmatched says that no name or glob matches the file any more, and unlinked that it has been deleted.
	unmatched, unlinked bool
	watch               int // its inotify watch
}

// Read reads on, as far as the file went at the last Poll; then it returns io.EOF.
func (f *File) Read(p []byte) (int, error) {
	n, err := f.Text().Read(p)
	return n, f.Took(n, err)
}

// Text returns the reader behind Read, which another goroutine may read while this one calls Use or takes a snapshot. Each
// of its results must go to Took, in order, and it must not be read after an error.
func (f *File) Text() io.Reader {
	if f.atEnd {
		return failed{io.EOF}
	}
	if err := f.open(); err != nil {
		return failed{err}
	}
	return f.text
}

type failed struct{ err error }

func (f failed) Read([]byte) (int, error) { return 0, f.err }

// Took does the rest of Read for a result of Text's reader, and returns the error that Read would.
func (f *File) Took(n int, err error) error {
	if f.atEnd {
		return io.EOF
	}
	f.ahead += int64(n)
	switch {
	case errors.Is(err, ErrChanged) && f.set.Follow:
		f.overwritten, f.set.rescan = true, true
		return io.EOF
	case errors.Is(err, io.ErrUnexpectedEOF) && f.set.Follow:
		f.cutShort, err = err, io.EOF
	case errors.Is(err, io.EOF):
		f.cutShort = nil
	default:
		return err
	}
	// A packed text cannot go on after its end, and a file that has given no text may yet turn out to be packed.
	f.atEnd = true
	if f.packed || f.untouched() || !f.set.Follow {
		f.text = nil
	}
	if !f.set.Follow {
		f.close()
	}
	return err
}

func (f *File) key() stat.Key { return stat.Key{Device: f.device, Identity: f.Identity} }

func (f *File) untouched() bool { return f.Offset+f.ahead == 0 }

// barelyRead reports whether one line at most has been read. That is too little to show that the file has not since been
// copied, truncated and begun again with the same line.
func (f *File) barelyRead() bool { return f.Line <= 2 && f.Offset+f.ahead < edgeSize }

// folderChanged reports whether the folder has changed since the last look, so that it may hold a new copy of f.
func (f *File) folderChanged() bool {
	folder, err := stat.Path(filepath.Dir(f.Name))
	return err != nil || folder.Modified >= f.changed.Add(f.Quiet-timeSlack).UnixNano()
}

// open sets f.text, if it is nil, to a reader of the text that follows what has been read.
func (f *File) open() (err error) {
	if f.text != nil {
		return nil
	}
	if f.file == nil {
		f.file, _, err = openFile(f.Path, f.key())
		if err != nil {
			return err
		}
	}
	if f.untouched() {
		if err := (&raw{file: f.file, at: f.Size, last: f.lastBytes}).check(); err != nil {
			return err
		}
	}
	t, err := f.set.openText(f.file, f.Size)
	if _, refused := errors.AsType[*pack.NotText](err); refused && f.set.Follow {
		// The file was too short to recognise when it was found. A scan judges it anew; its first bytes are no record.
		f.Superseded = f.Offset == 0
		return ErrChanged
	} else if err != nil {
		return err
	}
	used, err := t.measure(f.Offset)
	if err != nil {
		return err
	}
	if n, err := io.CopyN(io.Discard, t, f.ahead); err != nil && !isEnd(err) {
		return err
	} else if used.fingerprint() != f.Fingerprint || n < f.ahead {
		return ErrChanged
	}
	f.text, f.used, f.packed = t, used, t.packed
	return nil
}

// openFile opens path. It returns ErrChanged if path no longer names the file that key identifies.
func openFile(path string, key stat.Key) (*os.File, stat.Status, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // never wait for a FIFO
	if errors.Is(err, fs.ErrNotExist) {
		return nil, stat.Status{}, ErrChanged
	} else if err != nil {
		return nil, stat.Status{}, err
	}
	st, err := stat.File(file)
	if err == nil && st.Key() != key {
		err = ErrChanged
	}
	if err != nil {
		_ = file.Close()
		return nil, st, err
	}
	return file, st, nil
}

func (f *File) close() {
	if f.file != nil {
		f.set.watcher.forget(f)
		_ = f.file.Close()
	}
	f.file, f.text = nil, nil
}

// Use moves the position past the next text that Read has given.
func (f *File) Use(text []byte) {
	f.used.add(text)
	f.ahead -= int64(len(text))
	f.Fingerprint = f.used.fingerprint()
}

// Left is how many bytes of the file, as it is on disk, are yet to be read.
func (f *File) Left() int64 {
	switch {
	case f.atEnd:
		return 0
	case f.text != nil:
		return max(0, f.Size-f.text.raw.at)
	case f.packed:
		return f.Size
	}
	return max(0, f.Size-f.Offset)
}

// Finished reports whether f has been read to its end and will not grow, so that half a line will never be completed.
func (f *File) Finished() bool {
	rotated := f.unmatched || f.Path != f.Name
	return f.atEnd && f.cutShort == nil && (f.packed || rotated && f.Quiet >= grace)
}

// Rewind makes Read go on from the position.
func (f *File) Rewind() { f.text, f.ahead, f.atEnd = nil, 0, false }

// SkipToEnd moves the position behind the last delimiter, as if all before that had been read and used.
func (f *File) SkipToEnd(delimiter []byte) error {
	t, err := f.set.openText(f.file, f.Size)
	if err != nil {
		return err
	}
	end, err := t.lastDelimiter(delimiter)
	if err != nil {
		return err
	}
	t, f.used, err = f.set.textAt(f.file, f.Size, end)
	if err == nil {
		f.Fingerprint, f.text, f.packed, f.ahead, f.atEnd = f.used.fingerprint(), t, t.packed, 0, false
	}
	return err
}

// look brings f up to date with st. It returns ErrChanged if the file no longer holds what was read.
func (f *File) look(st stat.Status, now time.Time) error {
	f.written, f.unlinked = false, st.Unlinked
	if f.overwritten {
		return ErrChanged
	}
	// A packed file is unpacked from its start each time that it has grown.
	if st.Stamp != f.Stamp && (!f.packed || now.Sub(f.changed) >= time.Second) {
		if f.barelyRead() && f.folderChanged() {
			f.set.startSearch(f)
		}
		before := f.Stamp
		f.Stamp = st.Stamp
		// Only now may a short file have enough bytes to show that it is packed, or is no text.
		if f.packed || before.Size < pack.HeadSize {
			f.text = nil
		}
		if err := f.check(); err != nil {
			f.Stamp = before
			return err
		}
		f.changed, f.atEnd, f.news = now, false, true
	}
	if f.Quiet < grace { // the caller acts when a file goes quiet
		f.news = true
	}
	f.Quiet = now.Sub(f.changed)
	return nil
}

func (f *File) rememberLastBytes() {
	f.lastBytes = make([]byte, min(f.Size, edgeSize))
	_, _ = f.file.ReadAt(f.lastBytes, f.Size-int64(len(f.lastBytes))) // after an error it matches nothing
}

// check returns ErrChanged if the file no longer holds what was read.
func (f *File) check() error {
	if f.untouched() {
		f.text = nil
		f.rememberLastBytes()
		return nil
	}
	if err := f.open(); err != nil {
		return err
	}
	f.text.raw.limit = f.Size
	return f.text.raw.check()
}

// Peek returns the text from the position on, and leaves f as it is. For a plain file the result is an io.ReaderAt.
func (f *File) Peek() (io.Reader, error) {
	if err := f.open(); err != nil {
		return nil, err
	}
	if base := f.text.base; base >= 0 {
		return io.NewSectionReader(f.file, base+f.Offset, max(0, f.Size-base-f.Offset)), nil
	}
	t, _, err := f.set.textAt(f.file, f.Size, f.Offset)
	return t, err
}
