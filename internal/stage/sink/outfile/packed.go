package outfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/pack"
)

// packedState is what is known of a file whose name promises a Packing.
type packedState struct {
	// checked is the length up to which the file is known to be fit to add to.
	checked int64
	// plain says that it held plain text when it was found, and so gets more of that.
	plain bool
	// hasText says that some member is not empty, and unended that the text stops within a record.
	hasText, unended bool
}

// packs reports whether what is written to the file is compressed first.
func (f *File) packs() bool { return f.packing.Writable() && !f.Verbatim && !f.packed.plain }

// Text returns a reader of the text that the file holds, unpacked, or nil if it holds none.
func (f *File) Text() (io.Reader, error) {
	done, err := f.takeTurn()
	if err != nil {
		return nil, err
	}
	defer done()
	switch {
	case f.blank():
		return nil, nil
	case f.packs():
		return f.packing.Unpack(f.Contents())
	}
	return f.Contents(), nil
}

// blank reports whether the file holds no text.
func (f *File) blank() bool { return f.size == 0 || f.packs() && !f.packed.hasText }

// takeTurn makes a compressed file fit to add to, and keeps it so until done is called.
//
// Several processes may add to one file. If one of them dies within a write, nothing
// behind its torn member could be read. So they take turns, and each checks what the others have left.
func (f *File) takeTurn() (done func(), err error) {
	done = func() {}
	if !f.packs() || f.special || !f.keeping && f.size == f.packed.checked {
		return done, nil
	}
	if f.turns == nil {
		if err := f.openTurns(); err != nil {
			return nil, err
		}
	}
	turn := syscall.Flock_t{Type: syscall.F_WRLCK, Start: int64(inodeOf(f.info) % (1 << 62)), Len: 1}
	if err := syscall.FcntlFlock(f.turns.Fd(), syscall.F_SETLKW, &turn); err != nil {
		return nil, fmt.Errorf("lock %s: %w", f.turns.Name(), err)
	}
	done = func() {
		turn.Type = syscall.F_UNLCK
		_ = syscall.FcntlFlock(f.turns.Fd(), syscall.F_SETLK, &turn)
	}
	if err := f.checkPacked(); err != nil {
		done()
		return nil, err
	}
	return done, nil
}

// openTurns opens the file whose bytes are locked in place of compressed files, each by its inode's number.
// A lock on such a file itself would, on some systems, meet the one that its keeper holds for a whole run.
func (l *lineage) openTurns() error {
	dir, err := stream.RuntimeDir()
	if err == nil {
		l.turns, err = os.OpenFile(filepath.Join(dir, "turns.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	}
	return err
}

func (l *lineage) closeTurns() error {
	turns := l.turns
	if turns == nil {
		return nil
	}
	l.turns = nil
	return turns.Close()
}

// checkPacked looks at what others have written to the file, in this run or before it.
func (f *File) checkPacked() error {
	notice := f.checkLength
	if f.noting {
		notice = f.watch
	}
	if err := notice(); err != nil || f.size == f.packed.checked {
		return err
	}
	start := make([]byte, min(f.size, pack.MaxMagic))
	if _, err := f.file.ReadAt(start, 0); err != nil {
		return fmt.Errorf("cannot add to a compressed file without reading it: %w", err)
	}
	if packed, _ := pack.Sniff(start); !packed && !f.packing.MayStart(start) {
		f.packed.plain = true
		if !f.warnedOfPlain {
			f.warnedOfPlain = true
			f.warn("%s holds plain text, so what is added to it is not compressed either; move it away to begin a compressed file", f.path)
		}
		return nil
	}
	tail, err := f.packing.TailOf(f.file, f.packed.checked, f.size, len(f.End))
	if err != nil {
		return f.mendPacked(err)
	}
	f.packed.passed(f.size, tail, f.End)
	return nil
}

// mendPacked writes a torn last member anew, with all that can be read of it. cause says why the file is not fit to add to.
func (f *File) mendPacked(cause error) error {
	start, text, torn := f.packing.TornMember(f.file, f.size, cause)
	if !torn {
		return fmt.Errorf("cannot add to %s, as it is not whole %s data (%w); move it away, or name another file", f.path, f.packing.Command, cause)
	}
	f.warn("%s was left unfinished; going on behind all that can be read of it", f.path)
	if err := f.cut(start); err != nil {
		return err
	}
	if len(text) > 0 {
		if _, err := f.file.Write(f.packing.Pack(nil, text)); err != nil {
			return err
		}
	}
	if err := f.renew(); err != nil {
		return err
	}
	return f.checkPacked()
}

// seal gives a compressed file that has had nothing an empty member, since no bytes at all are not a valid archive.
func (f *File) seal() error {
	if !f.wantsSeal() {
		return nil
	}
	done, err := f.takeTurn()
	if err != nil {
		return err
	}
	defer done()
	if f.wantsSeal() { // unless a colleague has written to it meanwhile
		_, err = f.writeBytes(f.packing.Pack(nil, nil))
	}
	return err
}

func (f *File) wantsSeal() bool { return f.size == 0 && !f.stale && f.packs() }

// passed notes that a file is fit to add to at this length, where its text has that tail.
func (s *packedState) passed(length int64, tail, end []byte) {
	s.checked, s.hasText, s.unended = length, len(tail) > 0, !bytes.HasSuffix(tail, end)
}
