package outfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/cespare/xxhash/v2"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream/checkpoint"
	"shellstreaming/internal/sys/disk"
	"shellstreaming/internal/sys/pack"
)

const noteVersion = 1

// note is the state of a File or a Set at a checkpoint.
type note struct {
	Lineage frame.ID `json:"lineage"`
	// Seq is the number of this note within its lineage.
	Seq uint32 `json:"seq"`
	// Path is absolute. It and the names in Files are escaped, as JSON cannot hold every name.
	Path  string            `json:"path"`
	Files map[string]extent `json:"files"`
	// Glob matches the names that the files of a Set may have.
	Glob string `json:"glob,omitempty"`
}

// extent is what a note says of one file: its length, and a hash of the last bytes within that length.
type extent struct {
	Length int64    `json:"length"`
	Sum    frame.ID `json:"sum"`
	// Begun is the Seq of its tag, and Modified its time in Unix nanoseconds. They help to find it after a rotation.
	Begun    uint32 `json:"begun,omitempty"`
	Modified int64  `json:"modified,omitempty"`
}

func escape(path string) string { return (&url.URL{Path: path}).EscapedPath() }

func unescape(escaped string) string {
	path, _ := url.PathUnescape(escaped)
	return path
}

// lineage is a series of runs of one stage, each of which goes on from a note of the one before. The files of a Set share
// one.
type lineage struct {
	Options
	id         frame.ID
	seq        uint32
	run        uint32 // the same in all stages of one run of a pipeline
	notePath   string // the Path of its notes
	replay     frame.Replay
	preserving bool   // files are not replaced
	takesNotes bool   // checkpoints ask for notes, and no other writer shares the files
	glob       string // the Glob of its notes

	// continues says that a job log will send again what a crash has torn. endsOnPage holds the files that only seem torn.
	continues  bool
	endsOnPage map[*File]bool

	// packing is the compression that the names of its files promise, or nil.
	packing       *pack.Packing
	turns         *os.File // see takeTurn
	warnedOfPlain bool

	// listings caches the folders that Restore has read.
	listings map[string][]fs.DirEntry

	stages []frame.Stage
	inputs []fs.FileInfo // the files that those stages are reading
}

// begin starts a run. It returns the last run's note, which under --state may be about another path.
func (l *lineage) begin(h *frame.Header, path string, from io.Reader) (*note, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	l.id, l.notePath, l.replay = frame.NewID(), escape(abs), h.Replay
	l.preserving, l.takesNotes = l.Append || h.Replay != "" || h.Continues, h.Notes
	l.continues, l.endsOnPage = h.Continues && !h.Notes, map[*File]bool{}
	l.listings = map[string][]fs.DirEntry{}
	l.stages, l.inputs = h.Stages, inputsOf(h.Stages)
	if len(h.Heads) > 0 {
		l.run = uint32(xxhash.Sum64String(h.Heads[0]))
	}
	if from == nil {
		return nil, nil
	}
	var n note
	if err := checkpoint.ReadJSON(from, noteVersion, &n); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	switch {
	case n.Path == l.notePath:
		l.id, l.seq = n.Lineage, n.Seq
	case l.replay == frame.ReplayQueue:
		return nil, nil
	}
	return &n, nil
}

func (l *lineage) writeNote(w io.Writer, files map[string]extent) error {
	l.seq++
	l.listings = nil
	return checkpoint.WriteJSON(w, noteVersion, &note{Lineage: l.id, Seq: l.seq, Path: l.notePath, Files: files, Glob: l.glob})
}

// Holding implements checkpoint.Keeper.
func (l *lineage) Holding() bool { return false }

// Replaces implements checkpoint.Replacer.
func (l *lineage) Replaces() string {
	if l.preserving {
		return ""
	}
	return unescape(l.notePath)
}

func (l *lineage) warn(format string, args ...any) {
	if l.Log != nil {
		l.Log.Warn(fmt.Sprintf(format, args...))
	}
}

// tryLock reports whether it locked the file within patience. Where there are no locks, only the tag guards the file.
func (f *File) tryLock(patience time.Duration) bool {
	return !errors.Is(disk.LockFile(f.file, patience), disk.ErrLocked)
}

// lock waits for the process of an earlier run to let go of the file. If the holder is instead another live writer that
// may share the file, both only append, and this one writes no notes.
func (f *File) lock() error {
	const pause = 200 * time.Millisecond
	// A stage that has a note knows that there was an earlier run. For any other, the holder is probably a live writer.
	patience := pause
	if f.seq > 0 {
		patience = disk.LockPatience
	}
	for waited := pause; !f.tryLock(pause); waited += pause {
		t, ok := tagOf(f.path)
		notePath := unescape(f.notePath)
		switch sibling := ok && f.run != 0 && t.Run == f.run; {
		case f.replay == frame.ReplayQueue && (sibling || waited >= patience):
			f.takesNotes = false
			return nil
		case sibling && f.Append:
			f.warn("two stages write %s, so a restart may repeat records in it; give each a file of its own", notePath)
			f.takesNotes = false
			return nil
		case sibling:
			return fmt.Errorf("two stages of this pipeline write %s; give each a file of its own", notePath)
		case waited == 5*pause:
			f.warn("waiting for the process that is writing %s to exit", notePath)
		}
	}
	return nil
}

// Note implements checkpoint.Keeper. It syncs the file.
func (f *File) Note(w io.Writer) (holds bool, err error) {
	if !f.takesNotes {
		return false, nil
	}
	if err := f.updateExtent(); err != nil {
		return false, err
	}
	if f.dirty {
		if err := f.file.Sync(); err != nil {
			return false, err
		}
		if f.seq == f.tag.Seq {
			_ = disk.OS{}.SyncDir(filepath.Dir(f.path)) // the name is new; not every file system can sync a folder
		}
		f.dirty = false
	}
	return false, f.writeNote(w, map[string]extent{f.name: f.noted})
}

func (f *File) updateExtent() error {
	if err := f.noticeOthers(); err != nil || !f.dirty {
		return err
	}
	info, err := f.file.Stat()
	if err != nil {
		return err
	}
	sum, err := sumBefore(f.file, f.size)
	f.noted = extent{Length: f.size, Sum: sum, Begun: f.tag.Seq, Modified: info.ModTime().UnixNano()}
	return err
}
