package glob

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestGlob(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range strings.Fields(`a.log b.log {a,b}.log }.log .h.log d[1]/x.log d1/y.log d1/e/z.log .d/w.log`) {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("d1", "link"); err != nil {
		t.Fatal(err)
	}
	for pattern, want := range map[string]string{
		"{a,b}*":        "{a,b}.log",
		"**/{a,b}.*":    "{a,b}.log",
		`**/\{a,b}.*`:   "{a,b}.log",
		"}*":            "}.log",
		"[!a}].log":     "b.log",
		".*":            ".h.log",
		".d/**":         ".d/w.log",
		"d[1]/*":        "d[1]/x.log",
		"d[1]/**":       "d[1]/x.log",
		"d[0-9]/**":     "d1/e/z.log d1/y.log",
		"d**/*.log":     "d1/y.log d[1]/x.log",
		"**.log":        "a.log b.log {a,b}.log }.log",
		"**/?.log":      "a.log b.log d1/e/z.log d1/y.log d[1]/x.log }.log",
		"l*/**/z.log":   "link/e/z.log",
		"**/e/**/*.log": "d1/e/z.log",
		"none/**":       "",
	} {
		got := Files(pattern)
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s gives %q", pattern, got)
		}
		// After a restart, a file takes its place in the order from the glob that it matches.
		if strings.HasPrefix(pattern, "**/") && slices.ContainsFunc(got, func(path string) bool { return !MatchPath(pattern, path) }) {
			t.Errorf("%s does not match all of %q", pattern, got)
		}
	}
}

func TestGlobEntersFoldersWhoseNamesAreNotUTF8(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.MkdirAll("caf\xe9/below", 0o700); err != nil {
		t.Skip("this file system takes no such names")
	}
	if err := os.WriteFile("caf\xe9/below/a.log", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if got := Files("**/*.log"); len(got) != 1 {
		t.Errorf("got %q", got)
	}
}
