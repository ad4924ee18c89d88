package follow

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"shellstreaming/internal/sys/glob"
	"shellstreaming/internal/sys/rotation"
)

// hunt is a name whose file may have been rotated: its relatives are looked at, whether or not a glob matches them.
type hunt struct {
	// at is the path whose relatives they are: the name, or where its links have led.
	name, at string
	order    int
	// since is when the file was last seen to be written. An older relative is none of our business.
	since int64
	// last is the file's position at that time. It is nil if the name has had no file.
	last *Position
	// unread says that the file had text, of which too little was read to know it by.
	unread bool
}

func (s *Set) hunt(f *File) {
	s.hunts = append(s.hunts, f.hunts()...)
	clear(s.ignored)
}

// hunts returns where to look for the text of f, and for what was written after it.
func (f *File) hunts() []hunt {
	h := hunt{name: f.Name, at: f.Name, order: f.order, since: f.Modified, last: new(f.Position)}
	h.unread = f.slight() && f.Size > f.Offset
	if f.Target == "" {
		return []hunt{h}
	}
	behindLink := h
	behindLink.at = f.Target
	return []hunt{h, behindLink}
}

// folders returns where rotation is known to leave the files of h, each with its slash.
func (h hunt) folders() []string {
	dir, _ := filepath.Split(h.at)
	if h.last != nil && h.at == h.name && h.last.Target == "" {
		if moved, _ := filepath.Split(h.last.Path); moved != dir {
			return []string{dir, moved}
		}
	}
	return []string{dir}
}

// addStowed looks for the logs that are still lost in the folders below their own, where logrotate's olddir puts them.
func (sc *scan) addStowed() {
	lost := map[uint64]bool{}
	for _, o := range sc.orphans {
		lost[o.Input] = !o.Gone && o.Path == o.Name
	}
	below := map[string][]string{}
	sc.addRelatives(func(h hunt) []string {
		if h.last == nil || !lost[h.last.Input] {
			return nil
		}
		dir, name := filepath.Split(h.at)
		if _, listed := below[dir]; !listed {
			below[dir] = subfolders(dir)
		}
		// A folder with a log of that name has generations of its own.
		return slices.DeleteFunc(slices.Clone(below[dir]), func(sub string) bool {
			_, err := os.Lstat(sub + name)
			return err == nil
		})
	})
}

func subfolders(dir string) (found []string) {
	entries, _ := os.ReadDir(dir + ".")
	for _, entry := range entries {
		if entry.IsDir() {
			found = append(found, dir+entry.Name()+"/")
		}
	}
	return found
}

// addRelatives makes candidates of the files, in these folders, that rotation may have made of the hunted names.
func (sc *scan) addRelatives(folders func(hunt) []string) {
	byDir := map[string]map[string][]hunt{}
	for _, h := range sc.hunts {
		name := filepath.Base(h.at)
		for _, dir := range folders(h) {
			if byDir[dir] == nil {
				byDir[dir] = map[string][]hunt{}
			}
			byDir[dir][name] = append(byDir[dir][name], h)
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(byDir)) {
		before, _ := statPath(dir + ".")
		for _, name := range glob.List(dir + ".") {
			sc.addRelative(dir, name, byDir[dir])
		}
		after, _ := statPath(dir + ".")
		sc.stirred = sc.stirred || after != before
	}
}

// addRelative makes a candidate of a file in dir, if one of the hunts there is for it.
func (sc *scan) addRelative(dir, name string, byName map[string][]hunt) {
	names, _ := rotation.Ancestors(name)
	// A link that is pointed elsewhere leaves its file under the name that it always had.
	names = append(names, name)
	var c *candidate
	for _, ancestor := range names {
		for _, h := range byName[ancestor] {
			if dir+name == h.name || slices.Contains(sc.Except, dir+name) {
				continue
			}
			if c == nil {
				c = sc.stat(dir + name)
			}
			if c == nil || c.Modified < h.since-int64(timeSlack) || sc.held[c.key()] != nil {
				continue
			}
			c.name, c.order, c.stray = h.name, h.order, true
			// What is rotated behind a link that has long led elsewhere is not the link's.
			if added := sc.add(c); ancestor != name && (h.at == h.name || h.last.Path == h.name) {
				added.hunts = append(added.hunts, h)
			}
		}
	}
}

// isGeneration reports whether the path of c shows that rotation made it of the hunted name. A path such
// as app.1.log or old/app.log.1 may be another log's, unless text of ours has moved to one like it.
func (sc *scan) isGeneration(c *candidate, h hunt) bool {
	names, sure := rotation.Ancestors(filepath.Base(c.path))
	if filepath.Dir(c.path) == filepath.Dir(h.at) && slices.Contains(names[:sure], filepath.Base(h.at)) {
		return true
	}
	moved := false
	for _, f := range slices.AppendSeq(slices.Clone(sc.orphans), maps.Values(sc.held)) {
		if f.Name == h.name && f.Path != f.Name {
			moved = true
			if rotation.Habit(f.Path) == rotation.Habit(c.path) {
				return true
			}
		}
	}
	// A log that had no text cannot show where it has gone. But a packed file is no live log.
	return !moved && h.last != nil && h.last.Offset == 0 && c.packed()
}

// cameLater reports whether c is a generation of the hunted name that came and
// went unseen. It is known only by its name and its time.
func (sc *scan) cameLater(c *candidate, h hunt) bool {
	if order := compareTimes(c.Modified, h.since); order != 0 || h.last == nil {
		return order > 0
	}
	// The times do not tell. If the text that was last read has moved too, the names do.
	for _, f := range sc.held {
		// A position of which nothing was read fits any generation, so only its own file proves where it has gone.
		if f.Input == h.last.Input && f.Path != f.Name && (h.last.Offset > 0 || f.Identity == h.last.Identity) {
			return rotation.CompareGenerations(filepath.Base(h.at), c.path, f.Path) > 0
		}
	}
	// Otherwise c may be that very text, since a compressor keeps a file's time; or
	// it may follow an empty file within the second to which its time was rounded.
	now, _ := statPath(h.at)
	return now.Stamp != h.last.Stamp && (h.unread || h.last.Size == 0 && isWholeSecond(c.Modified))
}
