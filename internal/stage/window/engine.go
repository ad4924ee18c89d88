package window

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// engine decides which windows an entry is in, and when they close. It reads no clock.
type engine interface {
	// add takes an entry, or returns errLate. All that the watermark closes has been closed.
	add(e *entry, watermark int64) error
	// due returns a time before which advance has nothing to do.
	due() int64
	// advance closes the windows that end by the watermark, by end and then by key.
	advance(watermark int64) error
	// drain closes all windows. More entries may follow.
	drain() error

	save(w *noteWriter)
	load(r *noteReader, watermark int64)
}

var errLate = errors.New("late")

// selection is what one window holds, or one window for each key.
type selection struct {
	bags []*bag
	// The first skip entries are left out, and so are those before since.
	skip, since int64
	// oneKey says that all entries have the same key.
	oneKey bool

	start, end int64
	counted    bool
}

// shared is what all engines work with.
type shared struct {
	*store
	emit func(*selection) error
	// open is how many windows count toward limit.
	open  *atomic.Int64
	limit int
	// skipped counts the records that belong in no window.
	skipped *atomic.Int64
}

// reserve counts n more windows as open.
func (s *shared) reserve(n int) error {
	if s.open.Add(int64(n)) > int64(s.limit) {
		return fmt.Errorf("more than %d windows are open at once; use fewer keys or longer windows, or raise --max-windows", s.limit)
	}
	return nil
}

func (s *shared) release(n int) { s.open.Add(int64(-n)) }

// keyWeight is how many further windows a key counts as, since a long one takes their memory.
func keyWeight(key string) int { return len(key) / 64 }

func newEngine(c *Config, s *shared, sorter *sorter) engine {
	switch {
	case c.Gap > 0:
		return &sessions{shared: s, gap: int64(c.Gap), keys: map[string]*sessionKey{}}
	case !c.Size.given():
		return newWhole(c, s)
	case c.Size.Span > 0 && c.Slide.Span > 0:
		return &spans{shared: s, grid: newGrid(c.Slide.Span, c.Zone), size: int64(c.Size.Span), close: s.emit}
	}
	counts := &counts{shared: s, size: c.Size, slide: c.Slide, timeout: int64(c.Timeout), keys: map[string]*tally{}}
	if c.Slide.Span > 0 {
		counts.grid = newGrid(c.Slide.Span, c.Zone)
	}
	if c.Time == "" || !c.timed() {
		return counts
	}
	steps := counts.grid
	if c.Slide.Span == 0 {
		steps = newGrid(min(max(c.Lateness/4, 10*time.Millisecond), time.Hour), time.UTC)
	}
	return newReorder(counts, steps, sorter)
}

// whole is the engine of one window: a range of time, or else the whole stream.
type whole struct {
	*shared
	// since and until are unknown and never if they are not given.
	since, until int64
	ranged       bool

	bag bag
	// first and last are the least and the greatest time in the bag; next is the number of the next record.
	first, last, next int64
}

func newWhole(c *Config, s *shared) *whole {
	w := &whole{shared: s, ranged: c.ranged()}
	w.since, w.until = c.bounds()
	return w
}

// bounds returns the range of times to keep, both ends included.
func (c *Config) bounds() (since, until int64) {
	since, until = unknown, never
	if c.Since != nil {
		since = c.Since.UnixNano()
	}
	if c.Until != nil {
		until = c.Until.UnixNano()
	}
	return since, until
}

func (w *whole) add(e *entry, watermark int64) error {
	if watermark > w.until {
		return errLate
	}
	if w.bag.count == 0 {
		w.first, w.last = e.time, e.time
	}
	w.first, w.last = min(w.first, e.time), max(w.last, e.time)
	w.next++
	return w.store.add(&w.bag, e)
}

func (w *whole) due() int64 {
	if w.bag.count == 0 {
		return never
	}
	return plus(w.until, 1)
}

func (w *whole) advance(watermark int64) error {
	if watermark <= w.until {
		return nil
	}
	return w.drain()
}

func (w *whole) drain() error {
	if w.bag.count == 0 {
		return nil
	}
	sel := selection{bags: []*bag{&w.bag}, since: unknown, start: w.since, end: w.until}
	if w.since == unknown {
		sel.start = w.first
	}
	if w.until == never {
		sel.end = w.last
	}
	if !w.ranged {
		sel.start, sel.end, sel.counted = w.next-w.bag.count, w.next, true
	}
	if err := w.emit(&sel); err != nil {
		return err
	}
	return w.free(&w.bag)
}

func (w *whole) save(n *noteWriter) {
	n.ints(w.first, w.last, w.next)
	n.bag(&w.bag)
}

func (w *whole) load(n *noteReader, _ int64) {
	n.ints(&w.first, &w.last, &w.next)
	n.bag(&w.bag)
}
