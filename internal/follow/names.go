package follow

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// unpackedName returns a name without the ending that a compressor gave it.
func unpackedName(name string) string {
	for _, ending := range []string{".gz", ".zst", ".zstd", ".xz", ".bz2"} {
		if before, found := strings.CutSuffix(name, ending); found {
			return before
		}
	}
	return name
}

// ancestors returns the names that a file may have had before rotation gave it
// this one: app.log for app.log.1, app.log-20250102.gz, app.log.old or app.1.log.
// The first sure of them are those that hardly any other habit would explain.
func ancestors(name string) (names []string, sure int) {
	plain := unpackedName(name)
	names = stems(plain)
	if before, found := strings.CutSuffix(plain, ".old"); found {
		names = append(names, before)
	}
	if plain != name {
		names = append(names, plain)
	}
	sure = len(names)
	if ext := filepath.Ext(plain); sure == 0 || sure == 1 && plain != name {
		for _, stem := range stems(strings.TrimSuffix(plain, ext)) {
			names = append(names, stem+ext)
		}
	}
	return names, sure
}

// Descends reports whether rotation may have given a file called was this name.
func Descends(name, was string) bool {
	names, _ := ancestors(name)
	return slices.Contains(names, was)
}

// stems returns what is left of name when a number or a date is cut from its end, shortest first.
func stems(name string) (found []string) {
	for i := max(1, len(strings.TrimRight(name, "0123456789.-_:T"))); i+1 < len(name); i++ {
		if strings.IndexByte(".-_", name[i]) >= 0 && name[i+1] >= '0' && name[i+1] <= '9' {
			found = append(found, name[:i])
		}
	}
	return found
}

// Family returns the path that all the generations of a file have in common.
func Family(path string) string {
	dir, name := filepath.Split(path)
	if names, sure := ancestors(name); sure > 0 {
		return dir + names[0]
	}
	return path
}

func isGlob(name string) bool { return strings.ContainsAny(name, "*?[") }

// CheckGlob returns an error if name can be neither a glob nor a file.
func CheckGlob(name string) error {
	if _, err := os.Lstat(name); err == nil {
		return nil
	}
	for part := range strings.SplitSeq(name, "/") {
		if _, err := filepath.Match(part, ""); err != nil {
			return fmt.Errorf("%q is no file, and as a glob has a [ or \\ that is not complete", name)
		}
	}
	return nil
}

// expand returns the paths that name stands for now, and has their folders watched.
func (s *Set) expand(name string) []string {
	if !s.Follow {
		return []string{name}
	}
	if !isGlob(name) {
		s.watcher.watchDir(filepath.Dir(name), filepath.Base(name))
		return []string{name}
	}
	if _, err := os.Lstat(name); err == nil {
		return []string{name}
	}
	return slices.DeleteFunc(s.glob(name), func(path string) bool { return slices.Contains(s.Except, path) })
}

// glob is filepath.Glob with the shell's habits: [!a] negates, and * matches no dot at the start.
func (s *Set) glob(pattern string) (paths []string) {
	dirs, last := []string{filepath.Dir(pattern)}, strings.ReplaceAll(filepath.Base(pattern), "[!", "[^")
	if _, err := os.Lstat(dirs[0]); err != nil && isGlob(dirs[0]) {
		dirs = s.glob(dirs[0])
	}
	for _, dir := range dirs {
		s.watcher.watchDir(dir, last)
		if !isGlob(last) {
			paths = append(paths, filepath.Join(dir, last))
			continue
		}
		for _, name := range listDir(dir) {
			if matches(last, name) {
				paths = append(paths, filepath.Join(dir, name))
			}
		}
	}
	return paths
}

func matches(pattern, name string) bool {
	found, _ := filepath.Match(pattern, name)
	return found && (!strings.HasPrefix(name, ".") || strings.HasPrefix(pattern, "."))
}

// listDir returns the names in a folder; as for the shell, one that cannot be read has none.
func listDir(dir string) []string {
	f, err := os.Open(dir + "/.") // never a FIFO
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(-1)
	return names
}
