package outfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"shellstreaming/internal/sys/pack"
	"shellstreaming/internal/sys/rundir"
)

// packedState is what is known of a file whose name promises a Packing.
type packedState struct {
	// checked is the length up to which the file is known to end in a whole member.
	checked int64
	// plain says that the file held plain text when it was found, so that what is added is plain too.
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

// takeTurn locks a compressed file until done is called, and makes sure that it ends in a whole member.
//
// Several processes may add to one file. If one of them dies within a write, nothing behind its torn member could be read.
// So they take turns, and each checks what the others have left.
func (f *File) takeTurn() (done func(), err error) {
	done = func() {}
	if !f.packs() || f.special || !f.preserving && f.size == f.packed.checked {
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

// openTurns opens the lock file for turns. Each compressed file has one byte in it, chosen by its inode. On some systems a
// lock on the compressed file itself would conflict with the one that File.lock holds for the whole run.
func (l *lineage) openTurns() error {
	dir, err := rundir.Path()
	if err == nil {
		l.turns, err = os.OpenFile(filepath.Join(dir, "turns.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	}
	return err
}

// checkPacked looks at what others have written to the file, in this run or before it.
func (f *File) checkPacked() error {
	notice := f.checkLength
	if f.takesNotes {
		notice = f.noticeOthers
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
	f.packed.checkedUpTo(f.size, tail, f.End)
	return nil
}

// mendPacked writes a torn last member anew, with all that can be read of it. cause is the error of TailOf.
func (f *File) mendPacked(cause error) error {
	start, text, torn := f.packing.TornMember(f.file, f.size, cause)
	if !torn {
		return fmt.Errorf("cannot add to %s, as it is not whole %s data (%w); move it away, or name another file", f.path, f.packing.Command, cause)
	}
	f.warn("%s was left unfinished; going on behind all that can be read of it", f.path)
	if err := f.cut(start); err != nil {
		return err
	}
	if f.continues {
		text = text[:wholeRecords(text, f.End)]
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

// addEmptyMember gives a compressed file that is still empty one member, since an empty file is not valid.
func (f *File) addEmptyMember() error {
	if !f.needsEmptyMember() {
		return nil
	}
	done, err := f.takeTurn()
	if err != nil {
		return err
	}
	defer done()
	if f.needsEmptyMember() { // another process may have written to it meanwhile
		_, err = f.writeBytes(f.packing.Pack(nil, nil))
	}
	return err
}

func (f *File) needsEmptyMember() bool { return f.size == 0 && !f.mustEmpty && f.packs() }

// checkedUpTo records that the file ends in a whole member at this length, and that its text ends in tail.
func (s *packedState) checkedUpTo(length int64, tail, end []byte) {
	s.checked, s.hasText, s.unended = length, len(tail) > 0, !bytes.HasSuffix(tail, end)
}
