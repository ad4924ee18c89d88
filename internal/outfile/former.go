package outfile

import (
	"bufio"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"shellstreaming/internal/follow"
	"shellstreaming/internal/frame"
)

// formerFile is a file of the last run that this run will not write.
type formerFile struct {
	// path is where it was, and name is its name in the note.
	path, name string
	noted      extent
	// heir is the key for its surplus.
	heir string
	// replaced says that the file at path is its successor.
	replaced bool
}

// changeName goes on from a note that is about another path. If the files have
// moved along, it returns the note. Otherwise they stay, and a new lineage begins.
func (l *lineage) changeName(n *note, moved bool) (*note, error) {
	if moved {
		l.goOn(n)
		return n, nil
	}
	// Where only the folder has changed, each file has an heir of its own name.
	heir := func(string) string { return "" }
	if l.sameTemplate(n) {
		heir = func(escaped string) string { return escaped }
	}
	for escaped, held := range n.Surplus {
		for sum, count := range held {
			l.addSurplus(heir(escaped), sum, count)
		}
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
		old := formerFile{path: unescape(n.Path), name: unescape(escaped), noted: noted, heir: heir(escaped)}
		if old.name != "" {
			old.path = filepath.Join(folder, old.name)
		}
		if _, err := l.findSurplus(n, old); err != nil {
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

// findSurplus looks for old under its own name and those that rotation gives,
// and takes note of what it holds beyond the checkpoint. It reports whether it was there.
func (l *lineage) findSurplus(n *note, old formerFile) (found bool, err error) {
	if l.replay != frame.ReplayState || l.Mend != nil {
		return false, nil
	}
	if info, err := os.Stat(old.path); err == nil && !old.replaced {
		// A name that only the glob has given has no earlier file to look for.
		found, err = l.takeSurplus(n, old, info, true)
		if err != nil || found || old.noted == (extent{}) {
			return found, err
		}
	}
	for _, info := range l.neighbours(old) {
		is, err := l.takeSurplus(n, old, info, !found)
		if err != nil {
			return false, err
		}
		found = found || is
	}
	return found, nil
}

// neighbours returns the other files in its folder that old may have become, oldest first.
func (l *lineage) neighbours(old formerFile) (infos []fs.FileInfo) {
	dir, name := filepath.Split(old.path)
	if _, listed := l.listings[dir]; !listed {
		l.listings[dir], _ = os.ReadDir(dir + ".")
	}
	stem := strings.TrimSuffix(name, filepath.Ext(name))
	for _, entry := range l.listings[dir] {
		// A single file is known by its tag under any name. A Set has too many files for that search.
		other := entry.Name()
		if other == name || old.name != "" && !(strings.HasPrefix(other, stem) && follow.Descends(other, name)) {
			continue
		}
		if info, err := entry.Info(); err == nil {
			infos = append(infos, info)
		}
	}
	slices.SortStableFunc(infos, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	return infos
}

// takeSurplus notes the surplus of a file in the folder of old, if it is old or
// was begun after it. It reports whether it is old, for which it must be sought.
func (l *lineage) takeSurplus(n *note, old formerFile, info fs.FileInfo, sought bool) (bool, error) {
	path, since := filepath.Join(filepath.Dir(old.path), info.Name()), time.Unix(0, old.noted.Modified)
	t, tagged := tagOf(path)
	ours := tagged && t.Lineage == n.Lineage && t.Name == nameSum(old.name) && info.Mode().IsRegular()
	later := ours && t.Seq >= n.Seq && !info.ModTime().Before(since)
	// A copy has no tag, and only its text can show what it is.
	copied := !tagged && old.noted.Length > 0 && old.noted.Modified != 0 && isRotated(info, old.path, since)
	if !later && !(sought && (copied || ours && t.Seq == old.noted.Begun)) {
		return false, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return false, nil // at worst its surplus repeats
	}
	defer file.Close()
	from := old.noted.Length
	if later {
		from = t.Base
	}
	tail := make([]byte, min(from, sumSize))
	text, err := textFrom(file, from-int64(len(tail)))
	if err == nil {
		_, err = io.ReadFull(text, tail)
	}
	if err != nil || !later && frame.ID(xxhash.Sum64(tail)) != old.noted.Sum {
		return false, nil
	}
	if ours && (t.Base > from || later && t.Mixed || !t.ownsAll(file, info.Size())) {
		return !later, nil // what others have added says nothing about our records
	}
	torn := ours && info.Size() > t.From && info.Size() < t.From+int64(t.Pending)
	taken := l.readSurplus(text, old.heir, torn)
	// Half a write, or more than can be kept in mind, is better cut off than repeated.
	if ours && from+taken < info.Size() {
		return !later, os.Truncate(path, from+taken)
	}
	return !later, nil
}

// readSurplus notes the records of text, and returns how many bytes they take. torn says that a write was broken off.
func (l *lineage) readSurplus(text io.Reader, heir string, torn bool) (taken int64) {
	records := bufio.NewScanner(text)
	records.Buffer(nil, frame.MaxRecord)
	records.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		rec, length := l.firstRecord(data)
		if length == 0 || length == len(rec) && (!atEOF || torn) {
			return 0, nil, nil
		}
		taken += int64(length)
		return length, rec, nil
	})
	for count := 0; count < maxSurplus && records.Scan(); count++ {
		l.addSurplus(heir, xxhash.Sum64(records.Bytes()), 1)
	}
	return taken
}
