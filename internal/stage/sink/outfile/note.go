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

	"shellstreaming/internal/stream/checkpoint"

	"github.com/cespare/xxhash/v2"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/sys/disk"
	"shellstreaming/internal/sys/pack"
)

const noteVersion = 1

// note is the state of a File or a Set at a checkpoint.
type note struct {
	Lineage frame.ID `json:"lineage"`
	// Seq counts the lineage's notes.
	Seq uint32 `json:"seq"`
	// Path is absolute. It and the names in Files are escaped, as JSON cannot hold every name.
	Path  string            `json:"path"`
	Files map[string]extent `json:"files"`
	// Glob matches the names that the files of a Set may have.
	Glob string `json:"glob,omitempty"`
}

// extent is the start of a file: its length, and a hash of the bytes before that.
type extent struct {
	Length int64    `json:"length"`
	Sum    frame.ID `json:"sum"`
	// The Seq of its tag, and its time in Unix nanoseconds, serve to find the file when it has been rotated.
	Begun    uint32 `json:"begun,omitempty"`
	Modified int64  `json:"modified,omitempty"`
}

func escape(path string) string { return (&url.URL{Path: path}).EscapedPath() }

func unescape(escaped string) string {
	path, _ := url.PathUnescape(escaped)
	return path
}

// lineage is the runs of one stage that go on from each other's notes.
type lineage struct {
	Options
	id      frame.ID
	seq     uint32
	run     uint32 // the same in all stages of one run of a pipeline
	subject string // the Path of its notes
	replay  frame.Replay
	keeping bool // files are not replaced
	noting  bool
	glob    string // the Glob of its notes

	// packing is what the names of its files promise, or nil.
	packing       *pack.Packing
	turns         *os.File // see takeTurn
	warnedOfPlain bool

	// listings are the folders that Restore has read.
	listings map[string][]fs.DirEntry

	stages []frame.Stage
	inputs []fs.FileInfo // that those are reading
}

// begin starts a run. It returns the last run's note, which under --state may be about another path.
func (l *lineage) begin(h *frame.Header, path string, from io.Reader) (*note, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	l.id, l.subject, l.replay = frame.NewID(), escape(abs), h.Replay
	l.keeping, l.noting = l.Append || h.Replay != "", h.Notes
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
	case n.Path == l.subject:
		l.id, l.seq = n.Lineage, n.Seq
	case l.replay == frame.ReplayQueue:
		return nil, nil
	}
	return &n, nil
}

func (l *lineage) writeNote(w io.Writer, files map[string]extent) error {
	l.seq++
	l.listings = nil
	return checkpoint.WriteJSON(w, noteVersion, &note{Lineage: l.id, Seq: l.seq, Path: l.subject, Files: files, Glob: l.glob})
}

// Holding implements stream.Keeper.
func (l *lineage) Holding() bool { return false }

// Replaces implements stream.Replacer.
func (l *lineage) Replaces() string {
	if l.keeping {
		return ""
	}
	return unescape(l.subject)
}

func (l *lineage) warn(format string, args ...any) {
	if l.Log != nil {
		l.Log.Warn(fmt.Sprintf(format, args...))
	}
}

// tryLock reports whether it got the file in that time. Where there are no locks, the tag still guards what others write.
func (f *File) tryLock(patience time.Duration) bool {
	return !errors.Is(disk.LockFile(f.file, patience), disk.ErrLocked)
}

// lock waits for a predecessor to let go of the file. If a live colleague has
// it, both only append, and this one takes no notes.
func (f *File) lock() error {
	const pause = 200 * time.Millisecond
	// A stage with a note knows that it had a predecessor. One without is more likely to have a colleague.
	patience := pause
	if f.seq > 0 {
		patience = disk.LockPatience
	}
	for waited := pause; !f.tryLock(pause); waited += pause {
		t, ok := tagOf(f.path)
		subject := unescape(f.subject)
		switch sibling := ok && f.run != 0 && t.Run == f.run; {
		case f.replay == frame.ReplayQueue && (sibling || waited >= patience):
			f.noting = false
			return nil
		case sibling && f.Append:
			f.warn("two stages write %s, so a restart may repeat records in it; give each a file of its own", subject)
			f.noting = false
			return nil
		case sibling:
			return fmt.Errorf("two stages of this pipeline write %s; give each a file of its own", subject)
		case waited == 5*pause:
			f.warn("waiting for the process that is writing %s to exit", subject)
		}
	}
	return nil
}

// Note implements stream.Keeper. It syncs the file.
func (f *File) Note(w io.Writer) (holds bool, err error) {
	if !f.noting {
		return false, nil
	}
	if err := f.settle(); err != nil {
		return false, err
	}
	if f.dirty {
		if err := f.file.Sync(); err != nil {
			return false, err
		}
		if f.seq == f.tag.Seq {
			syncFolder(filepath.Dir(f.path))
		}
		f.dirty = false
	}
	return false, f.writeNote(w, map[string]extent{f.name: f.noted})
}

// settle brings f.noted up to date.
func (f *File) settle() error {
	if err := f.watch(); err != nil || !f.dirty {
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

// syncFolder makes new names last. Not every file system can, or needs to.
func syncFolder(path string) { _ = disk.OS{}.SyncDir(path) }
