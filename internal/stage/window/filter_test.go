package window

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record/keys"
	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/stream"
)

const seenKey = "1:ss-window:seen"

var changesOfV, _ = keys.ParseOption("--changes", "v")

// filterRig runs a filter, again and again if need be, each time from the last notes.
type filterRig struct {
	rig
	passed string
	metas  []frame.Meta
}

func (r *filterRig) Batch(b *frame.Batch) error {
	r.passed, r.metas = r.passed+string(b.Records.Data), append(r.metas, b.Meta)
	return nil
}

func (r *filterRig) run(script func(*feed)) error {
	return r.runWith(script, r, func(stage Stage, _ *feed, out stream.Sink) (stream.Sink, error) {
		filter := newFilter(stage, r.config, out, r.budget)
		if r.timer {
			filter.startTimer()
		}
		return filter, nil
	})
}

// filterModel keeps every record that it has taken, by key, and looks at all of them for each new one.
type filterModel struct {
	*Config
	taken map[string][]row
	// starts holds the number of the record with which each key's newest counted window began.
	starts map[string]int
}

// judge says whether r is in any window, whether it is the first in one, and whether it is late.
func (m *filterModel) judge(r row, watermark int) (inWindow, first, late bool) {
	key, size, slide := keyOf(m.Config, r), m.Size, m.Slide
	earlier := m.taken[key]
	noneIn := func(from, to int) bool {
		return !slices.ContainsFunc(earlier, func(e row) bool { return from <= e.second && e.second < to })
	}
	if (size.Span > 0) != (slide.Span > 0) {
		size = slide
	}
	switch {
	case m.Gap > 0:
		gap := seconds(m.Gap)
		return true, noneIn(r.second-gap+1, r.second+gap), r.second+gap <= watermark
	case size.Span > 0:
		for start := floorTo(r.second, seconds(slide.Span)); start+seconds(size.Span) > r.second; start -= seconds(slide.Span) {
			end := start + seconds(size.Span)
			inWindow, first, late = true, first || noneIn(start, end), end <= watermark
		}
		return inWindow, first, late
	case size.Count > 0:
		timeout := seconds(m.Timeout)
		if timeout > 0 && r.second+timeout <= watermark {
			return true, false, true
		}
		count := int64(len(earlier) - m.starts[key])
		timedOut := timeout > 0 && count > 0 && count < size.Count && earlier[m.starts[key]].second+timeout <= max(r.second, watermark)
		if count == slide.Count || timedOut {
			m.starts[key], count = len(earlier), 0
		}
		return count < size.Count, count == 0, false
	}
	return true, len(earlier) == 0, m.Until != nil && watermark > seconds(m.Until.Sub(noon))
}

func modelOfFilter(c *Config, rows []row) (passed, late []row) {
	m, last := filterModel{c, map[string][]row{}, map[string]int{}}, map[string]int{}
	for i, watermark := range watermarks(c, rows) {
		r, key := rows[i], keyOf(c, rows[i])
		if !inRange(c, r) {
			continue
		}
		inWindow, first, isLate := m.judge(r, watermark)
		if isLate {
			late = append(late, r)
			continue
		}
		m.taken[key] = append(m.taken[key], r)
		if !inWindow {
			continue
		}
		if first || c.Changes != nil && r.value != last[key] {
			passed = append(passed, r)
		}
		last[key] = r.value
	}
	return passed, late
}

func TestFiltersEqualTheModel(t *testing.T) {
	for range 10 {
		rapid.Check(t, func(t *rapid.T) {
			c, rows := drawConfig(t), drawRows(t)
			c.Sort, c.First = nil, rapid.Bool().Draw(t, "first")
			if !c.First {
				c.Changes = changesOfV
			}
			passed, late := modelOfFilter(&c, rows)
			source := stream.NewNumbering()
			r := &filterRig{rig: rig{config: c, lanes: []*stream.Numbering{source}, budget: rapid.SampledFrom([]int{1, 3000, 1 << 20}).Draw(t, "budget")}}
			random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
			var sent []frame.Meta
			for ; len(rows) > 0; source.Resume() {
				err := r.run(func(f *feed) {
					for more := true; more && len(rows) > 0; more = random.IntN(3) > 0 {
						n := random.IntN(min(len(rows), 12) + 1)
						m := frame.Meta{Place: source.Place(n), File: "log", Line: uint64(len(rows))}
						f.sendAt(m, rows[:n]...)
						rows, sent = rows[n:], append(sent, m)
					}
					f.mark(frame.Mark{Checkpoint: true, Drain: random.IntN(2) == 0})
				})
				if err != nil {
					t.Fatal(err)
				}
			}
			if r.passed != text(passed) || strings.Join(r.rejects, "") != text(late) {
				t.Fatalf("%s\n got %q, late %q\nwant %q, late %q", c.describe(), r.passed, r.rejects, text(passed), text(late))
			}
			if !slices.Equal(r.metas, sent) {
				t.Fatalf("the batches came out as %+v, not as %+v", r.metas, sent)
			}
		})
	}
}

