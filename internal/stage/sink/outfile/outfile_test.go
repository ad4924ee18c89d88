package outfile

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream/checkpoint"
)

var (
	underState  = &frame.Header{Replay: frame.ReplayState, Notes: true}
	behindQueue = &frame.Header{Replay: frame.ReplayQueue, Notes: true}
)

type tester interface {
	Helper()
	Fatalf(string, ...any)
}

type warnings chan string

func (w warnings) Warn(msg string) { w <- msg }
func (w warnings) Debug(string)    {}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func restore(k checkpoint.Keeper, h *frame.Header, note []byte) error {
	if note == nil {
		return k.Restore(h, nil)
	}
	return k.Restore(h, bytes.NewReader(note))
}

func takeNote(t tester, k checkpoint.Keeper) []byte {
	t.Helper()
	var note bytes.Buffer
	_, err := k.Note(&note)
	must(t, err)
	return note.Bytes()
}

func put(t tester, w io.Writer, text string) {
	t.Helper()
	_, err := io.WriteString(w, text)
	must(t, err)
}

func intrude(t tester, path, text string) {
	t.Helper()
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	must(t, err)
	put(t, f, text)
	must(t, f.Close())
}

func holds(t tester, path, want string) {
	t.Helper()
	if got, _ := os.ReadFile(path); string(got) != want {
		t.Fatalf("%s holds %.200q, want %.200q", path, got, want)
	}
}

func TestWithNoNotes(t *testing.T) {
	const frames = "\x89SSF\r\n\x01\x00{}"
	for _, c := range []struct {
		header   frame.Header
		append   bool
		was, now string
	}{
		{was: "old\n", now: "new\n"},
		{append: true, was: "old\n", now: "old\nnew\n"},
		{append: true, was: "torn", now: "torn\nnew\n"},
		{append: true, was: frames, now: frames + "new\n"},
		{header: frame.Header{Replay: frame.ReplayQueue}, was: "torn", now: "torn\nnew\n"},
	} {
		path := filepath.Join(t.TempDir(), "out")
		intrude(t, path, c.was)
		f := New(path, Options{Append: c.append})
		must(t, f.Restore(&c.header, nil))
		put(t, f, "new\n")
		must(t, f.Close())
		holds(t, path, c.now)
	}
}

// crashed leaves a file that has "one\n" before its note and "two\n" after it. meanwhile runs before the file is closed.
func crashed(t *testing.T, h *frame.Header, meanwhile func(f *File)) (path string, note []byte) {
	path = filepath.Join(t.TempDir(), "out")
	f := New(path, Options{})
	must(t, f.Restore(h, nil))
	put(t, f, "one\n")
	note = takeNote(t, f)
	put(t, f, "two\n")
	meanwhile(f)
	must(t, f.file.Close())
	return path, note
}

func TestCutsBackItsOwn(t *testing.T) {
	long := strings.Repeat("x", 8192)
	for name, meanwhile := range map[string]func(f *File){
		"after a write":  func(*File) {},
		"before a write": func(f *File) { must(t, f.writeTag([]byte("three\n"))) },
		"inside a write": func(f *File) { put(t, f, long); must(t, f.file.Truncate(4096)) },
		"a power cut":    func(f *File) { put(t, f, long); must(t, f.file.Truncate(6)) },
		"a later note":   func(f *File) { takeNote(t, f); put(t, f, "three\n") },
		"with a sidecar": func(f *File) {
			must(t, os.Remove(f.path))
			intrude(t, f.path, "one\ntwo\n")
			f.sidecar = true
			must(t, f.writeTag(nil))
		},
	} {
		t.Run(name, func(t *testing.T) {
			path, note := crashed(t, underState, meanwhile)
			for range 2 { // the second run dies before its first checkpoint, too
				f := New(path, Options{})
				must(t, restore(f, underState, note))
				if !f.resumed || f.Size() != 4 {
					t.Fatalf("resumed %v at %d", f.resumed, f.Size())
				}
				put(t, f, "again\n")
				must(t, f.Close())
				holds(t, path, "one\nagain\n")
			}
		})
	}
}

func TestNeverCutsWhatOthersWrote(t *testing.T) {
	for name, meanwhile := range map[string]func(f *File){
		"appended":           func(f *File) { intrude(t, f.path, "theirs\n") },
		"between two writes": func(f *File) { intrude(t, f.path, "theirs\n"); put(t, f, "three\n") },
		"in place of a write": func(f *File) {
			must(t, f.writeTag([]byte("three!\n")))
			intrude(t, f.path, "theirs\n")
		},
		"overwritten": func(f *File) { must(t, os.WriteFile(f.path, []byte("ONE\nTWO\n"), 0o666)) },
		"replaced":    func(f *File) { must(t, os.Remove(f.path)); intrude(t, f.path, "one\nTWO\n") },
		"shortened":   func(f *File) { must(t, os.WriteFile(f.path, []byte("o\n"), 0o666)) },
	} {
		t.Run(name, func(t *testing.T) {
			path, note := crashed(t, underState, meanwhile)
			was, _ := os.ReadFile(path)
			f := New(path, Options{})
			if err := restore(f, underState, note); err == nil || !strings.Contains(err.Error(), path) {
				t.Fatalf("got %v, want a refusal by name", err)
			}
			must(t, f.Close())
			holds(t, path, string(was))

			log := make(warnings, 1)
			f = New(path, Options{Append: true, Log: log})
			must(t, restore(f, underState, note))
			must(t, f.Close())
			holds(t, path, string(was))
			if len(log) == 0 {
				t.Error("no warning with Append")
			}

			path, note = crashed(t, behindQueue, meanwhile)
			f = New(path, Options{})
			must(t, restore(f, behindQueue, note))
			put(t, f, "more\n")
			must(t, f.Close())
			holds(t, path, string(was)+"more\n")
		})
	}
}

