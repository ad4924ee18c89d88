package outfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/frame"
)

// A stage writes numbered lines, and goes back to its stored note when it crashes.
// Its file is rotated at any time, and it gets another name between two runs.
func TestEachRecordOnceThroughRotationsAndNewNames(t *testing.T) {
	base := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(base, "")
		must(t, err)
		var f *File
		var note []byte
		var older []string
		path, next, noted, most := filepath.Join(dir, "out"), 0, 0, 0
		start := func() {
			f, next = New(path, Options{}), noted
			must(t, restore(f, underState, note))
			note = takeNote(t, f)
		}
		write := func() {
			put(t, f, fmt.Sprintln(next))
			next++
			most = max(most, next)
		}
		start()
		defer func() { _ = f.Close() }()
		for step := range rapid.IntRange(1, 20).Draw(t, "steps") {
			switch rapid.SampledFrom([]string{"write", "write", "note", "lost note", "crash", "rotate", "new name"}).Draw(t, "step") {
			case "write":
				write()
			case "note":
				note, noted = takeNote(t, f), next
			case "lost note":
				takeNote(t, f)
			case "crash":
				must(t, f.file.Close())
				start()
			case "rotate":
				older = append(older, fmt.Sprint(path, "-", 1000+step))
				must(t, os.Rename(path, older[len(older)-1]))
				intrude(t, path, "")
			case "new name":
				must(t, f.file.Close())
				older, path = append(older, path), filepath.Join(dir, fmt.Sprint("new", step))
				start()
			}
		}
		for next < most {
			write()
		}
		var got, want strings.Builder
		for _, path := range append(older, path) {
			text, err := os.ReadFile(path)
			must(t, err)
			got.Write(text)
		}
		for n := range most {
			fmt.Fprintln(&want, n)
		}
		if got.String() != want.String() {
			t.Fatalf("got %q, want %q", &got, &want)
		}
	})
}

func TestWhatIsWrittenBetweenACopyAndTheTruncationIsKept(t *testing.T) {
	for _, h := range []*frame.Header{{}, underState} {
		for name, notice := range map[string]func(f *File){
			"by a write": func(f *File) { put(t, f, "3\n") },
			"after a write that slipped in": func(f *File) {
				_, err := f.writeBytes([]byte("3\n"))
				must(t, err)
			},
		} {
			t.Run(name, func(t *testing.T) {
				f := New(filepath.Join(t.TempDir(), "out"), Options{})
				must(t, f.Restore(h, nil))
				must(t, f.SetHeaderRow([]byte("n\n")))
				put(t, f, "1\n")
				intrude(t, f.path+".1", "n\n1\n")
				put(t, f, "2\n")
				must(t, os.Truncate(f.path, 0))
				notice(f)
				must(t, f.Close())
				holds(t, f.path, "n\n2\n3\n")
			})
		}
	}
}

func TestAFileThatIsEmptiedWithNoCopyStaysSo(t *testing.T) {
	f := New(filepath.Join(t.TempDir(), "out"), Options{})
	must(t, f.Restore(underState, nil))
	put(t, f, "1\nunended")
	must(t, os.Truncate(f.path, 0))
	put(t, f, "\n2\n")
	must(t, f.Close())
	holds(t, f.path, "2\n")
}

func TestHalfAWriteIsNotLeftUnderTheOldName(t *testing.T) {
	long := strings.Repeat("x", 8192) + "\n"
	path, note := crashed(t, underState, func(f *File) {
		put(t, f, long)
		must(t, f.file.Truncate(4096))
	})
	f := New(path+"-next", Options{})
	must(t, restore(f, underState, note))
	put(t, f, "two\n"+long)
	must(t, f.Close())
	holds(t, path, "one\n")
	holds(t, f.path, "two\n"+long)
}

func TestAnEmptyFileIsNotTakenForTheCopy(t *testing.T) {
	f := New(filepath.Join(t.TempDir(), "out"), Options{})
	must(t, f.Restore(underState, nil))
	put(t, f, "1\n")
	intrude(t, f.path+".1", "1\n")
	must(t, os.Truncate(f.path, 0))
	intrude(t, f.path+".1.gz", "")
	put(t, f, "2\n")
	must(t, f.Close())
	holds(t, f.path, "2\n")
}
