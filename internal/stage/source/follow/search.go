package follow

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"shellstreaming/internal/sys/glob"
	"shellstreaming/internal/sys/rotation"
	"shellstreaming/internal/sys/stat"
)

// search asks a scan to look at the files that rotation may have made of a name, even if no glob matches them.
type search struct {
	// at is the path to search beside: the name itself, or where its symbolic links led.
	name, at string
	order    int
	// since is when the file was last seen to be written. Older generations are left alone.
	since int64
	// last is the file's position at that time. It is nil if the name has had no file.
	last *Position
	// unread says that the file had text, but too little of it was read to recognise the file by.
	unread bool
}

func (s *Set) startSearch(f *File) {
	s.searches = append(s.searches, f.searches()...)
	clear(s.ignored)
}

// searches returns where to look for the text of f, and for what was written after it.
func (f *File) searches() []search {
	h := search{name: f.Name, at: f.Name, order: f.order, since: f.Modified, last: new(f.Position)}
	h.unread = f.barelyRead() && f.Size > f.Offset
	if f.Target == "" {
		return []search{h}
	}
	behindLink := h
	behindLink.at = f.Target
	return []search{h, behindLink}
}

// folders returns the folders in which rotation is known to leave the files of h. Each is empty or ends in a slash.
func (h search) folders() []string {
	dir, _ := filepath.Split(h.at)
	if h.last != nil && h.at == h.name && h.last.Target == "" {
		if moved, _ := filepath.Split(h.last.Path); moved != dir {
			return []string{dir, moved}
		}
	}
	return []string{dir}
}

// searchSubfolders looks one folder down for the logs that are still lost. logrotate's olddir puts them there.
func (sc *scan) searchSubfolders() {
	lost := map[uint64]bool{}
	for _, o := range sc.orphans {
		lost[o.Input] = !o.Gone && o.Path == o.Name
	}
	below := map[string][]string{}
	sc.addRelatives(func(h search) []string {
		if h.last == nil || !lost[h.last.Input] {
			return nil
		}
		dir, name := filepath.Split(h.at)
		if _, listed := below[dir]; !listed {
			below[dir] = subfolders(dir)
		}
		// If a subfolder has a log of the same name, the generations there belong to that log.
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

// addRelatives runs each search in the given folders, and makes candidates of the files that it finds.
func (sc *scan) addRelatives(folders func(search) []string) {
	byDir := map[string]map[string][]search{}
	for _, h := range sc.searches {
		name := filepath.Base(h.at)
		for _, dir := range folders(h) {
			if byDir[dir] == nil {
				byDir[dir] = map[string][]search{}
			}
			byDir[dir][name] = append(byDir[dir][name], h)
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(byDir)) {
		before, _ := stat.Path(dir + ".")
		for _, name := range glob.List(dir + ".") {
			sc.addRelative(dir, name, byDir[dir])
		}
		after, _ := stat.Path(dir + ".")
		sc.folderChanged = sc.folderChanged || after != before
	}
}

// addRelative makes a candidate of the file dir+name, if it fits one of the searches in that folder.
func (sc *scan) addRelative(dir, name string, byName map[string][]search) {
	names, _ := rotation.Ancestors(name)
	// When a symbolic link is pointed elsewhere, its old target keeps its name, so that name counts too.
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
			if c == nil || c.Modified < h.since-int64(timeSlack) || sc.held[c.Key()] != nil {
				continue
			}
			c.name, c.order, c.unmatched = h.name, h.order, true
			// Once a link leads elsewhere, new generations of its old target no longer belong to it.
			if added := sc.add(c); ancestor != name && (h.at == h.name || h.last.Path == h.name) {
				added.searches = append(added.searches, h)
			}
		}
	}
}

// isGeneration reports whether the path of c shows that rotation made it of the name that h searches for. A path such as
// app.1.log or old/app.log.1 may be another log's, unless this log has been seen to move to a path like it.
func (sc *scan) isGeneration(c *candidate, h search) bool {
	names, sure := rotation.Ancestors(filepath.Base(c.path))
	if filepath.Dir(c.path) == filepath.Dir(h.at) && slices.Contains(names[:sure], filepath.Base(h.at)) {
		return true
	}
	moved := false
	for _, f := range slices.AppendSeq(slices.Clone(sc.orphans), maps.Values(sc.held)) {
		if f.Name == h.name && f.Path != f.Name {
			moved = true
			if rotation.Scheme(f.Path) == rotation.Scheme(c.path) {
				return true
			}
		}
	}
	// An empty log cannot be recognised after a move. But a packed file is no live log, so it may be a generation.
	return !moved && h.last != nil && h.last.Offset == 0 && c.packed()
}

// cameLater reports whether c was written after the file that h last saw, and so is a generation that came and went
// unseen. Only its name and its time can show that.
func (sc *scan) cameLater(c *candidate, h search) bool {
	if order := compareTimes(c.Modified, h.since); order != 0 || h.last == nil {
		return order > 0
	}
	// The times are equal. If the text that was last read has been rotated too, the two names give the order.
	for _, f := range sc.held {
		// A position of which nothing was read fits any generation, so only its own file proves where it has gone.
		if f.Input == h.last.Input && f.Path != f.Name && (h.last.Offset > 0 || f.Identity == h.last.Identity) {
			return rotation.CompareGenerations(filepath.Base(h.at), c.path, f.Path) > 0
		}
	}
	// Otherwise c may hold that same text, still unread, since a compressor keeps a file's time. Or c may have followed an
	// empty file within the second to which its time was rounded.
	now, _ := stat.Path(h.at)
	return now.Stamp != h.last.Stamp && (h.unread || h.last.Size == 0 && isWholeSecond(c.Modified))
}
