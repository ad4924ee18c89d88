// Package outfile is a file that a stage writes, and that a restart can cut
// back to its length at the last checkpoint.
//
// The note for a checkpoint holds that length. A tag on the file, set before each write, shows whether all the bytes
// beyond it are this pipeline's own. Nothing else is ever cut.
//
// Writes go to the name, not to the file: a file that is rotated or removed is left as it is, and a new one is begun.
//
// A file whose name ends in .gz or .zst is compressed; see [pack.Packing].
package outfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/disk"
	"shellstreaming/internal/sys/pack"
	"shellstreaming/internal/sys/posix"
)

// Options says how to open files.
type Options struct {
	// Append keeps what a file holds. It also lets a restart go on, with a
	// warning, in a file that something else has changed.
	Append bool
	// Late puts off replacing a File until it is written to, or Begin is called.
	Late bool
	// AnyPacking allows a name that promises a compression which cannot be written. The File must then be Verbatim.
	AnyPacking bool
	// Mend is set for a file of frames, which cannot simply be added to. It reads what an earlier run has left, and
	// returns how many bytes of that to keep. Such a file is never shared with another writer.
	Mend func(contents io.Reader) (keep int64, err error)
	Log  stream.Log
}

// writeBackSize is how many bytes are written before the disk is told to start on them, so that a sync is quick.
const writeBackSize = 2 << 20

// File is a checkpoint.Keeper that Restore opens. Writes are not buffered. It is not safe for concurrent use.
type File struct {
	// End is what ends a record; New makes it a newline. If the file's last record lacks its end when the file is first
	// written to, the end is added. That is never done to a file of frames.
	End []byte
	// Verbatim says that what is written has been compressed already.
	Verbatim bool

	*lineage
	path      string
	name      string                           // its name within its Set, or "" for a single file
	openName  func(flag int) (*os.File, error) // opens whichever file has the name now
	file      *os.File
	info      fs.FileInfo // the file as it was when it was opened
	special   bool        // a FIFO or a device
	size      int64
	resumed   bool // a note has cut it back, or confirmed its length
	mustEmpty bool // Late has put off emptying it

	headerRow []byte  // what each new file under the name starts with
	written   bool    // the file has had a record in this run
	unended   bool    // the last record that Write was given lacked its end
	recent    []byte  // the last bytes that were written; see remember
	writes    []int64 // for a compressed file, the offset at which each write in recent began
	packed    packedState

	tag         tag
	sidecar     bool   // the tag is in a file of its own
	noted       extent // what the last note says of the file
	dirty       bool   // it has changed since the last note
	writtenBack int64  // the offset up to which write-back has been started
}

// New returns a file that is not yet open.
func New(path string, o Options) *File {
	f := (&lineage{Options: o}).newFile(path, "")
	if o.Mend == nil {
		f.packing, _ = pack.ByName(path)
	}
	return f
}

func (l *lineage) newFile(path, name string) *File {
	open := func(flag int) (*os.File, error) { return os.OpenFile(path, flag, 0o666) }
	return &File{End: []byte{'\n'}, lineage: l, path: path, name: name, openName: open}
}

// Restore implements checkpoint.Keeper. The file is replaced, unless Append, h.Replay or h.Continues is set.
func (f *File) Restore(h *frame.Header, from io.Reader) error {
	if err := f.packing.Check(f.path); err != nil && !f.AnyPacking {
		return stream.Usage(err)
	}
	n, err := f.begin(h, f.path, from)
	if err != nil {
		return err
	}
	if err := f.open(); err != nil {
		return err
	}
	t, tagged := tagOf(f.path)
	if n != nil && n.Path != f.notePath {
		// A file that was moved to the new name has brought its tag along.
		n, err = f.changeName(n, tagged && t.Lineage == n.Lineage && t.Name == nameSum(""))
		if err != nil {
			return err
		}
	}
	if n == nil && f.replay != "" && !f.Append && f.size > 0 && (from == nil || !tagged) {
		f.warn("adding to the %d bytes that %s has, since under --state or behind a queue a file is never replaced", f.size, f.path)
	}
	// An earlier run gets a while to let go of a file of frames. To wait for good would hang if the other writer
	// read the same queue, which does not end without this reader.
	if f.Mend != nil && f.preserving && !f.special && !f.tryLock(disk.LockPatience) {
		return fmt.Errorf("another process is writing %s; give each writer a file of its own", f.path)
	}
	f.takesNotes = f.takesNotes && !f.special
	if !f.takesNotes {
		return f.mend()
	}
	if err := f.lock(); err != nil || !f.takesNotes {
		return err
	}
	if err := f.measure(); err != nil {
		return err
	}
	if n != nil {
		if err := f.resume(n, n.Files[f.name]); err != nil {
			return err
		}
	}
	if err := f.mend(); err != nil {
		return err
	}
	return f.claim()
}

