package ahead_test

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/stage/source/ahead"
	"shellstreaming/internal/sys/seedtest"
)

func TestMain(m *testing.M) { seedtest.Main(m) }

func TestBlocksComeInOrderAndAStopLosesNone(t *testing.T) {
	brief := cut.NewCutter(record.JSONL(), 0).Brief()
	var r ahead.Reader
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOfN(rapid.StringMatching(`(\{\}|[a-z]|\n){0,20}`), 1, 60).Draw(t, "pieces")
		cores, stopAfter := rapid.IntRange(1, 8).Draw(t, "cores"), rapid.IntRange(0, 80).Draw(t, "stop after")
		filled := 0
		r.Start(func(p []byte) (int, error) {
			n := copy(p, pieces[filled])
			filled++
			if filled == len(pieces) {
				return n, io.EOF
			}
			return n, nil
		}, []byte("\n"), nil, cores)
		var got []string
		take := func(b *ahead.Block) {
			before := []byte(strings.Join(got, ""))
			if want := before[bytes.LastIndexByte(before, '\n')+1:]; !bytes.Equal(b.Text[:b.Repeated], want) {
				t.Fatalf("block %d repeats %q, want %q", len(got), b.Text[:b.Repeated], want)
			}
			got = append(got, string(b.Fresh()))
			r.Release(b)
		}
		for range min(stopAfter, len(pieces)) {
			take(r.Next(brief))
		}
		left := r.Stop()
		if len(left) > cores+1 {
			t.Fatalf("%d cores have read %d blocks ahead", cores, len(left))
		}
		for _, b := range left {
			take(b)
		}
		if !slices.Equal(got, pieces[:filled]) {
			t.Fatalf("got %q, want %q", got, pieces[:filled])
		}
	})
}
