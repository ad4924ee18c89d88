// Package glob finds the files that a pattern matches, as bash does with globstar set.
package glob

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"shellstreaming/internal/sys/stat"
)

// AnyDepth stands for a folder and all those below it, if it is a whole part of a glob.
const AnyDepth = "**"

// Watch is told of each folder before it is listed, and of the pattern that is looked for there.
// A pattern that ends in a slash matches only folders.
type Watch func(dir, pattern string)

// HasWildcard reports whether name has a character that is special in a glob.
func HasWildcard(name string) bool { return strings.ContainsAny(name, "*?[") }

// Is reports whether name has a wildcard, and is not the name of a file as it stands.
func Is(name string) bool {
	if !HasWildcard(name) {
		return false
	}
	_, err := os.Lstat(name)
	return err != nil
}

// Check returns an error if name can be neither a glob nor a file.
func Check(name string) error {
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

// Files returns the regular files that match pattern, sorted by path. A file that has several paths comes once.
func Files(pattern string) (paths []string) {
	seen := map[stat.Key]bool{}
	for _, path := range Expand(pattern, func(_, _ string) {}) {
		if st, err := stat.Path(path); err == nil && st.Regular && !seen[st.Key()] {
			seen[st.Key()], paths = true, append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// Expand is filepath.Glob with the rules of bash under globstar: [!a] negates, a wildcard matches no dot at the start, and
// ** is any depth. Braces are plain characters. A last part with no wildcard is returned even if no file has it. Only **
// is left to doublestar, which would have to follow symbolic links for all wildcards or for none.
func Expand(pattern string, watch Watch) []string {
	if filepath.Base(pattern) == AnyDepth {
		pattern += "/*"
	}
	return globParts(pattern, watch)
}

func globParts(pattern string, watch Watch) (paths []string) {
	dirs, last := []string{filepath.Dir(pattern)}, strings.ReplaceAll(filepath.Base(pattern), "[!", "[^")
	if Is(dirs[0]) {
		dirs = globParts(dirs[0], watch)
	}
	if last == AnyDepth {
		return foldersFrom(dirs, watch)
	}
	for _, dir := range dirs {
		watch(dir, last)
		if !HasWildcard(last) {
			paths = append(paths, filepath.Join(dir, last))
			continue
		}
		for _, name := range List(dir) {
			if MatchName(last, name) {
				paths = append(paths, filepath.Join(dir, name))
			}
		}
	}
	return paths
}

// foldersFrom returns the roots and all folders below them. It includes symbolic links but does not descend into them, and
// so cannot loop. Links come last, so that a file is first found under its own path.
func foldersFrom(roots []string, watch Watch) []string {
	var folders, links []string
	seen := map[string]bool{}
	for _, root := range roots {
		// As for the shell, a folder that cannot be read is empty, so the walk cannot fail.
		_ = doublestar.GlobWalk(watchedFolder{root, watch}, AnyDepth, func(below string, entry fs.DirEntry) error {
			isLink := entry.Type() == fs.ModeSymlink
			if !entry.IsDir() && !isLink {
				return nil
			}
			path := filepath.Join(root, below)
			switch {
			case seen[path]:
			case isLink:
				links = append(links, path)
			default:
				folders = append(folders, path)
			}
			seen[path] = true
			return nil
		}, doublestar.WithNoFollow(), doublestar.WithNoHidden())
	}
	return append(folders, links...)
}

// watchedFolder is like os.DirFS, but it takes names that are not UTF-8, and has
// each folder watched before it is listed, so that no new folder can slip in between.
type watchedFolder struct {
	root  string
	watch Watch
}

func (f watchedFolder) Open(name string) (fs.File, error) { return os.Open(f.root + "/" + name) }

func (f watchedFolder) Stat(name string) (fs.FileInfo, error) { return os.Stat(f.root + "/" + name) }

func (f watchedFolder) ReadDir(name string) ([]fs.DirEntry, error) {
	f.watch(f.root+"/"+name, "*/")
	return os.ReadDir(f.root + "/" + name)
}

// MatchName reports whether one part of a glob matches the name of a file.
func MatchName(pattern, name string) bool {
	found, _ := filepath.Match(pattern, name)
	return found && (!strings.HasPrefix(name, ".") || strings.HasPrefix(pattern, "."))
}

// plainBraces escapes the braces that are not escaped yet, which doublestar would take for alternatives.
var plainBraces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, `{`, `\{`, `}`, `\}`)

// MatchPath reports whether pattern has a wildcard and matches path. It does not look at the disk.
func MatchPath(pattern, path string) bool {
	return HasWildcard(pattern) && doublestar.MatchUnvalidated(plainBraces.Replace(pattern), path)
}

// List returns the names in a folder. As in the shell, a folder that cannot be read counts as empty.
func List(dir string) []string {
	f, err := os.Open(dir + "/.") // the dot keeps it from opening a FIFO, which would block
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(-1)
	return names
}
