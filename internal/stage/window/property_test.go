package window

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record/keys"
	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/stage/window/hold"
	"shellstreaming/internal/stream"
)

// want is a window of the reference implementation, which holds everything in memory and works in seconds.
type want struct {
	start, end int
	counted    bool
	// nudge moves both bounds on.
	nudge time.Duration
	key   string
	rows  []row
}

func seconds(d time.Duration) int { return int(d / time.Second) }

func keyOf(c *Config, r row) string {
	if c.Key == nil {
		return ""
	}
	return r.key
}

func byEnd(a, b *want) int { return cmp.Or(cmp.Compare(a.end, b.end), cmp.Compare(a.key, b.key)) }

// watermarks returns the watermark that each row meets. Only the step to the first row is a jump.
func watermarks(c *Config, rows []row) []int {
	const jumpWitnesses = 2
	marks, newest := make([]int, len(rows)), -1<<30
	for i, r := range rows {
		marks[i] = newest - seconds(c.Lateness)
		if i < jumpWitnesses {
			marks[i] = -1 << 30
		}
		newest = max(newest, r.second)
	}
	return marks
}

func inRange(c *Config, r row) bool {
	t := noon.Add(time.Duration(r.second) * time.Second)
	return (c.Since == nil || !t.Before(*c.Since)) && (c.Until == nil || !t.After(*c.Until))
}

func floorTo(second, step int) int {
	return second - int((noon.Unix()+int64(second))%int64(step))
}

func referenceSpans(c *Config, rows []row) (windows []*want, late []row) {
	size, slide, marks := seconds(c.Size.Span), seconds(c.Slide.Span), watermarks(c, rows)
	for i, r := range rows {
		var starts []int
		for start := floorTo(r.second, slide); inRange(c, r) && start+size > r.second; start -= slide {
			starts = append(starts, start)
		}
		if len(starts) > 0 && slices.Min(starts)+size <= marks[i] {
			late = append(late, r)
			continue
		}
		for _, start := range starts {
			k := slices.IndexFunc(windows, func(w *want) bool { return w.start == start && w.key == keyOf(c, r) })
			if k < 0 {
				k, windows = len(windows), append(windows, &want{start: start, end: start + size, key: keyOf(c, r)})
			}
			windows[k].rows = append(windows[k].rows, r)
		}
	}
	slices.SortFunc(windows, byEnd)
	return windows, late
}

func referenceSessions(c *Config, rows []row) (windows []*want, late []row) {
	marks := watermarks(c, rows)
	for i, r := range rows {
		if !inRange(c, r) {
			continue
		}
		merged := &want{start: r.second, end: r.second + seconds(c.Gap), key: keyOf(c, r), rows: []row{r}}
		if r.second < marks[i] && !slices.ContainsFunc(windows, func(w *want) bool {
			return w.key == merged.key && w.end > marks[i] && w.start <= r.second
		}) {
			late = append(late, r)
			continue
		}
		windows = append(slices.DeleteFunc(windows, func(w *want) bool {
			if w.key != merged.key || w.end <= r.second || w.start >= r.second+seconds(c.Gap) {
				return false
			}
			merged.start, merged.end, merged.rows = min(merged.start, w.start), max(merged.end, w.end), append(merged.rows, w.rows...)
			return true
		}), merged)
		slices.SortFunc(merged.rows, func(a, b row) int { return a.id - b.id })
	}
	slices.SortFunc(windows, byEnd)
	return windows, late
}

// referenceCounts returns the windows of one key, whose rows are in the order in which they count.
func referenceCounts(c *Config, rows []row) (windows []*want) {
	size, slide, covered := int(c.Size.Count), int(c.Slide.Count), 0
	emit := func(start, end int) {
		if end > covered {
			windows, covered = append(windows, &want{start: start, end: end, counted: true, rows: rows[start:end]}), end
		}
	}
	switch {
	case c.Size.Span > 0:
		for end := slide; end < len(rows)+slide; end += slide {
			held := slices.Clone(rows[:min(end, len(rows))])
			last := held[len(held)-1].second
			start := last - seconds(c.Size.Span)
			windows = append(windows, &want{start: start, end: last, nudge: 1, rows: slices.DeleteFunc(held, func(r row) bool { return r.second <= start })})
		}
	case c.Slide.Span > 0:
		step := seconds(c.Slide.Span)
		for i, r := range rows {
			if i+1 == len(rows) || floorTo(rows[i+1].second, step) > floorTo(r.second, step) {
				emit(max(0, i+1-size), i+1)
			}
		}
	default:
		for start := 0; start < len(rows); {
			end := start + 1
			for end < min(start+size, len(rows)) && (c.Timeout == 0 || rows[end].second < rows[start].second+seconds(c.Timeout)) {
				end++
			}
			emit(start, end)
			if end-start == size {
				start += slide
			} else {
				start = min(start+slide, end)
			}
		}
	}
	return windows
}

