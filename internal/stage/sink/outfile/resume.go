package outfile

import (
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"shellstreaming/internal/frame"
)

// sumSize is how many bytes an extent has the hash of. Notes depend on it.
const sumSize = 4096

// sumBefore returns the hash that an extent of this length has.
func sumBefore(file io.ReaderAt, length int64) (frame.ID, error) {
	tail := make([]byte, min(length, sumSize))
	_, err := file.ReadAt(tail, length-int64(len(tail)))
	return frame.ID(xxhash.Sum64(tail)), err
}

// describe returns the extent of all that the file holds.
func (f *File) describe() (extent, error) {
	info, err := f.file.Stat()
	if err != nil {
		return extent{}, err
	}
	sum, err := sumBefore(f.file, f.size)
	return extent{Length: f.size, Sum: sum, Begun: f.tag.Seq, Modified: info.ModTime().UnixNano()}, err
}

// resume cuts the file back to was, if all beyond that is the lineage's own.
// It may have taken the place of the file in the note.
func (f *File) resume(n *note, was extent) error {
	t, tagged := f.readTag()
	ours := tagged && t.Lineage == f.id
	switch {
	case ours && t.Seq >= n.Seq && f.size > 0:
		// It was begun after the checkpoint.
		if t.Mixed || !f.ownsAll(t) {
			return f.misfit("has been written to by something else")
		}
		if err := f.cut(t.Base); err != nil {
			return err
		}
		return f.succeed(n, was, false)
	case f.size == 0 && (was.Length > 0 || !ours || t.Seq >= n.Seq):
		return f.succeed(n, was, !ours || t.Seq < n.Seq)
	case f.size < was.Length:
		return f.misfit(fmt.Sprintf("has been shortened from %d bytes to %d", was.Length, f.size))
	}
	if sum, err := sumBefore(f.file, was.Length); err != nil {
		return err
	} else if sum != was.Sum {
		return f.misfit("has been replaced or edited")
	}
	if f.size > was.Length {
		if !ours || t.Base > was.Length || !f.ownsAll(t) {
			return f.misfit(fmt.Sprintf("has been written to by something else beyond byte %d", was.Length))
		}
		if err := f.cut(was.Length); err != nil {
			return err
		}
	}
	f.resumed = true
	return nil
}

// succeed makes f go on from a file that has been rotated or removed. news says that no run has seen that yet.
func (f *File) succeed(n *note, was extent, news bool) error {
	// Whoever removed it may hope to have it written again.
	if news && was.Length > 0 && f.name == "" && f.replay == frame.ReplayState && !f.wasRotated(n, was) {
		f.warn("%s has been removed or emptied, and gets only what is new; to have all of it again, remove the state file too", f.path)
	}
	return f.cutRotated(n, formerFile{path: f.path, name: f.name, noted: was})
}

// wasRotated reports whether the folder seems to hold the file of the note under another name.
func (f *File) wasRotated(n *note, was extent) bool {
	return slices.ContainsFunc(f.neighbours(formerFile{path: f.path}), func(path string) bool {
		t, tagged := tagOf(path)
		info, err := os.Stat(path)
		return tagged && t.Lineage == n.Lineage && t.Seq == was.Begun || err == nil && isRotated(info, f.path, time.Unix(0, was.Modified))
	})
}

func (f *File) cut(length int64) error {
	f.size, f.recent, f.packed = length, nil, packedState{}
	return f.file.Truncate(length)
}

// misfit deals with a file that is not as the last run left it.
func (f *File) misfit(how string) error {
	switch {
	case f.replay == frame.ReplayQueue:
	case f.Append:
		f.warn("%s %s since the last checkpoint; appending to it as it is, so records since then may repeat", f.path, how)
	default:
		return fmt.Errorf("%s %s since the last checkpoint, and is left as it is; move it away to go on in a new file, or give ss-sink -a to append to it", f.path, how)
	}
	return nil
}