// mend cuts off the unfinished end of a file of frames, unless resume has cut the file back already.
func (f *File) mend() error {
	if f.Mend == nil || f.resumed || f.special {
		return nil
	}
	if err := f.measure(); err != nil || f.size == 0 {
		return err
	}
	keep, err := f.Mend(f.Contents())
	if err != nil {
		return fmt.Errorf("cannot add to %s: it is %w; move it away, or name another file", f.path, err)
	}
	if keep == f.size {
		return nil
	}
	f.warn("%s was left unfinished; going on after its last whole batch, so some records may repeat", f.path)
	return f.cut(keep)
}

// open opens the file for the first time.
func (f *File) open() (err error) {
	flag := os.O_CREATE | os.O_APPEND
	late := f.Late && !f.preserving && !f.takesNotes
	if !f.preserving && !late {
		flag |= os.O_TRUNC
	}
	info, err := os.Stat(f.path)
	if err := f.refuseInput(info); err != nil {
		return err
	}
	f.tag.Created = errors.Is(err, fs.ErrNotExist)
	f.special = err == nil && !info.Mode().IsRegular()
	if !f.special {
		f.file, err = f.openName(flag | os.O_RDWR)
	}
	if f.special || errors.Is(err, fs.ErrPermission) && !f.takesNotes {
		f.file, err = f.openName(flag | os.O_WRONLY)
	}
	if err == nil {
		err = f.identify()
	}
	if late && f.size > 0 {
		f.mustEmpty, f.size = true, 0
	}
	return err
}

// Begin empties a file that is to be replaced, if Late has put that off.
func (f *File) Begin() error {
	if !f.mustEmpty {
		return nil
	}
	f.mustEmpty = false
	if err := f.followName(); err != nil {
		return err
	}
	return f.cut(0)
}

// identify records which file is open, and its size.
func (f *File) identify() (err error) {
	f.info, err = f.file.Stat()
	if err == nil && !f.special {
		f.size = f.info.Size()
	}
	return err
}

func (f *File) measure() error {
	info, err := f.file.Stat()
	if err == nil && !f.special {
		f.size = info.Size()
	}
	return err
}

// Size returns the file's length; for a FIFO or a device, what has been written.
func (f *File) Size() int64 { return f.size }

// Contents returns a reader of what the file holds.
func (f *File) Contents() io.Reader { return io.NewSectionReader(f.file, 0, f.size) }

// SetHeaderRow sets the header row of the records. An empty file gets it now, and so does each later file of this name.
func (f *File) SetHeaderRow(row []byte) error {
	f.headerRow = bytes.Clone(row)
	if err := f.Begin(); err != nil {
		return err
	}
	done, err := f.takeTurn()
	if err != nil {
		return err
	}
	defer done()
	return f.writeHeaderRow()
}

func (f *File) writeHeaderRow() error {
	if !f.blank() || len(f.headerRow) == 0 {
		return nil
	}
	_, err := f.write(f.headerRow, nil)
	return err
}

// Write implements io.Writer. p must be whole records, unless the file is one of frames.
func (f *File) Write(p []byte) (int, error) { return f.WritePacked(p, nil) }

// WritePacked is Write for a caller that may already have compressed p into members, with the file's Packing.
func (f *File) WritePacked(p, members []byte) (int, error) {
	if f.file == nil {
		return 0, fmt.Errorf("write %s: %w", f.path, os.ErrClosed)
	}
	if len(p) == 0 {
		return 0, nil
	}
	if err := f.Begin(); err != nil {
		return 0, err
	}
	if err := f.followName(); err != nil {
		return 0, err
	}
	done, err := f.takeTurn()
	if err != nil {
		return 0, err
	}
	defer done()
	if err := f.writeHeaderRow(); err != nil {
		return 0, err
	}
	rest := p
	if f.unended && !f.written {
		rest, members = bytes.TrimPrefix(rest, f.End), nil // this end belongs to a record in the rotated file
	}
	f.unended = f.Mend == nil && !bytes.HasSuffix(p, f.End)
	if len(rest) == 0 {
		return len(p), nil
	}
	if !f.written && f.lacksEnd() {
		if err := f.endLastRecord(); err != nil {
			return 0, err
		}
	}
	f.written = true
	before := f.size
	n, err := f.write(rest, members)
	if err != nil {
		n -= f.dropHalfRecord(before, rest[:n])
	}
	f.noteEnding()
	return len(p) - len(rest) + n, err
}