// reference returns what must come out, and whether it must come in that order across keys.
func reference(c *Config, rows []row) (windows []*want, late []row, ordered bool) {
	switch {
	case c.Gap > 0:
		windows, late = referenceSessions(c, rows)
		return windows, late, true
	case c.Size.Span > 0 && c.Slide.Span > 0:
		windows, late = referenceSpans(c, rows)
		return windows, late, true
	}
	rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !inRange(c, r) })
	if c.Size.Given() && c.timed() {
		slices.SortStableFunc(rows, func(a, b row) int { return a.second - b.second })
	}
	keys := map[string][]row{}
	for _, r := range rows {
		keys[keyOf(c, r)] = append(keys[keyOf(c, r)], r)
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		own := []*want{{end: len(rows), counted: true, rows: keys[key]}}
		if c.Size.Given() {
			own = referenceCounts(c, keys[key])
		} else if c.ranged() {
			own = []*want{{start: seconds(c.Since.Sub(noon)), end: seconds(c.Until.Sub(noon)), rows: keys[key]}}
		}
		for _, w := range own {
			w.key, windows = key, append(windows, w)
		}
	}
	return windows, nil, !c.Size.Given()
}

func (w *want) result(c *Config) result {
	rows := slices.Clone(w.rows)
	for _, s := range slices.Backward(c.Sort) {
		slices.SortStableFunc(rows, func(a, b row) int {
			if s.Desc {
				a, b = b, a
			}
			if s.Name == "k" {
				return cmp.Compare(a.key, b.key)
			}
			return a.value - b.value
		})
	}
	bound := func(n int) string {
		if w.counted {
			return strconv.Itoa(n)
		}
		return noon.Add(time.Duration(n)*time.Second + w.nudge).Format(time.RFC3339Nano)
	}
	return result{bound(w.start), bound(w.end), w.key, text(rows)}
}

func drawConfig(t *rapid.T) Config {
	span := func(label string, least, most int) time.Duration {
		return time.Duration(rapid.IntRange(least, most).Draw(t, label)) * time.Second
	}
	extent := func(label string) engine.Extent {
		if rapid.Bool().Draw(t, label+" is a count") {
			return engine.Extent{Count: rapid.Int64Range(1, 7).Draw(t, label)}
		}
		return engine.Extent{Span: span(label, 1, 20)}
	}
	c := Config{Time: "t", Lateness: span("lateness", 0, 15), Key: rapid.SampledFrom([]*keys.List{nil, byK}).Draw(t, "key")}
	c.Sort = rapid.SliceOfN(rapid.SampledFrom([]hold.SortField{{Name: "v"}, {Name: "v", Desc: true}, {Name: "k"}, {Name: "k", Desc: true}}), 0, 2).Draw(t, "sort")
	switch rapid.IntRange(0, 7).Draw(t, "kind") {
	case 0:
		c.Sort = append(c.Sort, hold.SortField{Name: "v"})
	case 1, 2:
		c.Gap = span("gap", 1, 10)
	case 3:
		c.Size = extent("size")
		c.Slide = c.Size
	default:
		c.Size, c.Slide = extent("size"), extent("slide")
	}
	if c.Size.Count > 0 && c.Slide.Count > 0 {
		c.Timeout = span("timeout", 0, 10)
	}
	if rapid.IntRange(0, 3).Draw(t, "range") == 0 {
		since := noon.Add(span("since", 0, 30))
		until := since.Add(span("until", 0, 100))
		c.Since, c.Until = &since, &until
	}
	return c
}

func drawRows(t *rapid.T) []row {
	now := 0
	rows := make([]row, rapid.IntRange(0, 60).Draw(t, "rows"))
	for i := range rows {
		now += rapid.IntRange(0, 6).Draw(t, "step")
		rows[i] = row{
			second: now - rapid.IntRange(0, 12).Draw(t, "delay"),
			key:    rapid.SampledFrom([]string{"a", "b", "a-key-that-is-longer-than-16-x", "a-key-that-is-longer-than-16-y"}).Draw(t, "k"),
			value:  rapid.IntRange(-2, 2).Draw(t, "v"), id: i,
		}
	}
	return rows
}

