// Package statefile stores the checkpoints of ss-source --state, so that a crash leaves the last or the one before.
package statefile

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream/checkpoint"
	"shellstreaming/internal/sys/delta"
	"shellstreaming/internal/sys/disk"
	"shellstreaming/internal/sys/posix"
)

const (
	lockSuffix = ".lock"
	// stateSlack is how far a state file may grow beyond twice the size of one checkpoint, before it is written anew.
	stateSlack = 64 << 10
)

// File is a state file that this process has locked. format.go has its layout.
type File struct {
	fsys disk.FS
	path string
	lock io.Closer

	// log is the file as this process last left it, and size its length. It is nil before the first save.
	log  disk.File
	size int64
	// lengths has the length of each note in the log, by the note's name.
	lengths map[string]int64
	// pieces encodes each State as its difference from the last, as the stages do with their notes.
	pieces delta.Encoder
}

// Lock locks the state file at path, which need not exist yet. Close the result.
func Lock(fsys disk.FS, path string) (*File, error) {
	lock, err := fsys.Lock(path + lockSuffix)
	if errors.Is(err, disk.ErrLocked) {
		return nil, fmt.Errorf("the state file %s is in use by another ss-source; stop that one, or give each pipeline its own", path)
	} else if err != nil {
		return nil, fmt.Errorf("the state file %s: %w", path, posix.Reason(err))
	}
	return &File{fsys: fsys, path: filepath.Clean(path), lock: lock}, nil
}

// Paths returns the path of the state file, and then those of the files that go with it.
func (f *File) Paths() []string {
	return []string{f.path, f.path + lockSuffix, f.path + disk.TempSuffix}
}

// Load returns the last checkpoint, or nil if there is no file yet. The caller must close the notes.
func (f *File) Load() (*State, []checkpoint.Note, error) {
	file, err := f.fsys.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, fmt.Errorf("the state file %s: %w", f.path, posix.Reason(err))
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return nil, nil, fmt.Errorf("the state file %s: %w", f.path, posix.Reason(err))
	}
	st, notes, err := readState(io.NewSectionReader(file, 0, size))
	if err != nil {
		checkpoint.CloseNotes(notes)
		return nil, nil, fmt.Errorf("the state file %s %w", f.path, err)
	}
	return st, notes, nil
}

// Save stores a checkpoint, durably. After an error or a crash, the file holds this checkpoint or the one before. A note
// that is a piece must continue the note of the same name in the last call.
func (f *File) Save(st *State, notes []checkpoint.Note) error {
	own, err := checkpoint.NextPiece(&f.pieces, &frame.Note{Key: stateKey}, func(w io.Writer) error { return json.NewEncoder(w).Encode(st) })
	if err == nil {
		err = f.store(append([]checkpoint.Note{own}, notes...))
		own.Data.Close()
	}
	if err != nil {
		return fmt.Errorf("cannot write the state file %s: %w; when that is mended, the same command goes on from the last checkpoint",
			f.path, posix.Reason(err))
	}
	return nil
}

func (f *File) store(notes []checkpoint.Note) error {
	lengths := map[string]int64{}
	var added, needed int64
	for _, n := range notes {
		if n.At > 0 && n.At != f.lengths[n.Name()] {
			return fmt.Errorf("the note %s lacks a piece", n.Key)
		}
		lengths[n.Name()] = n.At + n.Data.Len()
		added += n.Data.Len()
		needed += n.At + n.Data.Len()
	}
	write := f.appendCheckpoint
	if !f.inPlace() || f.size+added > 2*needed+stateSlack {
		write = f.replace
	}
	if err := write(notes); err != nil {
		return err
	}
	f.lengths = lengths
	return nil
}

// inPlace reports whether the path still leads to the log. If someone has removed the log, store writes a new one.
func (f *File) inPlace() bool {
	file, err := f.fsys.Open(f.path)
	if err != nil {
		return false
	}
	defer file.Close()
	size, err := file.Size()
	return err == nil && f.log != nil && size == f.size
}

func (f *File) appendCheckpoint(notes []checkpoint.Note) error {
	end := io.NewOffsetWriter(f.log, f.size)
	w := frame.NewWriter(end)
	if err := writeCheckpoint(w, notes); err != nil {
		return err
	}
	if err := f.log.Sync(); err != nil {
		return err
	}
	added, _ := end.Seek(0, io.SeekCurrent)
	f.size += added
	// The checkpoint is safe without its receipt, so that needs no sync of its own.
	receipt := frame.Append(nil, kindReceipt, binary.LittleEndian.AppendUint64(nil, uint64(f.size)))
	_, err := f.log.WriteAt(receipt, receiptAt)
	return err
}

// replace starts a new log, with only what this checkpoint needs of the old one.
func (f *File) replace(notes []checkpoint.Note) error {
	var old []checkpoint.Note
	if slices.ContainsFunc(notes, func(n checkpoint.Note) bool { return n.At > 0 }) {
		var err error
		old, err = readLog(io.NewSectionReader(f.log, 0, f.size))
		if err != nil {
			return fmt.Errorf("it %w", err)
		}
		defer checkpoint.CloseNotes(old)
	}
	var all []checkpoint.Note
	for _, n := range notes {
		if i := slices.IndexFunc(old, func(o checkpoint.Note) bool { return o.Name() == n.Name() }); i >= 0 && n.At > 0 {
			// The old bytes go in front of the piece. A reader joins consecutive frames with equal descriptions into one
			// note.
			n.At = 0
			all = append(all, checkpoint.Note{Note: n.Note, Data: old[i].Data})
		}
		all = append(all, n)
	}
	if err := disk.ReplaceWith(f.fsys, f.path, func(w io.Writer) error { return writeLog(w, all) }); err != nil {
		return err
	}
	log, err := f.fsys.Open(f.path)
	if err != nil {
		return err
	}
	if f.log != nil {
		_ = f.log.Close()
	}
	f.log = log
	f.size, err = log.Size()
	return err
}

// Close closes the file, and releases the lock.
func (f *File) Close() {
	if f.log != nil {
		_ = f.log.Close()
	}
	_ = f.lock.Close()
}
