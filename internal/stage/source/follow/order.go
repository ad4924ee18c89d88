package follow

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"

	"shellstreaming/internal/sys/rotation"
)

// sortAdded puts the files that the scan has added in the order of their names. The generations of one log go together,
// oldest first, however a shell's glob has listed them.
func (sc *scan) sortAdded() {
	logs := knownLogs(slices.Concat(sc.added, sc.files, sc.orphans))
	logOf := make(map[*File]string, len(sc.added))
	first := map[string]int{}
	for _, f := range sc.added {
		log := logs.find(f)
		logOf[f] = log
		if order, found := first[log]; !found || f.order < order {
			first[log] = f.order
		}
	}
	order := func(f *File) int {
		if _, known := logs.moved[logOf[f]]; known {
			return first[logOf[f]]
		}
		// Numbered files with no log, such as part.1 and part.2, stay as they were named.
		return f.order
	}
	slices.SortStableFunc(sc.added, func(a, b *File) int {
		if c := cmp.Or(cmp.Compare(order(a), order(b)), cmp.Compare(logOf[a], logOf[b])); c != 0 {
			return c
		}
		return compareAge(logOf[a], a, b)
	})
}

// logs holds the paths under which text has been seen. Other files may be generations of those.
type logs struct {
	// moved has each path, and says whether its text has been seen to go on under another name.
	moved map[string]bool
	// byBase maps a base name to its path, or to "" if several paths have that base name.
	byBase map[string]string
}

func knownLogs(files []*File) logs {
	l := logs{moved: map[string]bool{}, byBase: map[string]string{}}
	add := func(path string, moved bool) {
		l.moved[path] = l.moved[path] || moved
		base := filepath.Base(path)
		if other, found := l.byBase[base]; found && other != path {
			path = ""
		}
		l.byBase[base] = path
	}
	for _, f := range files {
		add(f.Name, f.Path != f.Name)
	}
	// The log itself is missing from when it is rotated until it is next written.
	for _, f := range files {
		if log := rotation.Family(f.Name); f.Path != f.Name && l.byBase[filepath.Base(log)] == "" {
			add(log, true)
		}
	}
	return l
}

// find returns the path that f has in common with the other generations of its log.
func (l logs) find(f *File) string {
	path := f.Path
	if f.unmatched {
		path = f.Name
	}
	dir, base := filepath.Split(path)
	names, sure := rotation.Ancestors(base)
	// A packed file is no log of its own, so app.1.log.gz is of app.log.
	for _, name := range names[sure:] {
		if _, known := l.moved[dir+name]; known && f.packed {
			return dir + name
		}
	}
	for i, name := range names {
		if moved, known := l.moved[dir+name]; moved || known && i < sure {
			return dir + name
		}
		// Rotation may move files to another folder.
		if log := l.byBase[name]; log != "" && i < sure {
			return log
		}
	}
	return rotation.Family(path)
}

// compareAge orders two generations of the log at path, oldest first.
func compareAge(path string, a, b *File) int {
	current := func(f *File) bool { return !f.unmatched && f.Path == path }
	return cmp.Or(
		compareBool(current(a), current(b)),
		compareBool(a.Offset == 0, b.Offset == 0), // what has been begun is finished first
		compareTimes(a.Modified, b.Modified),
		rotation.CompareGenerations(filepath.Base(path), a.Path, b.Path),
	)
}

// compareTimes is only as exact as the rougher of the two: bzip2 and some file systems keep whole seconds.
func compareTimes(a, b int64) int {
	if isWholeSecond(a) || isWholeSecond(b) {
		return cmp.Compare(a/int64(time.Second), b/int64(time.Second))
	}
	return cmp.Compare(a, b)
}

func isWholeSecond(t int64) bool { return t%int64(time.Second) == 0 }

func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