// lacksEnd reports whether the file's last record has no end, and so would run into the next one.
func (f *File) lacksEnd() bool {
	if f.blank() || len(f.End) == 0 {
		return false
	}
	if f.packs() {
		return f.packed.unended
	}
	tail := make([]byte, min(f.size, int64(len(f.End))))
	if _, err := f.file.ReadAt(tail, f.size-int64(len(tail))); err != nil || bytes.Equal(tail, f.End) {
		return false
	}
	return errors.Is(frame.NewReader(io.LimitReader(f.Contents(), 8)).Start(), frame.ErrNotFrames)
}

// write adds text, compressed if the file is. members is nil, or is the text compressed already.
func (f *File) write(text, members []byte) (int, error) {
	if !f.packs() {
		return f.writeBytes(text)
	}
	if members == nil {
		members = f.packing.Pack(nil, text)
	}
	before := f.size
	if n, err := f.writeBytes(members); err != nil {
		// Half a member would make the file invalid.
		if !f.special && f.measure() == nil && f.size == before+int64(n) {
			err = errors.Join(err, f.cut(before))
		}
		return 0, err
	}
	// Any other length means that something else has changed the file, and the next turn checks that.
	if f.size == before+int64(len(members)) {
		f.packed.checkedUpTo(f.size, text, f.End)
	}
	return len(text), nil
}

func (f *File) writeBytes(p []byte) (int, error) {
	if !f.takesNotes || f.special {
		n, err := f.file.Write(p)
		f.size += int64(n)
		f.remember(p[:n])
		return n, posix.WriteError(err)
	}
	f.tag.Unnoted = true
	if err := f.writeTag(p); err != nil {
		return 0, err
	}
	n, writeErr := f.file.Write(p)
	before := f.size
	f.size, f.dirty = before+int64(n), true
	f.remember(p[:n])
	if err := f.noticeOthers(); err != nil {
		return n, err
	}
	if writeErr != nil {
		// Half a record would stay for good if the next run wrote another file.
		if f.tag.From == before {
			_ = f.cut(before)
		}
		_ = f.writeTag(nil) // if this fails, the tag that is there is still safe
		return n, writeErr
	}
	if f.size-f.writtenBack >= writeBackSize {
		startWriteBack(f.file, f.writtenBack, f.size-f.writtenBack)
		f.writtenBack = f.size
	}
	return n, nil
}

// noticeOthers checks whether something else has written to the file or truncated it. Bytes of others are never cut.
func (f *File) noticeOthers() error {
	expected := f.size
	if err := f.measure(); err != nil || f.size == expected {
		return err
	}
	if f.size < expected {
		return f.truncated(expected)
	}
	f.tag.Base, f.tag.Mixed, f.dirty, f.recent = f.size, true, true, nil
	return f.writeTag(nil)
}

// Replaces implements checkpoint.Replacer.
func (f *File) Replaces() string {
	if f.special {
		return ""
	}
	return f.lineage.Replaces()
}

// Discard removes a file that this run has made and not written to.
func (f *File) Discard() {
	if f.tag.Created && f.measure() == nil && f.size == 0 {
		f.remove()
	}
}

// Close finishes the file and closes it, if it is open.
func (f *File) Close() error {
	if f.file == nil {
		return nil
	}
	err := errors.Join(f.addEmptyMember(), f.closeFile())
	_ = f.turns.Close() // it may be nil, and is never written to
	return err
}

// closeFile closes the descriptor, if it is open. A Set may open the file again.
func (f *File) closeFile() error {
	if f.file == nil {
		return nil
	}
	var err error
	if len(f.recent) > 0 {
		err = f.checkLength()
	}
	if f.tag.Unnoted && !f.dirty {
		f.tag.Unnoted = false
		err = errors.Join(err, f.writeTag(nil))
	}
	file := f.file
	f.file = nil
	return errors.Join(err, file.Close())
}
