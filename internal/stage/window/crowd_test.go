package window

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/stream"
)

// With this many keys, the engines look ahead.
func TestACrowdOfKeysEqualsTheReference(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	rows := make([]row, 12_000)
	for i := range rows {
		rows[i] = row{second: i / 300, key: "k" + strconv.Itoa(random.IntN(7000)), id: i}
	}
	three := engine.Extent{Count: 3}
	for _, c := range []Config{
		{Size: three},
		{Size: three, Time: "t", Timeout: 5 * time.Second},
		{Size: three, Time: "t", Slide: engine.Extent{Span: 10 * time.Second}},
		{Gap: 30 * time.Second, Time: "t"},
	} {
		c.Key, c.Slide, c.Zone = byK, cmp.Or(c.Slide, c.Size), time.UTC
		r := &rig{config: c, budget: 1 << 18}
		err := r.run(func(f *feed) { f.send(stream.NewNumbering(), frame.Meta{}, rows...) })
		windows, _, _ := reference(&c, rows)
		var want []result
		for _, w := range windows {
			want = append(want, w.result(&c))
		}
		for _, results := range [][]result{want, r.windows} {
			slices.SortStableFunc(results, func(a, b result) int { return cmp.Compare(a.Key, b.Key) })
		}
		if err != nil || !slices.Equal(r.windows, want) {
			t.Errorf("%s: %d windows differ from the %d of the reference: %v", c.describe(), len(r.windows), len(want), err)
		}
	}
}
