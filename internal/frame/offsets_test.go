package frame

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// drawSkimmed returns lines with offsets of one of a few layouts, or with none. The second number of a row is the line's
// first byte plus the layout, so that a row which has come apart from its line or its layout shows.
func drawSkimmed(t *rapid.T) (r Records, lines []string) {
	layout := rapid.IntRange(0, 3).Draw(t, "layout")
	lines = rapid.SliceOfN(rapid.StringMatching("[a-z]{1,5}\n"), 0, 8).Draw(t, "lines")
	r = Lines([]byte(strings.Join(lines, "")))
	if layout == 0 {
		return r, lines
	}
	r.Offsets = Offsets{Width: 2, Layout: uint64(layout % 2), Plan: strings.Repeat("p", layout/2)}
	for _, line := range lines {
		if rapid.IntRange(0, 3).Draw(t, "skimmed") == 0 {
			r.Offsets.Decline(1)
		} else {
			r.Offsets.Rows = append(r.Offsets.Rows, uint16(len(line)), uint16(int(line[0])+layout))
		}
	}
	return r, lines
}

func checkSkimmed(t *rapid.T, r Records, lines []string) {
	var got []string
	for _, line := range r.All() {
		got = append(got, string(line))
	}
	if !slices.Equal(got, lines) || len(r.Data) != len(strings.Join(lines, "")) {
		t.Fatalf("the records are %q, not %q", got, lines)
	}
	o := r.Offsets
	if len(o.Rows) > 0 && o.Len() != r.Count {
		t.Fatalf("%q has the offsets %v", lines, o)
	}
	for i := range o.Len() {
		want := []uint16{uint16(len(lines[i])), uint16(int(lines[i][0]) + int(o.Layout) + 2*len(o.Plan))}
		if row := o.Slice(i, i+1).Rows; row[0] != 0 && !slices.Equal(row, want) {
			t.Fatalf("%q has the row %v", lines[i], row)
		}
	}
}

func TestOffsetsStayWithTheirRecords(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var all Records
		var want []string
		for range 6 {
			r, lines := drawSkimmed(t)
			switch rapid.IntRange(0, 4).Draw(t, "step") {
			case 0:
				all.Reset()
				want = nil
			case 1:
				all.Append([]byte("z\n"))
				want = append(want, "z\n")
			case 2:
				head, tail := r.CutSize(rapid.IntRange(0, 30).Draw(t, "size"))
				checkSkimmed(t, head, lines[:head.Count])
				r, lines = tail, lines[head.Count:]
			case 3:
				from := rapid.IntRange(0, r.Count).Draw(t, "from")
				to := rapid.IntRange(from, r.Count).Draw(t, "to")
				r, lines = r.Slice(from, to), lines[from:to]
			}
			keeps := all.Count == 0 && r.HasOffsets()
			all.AppendAll(r)
			want = append(want, lines...)
			checkSkimmed(t, all, want)
			if keeps && !all.HasOffsets() {
				t.Fatal("the offsets were dropped")
			}
		}
	})
}

func TestASelectionHasItsRecordsAndTheirOffsets(t *testing.T) {
	var s Selection
	rapid.Check(t, func(t *rapid.T) {
		r, lines := drawSkimmed(t)
		if rapid.Bool().Draw(t, "lengths") {
			r.Lens = r.table()
		}
		s.Reset()
		var want []string
		at := 0
		for i, line := range lines {
			if rapid.Bool().Draw(t, "selected") {
				s.Add(i, i+1, at, at+len(line))
				want = append(want, line)
			}
			at += len(line)
		}
		got, buf := s.Gather(&r)
		defer buf.Release()
		checkSkimmed(t, got, want)
		if len(want) > 0 && got.HasOffsets() != r.HasOffsets() {
			t.Fatal("the offsets were dropped")
		}
	})
}
