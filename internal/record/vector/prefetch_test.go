package vector

import (
	"math"
	"slices"
	"testing"
)

// A prefetch has no result, so all that can go wrong is a fault or a write.
func TestPrefetchIgnoresPlacesOutsideItsTable(t *testing.T) {
	table, rows := fenced[byte](t, 64), []uint32{0, 7, 8, 64, math.MaxUint32}
	for _, offset := range []int{-8, 0, 7, 8} {
		Prefetch(table, 8, rows, offset)
		portablePrefetch(table, rows, 8, offset)
	}
	Prefetch([]int64(nil), 1, rows, 0)
	Prefetch(table, 1, nil, 0)
	if slices.Max(table) != 0 {
		t.Errorf("the table has changed: %v", table)
	}
}