func TestLock(t *testing.T) {
	t.Parallel()
	run := &frame.Header{Replay: frame.ReplayState, Notes: true, Heads: []string{"head-1"}}
	path := filepath.Join(t.TempDir(), "out")
	first := New(path, Options{})
	must(t, first.Restore(run, nil))
	note := takeNote(t, first)

	sibling := New(path, Options{})
	if err := sibling.Restore(run, nil); err == nil || !strings.Contains(err.Error(), "two stages") {
		t.Errorf("a second stage of the run got %v", err)
	}
	colleague := New(path, Options{})
	must(t, colleague.Restore(behindQueue, nil))
	if len(takeNote(t, colleague)) > 0 {
		t.Error("a file that is shared gave a note")
	}
	must(t, errors.Join(sibling.Close(), colleague.Close()))

	log, done := make(warnings, 1), make(chan error)
	next := New(path, Options{Log: log})
	go func() { done <- restore(next, underState, note) }()
	if msg := <-log; !strings.Contains(msg, "waiting") {
		t.Errorf("got %q", msg)
	}
	put(t, first, "last words\n")
	must(t, first.Close())
	must(t, errors.Join(<-done, next.Close()))
	holds(t, path, "")
}

// TestVersion1 resumes from a stored note and tag.
func TestVersion1(t *testing.T) {
	note, err := os.ReadFile("testdata/v1/note.json")
	must(t, err)
	digits, err := os.ReadFile("testdata/v1/tag.hex")
	must(t, err)
	stored, err := hex.DecodeString(strings.TrimSpace(string(digits)))
	must(t, err)
	f := New(filepath.Join(t.TempDir(), "out"), Options{})
	intrude(t, f.path, "one\ntwo\n")
	intrude(t, sidecarOf(f.path), string(stored))
	note = bytes.Replace(note, []byte("/data/out"), []byte(escape(f.path)), 1)
	if err := restore(f, underState, bytes.Replace(note, []byte(`"version":1`), []byte(`"version":2`), 1)); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a newer note gave %v", err)
	}
	must(t, errors.Join(restore(f, underState, note), f.Close()))
	holds(t, f.path, "one\n")
}

func newTestSet(dir string) *Set {
	s := NewSet(Pattern{Folder: dir, Template: "{k}", Glob: "*"}, Options{})
	s.maxOpen = 2
	return s
}

func putIn(t tester, s *Set, name, text string) {
	t.Helper()
	f, err := s.Open(name)
	must(t, err)
	put(t, f, text)
}

// TestSetGoesBackToItsCheckpoint writes, takes notes that are stored or lost, and crashes, at random.
func TestSetGoesBackToItsCheckpoint(t *testing.T) {
	t.Setenv("XDG_RUNTIME_DIR", t.TempDir())
	base := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(base, "")
		must(t, err)
		names := [...]string{"old", "a", "b", "c", "\xff %41"}
		now := [len(names)]string{"theirs\n"}
		intrude(t, filepath.Join(dir, "old"), now[0])
		s := newTestSet(dir)
		defer func() { _ = s.Close() }()
		must(t, s.Restore(underState, nil))
		note, noted := takeNote(t, s), now
		for step, action := range rapid.SliceOfN(rapid.IntRange(0, len(names)+2), 0, 16).Draw(t, "actions") {
			switch action - len(names) {
			case 0:
				note, noted = takeNote(t, s), now
			case 1:
				takeNote(t, s)
			case 2:
				must(t, s.Close())
				s, now = newTestSet(dir), noted
				must(t, restore(s, underState, note))
			default:
				putIn(t, s, names[action], fmt.Sprintln(step))
				now[action] += fmt.Sprintln(step)
			}
			for i, name := range names {
				holds(t, filepath.Join(dir, name), now[i])
				if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != (now[i] != "") {
					t.Fatalf("%q holds %q, and yet: %v", name, now[i], err)
				}
			}
		}
	})
}

func TestSetLeavesMovedFiles(t *testing.T) {
	t.Setenv("XDG_RUNTIME_DIR", t.TempDir())
	dir := t.TempDir()
	s := newTestSet(dir)
	must(t, s.Restore(underState, nil))
	putIn(t, s, "a", "a\n")
	note := takeNote(t, s)
	putIn(t, s, "b", "b\n")
	must(t, s.Close())
	must(t, errors.Join(os.Rename(dir+"/a", dir+"/.away"), os.Rename(dir+"/b", dir+"/renamed")))
	for range 2 {
		s = newTestSet(dir)
		must(t, restore(s, underState, note))
		note = takeNote(t, s)
		must(t, s.Close())
		_ = os.Rename(dir+"/.away", dir+"/a")
		holds(t, dir+"/a", "a\n")
		holds(t, dir+"/renamed", "b\n")
	}
}

func TestSetKnowsOneFileByTwoNames(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Symlink("a", dir+"/b"))
	s := newTestSet(dir)
	must(t, s.Restore(&frame.Header{}, nil))
	putIn(t, s, "a", "1\n")
	putIn(t, s, "b", "2\n")
	must(t, s.Close())
	holds(t, dir+"/a", "1\n2\n")
}
