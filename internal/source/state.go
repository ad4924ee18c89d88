package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"shellstreaming/internal/disk"
	"shellstreaming/internal/follow"
	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
)

// A state file is one line that names its version, and then a stream of frames,
// which bring their checksums with them:
//
//	"ss-source state 1\n"
//	the eight bytes that open a stream
//	a frame of kind 0x40: a state, as JSON
//	note frames: what the stages gave at that checkpoint
//	an end frame, and nothing after it
const (
	stateMagic   = "ss-source state "
	stateVersion = 1
	kindState    = frame.KindPrivate
	lockSuffix   = ".lock"
)

// state is a checkpoint, less its notes. Its keys never change.
type state struct {
	Job job `json:"job"`
	// Shape is the tools on the way to each tail. It is empty until they have been heard from.
	Shape     string           `json:"shape"`
	Numbering stream.Numbering `json:"numbering"`
	// Records is how many have been sent, and Format the format of the last.
	Records uint64          `json:"records"`
	Format  json.RawMessage `json:"format,omitempty"`
	// Ending is set if the notes include those from the end of a complete run.
	Ending *ending `json:"ending,omitempty"`
	follow.Snapshot
}

// job is what a source was told to read.
type job struct {
	Names     []string        `json:"names,omitempty"`
	Generator string          `json:"generator,omitempty"`
	Seed      uint64          `json:"seed,string,omitempty"`
	Format    json.RawMessage `json:"format"`
	Encoding  string          `json:"encoding,omitempty"`
}

// stateFile is a state file that this process has locked.
type stateFile struct {
	fsys disk.FS
	path string
	lock io.Closer
}

func lockState(fsys disk.FS, path string) (*stateFile, error) {
	lock, err := fsys.Lock(path + lockSuffix)
	if errors.Is(err, disk.ErrLocked) {
		return nil, fmt.Errorf("the state file %s is in use by another ss-source; stop that one, or give each pipeline its own", path)
	} else if err != nil {
		return nil, named("the state file "+path, err)
	}
	return &stateFile{fsys: fsys, path: filepath.Clean(path), lock: lock}, nil
}

func (f *stateFile) paths() []string {
	return []string{f.path, f.path + lockSuffix, f.path + disk.TempSuffix}
}

// load returns nil if there is no file yet.
func (f *stateFile) load() (*state, []stream.Note, error) {
	file, err := f.fsys.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, named("the state file "+f.path, err)
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return nil, nil, named("the state file "+f.path, err)
	}
	st, notes, err := readState(io.NewSectionReader(file, 0, size))
	if err != nil {
		stream.CloseNotes(notes)
		return nil, nil, fmt.Errorf("the state file %s %w", f.path, err)
	}
	return st, notes, nil
}

// startOver is the cure for a state file that is of no use.
const startOver = "to start from the beginning, remove it and the pipeline's output"

// readState returns errors that go on from the file's name.
func readState(in *io.SectionReader) (st *state, notes []stream.Note, err error) {
	head := make([]byte, 32)
	n, _ := in.ReadAt(head, 0)
	line, _, _ := strings.Cut(string(head[:n]), "\n")
	text, found := strings.CutPrefix(line, stateMagic)
	switch version, err := strconv.Atoi(text); {
	case n == 0:
		return nil, nil, errors.New("is empty, which ss-source never leaves it; " + startOver)
	case !found || err != nil || version < 1:
		return nil, nil, errors.New("is damaged, or is some other file; name another, or, " + startOver)
	case version > stateVersion:
		return nil, nil, fmt.Errorf("has version %d, and this ss-source reads version %d; upgrade shellstreaming", version, stateVersion)
	}
	_, _ = in.Seek(int64(len(line)+1), io.SeekStart)
	r := frame.NewReader(in)
	r.Limit = int(min(in.Size(), frame.MaxRecord))
	for err = r.Start(); err == nil; {
		var f frame.Frame
		switch f, err = r.Next(); {
		case errors.Is(err, io.EOF), errors.Is(err, frame.ErrTooLarge):
			err = frame.ErrCut
		case err != nil:
		case f.Kind == kindState && st == nil:
			st, err = frame.Decode[state](f)
		case f.Kind == frame.KindNote:
			notes, err = stream.AppendNote(notes, f)
		case f.Kind == frame.KindEnd && st != nil && int64(len(line)+1)+r.Offset() == in.Size():
			return st, notes, nil
		default:
			err = errors.New("a frame is out of place")
		}
	}
	return nil, notes, fmt.Errorf("is damaged (%w); %s", err, startOver)
}

// save replaces the file, durably. After an error or a crash it is whole, old or new.
func (f *stateFile) save(st *state, notes []stream.Note) error {
	err := disk.ReplaceWith(f.fsys, f.path, func(w io.Writer) error { return writeState(w, st, notes) })
	if err != nil {
		return fmt.Errorf("%w; when that is mended, the same command goes on from the last checkpoint", named("cannot write the state file "+f.path, err))
	}
	return nil
}

func writeState(to io.Writer, st *state, notes []stream.Note) error {
	w := frame.NewWriter(to)
	_ = w.Raw(fmt.Appendf(nil, "%s%d\n", stateMagic, stateVersion)) // a Writer keeps its first error
	w.Start()
	if err := frame.WriteJSON(w, kindState, st); err != nil {
		return err
	}
	if err := stream.WriteNotes(w, notes); err != nil {
		return err
	}
	_ = frame.WriteJSON(w, frame.KindEnd, frame.End{Status: frame.Complete})
	return w.Flush()
}
