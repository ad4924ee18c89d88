package window

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record/expr"
	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/stage/window/hold"
	"shellstreaming/internal/stream"
)

func agg(text string) []expr.Named {
	columns, _ := expr.ParseAggregates(text)
	return columns
}

// everySort has an aggregate for each sort of accumulator.
var everySort = agg("N=count(), Positive=count_if(v > 0), Sum=sum(v), Min=min(id), Max=max(v), First=first(id), Last=last(id), " +
	"Median=median(v), Distinct=count_distinct(v)")

// answer is a row of everySort.
type answer struct {
	K                                    string
	N, Positive, Sum, Min, Max, Distinct int
	First, Last                          string
	Median                               float64
}

// answerOf works out the row of a window from its records.
func answerOf(w result) (a answer) {
	var rows []row
	var values []int
	for line := range strings.Lines(w.Text) {
		var r row
		_, _ = fmt.Sscan(line, &r.second, &r.key, &r.value, &r.id)
		rows, values = append(rows, r), append(values, r.value)
		a.Sum += r.value
		if r.value > 0 {
			a.Positive++
		}
	}
	slices.SortFunc(rows, func(a, b row) int { return a.id - b.id })
	a.K, a.N, a.Min = w.Key, len(rows), rows[0].id
	slices.SortStableFunc(rows, func(a, b row) int { return a.second - b.second })
	a.First, a.Last = strconv.Itoa(rows[0].id), strconv.Itoa(rows[a.N-1].id)
	slices.Sort(values)
	a.Max, a.Median = values[a.N-1], float64(values[(a.N-1)/2]+values[a.N/2])/2
	a.Distinct = len(slices.Compact(values))
	return a
}

func answersIn(windows []result) (answers []answer, err error) {
	for _, w := range windows {
		for line := range strings.Lines(w.Text) {
			var a answer
			if err := json.Unmarshal([]byte(line), &a); err != nil {
				return nil, err
			}
			answers = append(answers, a)
		}
	}
	return answers, nil
}

// Whatever the batches, the restarts and the memory, aggregates must be those of the records that a window would hold.
func TestAggregatesAreThoseOfHeldRecords(t *testing.T) {
	for range 4 {
		rapid.Check(t, func(t *rapid.T) {
			c, input := drawConfig(t), drawRows(t)
			if rapid.Bool().Draw(t, "fine") && c.Size.Span > 0 && c.Slide.Span > 0 {
				c.Size.Span, c.Slide.Span = 3*c.Size.Span, time.Second
			}
			c.Sort, c.Closed = nil, rapid.Bool().Draw(t, "closed")
			held := play(t, c, input)
			var want []answer
			for _, w := range held.windows {
				want = append(want, answerOf(w))
			}
			c.Agg = everySort
			aggregated := play(t, c, input)
			got, err := answersIn(aggregated.windows)
			// Without keys, a single window has a row even if it is empty.
			if c.empty() == engine.EveryEmpty && len(want) == 0 {
				got = slices.DeleteFunc(got, func(a answer) bool { return a == answer{} })
			}
			if err != nil || !slices.Equal(got, want) || !slices.Equal(aggregated.rejects, held.rejects) {
				t.Fatalf("%s: %v\n got %v, late %q\nwant %v, late %q", c.describe(), err, got, aggregated.rejects, want, held.rejects)
			}
		})
	}
}

func TestEmptySpansAndRanksSurviveRestartsAndSpills(t *testing.T) {
	for range 2 {
		rapid.Check(t, func(t *rapid.T) {
			c, input := drawConfig(t), drawRows(t)
			c.Gap, c.Timeout, c.Agg, c.Empty = 0, 0, everySort, true
			c.Size.Count, c.Size.Span = 0, time.Duration(rapid.IntRange(1, 8).Draw(t, "seconds"))*time.Second
			c.Slide.Count, c.Slide.Span = 0, time.Duration(rapid.IntRange(1, 4).Draw(t, "step"))*time.Second
			c.Sort, c.Top = []hold.SortField{{Name: "Sum", Desc: true}}, rapid.IntRange(0, 3).Draw(t, "top")
			plain := &rig{config: c}
			if err := plain.run(func(f *feed) { f.send(stream.NewNumbering(), frame.Meta{}, input...) }); err != nil {
				t.Fatal(err)
			}
			if got := play(t, c, input); !slices.Equal(got.windows, plain.windows) {
				t.Fatalf("%s\n got %q\nwant %q", c.describe(), got.windows, plain.windows)
			}
		})
	}
}

