package window

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/stage/window/hold"
	"shellstreaming/internal/stream"
)

const noteKey = "1:ss-window:windows"

// samples are the configurations of the notes in testdata. Each note was taken after sampleRows.
var (
	samples = map[string]Config{
		"spans":    {Time: "t", Size: engine.Extent{Span: 20 * time.Second}, Slide: engine.Extent{Span: 10 * time.Second}, Key: byK},
		"sessions": {Time: "t", Gap: 5 * time.Second, Lateness: 10 * time.Second, Key: byK},
		"counts":   {Time: "t", Size: engine.Extent{Count: 3}, Timeout: time.Minute, Lateness: 4 * time.Second},
		"whole":    {Sort: []hold.SortField{{Name: "v", Desc: true}}},
	}
	sampleRows = []row{{0, "a", 1, 0}, {2, "b", 3, 1}, {11, "a", 2, 2}, {19, "a", 5, 3}, {21, "b", 4, 4}}
)

func readSample(t testing.TB, name string) []byte {
	note, err := os.ReadFile(filepath.Join("testdata", "v1", name+".note"))
	if err != nil {
		t.Fatal(err)
	}
	return note
}

func resume(c Config, note []byte) (*rig, error) {
	r := &rig{config: c, budget: 4096}
	r.notes = map[string][]byte{noteKey: note}
	return r, r.run(func(*feed) {})
}

func TestNotesOfVersion1Open(t *testing.T) {
	for name, c := range samples {
		expectToGoOn(t, name, c, readSample(t, name))
	}
}

// expectToGoOn checks that a run from a note which was taken after sampleRows ends as an unbroken run does.
func expectToGoOn(t *testing.T, name string, c Config, note []byte) {
	t.Helper()
	whole, before := &rig{config: c, budget: 4096}, 0
	if err := whole.run(func(f *feed) {
		f.send(stream.NewNumbering(), flowing, sampleRows...)
		before = len(f.windows)
	}); err != nil {
		t.Fatal(err)
	}
	r, err := resume(c, note)
	if want := whole.windows[before:]; err != nil || len(want) == 0 || !slices.Equal(r.windows, want) {
		t.Errorf("%s: got %q, %v; want %q", name, r.windows, err, want)
	}
}

func TestWrongNotesAreRefused(t *testing.T) {
	note := readSample(t, "spans")
	refused := func(c Config, note []byte, want string) {
		t.Helper()
		if r, err := resume(c, note); err == nil || !strings.Contains(err.Error(), want) || len(r.windows) > 0 {
			t.Errorf("got %v and %d windows, want an error with %q", err, len(r.windows), want)
		}
	}
	refused(samples["sessions"], note, "another pipeline: of ss-window --size 20s --slide 10s --time t")
	refused(samples["spans"], bytes.Replace(note, []byte("note 1"), []byte("note 99"), 1), "version 99")
	for n := range len(note) {
		refused(samples["spans"], note[:n], "damaged")
	}
}

func TestADamagedNoteDoesNoHarm(t *testing.T) {
	for name, c := range samples {
		note := readSample(t, name)
		for i := bytes.LastIndex(note, []byte("}}")) - 40; i < len(note); i++ {
			for _, b := range []byte{0, note[i] ^ 2, 0xff} {
				damaged := slices.Clone(note)
				damaged[i] = b
				if r, err := resume(c, damaged); err != nil && len(r.windows) > 0 {
					t.Errorf("%s, byte %d: a note that was refused (%v) gave windows", name, i, err)
				}
			}
		}
	}
}

func FuzzNote(f *testing.F) {
	for name := range samples {
		f.Add(name, readSample(f, name))
	}
	f.Fuzz(func(t *testing.T, name string, note []byte) {
		if c, ok := samples[name]; ok {
			if r, err := resume(c, note); err != nil && len(r.windows) > 0 {
				t.Errorf("a note that was refused (%v) gave windows", err)
			}
		}
	})
}

func TestEnds(t *testing.T) {
	for _, c := range []struct {
		end     frame.End
		windows string
		last    bool
	}{
		{frame.End{Status: frame.Complete}, "2 1", true},
		{frame.End{Status: frame.Stopped}, "2 1", false},
		{frame.End{Status: frame.Stopped, Kept: true}, "2", false},
		{frame.End{Status: frame.Failed}, "2", false},
	} {
		r := &rig{config: Config{Size: engine.Extent{Count: 2}}}
		err := r.run(func(f *feed) {
			f.send(stream.NewNumbering(), flowing, at(1, 2, 3)...)
			f.end = c.end
		})
		if last := len(r.signals) == 1 && r.signals[0].Last; err != nil || r.sizes() != c.windows || last != c.last {
			t.Errorf("%+v: %v, windows of %q, signals %v", c.end, err, r.sizes(), r.signals)
		}
	}
}

func TestADrainEmitsAllAndTheStreamGoesOn(t *testing.T) {
	for name, c := range samples {
		scene(t, c, 1, func(s *script) {
			for _, want := range []string{"2", "2 2"} {
				s.send(s.a, flowing, at(1, 1)...)
				s.mark(frame.Mark{Checkpoint: true, Loose: true})
				if !s.declined {
					s.t.Errorf("%s: a checkpoint with no notes passed open windows", name)
				}
				s.mark(frame.Mark{Checkpoint: true, Loose: true, Drain: true})
				if s.declined {
					s.t.Errorf("%s: a drain was declined", name)
				}
				if name == "spans" { // each record is in two windows
					want += " " + want
				}
				s.closed(want)
			}
		})
	}
}
