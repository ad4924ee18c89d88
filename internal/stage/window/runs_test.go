package window

import (
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/aggregate/exact/exacttest"
	"shellstreaming/internal/stream"
)

// Rows that are placed together must give the windows and the rejects that they give one at a time.
func TestRunsChangeNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawConfig(t)
		c.Agg, c.Sort, c.Gap, c.Timeout, c.Size.Count, c.Slide.Count = everySort, nil, 0, 0, 0, 0
		if c.Size.Span == 0 {
			c.Slide.Span = 0
		}
		c.Lateness = time.Duration(rapid.IntRange(0, 6).Draw(t, "late by")) * time.Second
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		input, present := make([]row, 700), 0
		for i := range input {
			// Time mostly creeps. Now and then it jumps, or a single record lies far off.
			present += random.IntN(20)/19 + random.IntN(400)/399*2000
			second := present - random.IntN(5)*random.IntN(2) + random.IntN(100)/99*(random.IntN(3)-1)*5000
			input[i] = row{second: second, key: fmt.Sprint("k", random.IntN(9)), value: random.IntN(100) - 20, id: i}
		}
		together, singly := &rig{config: c}, &rig{config: c}
		for _, r := range []*rig{together, singly} {
			if err := r.run(func(f *feed) {
				if r == singly {
					f.op.runner = nil
				}
				f.send(stream.NewNumbering(), frame.Meta{}, input...)
			}); err != nil {
				t.Fatal(err)
			}
		}
		if !slices.Equal(together.windows, singly.windows) || !slices.Equal(together.rejects, singly.rejects) {
			t.Fatalf("%s\n got %q, late %q\nwant %q, late %q", c.describe(), together.windows, together.rejects, singly.windows, singly.rejects)
		}
	})
}

// drawKey returns a key of any kind as JSON. Equal numbers are spelt in several ways, and texts start alike.
func drawKey(random *rand.Rand) string {
	n := random.IntN(4000)
	switch random.IntN(10) {
	case 0:
		return fmt.Sprint(n - 2000)
	case 1:
		return fmt.Sprintf("%d.%d", n-2000, n%2*5)
	case 2:
		return fmt.Sprintf("%de%d", n%40-20, n%21)
	case 3:
		return []string{"null", "true", "false", `""`, "[1]", "9223372036854775807", "9223372036854775808", "-9223372036854775808"}[n%8]
	case 4:
		return `"` + strings.Repeat(`\u0000`, n%40) + strings.Repeat(`\u0001`, n%3) + `"`
	case 5:
		return fmt.Sprintf(`"%s%d"`, strings.Repeat("long", 140), n)
	case 6: // The gists of these two have the same text.
		return []string{`"abcdefgh"`, "7523094288207667809"}[n%2]
	}
	return fmt.Sprintf(`"%s%d"`, strings.Repeat("k", random.IntN(4)*6), n)
}

// A large table is searched, sorted and written in ways of its own.
func TestManyKeysOfAllKinds(t *testing.T) {
	type group struct {
		spelling string
		count    int
		sum      big.Rat
	}
	random, groups := rand.New(rand.NewPCG(3, 4)), map[string]*group{}
	var lines []byte
	for i := range 120_000 {
		key, term := drawKey(random), fmt.Sprintf("%d.%02d", random.IntN(2000)-500, random.IntN(100))
		switch random.IntN(50) {
		case 0:
			term = fmt.Sprintf("%d.00005", random.IntN(9))
		case 1:
			term = fmt.Sprint(random.Int64N(3e9))
		}
		if i%3 == 0 {
			key = `"the commonest"`
		}
		v, _ := value.ParseJSON([]byte(key))
		id := string(v.AppendKey(nil))
		if groups[id] == nil {
			groups[id] = &group{spelling: key}
		}
		groups[id].count++
		groups[id].sum.Add(&groups[id].sum, exacttest.Rat(exacttest.Number(term)))
		lines = fmt.Appendf(lines, `{"k":%s,"v":%s}`+"\n", key, []string{term, `"` + term + `"`}[i%2])
	}
	var want []string
	for _, id := range slices.Sorted(maps.Keys(groups)) {
		g := groups[id]
		sum, _ := g.sum.Float64()
		want = append(want, fmt.Sprintf(`{"k":%s,"n":%d,"sum":%s}`+"\n", g.spelling, g.count, value.OfFloat(sum)))
	}
	for _, c := range []struct {
		columns string
		budget  int
	}{{"n=count(), sum=sum(v)", 0}, {"n=count() + 0, sum=sum(v)", 0}, {"n=count(), sum=sum(v)", 1 << 20}} {
		r := &rig{config: Config{Key: byK, Agg: agg(c.columns)}, budget: c.budget}
		if err := r.run(func(f *feed) {
			records := frame.Lines(lines)
			f.do(f.Sink.Header(&frame.Header{Format: record.JSONL().JSON()}))
			f.do(f.Sink.Batch(&frame.Batch{Meta: frame.Meta{Place: stream.NewNumbering().Place(records.Count)}, Records: records}))
		}); err != nil || len(r.windows) != 1 {
			t.Fatalf("%+v: %d windows, %v", c, len(r.windows), err)
		}
		got := slices.Collect(strings.Lines(r.windows[0].Text))
		if len(got) != len(want) {
			t.Fatalf("%+v: got %d rows, want %d", c, len(got), len(want))
		}
		for i := range got {
			if got[i] != want[i] {
				t.Fatalf("%+v: row %d is %s, and should be %s", c, i, got[i], want[i])
			}
		}
	}
}
