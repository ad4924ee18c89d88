package hold

import (
	"sync/atomic"
	"testing"

	"shellstreaming/internal/stage/window/engine"
)

func TestOnlySmallBagsGetTheMemoryOfUnusedWindows(t *testing.T) {
	const budget = 1 << 20
	for _, c := range []struct {
		bags, records, open int
		spills              bool
	}{{10_000, 20_000, 10_000, false}, {10_000, 20_000, 500_000, true}, {10_000, 60_000, 10_000, true}, {10, 20_000, 10, true}} {
		s := NewStore(budget, budget)
		s.OpenWindows = new(atomic.Int64)
		s.OpenWindows.Store(int64(c.open))
		bags := make([]Bag, c.bags)
		for i := range c.records {
			if err := s.Add(&bags[i%c.bags], &engine.Record{Seq: uint64(i), Data: make([]byte, 80)}); err != nil {
				t.Fatal(err)
			}
		}
		if spills := len(s.rounds) > 0; spills != c.spills {
			t.Errorf("%+v: spilled is %v", c, spills)
		}
		for i := range bags {
			if err := s.Free(&bags[i]); err != nil {
				t.Fatal(err)
			}
		}
		if !s.Empty() {
			t.Errorf("%+v: %d bytes and %d rounds are left", c, s.used, len(s.rounds))
		}
	}
}
