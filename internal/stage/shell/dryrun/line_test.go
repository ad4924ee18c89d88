package dryrun

import (
	"os/exec"
	"strings"
	"testing"
	"unicode/utf8"

	"shellstreaming/internal/stage/shell/command"
)

func FuzzShellsGetTheRecord(f *testing.F) {
	var every []byte
	for c := 1; c < 256; c++ {
		every = append(every, byte(c))
	}
	for _, seed := range []string{"", "\n", "-\x01%", "\u202e\ufffd\u009b'", string(every)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, record string) {
		if strings.Contains(record, "\x00") {
			t.Skip("no argument holds a NUL")
		}
		line := run{Command: command.Program([]string{"printf", "%s."}), words: []string{record}}.line()
		if !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return !isShown(r) }) {
			t.Errorf("%q is not fit for a terminal", line)
		}
		for _, shell := range []string{"sh", "bash"} {
			if got, err := exec.CommandContext(t.Context(), shell, "-c", line).Output(); err != nil || string(got) != record+"." {
				t.Errorf("%s ran %q, and printed %q, %v", shell, line, got, err)
			}
		}
	})
}