// With tables that spill all the time, the note must still follow the keys and not the records.
func TestANoteDoesNotGrowWithTheRecords(t *testing.T) {
	size := func(budget, keys, keyLength, rounds int) int {
		r := &rig{config: Config{Key: byK, Agg: agg("count(), sum(v), p50(v)")}, budget: budget}
		rows := make([]row, keys)
		for i := range rows {
			rows[i] = row{key: fmt.Sprint(strings.Repeat("k", keyLength), i), value: 1}
		}
		if err := r.run(func(f *feed) {
			source := stream.NewNumbering()
			for range rounds {
				f.send(source, flowing, rows...)
			}
			f.stop()
		}); err != nil {
			t.Fatal(err)
		}
		return len(r.notes[noteKey])
	}
	for _, c := range []struct{ budget, keys, keyLength, rounds int }{{16 << 10, 300, 3, 200}, {256 << 10, 100, 2000, 35}} {
		if few, many := size(c.budget, c.keys, c.keyLength, 1), size(c.budget, c.keys, c.keyLength, c.rounds); many > 15*few {
			t.Errorf("%+v: the note has %d bytes after one record for each key, and %d after all", c, few, many)
		}
	}
}

// A checkpoint stores only what has changed in a note, so a draft must leave the note as it is.
func TestADraftLeavesTheNoteAlone(t *testing.T) {
	r := &rig{config: Config{Agg: everySort, Refresh: time.Second}}
	rows := make([]row, 100)
	for i := range rows {
		rows[i] = row{key: "a", value: i * 37 % 100}
	}
	var before, after strings.Builder
	if err := r.run(func(f *feed) {
		f.send(stream.NewNumbering(), flowing, rows...)
		_, err := f.op.Note(&before)
		f.do(err)
		f.do(f.op.engine.Draft(f.op.watermark))
		_, err = f.op.Note(&after)
		f.do(err)
	}); err != nil {
		t.Fatal(err)
	}
	if before.String() != after.String() {
		t.Error("the note differs after a draft")
	}
}

// counts returns the column n of all rows so far, with a bar between windows.
func (c *capture) counts() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var windows []string
	for _, w := range c.windows {
		answers, _ := answersIn([]result{w})
		var rows []string
		for _, a := range answers {
			rows = append(rows, fmt.Sprint(a.K, a.N))
		}
		windows = append(windows, strings.Join(rows, " "))
	}
	return strings.Join(windows, "|")
}

// live runs a script with a fake clock. Each step sends its rows, waits, and names all the rows that must have come by then.
func live(t *testing.T, c Config, steps ...step) (r *rig) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r = &rig{config: c, timer: true}
		if err := r.run(func(f *feed) {
			source := stream.NewNumbering()
			for i, s := range steps {
				f.send(source, frame.Meta{Waited: time.Millisecond}, s.rows...)
				time.Sleep(s.wait)
				synctest.Wait()
				if got := f.counts(); got != s.want {
					t.Errorf("%s, step %d: got %q, want %q", c.describe(), i, got, s.want)
				}
			}
		}); err != nil {
			t.Error(err)
		}
	})
	return r
}

type step struct {
	rows []row
	wait time.Duration
	want string
}

var (
	countAsN = agg("n=count()")
	aab      = []row{{key: "a"}, {key: "a"}, {key: "b"}}
)

func TestEmptySpansComeOnASilentInput(t *testing.T) {
	c := Config{Size: engine.Extent{Span: 10 * time.Second}, Agg: countAsN, Empty: true}
	live(t, c, step{nil, 25 * time.Second, "0|0"}, step{aab, 20 * time.Second, "0|0|3|0"})
	c.Key = byK
	live(t, c, step{nil, 25 * time.Second, ""}, step{aab, 10 * time.Second, "a2 b1"}, step{aab[2:], time.Minute, "a2 b1|a0 b1|b0"})
}

