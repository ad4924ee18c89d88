package outfile

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/sys/pack"
	"shellstreaming/internal/sys/rotation"
)

// sumSize is how many bytes an extent has the hash of. Notes depend on it.
const sumSize = 4096

// sumBefore returns the Sum of an extent of this length.
func sumBefore(file io.ReaderAt, length int64) (frame.ID, error) {
	tail := make([]byte, min(length, sumSize))
	_, err := file.ReadAt(tail, length-int64(len(tail)))
	return frame.ID(xxhash.Sum64(tail)), err
}

// resume cuts the file back to the extent was, if all the bytes beyond that are the lineage's own. The file may be a new
// one that has taken the place of the file in the note.
func (f *File) resume(n *note, was extent) error {
	t, tagged := tagOf(f.path)
	ours := tagged && t.Lineage == f.id
	switch {
	case ours && t.Seq >= n.Seq && f.size > 0:
		// The file was begun after the checkpoint, so the one in the note has been rotated.
		if t.Mixed || !t.ownsAll(f.file, f.size) {
			return f.changedByOthers("has been written to by something else")
		}
		if err := f.cut(t.Base); err != nil {
			return err
		}
		return f.afterRotation(n, was, false)
	case f.size == 0 && (was.Length > 0 || !ours || t.Seq >= n.Seq):
		return f.afterRotation(n, was, !ours || t.Seq < n.Seq)
	case f.size < was.Length:
		return f.changedByOthers(fmt.Sprintf("has been shortened from %d bytes to %d", was.Length, f.size))
	}
	if sum, err := sumBefore(f.file, was.Length); err != nil {
		return err
	} else if sum != was.Sum {
		return f.changedByOthers("has been replaced or edited")
	}
	if f.size > was.Length {
		if !ours || t.Base > was.Length || !t.ownsAll(f.file, f.size) {
			return f.changedByOthers(fmt.Sprintf("has been written to by something else beyond byte %d", was.Length))
		}
		if err := f.cut(was.Length); err != nil {
			return err
		}
	}
	f.resumed = true
	return nil
}

// afterRotation lets f take over from a file that was rotated or removed. news says that this run is the first to notice.
func (f *File) afterRotation(n *note, was extent, news bool) error {
	// The user who removed the file may expect to have it written again.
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

// changedByOthers handles a file that is not as the last run left it. It fails unless the file may be appended to.
func (f *File) changedByOthers(how string) error {
	switch {
	case f.replay == frame.ReplayQueue:
	case f.Append:
		f.warn("%s %s since the last checkpoint; appending to it as it is, so records since then may repeat", f.path, how)
	default:
		return fmt.Errorf("%s %s since the last checkpoint, and is left as it is; move it away to go on in a new file, or give ss-sink -a to append to it", f.path, how)
	}
	return nil
}

// formerFile is a file of the last run that this run will not write, because of a rotation or a new output name.
//
// What a crash has left in it beyond the checkpoint is cut, since this run writes that again. What a run that ended well
// has left there, such as a short window, has been delivered, and stays.
type formerFile struct {
	// path is where it was, and name is its name in the note.
	path, name string
	noted      extent
}

// changeName handles a note that is about another path. If the files have moved to the new path, it returns the note.
// Otherwise it cuts them back where they are and returns nil, so that a new lineage begins.
func (l *lineage) changeName(n *note, moved bool) (*note, error) {
	if moved {
		l.id, l.seq = n.Lineage, n.Seq
		return n, nil
	}
	folder, _ := splitTemplate(n.Path)
	// Files that were begun after the checkpoint are not in the note.
	begun, _ := fs.Glob(os.DirFS(folder), unescape(n.Glob))
	for _, name := range begun {
		if _, noted := n.Files[escape(name)]; !noted && n.Files != nil {
			n.Files[escape(name)] = extent{}
		}
	}
	for escaped, noted := range n.Files {
		old := formerFile{path: unescape(n.Path), name: unescape(escaped), noted: noted}
		if old.name != "" {
			old.path = filepath.Join(folder, old.name)
		}
		if err := l.cutFormer(n, old, old.path); err != nil {
			return nil, err
		}
		if err := l.cutRotated(n, old); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// splitTemplate splits the Path of a Set's note into the folder and the template of the names in it.
func splitTemplate(escaped string) (folder, template string) {
	path := unescape(escaped)
	fixed, _, _ := strings.Cut(path, "{")
	folder, _ = filepath.Split(fixed)
	return filepath.Clean(folder), path[len(folder):]
}

// cutRotated calls cutFormer for each file in the folder of old that old may have been renamed to.
func (l *lineage) cutRotated(n *note, old formerFile) error {
	for _, path := range l.neighbours(old) {
		if err := l.cutFormer(n, old, path); err != nil {
			return err
		}
	}
	return nil
}

func (l *lineage) neighbours(old formerFile) (paths []string) {
	dir, name := filepath.Split(old.path)
	if _, listed := l.listings[dir]; !listed {
		l.listings[dir], _ = os.ReadDir(dir + ".")
	}
	stem := strings.TrimSuffix(name, filepath.Ext(name))
	for _, entry := range l.listings[dir] {
		// A single file is known by its tag under any name. A Set has too many files for that search.
		other := entry.Name()
		if other != name && (old.name == "" || strings.HasPrefix(other, stem) && rotation.Descends(other, name)) {
			paths = append(paths, dir+other)
		}
	}
	return paths
}

// cutFormer cuts the file at path back to the checkpoint. It does so only if the tag shows that the file is old, or was
// begun after the checkpoint, and that all the bytes to cut were left by a crash of this lineage.
func (l *lineage) cutFormer(n *note, old formerFile, path string) error {
	t, tagged := tagOf(path)
	if l.replay != frame.ReplayState || !tagged || !t.Unnoted || t.Lineage != n.Lineage || t.Name != nameSum(old.name) {
		return nil
	}
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.ModTime().Before(time.Unix(0, old.noted.Modified)) {
		return nil
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil // at worst some records repeat
	}
	defer file.Close()
	length := t.Base
	if t.Seq < n.Seq {
		length = old.noted.Length
		if sum, err := sumBefore(file, length); err != nil || sum != old.noted.Sum || t.Seq != old.noted.Begun || t.Base > length {
			return nil
		}
	} else if t.Mixed {
		return nil
	}
	if length >= info.Size() || !t.ownsAll(file, info.Size()) {
		return nil
	}
	if err := file.Truncate(length); err != nil || length > 0 {
		return err
	}
	// An empty file is not valid compressed data, so it gets an empty member.
	if p, _ := pack.ByName(unescape(n.Path)); p.Writable() {
		_, err = file.WriteAt(p.Pack(nil, nil), 0)
	}
	return err
}
