package statefile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream/checkpoint"
	"shellstreaming/internal/sys/delta"
	"shellstreaming/internal/sys/disk"
	"shellstreaming/internal/sys/disk/disktest"
)

// history saves numbered checkpoints, as a pipeline with one window does.
type history struct {
	*File
	window delta.Encoder
	// outbox is the size of a second note, which only odd checkpoints have.
	outbox int
}

func newHistory(fsys disk.FS, outbox int) *history {
	return &history{File: &File{fsys: fsys, path: "d/state"}, outbox: outbox}
}

// windowAt is the note of checkpoint n. Each has a line more than the last.
func windowAt(n uint64) string {
	var text strings.Builder
	for i := range 200 + n {
		fmt.Fprintln(&text, "record", i*i)
	}
	return text.String()
}

func (h *history) save(n uint64) error {
	window, _ := checkpoint.NextPiece(&h.window, &frame.Note{Key: "2:ss-window:windows", Holds: true}, func(w io.Writer) error {
		_, err := io.WriteString(w, windowAt(n))
		return err
	})
	notes := []checkpoint.Note{window}
	if n%2 == 1 && h.outbox > 0 {
		notes = append(notes, checkpoint.NewNote(frame.Note{Key: checkpoint.OutboxKey}))
		_, _ = notes[1].Data.Write(make([]byte, h.outbox))
	}
	defer checkpoint.CloseNotes(notes)
	return h.Save(sampleState(n), notes)
}

// saveUpTo returns the last checkpoint that was saved.
func (h *history) saveUpTo(last uint64) (uint64, error) {
	for n := uint64(1); n <= last; n++ {
		if err := h.save(n); err != nil {
			return n - 1, err
		}
	}
	return last, nil
}

// stored returns the number of the checkpoint that a restart finds, and checks that it is whole.
func stored(t *testing.T, fsys disk.FS, outbox int) uint64 {
	t.Helper()
	st, notes, err := newHistory(fsys, 0).Load()
	if err != nil {
		t.Fatal(err)
	}
	if st == nil {
		return 0
	}
	defer checkpoint.CloseNotes(notes)
	note, err := notes[0].Text()
	if err != nil {
		t.Fatal(err)
	}
	text, _ := io.ReadAll(note)
	hasOutbox := len(notes) == 2 && notes[1].Data.Len() == int64(outbox)
	if string(text) != windowAt(st.Records) || !notes[0].Holds || hasOutbox != (outbox > 0 && st.Records%2 == 1) || !reflect.DeepEqual(st, sampleState(st.Records)) {
		t.Fatalf("checkpoint %d came back with %d notes, the first of %d bytes: %+v", st.Records, len(notes), len(text), st)
	}
	return st.Records
}

func TestStateIsWholeAfterAFaultAtAnyStep(t *testing.T) {
	const last, outbox = 9, 50_000 // so that the file is both added to and written anew
	whole := disktest.New()
	if _, err := newHistory(whole, outbox).saveUpTo(last); err != nil || whole.Used() > 4*outbox {
		t.Fatalf("%d bytes, %v", whole.Used(), err)
	}
	for name, fault := range map[string]func(*disktest.Sim, int){"power": (*disktest.Sim).CutPowerAt, "full": (*disktest.Sim).FillAt} {
		failures := 0
		for step := 1; step <= whole.Steps()+1; step++ {
			sim := disktest.New()
			fault(sim, step)
			saved, err := newHistory(sim, outbox).saveUpTo(last)
			if err != nil {
				failures++
			}
			for seed := range uint64(12) {
				if got := stored(t, sim.Reboot(seed), outbox); got != saved && got != saved+1 {
					t.Fatalf("%s at step %d, seed %d: checkpoint %d was saved, and %d came back", name, step, seed, saved, got)
				}
			}
		}
		if failures < last {
			t.Errorf("%s: only %d saves failed", name, failures)
		}
	}
}

func TestStateStaysInProportion(t *testing.T) {
	sim := disktest.New()
	h := newHistory(sim, 0)
	for n := range uint64(1000) {
		if err := h.save(n); err != nil || sim.Used() > 8*int64(len(windowAt(n)))+2*stateSlack {
			t.Fatalf("checkpoint %d: %d bytes, %v", n, sim.Used(), err)
		}
	}
	if got := stored(t, sim, 0); got != 999 {
		t.Errorf("checkpoint %d came back", got)
	}
}

func TestRemovedStateIsMadeAgain(t *testing.T) {
	sim := disktest.New()
	h := newHistory(sim, 0)
	_, _ = h.saveUpTo(3)
	_ = sim.Remove(h.path)
	if err := h.save(4); err != nil || stored(t, sim, 0) != 4 {
		t.Error(err)
	}
}

func TestPieceOutOfTurnIsRefused(t *testing.T) {
	sim := disktest.New()
	h := newHistory(sim, 0)
	_, _ = h.saveUpTo(3)
	file := h.File
	h.File = newHistory(disktest.New(), 0).File
	_ = h.save(4)
	h.File = file
	if err := h.save(5); err == nil || stored(t, sim, 0) != 3 {
		t.Error(err)
	}
}

func sampleFile(t testing.TB, version int) []byte {
	sample, err := os.ReadFile(fmt.Sprintf("testdata/v%d.state", version))
	if err != nil {
		t.Fatal(err)
	}
	return sample
}

func TestStateOfVersion2Opens(t *testing.T) {
	sim := disktest.New()
	if err := disk.Replace(sim, "d/state", sampleFile(t, 2)); err != nil || stored(t, sim, 10) != 3 {
		t.Error(err)
	}
}

func readBytes(data []byte) (*State, error) {
	st, notes, err := readState(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
	checkpoint.CloseNotes(notes)
	return st, err
}

func TestDamagedStateIsRefused(t *testing.T) {
	for version := 1; version <= stateVersion; version++ {
		sample := sampleFile(t, version)
		want, _ := readBytes(sample)
		for i := range sample {
			if _, err := readBytes(sample[:i]); err == nil {
				t.Errorf("version %d: a cut at byte %d went unseen", version, i)
			}
			changed := bytes.Clone(sample)
			changed[i] ^= 4
			// The receipt may be torn, and the frames may have any minor version.
			if st, err := readBytes(changed); err == nil && (int64(i) >= receiptAt+receiptSize+8 || !reflect.DeepEqual(st, want)) {
				t.Errorf("version %d: damage at byte %d went unseen", version, i)
			}
		}
	}
	if _, err := readBytes(append(sampleFile(t, 1), 0)); err == nil {
		t.Error("a byte after the end went unseen")
	}
	if _, err := readBytes([]byte("ss-source state 3\n")); err == nil || !strings.Contains(err.Error(), "has version 3") {
		t.Errorf("a newer version: %v", err)
	}
}

func FuzzState(f *testing.F) {
	f.Add(sampleFile(f, 1))
	f.Add(sampleFile(f, 2))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := readBytes(data); err == nil && !bytes.HasPrefix(data, []byte(stateMagic)) {
			t.Errorf("%q was taken for a state", data)
		}
	})
}
