package resume

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
)

var stateHeader = &frame.Header{Format: record.Lines().JSON(), Replay: frame.ReplayState, Notes: true, Lanes: []frame.Lane{{Source: 7}}}

// replayNote restores a backlog, and describes each batch with records that it gives. Their places must leave no gap.
func replayNote(note io.Reader) (batches []string, err error) {
	b := NewBacklog()
	if err := b.Restore(stateHeader, note); err != nil || !b.Due() {
		return nil, err
	}
	var header *frame.Header
	var records []string
	next := b.numbering.Next
	err = b.Replay(stateHeader, func(h *frame.Header) error {
		header = h
		return nil
	}, func(part *frame.Batch) error {
		if part.Place.From != next || part.Place.Origin.Source != 7 || part.Place.Origin.Epoch == 0 {
			return fmt.Errorf("the place %v does not start at %d, in a new epoch of source 7", part.Place, next)
		}
		for _, rec := range part.Records.All() {
			records = append(records, string(rec))
		}
		if part.More {
			return nil
		}
		if records != nil {
			batches = append(batches, describeKept(header, &part.Meta, records))
		}
		next, records = part.Place.To, nil
		return nil
	})
	return batches, err
}

func describeKept(h *frame.Header, m *frame.Meta, records []string) string {
	return fmt.Sprintf("%s %s %q", h.Format, m.Where(0), records)
}

func TestBacklogGivesBackWhatItKept(t *testing.T) {
	headers := []*frame.Header{stateHeader, {Format: record.JSONL().JSON()}}
	rapid.Check(t, func(t *rapid.T) {
		b := NewBacklog()
		check := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		check(b.Restore(stateHeader, nil))
		var want []string
		for range rapid.IntRange(0, 8).Draw(t, "batches") {
			h := headers[rapid.IntRange(0, 1).Draw(t, "header")]
			meta := frame.Meta{Place: frame.Place{Range: frame.Range{To: 1}}, File: "in", Line: 10, Exact: true, Last: true}
			window := rapid.Bool().Draw(t, "window")
			if window {
				meta.Window = &frame.Window{Start: "0", End: "5", Counted: true}
			}
			records := rapid.SliceOfN(rapid.StringOf(rapid.RuneFrom([]rune("a\n\x00"))), 1, 4).Draw(t, "records")
			for line, rec := range records {
				var one frame.Records
				one.Append([]byte(rec))
				check(b.Add(h, &meta, line, one, window))
				if !window {
					want = append(want, describeKept(h, &frame.Meta{File: "in", Line: uint64(10 + line), Exact: true}, []string{rec}))
				}
			}
			check(b.EndBatch())
			if window {
				want = append(want, describeKept(h, &meta, records))
			}
		}
		var note bytes.Buffer
		holds, err := b.Note(&note)
		check(err)
		got, err := replayNote(&note)
		if err != nil || !slices.Equal(got, want) || holds != (want != nil) {
			t.Fatalf("got %q, %v, holds %v; want %q", got, err, holds, want)
		}
	})
}

func TestBacklogOfVersion1(t *testing.T) {
	note, err := os.ReadFile("testdata/backlog-v1")
	if err != nil {
		t.Fatal(err)
	}
	want := []string{`{"syntax":"lines"} list:3 ["three\n"]`, `{"syntax":"jsonl"} window 0 to 5 ["{}\n" "[]\n"]`}
	if got, err := replayNote(bytes.NewReader(note)); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := replayNote(bytes.NewReader(note[:len(note)-1])); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("a note that was cut short gave %v", err)
	}
	if _, err := replayNote(strings.NewReader(`{"version":2}` + "\n")); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a note of a later version gave %v", err)
	}
}

func FuzzBacklogNote(f *testing.F) {
	note, err := os.ReadFile("testdata/backlog-v1")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(note)
	f.Add([]byte(`{"version":1,"numbering":null}` + "\nx"))
	f.Fuzz(func(_ *testing.T, note []byte) {
		_, _ = replayNote(bytes.NewReader(note))
	})
}
