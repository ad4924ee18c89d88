package lookup_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/split/lookup"
)

// scene is a table's file, with a clock that moves only when it is told to.
type scene struct {
	testing.TB
	path     string
	now      time.Time
	file     *lookup.File
	warnings []string
}

func (s *scene) Warn(msg string) { s.warnings = append(s.warnings, msg) }
func (s *scene) Debug(string)    {}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func open(t testing.TB, text string) (s *scene, err error) {
	s = &scene{TB: t, path: filepath.Join(t.TempDir(), "table"), now: time.Unix(1e9, 0)}
	s.write(s.path, text)
	s.now = s.now.Add(time.Hour)
	s.file, err = lookup.Open(lookup.Config{Path: s.path, Column: "k"}, s, s.now)
	return s, err
}

func newScene(t *testing.T) *scene {
	s, err := open(t, "k,v\na,1\nb,2\n")
	s.must(err)
	return s
}

func (s *scene) write(path, text string) {
	s.must(os.WriteFile(path, []byte(text), 0o600))
	s.must(os.Chtimes(path, s.now, s.now))
}

// after lets time pass, and then expects the values of the keys a, b and c.
func (s *scene) after(d time.Duration, want string) {
	s.Helper()
	s.now = s.now.Add(d)
	s.file.Refresh(s.now)
	var got []string
	for _, key := range []string{"a", "b", "c"} {
		values := make([]value.Value, len(s.file.Table().Columns))
		s.file.Table().Find([]byte(key), values)
		got = append(got, values[0].String())
	}
	if strings.Join(got, ",") != want {
		s.Fatalf("the values are %q, want %s", got, want)
	}
}

func (s *scene) expectWarnings(parts ...string) {
	s.Helper()
	fits := len(s.warnings) == len(parts)
	for i := 0; fits && i < len(parts); i++ {
		fits = strings.Contains(s.warnings[i], parts[i])
	}
	if !fits {
		s.Fatalf("the warnings are %q, want %q", s.warnings, parts)
	}
	s.warnings = nil
}

const moment = 300 * time.Millisecond

func TestAVersionThatLacksKeysWaitsUntilItIsLeftAlone(t *testing.T) {
	s := newScene(t)
	for _, half := range []string{"", "k,v\n", "k,v\na,1000000\n", "k,v\na,1000000\nb,20"} {
		s.write(s.path, half)
		s.after(moment, "1,2,")
		s.after(moment, "1,2,")
	}
	s.write(s.path, "v,k\n3,c")
	s.after(moment, "1,2,")
	s.after(time.Second, ",,3")
	s.expectWarnings()
}

func TestAFileThatNeverRestsIsStillRead(t *testing.T) {
	s := newScene(t)
	s.write(s.path, "k,v\na,1\nb,2\nc,3\n")
	s.after(moment, "1,2,3")

	s.must(os.Link(s.path, s.path+".first")) // The links keep the inodes from being used again.
	for i, want := range []string{"1,2,3", "1,,"} {
		next := fmt.Sprint(s.path, i)
		s.write(next, fmt.Sprintf("k,v\na,%d\n", i))
		s.must(os.Link(next, next+".kept"))
		s.must(os.Rename(next, s.path))
		s.after(moment, want)
	}
	s.expectWarnings()
}

func TestAChangeWithinOneTickOfTheFilesClockIsSeen(t *testing.T) {
	s := newScene(t)
	written := s.now
	s.write(s.path, "k,v\na,3\nb,4\n")
	s.after(moment, "3,4,")
	s.write(s.path, "k,v\na,5\nb,6\n")
	s.must(os.Chtimes(s.path, written, written))
	s.after(time.Second, "5,6,")
}

func TestASlowWriterIsWaitedFor(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells that a file has a writer")
	}
	s := newScene(t)
	writer, err := os.OpenFile(s.path, os.O_WRONLY, 0)
	s.must(err)
	s.write(s.path, "k,v\na,1000000\n")
	s.after(10*time.Second, "1,2,")
	s.expectWarnings()
	s.after(time.Minute, "1,2,")
	s.expectWarnings("until its writer closes it")
	s.must(writer.Close())
	s.after(moment, "1000000,,")
}

func TestABrokenVersionIsNamedOnceAndChangesNothing(t *testing.T) {
	s := newScene(t)
	for text, warning := range map[string]string{
		"":                "it is empty",
		",,\n":            "it is empty",
		"k,v\na,3\na,4\n": "lines 2 and 3",
		"k,w\na,3\n":      `no longer has the column "v"`,
		"id,v\na,3\n":     `no column "k"`,
		`{"k":"a","v":`:   "line 1",
		"\x1f\x8b\x08":    "table: ",
	} {
		s.write(s.path, text)
		s.after(2*time.Second, "1,2,")
		s.after(2*time.Second, "1,2,")
		s.expectWarnings(warning)
		s.write(s.path, "k,v\na,1\nb,2\n")
		s.after(2*time.Second, "1,2,")
	}
	s.must(os.Remove(s.path))
	s.after(moment, "1,2,")
	s.expectWarnings()
	s.after(time.Second, "1,2,")
	s.after(time.Second, "1,2,")
	s.expectWarnings("no such file")

	s.write(s.path, "new,k,v\nx,c,3\n")
	s.after(2*time.Second, ",,3")
	s.expectWarnings("only after a restart")
}

func TestEveryRowOfALargeTableIsFound(t *testing.T) {
	const rows = 20000
	var text strings.Builder
	text.WriteString("k,v\n")
	for i := range rows {
		fmt.Fprintf(&text, "%d,\"%d\n\"\n", 2*i, i)
	}
	s, err := open(t, text.String())
	s.must(err)
	for key := range 2 * rows {
		values := make([]value.Value, 1)
		found := s.file.Table().Find(fmt.Append(nil, key), values)
		if found != (key%2 == 0) || found && values[0].String() != fmt.Sprintln(key/2) {
			t.Fatalf("the key %d gives %v and %q", key, found, values[0])
		}
	}
}

func FuzzOpen(f *testing.F) {
	for _, text := range []string{"k,v\na,1\n", "v\tk\n1\ta", `[{"k":"a","v":[1]}]`, "{\"k\":null}\n{\"k\":1,\"v\":1,\"v\":2}", "\xff\xfek\x00"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := open(t, text)
		if err != nil {
			if !strings.HasPrefix(err.Error(), s.path+": ") {
				t.Errorf("the error does not name the file: %v", err)
			}
			return
		}
		table := s.file.Table()
		table.Find([]byte("a"), make([]value.Value, len(table.Columns)))
		if len(table.Columns) == 0 {
			t.Error("the table has no columns")
		}
	})
}
