package command

import (
	"slices"
	"strings"
	"testing"
)

func FuzzScript(f *testing.F) {
	f.Add("grep x | sort", "1 0\n\nsort")
	f.Add("A=1; for f in {}; do ! env grep $(a | b) |& wc; done >x", "141 1\n\nexit 1")
	f.Add(">x", "")
	f.Fuzz(func(t *testing.T, text, report string) {
		c := Script([]string{"bash", "-c", text})
		_, _, _ = c.CheckEach(), c.NeedsReport(), c.WrapGreps()
		_ = c.Judge(StatusNoMatch, report)
		if c.Judge(2, report) == 0 {
			t.Fatalf("status 2 is a success after %q", report)
		}
		if argv := c.Arguments([]string{report}, 1, "\t", "", ""); argv[2] != text {
			t.Fatalf("the script became %q", argv[2])
		}
	})
}

func FuzzArguments(f *testing.F) {
	f.Add("{in} $1 {}")
	f.Fuzz(func(t *testing.T, word string) {
		got := Program(strings.Fields("run {} <{}> {in}.txt")).Arguments([]string{word}, 1, "\t", "file", "")
		if want := []string{"run", word, "<" + word + ">", "file"}; !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
