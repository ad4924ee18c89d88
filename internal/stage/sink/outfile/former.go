package outfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/sys/pack"
	"shellstreaming/internal/sys/rotation"
)

// formerFile is a file of the last run that this run will not write: it has been rotated, or the output has another name now.
//
// What a crash has left in it beyond the checkpoint is cut, since this run writes that again. What a run
// that ended well has left there, such as a short window, has been delivered, and stays.
type formerFile struct {
	// path is where it was, and name is its name in the note.
	path, name string
	noted      extent
}

// changeName goes on from a note that is about another path. If the files have
// moved along, it returns the note. Otherwise they stay, and a new lineage begins.
func (l *lineage) changeName(n *note, moved bool) (*note, error) {
	if moved {
		l.goOn(n)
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
		if err := l.cutStray(n, old, old.path); err != nil {
			return nil, err
		}
		if err := l.cutRotated(n, old); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// splitTemplate parts the Path of a Set's note into the folder and what names the files in it.
func splitTemplate(escaped string) (folder, template string) {
	path := unescape(escaped)
	fixed, _, _ := strings.Cut(path, "{")
	folder, _ = filepath.Split(fixed)
	return filepath.Clean(folder), path[len(folder):]
}

func (l *lineage) sameTemplate(n *note) bool {
	_, was := splitTemplate(n.Path)
	_, is := splitTemplate(l.subject)
	return was == is
}

// cutRotated calls cutStray for the other files in its folder that old may have become.
func (l *lineage) cutRotated(n *note, old formerFile) error {
	for _, path := range l.neighbours(old) {
		if err := l.cutStray(n, old, path); err != nil {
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

// cutStray cuts the file at path back to the checkpoint, if its tag shows that it is
// old or was begun after it, and that a crash has left it with nothing but our own bytes there.
func (l *lineage) cutStray(n *note, old formerFile, path string) error {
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
	// No bytes at all are not a valid archive.
	if p, _ := pack.ByName(unescape(n.Path)); p != nil && p.Member != nil {
		_, err = file.WriteAt(p.Pack(nil, nil), 0)
	}
	return err
}