// play sends rows in random batches, with a random memory budget, and restarts from a note at random.
func play(t *rapid.T, c Config, rows []row) *rig {
	source := stream.NewNumbering()
	r := &rig{config: c, lanes: []*stream.Numbering{source}, budget: rapid.SampledFrom([]int{1, 400, 100_000}).Draw(t, "budget")}
	if c.Agg != nil {
		r.budget += 3000 // a table of a few groups needs that much
	}
	// The operator runs in a goroutine of its own, where nothing can be drawn.
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	for done := false; !done; source.Resume() {
		var op *operator
		err := r.run(func(f *feed) {
			for op = f.op; len(rows) > 0; {
				n := random.IntN(min(len(rows), 12) + 1)
				f.send(source, frame.Meta{}, rows[:n]...)
				rows = rows[n:]
				if n > 0 && random.IntN(4) == 0 {
					f.stop()
					return
				}
			}
			f.send(source, frame.Meta{Last: true, InputDone: true})
			done = true
		})
		if err != nil {
			t.Fatal(err)
		}
		if done && (op.Holding() || !op.store.Empty() && !c.Empty) {
			t.Fatalf("at the end, Holding is %v and Empty is %v", op.Holding(), op.store.Empty())
		}
	}
	return r
}

func TestWindowsEqualTheReference(t *testing.T) {
	for range 10 {
		rapid.Check(t, func(t *rapid.T) {
			c, rows := drawConfig(t), drawRows(t)
			if c.Gap == 0 && (c.Size.Span == 0 || c.Slide.Span == 0) {
				// The reference of counts and ranges knows no lateness.
				c.Lateness += 12 * time.Second
			}
			windows, late, ordered := reference(&c, rows)
			var expected []result
			for _, w := range windows {
				expected = append(expected, w.result(&c))
			}
			r := play(t, c, rows)
			if !ordered {
				slices.SortStableFunc(r.windows, func(a, b result) int { return cmp.Compare(a.Key, b.Key) })
			}
			if !slices.Equal(r.windows, expected) {
				t.Fatalf("%s\n got %q\nwant %q", c.describe(), r.windows, expected)
			}
			if strings.Join(r.rejects, "") != text(late) {
				t.Fatalf("%s\nlate %q\nwant %q", c.describe(), r.rejects, late)
			}
		})
	}
}

func TestBatchesAndRestartsChangeNothing(t *testing.T) {
	for range 5 {
		rapid.Check(t, func(t *rapid.T) {
			c, rows := drawConfig(t), drawRows(t)
			for i := range rows {
				rows[i].second += rapid.SampledFrom([]int{0, 0, 0, 0, 0, 4000, -4000, 1e9}).Draw(t, "jump")
			}
			a, b := play(t, c, rows), play(t, c, rows)
			if !slices.Equal(a.windows, b.windows) || !slices.Equal(a.rejects, b.rejects) {
				t.Fatalf("%s\none run %q, late %q\nanother %q, late %q", c.describe(), a.windows, a.rejects, b.windows, b.rejects)
			}
		})
	}
}

func TestOvertakingMakesNothingLate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		type batch struct {
			frame.Meta
			rows []row
		}
		r := &rig{config: Config{Time: "t", Size: engine.Extent{Span: 10 * time.Second}, Lateness: 12 * time.Second, Sort: []hold.SortField{{Name: "line"}}}, budget: 4096}
		var batches []batch
		for range rapid.IntRange(1, 3).Draw(t, "sources") {
			source := stream.NewNumbering()
			r.lanes = append(r.lanes, source)
			for rows := range slices.Chunk(drawRows(t), rapid.IntRange(1, 9).Draw(t, "batch")) {
				batches = append(batches, batch{frame.Meta{Place: source.Place(len(rows))}, rows})
			}
			batches = append(batches, batch{Meta: frame.Meta{Place: source.Place(0), Last: true, InputDone: true}})
		}
		run := func(batches []batch) []result {
			r.capture = capture{}
			if err := r.run(func(f *feed) {
				for _, b := range batches {
					f.sendAt(b.Meta, b.rows...)
				}
			}); err != nil || len(r.rejects) > 0 {
				t.Fatalf("%v; late: %q", err, r.rejects)
			}
			return r.windows
		}
		if expected, got := run(batches), run(rapid.Permutation(batches).Draw(t, "order")); !slices.Equal(got, expected) {
			t.Fatalf("got %q\nwant %q", got, expected)
		}
	})
}
