package ahead_test

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/stage/source/ahead"
	"shellstreaming/internal/stream"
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
		r.Start(ahead.Text{Fill: func(p []byte) (int, error) {
			n := copy(p, pieces[filled])
			filled++
			if filled == len(pieces) {
				return n, io.EOF
			}
			return n, nil
		}}, []byte("\n"), nil, cores)
		var got []string
		take := func(b *ahead.Block) {
			before := []byte(strings.Join(got, ""))
			if want := before[bytes.LastIndexByte(before, '\n')+1:]; !bytes.Equal(b.Text[:b.Repeated], want) {
				t.Fatalf("block %d repeats %q, want %q", len(got), b.Text[:b.Repeated], want)
			}
			got = append(got, string(b.Fresh()))
		}
		for range min(stopAfter, len(pieces)) {
			b := r.Next(brief, 0)
			take(b)
			r.Release(b)
		}
		r.Stop(take)
		if len(got) > stopAfter+cores+1 {
			t.Fatalf("%d cores have read %d blocks ahead", cores, len(got)-stopAfter)
		}
		if !slices.Equal(got, pieces[:filled]) {
			t.Fatalf("got %q, want %q", got, pieces[:filled])
		}
	})
}

// changing is a file whose size changes after each read.
type changing struct {
	text  []byte
	sizes []int
	reads atomic.Int64
}

func (c *changing) ReadAt(p []byte, offset int64) (int, error) {
	size := c.sizes[min(int(c.reads.Add(1)), len(c.sizes))-1]
	return bytes.NewReader(c.text[:size]).ReadAt(p, offset)
}

func TestAFileThatShrinksOrGrowsIsReadWithoutAGap(t *testing.T) {
	var text []byte
	for i := 0; len(text) < 4*stream.FloodBatch; i++ {
		text = fmt.Appendf(text, "%0*d\n", 100+i%50*i%40000, i)
	}
	brief := cut.NewCutter(record.Lines(), 0).Brief()
	var r ahead.Reader
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.OneOf(rapid.Just(len(text)), rapid.IntRange(0, len(text)))
		file := &changing{text: text, sizes: rapid.SliceOfN(size, 1, 6).Draw(t, "sizes")}
		at := rapid.IntRange(0, 3).Draw(t, "offset")
		r.Start(ahead.Text{File: file, Offset: int64(at)}, []byte("\n"), nil, rapid.IntRange(1, 8).Draw(t, "cores"))
		for ended := false; !ended; {
			b := r.Next(brief, 0)
			if len(b.Fresh()) > 0 && !bytes.HasPrefix(text[at-b.Repeated:], b.Text) {
				t.Fatalf("the block at %d has other text", at)
			}
			at, ended = at+len(b.Fresh()), b.Err != nil
			r.Release(b)
		}
		r.Stop(func(*ahead.Block) { t.Error("a block came after the end") })
		if least := slices.Min(file.sizes); at < least {
			t.Fatalf("it ended at %d, and the file never had less than %d", at, least)
		}
	})
}
