// Package engine decides which windows a record is in, and when they close.
// It reads no clock, and leaves what a window contains to an implementation of [Contents].
package engine

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"shellstreaming/internal/stage/window/codec"
	"shellstreaming/internal/stage/window/eventtime"
)

// Engine places records in windows by one rule.
type Engine interface {
	// Add places a record, or returns ErrLate. The caller must have advanced the engine to the watermark.
	Add(r *Record, watermark int64) error
	// Due returns a time before which Advance has nothing to do.
	Due() int64
	// Advance closes the windows that end by the watermark, by end and then by key.
	Advance(watermark int64) error
	// Drain closes all windows. ended says that the input has ended, though even then more records may follow.
	Drain(ended bool) error
	// Draft emits the open windows as they are so far, and leaves them open.
	Draft(watermark int64) error
	// Holding reports whether any record is in an open window.
	Holding() bool
	Save(n *codec.Writer)
	Load(n *codec.Reader, watermark int64)
}

// ErrLate says that a window which the record belongs in has closed.
var ErrLate = errors.New("late")

// Extent is a number of records or a span of time. The zero Extent is neither.
type Extent struct {
	Count int64
	Span  time.Duration
}

// Given reports whether e is a count or a span.
func (e Extent) Given() bool { return e != Extent{} }

func (e Extent) String() string {
	if e.Span != 0 {
		return e.Span.String()
	}
	return fmt.Sprint(e.Count)
}

// Config chooses an engine. Most of its fields are the options of ss-window with the same names.
type Config struct {
	Size, Slide            Extent
	Timeout, Gap, Lateness time.Duration
	Zone                   *time.Location
	// Since and Until are eventtime.Unknown and eventtime.Never if they are not given.
	Since, Until int64
	// ByEvent says that the records' own times close windows, so that records may come out of order.
	ByEvent bool
	Empty   Empty
	// Closed says that a window which a drain cuts short is not emitted.
	Closed     bool
	MaxWindows int
	// Open counts the windows toward MaxWindows, and Skipped counts the records that fall between windows.
	Open, Skipped *atomic.Int64
}

// New returns the engine that c asks for.
func New[P, B any](c Config, contents Contents[P], backlog Backlog[B]) Engine {
	b := base[P]{ledger: &ledger{Config: c}, contents: contents}
	b.summaries, _ = contents.(Summaries[P])
	b.toucher, _ = contents.(Toucher[P])
	b.runs, _ = contents.(RunTaker[P])
	switch {
	case c.Gap > 0:
		return &sessions[P]{base: b}
	case !c.Size.Given() && c.Empty == EveryEmpty:
		return &whole[P]{base: b, owed: 1}
	case !c.Size.Given():
		return &whole[P]{base: b}
	case c.Size.Span > 0 && c.Slide.Span > 0:
		return newSpans(b, newGrid(c.Slide.Span, c.Zone), int64(c.Size.Span))
	}
	counts := &counts[P]{base: b}
	steps := newGrid(min(max(c.Lateness/4, 10*time.Millisecond), time.Hour), time.UTC)
	if c.Slide.Span > 0 {
		counts.grid = newGrid(c.Slide.Span, c.Zone)
		steps = counts.grid
	}
	if !c.ByEvent {
		return counts
	}
	r := &replayer[B]{Backlog: backlog, counts: counts}
	return &reorder[B]{newSpans(base[B]{ledger: b.ledger, contents: r}, steps, steps.step), r}
}

// present returns the time that the stream has reached at a watermark.
func (c *Config) present(watermark int64) int64 {
	if c.ByEvent {
		return min(eventtime.Plus(watermark, int64(c.Lateness)), eventtime.Latest)
	}
	return watermark
}

// ledger counts the open windows and their records. An engine that is made of two others has one ledger.
type ledger struct {
	Config
	records int64
	// cutShort says that the windows which close now do not do so by their own rule.
	cutShort bool
}

func (l *ledger) Holding() bool { return l.records > 0 }

// reserve counts n more windows as open.
func (l *ledger) reserve(n int) error {
	if l.Open.Add(int64(n)) > int64(l.MaxWindows) {
		return fmt.Errorf("more than %d windows are open at once; use fewer keys or longer windows, or raise --max-windows", l.MaxWindows)
	}
	return nil
}

func (l *ledger) release(n int) { l.Open.Add(int64(-n)) }

// base is the part that all engines have in common.
type base[P any] struct {
	*ledger
	contents Contents[P]
	// summaries is the contents again if they can sum up panes, and otherwise nil.
	summaries Summaries[P]
	// runs is the contents again if they may take runs.
	runs RunTaker[P]
	// These serve an Expecter. toucher is the contents again, or nil.
	toucher Toucher[P]
	fetched []*pane[P]
	touched int
	// window is reused for each window that closes.
	window Window[P]
}

// pane is a pane of the contents, with the number of its records.
type pane[P any] struct {
	contents P
	count    int64
}

// fill counts further records as being in p, and returns where they must go.
func (b *base[P]) fill(p *pane[P], count int64) *P {
	p.count += count
	b.records += count
	return &p.contents
}

func (b *base[P]) free(p *pane[P]) error {
	b.records -= p.count
	p.count = 0
	return b.contents.Free(&p.contents)
}

// dropOldest frees the first of the panes that s, which may be nil, sums up.
func (b *base[P]) dropOldest(p *pane[P], s *slider[P]) error {
	if err := s.dropOldest(b.contents); err != nil {
		return err
	}
	return b.free(p)
}

func (b *base[P]) loadPane(n *codec.Reader, p *pane[P]) {
	b.contents.Load(n, func(count, _ int64) *P { return b.fill(p, count) })
}

// newWindow returns a window with no panes yet. It is valid until the next call.
func (b *base[P]) newWindow(bounds Bounds, oneKey bool) *Window[P] {
	b.window = Window[P]{Bounds: bounds, OneKey: oneKey, Panes: b.window.Panes[:0], Since: eventtime.Unknown}
	return &b.window
}

// windowOf is like newWindow, for a window that consists of one pane.
func (b *base[P]) windowOf(p *pane[P], bounds Bounds, oneKey bool) *Window[P] {
	w := b.newWindow(bounds, oneKey)
	w.Panes = append(w.Panes, &p.contents)
	return w
}

// emit passes on a window that closes.
func (b *base[P]) emit(w *Window[P]) error {
	if b.cutShort && b.Closed {
		return nil
	}
	w.Partial = b.cutShort
	return b.contents.Emit(w)
}

func (b *base[P]) emitDraft(w *Window[P]) error {
	w.Partial, w.Draft = true, true
	return b.contents.Emit(w)
}

// closePane emits a window that consists of one pane, and frees the pane.
func (b *base[P]) closePane(p *pane[P], bounds Bounds, oneKey bool) error {
	if err := b.emit(b.windowOf(p, bounds, oneKey)); err != nil {
		return err
	}
	return b.free(p)
}
