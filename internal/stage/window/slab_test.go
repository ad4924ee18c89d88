package window

import (
	"bytes"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/stream"
)

// sendWide sends batches of long rows, a little out of order, with offsets that hold only the lengths.
// Now and then a batch lacks its last newline, or has a table of lengths.
func sendWide(f *feed, from *stream.Numbering, first, last int) {
	for batch := first; batch < last; batch++ {
		random := rand.New(rand.NewPCG(1, uint64(batch)))
		rows := make([]row, 500)
		offsets := frame.Offsets{Width: 1, Layout: 1}
		for i := range rows {
			rows[i] = row{second: 10*batch + random.IntN(12), key: strings.Repeat("k", 1+random.IntN(400)), id: i}
			offsets.Rows = append(offsets.Rows, uint16(len(rows[i].String())))
		}
		records := frame.Lines([]byte(text(rows)))
		switch batch % 20 {
		case 7:
			records.Data = records.Data[:len(records.Data)-1]
		case 13:
			for _, n := range offsets.Rows {
				records.Lens = append(records.Lens, uint32(n))
			}
		default:
			records.Offsets = offsets
		}
		f.do(f.Sink.Batch(&frame.Batch{Meta: frame.Meta{Place: from.Place(len(rows))}, Records: records}))
		clear(records.Data) // the next batch may come in the same memory
	}
}

// checkOffsets returns the number of records that have offsets, or -1 if any are wrong.
func checkOffsets(r *frame.Records) int {
	if !r.HasOffsets() {
		return 0
	}
	i := 0
	for line := range bytes.Lines(r.Data) {
		if i == r.Count || int(r.Offsets.Rows[i*r.Offsets.Width]) != len(line) {
			return -1
		}
		i++
	}
	return i
}

// A store with little memory keeps every record as an entry, which the property tests hold to their model.
func TestSlabsGiveTheSameWindowsAsEntries(t *testing.T) {
	span := func(seconds int) engine.Extent { return engine.Extent{Span: time.Duration(seconds) * time.Second} }
	const batches = 50
	for name, c := range map[string]struct {
		config Config
		budget int
		// leastWithOffsets is how many records must go out as they came.
		leastWithOffsets int
	}{
		"tumbling":     {Config{Size: span(200)}, 0, 10_000},
		"sliding":      {Config{Size: span(200), Slide: span(100)}, 0, 1},
		"top":          {Config{Size: span(200), Top: 6000}, 0, 4_000},
		"that spill":   {Config{Size: span(1000)}, 3 << 20, 0},
		"whole stream": {Config{Top: 1 << 30}, 0, 5_000},
	} {
		t.Run(name, func(t *testing.T) {
			c.config.Time, c.config.Lateness = "t", 20*time.Second
			run := func(budget int, stops ...int) *rig {
				lane := stream.NewNumbering()
				r := &rig{config: c.config, budget: budget, lanes: []*stream.Numbering{lane}}
				first := 0
				for _, last := range append(stops, batches) {
					err := r.run(func(f *feed) {
						sendWide(f, lane, first, last)
						if last < batches {
							f.stop()
						}
					})
					if err != nil || len(r.rejects) > 0 {
						t.Fatal(err, r.rejects)
					}
					first = last
				}
				return r
			}
			want, got, restarted := run(1<<20), run(c.budget), run(c.budget, 33)
			if len(want.windows) == 0 || !slices.Equal(got.windows, want.windows) || !slices.Equal(restarted.windows, want.windows) {
				t.Errorf("the windows differ: %s, and with a restart %s, want %s", got.sizes(), restarted.sizes(), want.sizes())
			}
			if got.withOffsets < c.leastWithOffsets || want.withOffsets > 0 {
				t.Errorf("%d records kept their offsets, and %d with little memory", got.withOffsets, want.withOffsets)
			}
		})
	}
}

// Each of these panes starts a slab and leaves it nearly empty, which must not count as if it were full.
func TestSlabsDoNotMakeAWindowSpillThatFitsInMemory(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	lane := stream.NewNumbering()
	config := Config{Size: engine.Extent{Span: 20 * time.Second}, Time: "t", Lateness: time.Hour}
	r := &rig{config: config, budget: 12 << 20, lanes: []*stream.Numbering{lane}}
	if err := r.run(func(f *feed) { sendWide(f, lane, 0, 60) }); err != nil || r.withOffsets == 0 {
		t.Errorf("%d records came out of slabs: %v", r.withOffsets, err)
	}
}
