// Package rotation knows the names that logrotate and its like give to the old generations of a log.
package rotation

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// UnpackedName returns a name without the ending that a compressor gave it.
func UnpackedName(name string) string {
	for _, ending := range []string{".gz", ".zst", ".zstd", ".xz", ".bz2"} {
		if before, found := strings.CutSuffix(name, ending); found {
			return before
		}
	}
	return name
}

// Ancestors returns the names that a file may have had before rotation gave it this one: app.log for app.log.1,
// app.log-20250102.gz, app.log.old or app.1.log. Only rotation explains names[:sure]; the rest may be coincidence.
func Ancestors(name string) (names []string, sure int) {
	plain := UnpackedName(name)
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

// Descends reports whether rotation may have given name to a file that used to be called was.
func Descends(name, was string) bool {
	names, _ := Ancestors(name)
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
	if names, sure := Ancestors(name); sure > 0 {
		return dir + names[0]
	}
	return path
}

// CompareGenerations orders two paths that rotation has made of a file called name, oldest first.
func CompareGenerations(name, a, b string) int {
	ext := filepath.Ext(name)
	label := func(path string) string {
		rest := strings.TrimPrefix(UnpackedName(filepath.Base(path)), strings.TrimSuffix(name, ext))
		return strings.Replace(rest, ext, "", 1)
	}
	x, y := label(a), label(b)
	order := cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
	if len(x) <= len(".999") { // a higher number is older, but a higher date is newer
		return -order
	}
	return order
}

var digits = regexp.MustCompile(`\d+`)

// Scheme returns path with its numbers blanked, so that paths which were rotated in the same way compare equal.
func Scheme(path string) string {
	dir, name := filepath.Split(path)
	return dir + digits.ReplaceAllString(UnpackedName(name), "0")
}
