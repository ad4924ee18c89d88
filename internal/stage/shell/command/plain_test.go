package command

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func programsOf(script string, env ...string) [][]string {
	return Script([]string{"bash", "-c", script}).Programs(env)
}

func TestOnlyPlainPipelinesDoWithoutBash(t *testing.T) {
	for script, want := range map[string]string{
		"sort | uniq -c":                      `[["sort"] ["uniq" "-c"]]`,
		"./up --to=a:1 |\n awk '{ $1 }'x '';": `[["./up" "--to=a:1"] ["awk" "{ $1 }x" ""]]`,
	} {
		if got := fmt.Sprintf("%q", programsOf(script)); got != want {
			t.Errorf("%s: got %s, want %s", script, got, want)
		}
	}
	for _, script := range []string{
		"a; b", "a && b", "a |& b", "a &", "X=1 a", "a >f", "a | b 2>&1", "a $X", `a "x"`, `a \x`, "a *", "a ~", "a {1,2}",
		"a $'x'", "(a)", "{ a; }", "%1", "a\r", "a |",
	} {
		if got := programsOf("first | " + script); got != nil {
			t.Errorf("%q is taken for %q", script, got)
		}
	}
	for _, script := range []string{"", "a", "! a | b", "time a | b"} {
		if got := programsOf(script); got != nil {
			t.Errorf("%q is taken for %q", script, got)
		}
	}
	for _, entry := range []string{"BASH_ENV=f", "SHELLOPTS=xtrace"} {
		if programsOf("a | b", entry) != nil {
			t.Errorf("%s is ignored", entry)
		}
	}
}

// The only program that these scripts can find prints its arguments.
func FuzzPlainWordsAreThoseOfBash(f *testing.F) {
	bash, err := exec.LookPath("bash")
	if err != nil {
		f.Skip(err)
	}
	dir := f.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "show"), []byte("#!/bin/sh\nfor word; do printf '%s\\0' \"$word\"; done\n"), 0o755); err != nil {
		f.Fatal(err)
	}
	for _, seed := range []string{"a b", "'a b'c '' -x=1,2", "a # b", "a\\\nb", "'a\\\nb'", "a\\\n b", "'é\n'\t@%+"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, arguments string) {
		programs := programsOf("show | show " + arguments)
		if len(programs) != 2 || strings.Contains(arguments, "\x00") {
			return
		}
		cmd := exec.Command(bash, "--norc", "-c", "show | show "+arguments)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir}
		out, err := cmd.Output()
		words := strings.Split(string(out), "\x00")
		if err != nil || !slices.Equal(words[:len(words)-1], programs[1][1:]) {
			t.Errorf("bash has %q, and we have %q: %v", out, programs[1][1:], err)
		}
	})
}
