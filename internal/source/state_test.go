package source

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"

	"shellstreaming/internal/disk"
	"shellstreaming/internal/disk/disktest"
	"shellstreaming/internal/follow"
	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
)

func sampleState(records uint64) *state {
	format := json.RawMessage(`{"syntax":"lines","zone":"UTC"}`)
	return &state{
		Job:       job{Names: []string{"app.log"}, Format: format},
		Shape:     "ss-source | ss-sink",
		Numbering: stream.Numbering{Origin: frame.Origin{Source: 7, ID: 7, Epoch: 1, Base: 1}, Next: records + 1},
		Records:   records, Format: format,
		Snapshot: follow.Snapshot{NextInput: 1, Files: []follow.Position{{
			Name: "app.log", Path: "app.log.1", Line: 3, Drained: true,
			Stamp: follow.Stamp{Identity: follow.Identity{Inode: 12, Born: 34}, Size: 8, Modified: 56},
			Print: follow.Print{Offset: 8, Head: sampleHash, Tail: sampleHash},
		}}},
	}
}

// sampleHash is the xxhash64 of "one\ntwo\n".
const sampleHash = 0xc2ce5913400ea6e6

func save(f *stateFile, records uint64, text string) error {
	note := stream.NewNote(frame.Note{Key: "2:ss-sink:file", Holds: true})
	defer note.Data.Close()
	_, _ = io.WriteString(note.Data, text)
	return f.save(sampleState(records), []stream.Note{note})
}

// load returns the state, and the text of its one note.
func load(t *testing.T, f *stateFile) (*state, string) {
	t.Helper()
	st, notes, err := f.load()
	if err != nil || len(notes) != 1 {
		t.Fatalf("%d notes, %v", len(notes), err)
	}
	defer stream.CloseNotes(notes)
	text, _ := io.ReadAll(notes[0].Data.Reader())
	return st, string(text)
}

func TestStateIsWholeAfterAFaultAtAnyStep(t *testing.T) {
	notes := map[uint64]string{1: "old", 2: strings.Repeat("new ", 20000)}
	start := func() (*disktest.Sim, *stateFile) {
		sim := disktest.New()
		f := &stateFile{fsys: sim, path: "d/state"}
		if err := save(f, 1, notes[1]); err != nil {
			t.Fatal(err)
		}
		return sim, f
	}
	sim, f := start()
	before := sim.Steps()
	if err := save(f, 2, notes[2]); err != nil {
		t.Fatal(err)
	}
	for name, fault := range map[string]func(*disktest.Sim, int){"power": (*disktest.Sim).CutPowerAt, "full": (*disktest.Sim).FillAt} {
		failures := 0
		for step := before + 1; step <= sim.Steps()+1; step++ {
			sim, f := start()
			fault(sim, step)
			failed := save(f, 2, notes[2])
			if failed != nil {
				failures++
			}
			for seed := range uint64(12) {
				st, note := load(t, &stateFile{fsys: sim.Reboot(seed), path: f.path})
				if note != notes[st.Records] || failed == nil && st.Records != 2 || !reflect.DeepEqual(st, sampleState(st.Records)) {
					t.Fatalf("%s at step %d, seed %d, after %v: %+v", name, step, seed, failed, st)
				}
			}
		}
		if failures < 3 {
			t.Errorf("%s: only %d saves failed", name, failures)
		}
	}
}

func TestStateOfVersion1GoesOn(t *testing.T) {
	sample, err := os.ReadFile("testdata/v1.state")
	if err != nil {
		t.Fatal(err)
	}
	sim := disktest.New()
	if err := disk.Replace(sim, "state", sample); err != nil {
		t.Fatal(err)
	}
	st, note := load(t, &stateFile{fsys: sim, path: "state"})
	if !reflect.DeepEqual(st, sampleState(2)) || note != "a note" {
		t.Fatalf("%+v, %q", st, note)
	}

	t.Chdir(t.TempDir())
	if err := os.WriteFile("app.log.1", []byte("one\ntwo\nthree\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	set, err := follow.NewSet(follow.Config{Names: []string{"app.log.1"}, MinHole: 2}, st.Snapshot)
	if err != nil {
		t.Fatal(err)
	}
	defer set.Close()
	if rest, err := io.ReadAll(set.Files()[0]); string(rest) != "three\n" {
		t.Errorf("%q, %v", rest, err)
	}
}

func readBytes(data []byte) error {
	_, notes, err := readState(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
	stream.CloseNotes(notes)
	return err
}

func TestDamagedStateIsRefused(t *testing.T) {
	sample, err := os.ReadFile("testdata/v1.state")
	if err != nil {
		t.Fatal(err)
	}
	const minorVersion = len("ss-source state 1\n") + 7 // of the frames: any is read
	for i := range sample {
		changed := bytes.Clone(sample)
		changed[i] ^= 4
		if readBytes(sample[:i]) == nil || readBytes(changed) == nil && i != minorVersion {
			t.Errorf("damage at byte %d went unseen", i)
		}
	}
	if readBytes(append(sample, 0)) == nil {
		t.Error("a byte after the end went unseen")
	}
	if err := readBytes([]byte("ss-source state 2\n")); err == nil || !strings.Contains(err.Error(), "has version 2") {
		t.Errorf("a newer version: %v", err)
	}
}

func FuzzState(f *testing.F) {
	sample, err := os.ReadFile("testdata/v1.state")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(sample)
	f.Fuzz(func(t *testing.T, data []byte) {
		if readBytes(data) == nil && !bytes.HasPrefix(data, []byte(stateMagic)) {
			t.Errorf("%q was taken for a state", data)
		}
	})
}