func TestRefreshShowsTheRowsSoFar(t *testing.T) {
	const every = 4 * time.Second
	c := Config{Key: byK, Agg: countAsN, Refresh: every}
	first, second := step{aab, 2 * time.Second, "a2 b1"}, step{aab[2:], every, "a2 b1|a2 b2"}
	live(t, c, first, second)
	for _, size := range []engine.Extent{{Span: time.Minute}, {Span: time.Hour}} {
		c.Size, c.Slide = size, engine.Extent{Span: time.Minute}
		live(t, c, first, second)
	}
	// Windows with bounds of their own come in the order of their ends.
	first.want, second.want = "b1|a2", "b1|a2|a2|b2"
	for _, slide := range []engine.Extent{{Count: 5}, {Span: time.Minute}} {
		c.Size, c.Slide = engine.Extent{Count: 5}, slide
		live(t, c, first, second)
	}
	// When the last session has closed, one empty draft says that none is open.
	c.Size, c.Slide, c.Gap = engine.Extent{}, engine.Extent{}, 3*time.Second
	live(t, c, step{aab, 2 * time.Second, "a2|b1"}, step{nil, time.Minute, "a2|b1|a2|b1|"})
}

func TestLatenessIsExplainedOnce(t *testing.T) {
	c := Config{Time: "t", Size: engine.Extent{Span: 10 * time.Second}, Lateness: time.Minute, Agg: countAsN}
	if r := live(t, c, step{at(1, 2), time.Minute, ""}); len(r.warnings) > 0 {
		t.Errorf("a window that has not ended gave %q", r.warnings)
	}
	r := live(t, c, step{at(1, 2, 11), time.Minute, ""}, step{at(71), time.Minute, "2"})
	if len(r.warnings) != 1 || !strings.Contains(r.warnings[0], "stays open for 1m") {
		t.Errorf("got %q, want one word about --lateness", r.warnings)
	}
	c.Size, c.Gap = engine.Extent{}, 10*time.Second
	if r := live(t, c, step{at(1, 9, 17), time.Minute, ""}); len(r.warnings) > 0 {
		t.Errorf("a session that goes on gave %q", r.warnings)
	}
	if r := live(t, c, step{at(1, 9, 20), time.Minute, ""}); len(r.warnings) != 1 {
		t.Errorf("a session that has ended gave %q, want one word about --lateness", r.warnings)
	}
}

// The notes in testdata/v3 were taken after sampleRows, with a budget that made some groups spill.
func samplesOfVersion3() map[string]Config {
	all := map[string]Config{"held": samples["spans"]}
	for name, c := range samples {
		c.Agg, c.Sort, c.Empty = slices.Concat(everySort, agg("stddev(v / 10)")), nil, name == "spans"
		all[name] = c
	}
	mixed := all["spans"]
	mixed.Size, mixed.Empty = engine.Extent{Count: 2}, false
	all["mixed"] = mixed
	return all
}

func readVersion3(t testing.TB, name string) []byte {
	note, err := os.ReadFile(filepath.Join("testdata", "v3", name+".note"))
	if err != nil {
		t.Fatal(err)
	}
	return note
}

func TestNotesOfVersion3Open(t *testing.T) {
	for name, c := range samplesOfVersion3() {
		expectToGoOn(t, name, c, readVersion3(t, name))
	}
}

func FuzzNoteOfAggregates(f *testing.F) {
	configs := samplesOfVersion3()
	for name := range configs {
		f.Add(name, readVersion3(f, name))
	}
	f.Fuzz(func(t *testing.T, name string, note []byte) {
		if c, ok := configs[name]; ok {
			// A damaged time could ask for millions of empty spans, so the run ends with its windows kept.
			r := &rig{config: c, budget: 4096}
			r.notes = map[string][]byte{noteKey: note}
			err := r.run(func(f *feed) {
				f.do(f.op.engine.Draft(f.op.watermark))
				f.stop()
			})
			if again := r.notes[noteKey]; err == nil && len(again) == 0 {
				t.Error("a note that was taken was not written again")
			}
		}
	})
}
