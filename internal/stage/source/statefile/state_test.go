package statefile

import (
	"encoding/json"
	"io"
	"os"
	"reflect"
	"testing"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/source/follow"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/stream/checkpoint"
	"shellstreaming/internal/sys/disk"
	"shellstreaming/internal/sys/disk/disktest"
	"shellstreaming/internal/sys/stat"
)

func sampleState(records uint64) *State {
	format := json.RawMessage(`{"syntax":"lines","zone":"UTC"}`)
	return &State{
		Job:       Job{Names: []string{"app.log"}, Format: format},
		Pipeline:  "ss-source | ss-sink",
		Numbering: stream.Numbering{Origin: frame.Origin{Source: 7, ID: 7, Epoch: 1, Base: 1}, Next: records + 1},
		Records:   records, Format: format,
		Snapshot: follow.Snapshot{NextInput: 1, Files: []follow.Position{{
			Name: "app.log", Path: "app.log.1", Line: 3, Drained: true,
			Stamp:       stat.Stamp{Identity: stat.Identity{Inode: 12, Born: 34}, Size: 8, Modified: 56},
			Fingerprint: follow.Fingerprint{Offset: 8, Head: sampleHash, Tail: sampleHash},
		}}},
	}
}

// sampleHash is the xxhash64 of "one\ntwo\n".
const sampleHash = 0xc2ce5913400ea6e6

// load returns the state, and the text of its one note.
func load(t *testing.T, f *File) (*State, string) {
	t.Helper()
	st, notes, err := f.Load()
	if err != nil || len(notes) != 1 {
		t.Fatalf("%d notes, %v", len(notes), err)
	}
	defer checkpoint.CloseNotes(notes)
	note, err := notes[0].Text()
	if err != nil {
		t.Fatal(err)
	}
	text, _ := io.ReadAll(note)
	return st, string(text)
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
	st, note := load(t, &File{fsys: sim, path: "state"})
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
