package hold

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/sys/spill"
)

func TestSorterEqualsAPlainSort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		entries := make([]engine.Record, rapid.IntRange(0, 2000).Draw(t, "entries"))
		spread := rapid.Int64Range(1, 1<<40).Draw(t, "spread")
		for i, seq := range random.Perm(len(entries)) {
			order := value.OfString([]byte(strings.Repeat("k", random.IntN(4)*6))).AppendSortKey(nil)
			entries[i] = engine.Record{Seq: uint64(seq), Order: value.OfInt(random.Int64N(spread)).AppendSortKey(order)}
		}
		s := &Sorter{budget: rapid.SampledFrom([]int{8 << 10, 1 << 20}).Draw(t, "budget"), disk: spill.NewPool(1 << 20)}
		for i := range entries {
			if err := s.Add(&entries[i], false); err != nil {
				t.Fatal(err)
			}
		}
		slices.SortFunc(entries, func(a, b engine.Record) int {
			return cmp.Or(bytes.Compare(a.Order, b.Order), cmp.Compare(a.Seq, b.Seq))
		})
		err := s.Drain(func(e *engine.Record) error {
			if e.Seq != entries[0].Seq {
				t.Fatalf("got entry %d, want %d", e.Seq, entries[0].Seq)
			}
			entries = entries[1:]
			return nil
		})
		if err != nil || len(entries) > 0 {
			t.Fatalf("%v, with %d entries left", err, len(entries))
		}
	})
}
