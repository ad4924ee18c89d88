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
)

// Position is how far a text has been dealt with. It is stored in state files, so its keys never change.
type Position struct {
	// Input and Name stay the same when the text moves to another file. Path is where it is.
	Input uint64 `json:"input"`
	Name  string `json:"name"`
	Path  string `json:"path"`
	// Target is where symbolic links led when the file was last found by a name. They may lead elsewhere next time.
	Target string `json:"target,omitempty"`
	Stamp
	Print
	// Drained says that the file, as its Stamp shows it, has no more text.
	Drained bool `json:"drained,omitempty"`
	// Gone says that the file was not to be found. The position is kept so that a late copy is not read again.
	Gone bool `json:"gone,omitempty"`

	// The rest is set by the reader. Line is the number of the next line, or 0 if that is not known.
	Line int64 `json:"line"`
	// Format is what it has learnt from the start of the text, such as a table's columns.
	Format json.RawMessage `json:"format,omitempty"`
	// Open says that the last record was taken without its end.
	Open bool `json:"open,omitempty"`
}

// File is a text that is being read.
type File struct {
	Position
	// Superseded says of a file that has ended that another File reads again all that was not passed to Use.
	Superseded bool
	// Quiet is how long the file had gone unchanged at the last Poll.
	Quiet time.Duration

	set    *Set
	order  int // of its pattern
	device uint64
	file   *os.File
	text   *text
	used   edges // of the text up to the position, once some has been read
	ahead  int64 // bytes that were read but not used
	// ending is the last bytes of a file of which nothing has been read: its turn may be long in coming.
	ending   []byte
	atEnd    bool
	packed   bool
	spoilt   bool  // a read has found other content
	cutShort error // why a packed file is not whole

	// changed is when it was last written or renamed, and quiet how long ago that was at the last look.
	opened, changed time.Time
	// touched asks for a look; news says that Poll has yet to return it.
	touched, news      bool
	departed, unlinked bool
	watch              int
}

// Read reads on, as far as the file went at the last Poll; then it returns io.EOF.
func (f *File) Read(p []byte) (int, error) {
	if f.atEnd {
		return 0, io.EOF
	}
	n, err := 0, f.open()
	if err == nil {
		n, err = f.text.Read(p)
		f.ahead += int64(n)
	}
	switch {
	case errors.Is(err, ErrChanged) && f.set.Follow:
		f.spoilt, f.set.rescan = true, true
		return n, io.EOF
	case errors.Is(err, io.ErrUnexpectedEOF) && f.set.Follow:
		f.cutShort, err = err, io.EOF
	case errors.Is(err, io.EOF):
		f.cutShort = nil
	default:
		return n, err
	}
	// What a file is, packed or plain, is open until it has given some text.
	f.atEnd = true
	if f.packed || f.untouched() || !f.set.Follow {
		f.text = nil
	}
	if !f.set.Follow {
		f.close()
	}
	return n, err
}

func (f *File) untouched() bool { return f.Offset+f.ahead == 0 }

// slight reports whether one line at most has been read. That is too little to
// show that the file was not copied, truncated and begun again in the same way.
func (f *File) slight() bool { return f.Line <= 2 && f.Offset+f.ahead < edgeSize }

// folderChanged reports whether a copy can have been made since the last look.
func (f *File) folderChanged() bool {
	folder, err := statPath(filepath.Dir(f.Name))
	return err != nil || folder.Modified >= f.changed.Add(f.Quiet-timeSlack).UnixNano()
}

// open makes f.text go on behind what has been read.
func (f *File) open() (err error) {
	if f.text != nil {
		return nil
	}
	if f.file == nil {
		f.file, _, err = openFile(f.Path, fileKey{f.device, f.Identity})
		if err != nil {
			return err
		}
	}
	if f.untouched() {
		if err := (&raw{file: f.file, at: f.Size, last: f.ending}).check(); err != nil {
			return err
		}
	}
	t, err := f.set.openText(f.file, f.Size)
	if _, refused := errors.AsType[*pack.NotText](err); refused && f.set.Follow {
		// It was too short to tell when it was found. A scan judges it anew, and its first bytes are no record.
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
	} else if used.fingerprint() != f.Print || n < f.ahead {
		return ErrChanged
	}
	f.text, f.used, f.packed = t, used, t.packed
	return nil
}

// openFile opens path if it still names that file.
func openFile(path string, key fileKey) (*os.File, status, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may have become a FIFO
	if errors.Is(err, fs.ErrNotExist) {
		return nil, status{}, ErrChanged
	} else if err != nil {
		return nil, status{}, err
	}
	st, err := statFile(file)
	if err == nil && st.key() != key {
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
	f.Print = f.used.fingerprint()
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

// Finished reports whether all has been read and no more is to be expected, so that half a line will stay so.
func (f *File) Finished() bool {
	rotated := f.departed || f.Path != f.Name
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
	t, err = f.set.openText(f.file, f.Size)
	if err != nil {
		return err
	}
	f.used, err = t.measure(end)
	if err == nil {
		f.Print, f.text, f.packed, f.ahead, f.atEnd = f.used.fingerprint(), t, t.packed, 0, false
	}
	return err
}

// look brings f up to date with st. It returns ErrChanged if the file no longer holds what was read.
func (f *File) look(st status, now time.Time) error {
	f.touched, f.unlinked = false, st.unlinked
	if f.spoilt {
		return ErrChanged
	}
	// A packed file is unpacked from its start each time that it has grown.
	if st.Stamp != f.Stamp && (!f.packed || now.Sub(f.changed) >= time.Second) {
		if f.slight() && f.folderChanged() {
			f.set.hunt(f)
		}
		before := f.Stamp
		f.Stamp = st.Stamp
		// What a short file is may show only now.
		if f.packed || before.Size < pack.HeadSize {
			f.text = nil
		}
		if err := f.check(); err != nil {
			f.Stamp = before
			return err
		}
		f.changed, f.atEnd, f.news = now, false, true
	}
	if f.Quiet < grace { // its reader has things to do as it goes quiet
		f.news = true
	}
	f.Quiet = now.Sub(f.changed)
	return nil
}

func (f *File) noteEnding() {
	f.ending = make([]byte, min(f.Size, edgeSize))
	_, _ = f.file.ReadAt(f.ending, f.Size-int64(len(f.ending))) // after an error it matches nothing
}

// check returns ErrChanged if the file no longer holds what was read.
func (f *File) check() error {
	if f.untouched() {
		f.text = nil
		f.noteEnding()
		return nil
	}
	if err := f.open(); err != nil {
		return err
	}
	f.text.raw.limit = f.Size
	return f.text.raw.check()
}

// Peek returns the text from the position on, and leaves f as it is. If that is the file's own bytes, it is also an io.ReaderAt.
func (f *File) Peek() (io.Reader, error) {
	if err := f.open(); err != nil {
		return nil, err
	}
	if base := f.text.base; base >= 0 {
		return io.NewSectionReader(f.file, base+f.Offset, max(0, f.Size-base-f.Offset)), nil
	}
	t, err := f.set.openText(f.file, f.Size)
	if err != nil {
		return nil, err
	}
	_, err = t.measure(f.Offset)
	return t, err
}
