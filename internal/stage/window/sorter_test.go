package window

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/record"
	"shellstreaming/internal/sys/spill"
)

func TestSorterEqualsAPlainSort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		entries := make([]entry, rapid.IntRange(0, 2000).Draw(t, "entries"))
		spread := rapid.Int64Range(1, 1<<40).Draw(t, "spread")
		for i, seq := range random.Perm(len(entries)) {
			order := record.StringValue([]byte(strings.Repeat("k", random.IntN(4)*6))).AppendSortKey(nil)
			entries[i] = entry{seq: uint64(seq), order: record.IntValue(random.Int64N(spread)).AppendSortKey(order)}
		}
		s := &sorter{budget: rapid.SampledFrom([]int{8 << 10, 1 << 20}).Draw(t, "budget"), disk: spill.NewPool(1 << 20)}
		for i := range entries {
			if err := s.add(&entries[i], 0); err != nil {
				t.Fatal(err)
			}
		}
		slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(bytes.Compare(a.order, b.order), cmp.Compare(a.seq, b.seq)) })
		err := s.drain(func(e *entry) error {
			if e.seq != entries[0].seq {
				t.Fatalf("got entry %d, want %d", e.seq, entries[0].seq)
			}
			entries = entries[1:]
			return nil
		})
		if err != nil || len(entries) > 0 {
			t.Fatalf("%v, with %d entries left", err, len(entries))
		}
	})
}