// The windows themselves are the reference here, in a night when the clocks change.
func TestFirstPassesTheFirstRecordOfEachRealWindow(t *testing.T) {
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Skip(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		minutes := rapid.SampledFrom([]time.Duration{25, 60, 72, 80, 90, 120, 180, 420})
		c := Config{Time: "t", Key: byK, Zone: zone, Lateness: 48 * time.Hour}
		c.Size.Span, c.Slide.Span = minutes.Draw(t, "size")*time.Minute, minutes.Draw(t, "slide")*time.Minute
		change := rapid.SampledFrom([]time.Time{time.Date(2025, 3, 30, 1, 0, 0, 0, time.UTC), time.Date(2025, 10, 26, 1, 0, 0, 0, time.UTC)}).Draw(t, "night")
		rows := make([]row, 25)
		for i := range rows {
			rows[i] = row{second: seconds(change.Sub(noon)) + 60*rapid.IntRange(-400, 400).Draw(t, "minute"), key: "ab"[i%2 : i%2+1], id: i}
		}
		send := func(f *feed) { f.send(stream.NewNumbering(), flowing, rows...) }
		windows := &rig{config: c}
		c.First = true
		filter := &filterRig{rig: rig{config: c, budget: 1 << 20}}
		if err, filterErr := windows.run(send), filter.run(send); err != nil || filterErr != nil {
			t.Fatal(err, filterErr)
		}
		want := text(slices.DeleteFunc(rows, func(r row) bool {
			return !slices.ContainsFunc(windows.windows, func(w result) bool { return strings.HasPrefix(w.Text, r.String()) })
		}))
		if filter.passed != want {
			t.Fatalf("%s\n got %q\nwant %q", c.describe(), filter.passed, want)
		}
	})
}

func TestAFilterForgetsByTheClock(t *testing.T) {
	for name, c := range map[string]Config{
		"span":    {Size: engine.Extent{Span: time.Minute}},
		"gap":     {Gap: time.Minute},
		"timeout": {Size: engine.Extent{Count: 5}, Timeout: time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			c.First = true
			r, source := &filterRig{rig: rig{config: c, budget: 1 << 20, timer: true}}, stream.NewNumbering()
			err := r.run(func(f *feed) {
				for i, pause := range []time.Duration{0, 59 * time.Second, 61 * time.Second, time.Second} {
					time.Sleep(pause)
					f.send(source, flowing, at(i)...)
				}
				f.mark(frame.Mark{Checkpoint: true, Loose: true})
				if !r.declined {
					t.Errorf("%s: a checkpoint with no notes passed a key that is remembered", name)
				}
				time.Sleep(3 * time.Minute)
				f.mark(frame.Mark{Checkpoint: true, Loose: true})
			})
			if want := text(at(0, 2)); err != nil || r.passed != want || r.declined {
				t.Errorf("%s: got %q, %v, and declined is %v; want %q", name, r.passed, err, r.declined, want)
			}
		})
	}
}

// filterSamples are the configurations of the notes in testdata/seen. Each note was taken after sampleRows.
var filterSamples = map[string]Config{
	"repeats":  {First: true, Key: byK},
	"changes":  {Changes: changesOfV, Key: byK},
	"spans":    {Changes: changesOfV, Key: byK, Time: "t", Size: engine.Extent{Span: 20 * time.Second}, Slide: engine.Extent{Span: 10 * time.Second}},
	"sessions": {First: true, Key: byK, Time: "t", Gap: 5 * time.Second, Lateness: 10 * time.Second},
	"counts":   {First: true, Time: "t", Size: engine.Extent{Count: 3}, Slide: engine.Extent{Count: 3}, Timeout: time.Minute},
}

var laterRows = []row{{22, "a", 5, 5}, {23, "b", 4, 6}, {24, "c", 0, 7}, {25, "b", 1, 8}, {40, "a", 5, 9}}

func readFilterSample(t testing.TB, name string) []byte {
	note, err := os.ReadFile(filepath.Join("testdata", "seen", name+".note"))
	if err != nil {
		t.Fatal(err)
	}
	return note
}

func resumeFilter(c Config, note []byte) (passed string, err error) {
	r := &filterRig{rig: rig{config: c, budget: 4096}}
	r.notes = map[string][]byte{seenKey: note}
	err = r.run(func(f *feed) { f.send(stream.NewNumbering(), flowing, laterRows...) })
	return r.passed, err
}

func TestStoredNotesOfFiltersOpen(t *testing.T) {
	for name, c := range filterSamples {
		all, _ := modelOfFilter(&c, slices.Concat(sampleRows, laterRows))
		want := text(slices.DeleteFunc(all, func(r row) bool { return r.id < len(sampleRows) }))
		note := readFilterSample(t, name)
		if got, err := resumeFilter(c, note); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
		}
		for n := bytes.LastIndex(note, []byte("}}")); n < len(note); n++ {
			if _, err := resumeFilter(c, note[:n]); err == nil || !strings.Contains(err.Error(), "damaged") {
				t.Errorf("%s, cut to %d bytes: got %v", name, n, err)
			}
		}
	}
	_, err := resumeFilter(filterSamples["repeats"], readFilterSample(t, "changes"))
	if err == nil || !strings.Contains(err.Error(), "of ss-window --key k --changes v, not of ss-window --key k --first") {
		t.Errorf("a note of --changes gave --first %v", err)
	}
}

func FuzzNoteOfFilter(f *testing.F) {
	for name := range filterSamples {
		f.Add(name, readFilterSample(f, name))
	}
	f.Fuzz(func(t *testing.T, name string, note []byte) {
		if c, ok := filterSamples[name]; ok {
			if passed, err := resumeFilter(c, note); err != nil && passed != "" {
				t.Errorf("a note that was refused (%v) let records through", err)
			}
		}
	})
}
