package window

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/stream"
)

// Memory for the records that are held, and for those of a window that is being sorted.
const (
	storeBudget = 32 << 20
	sortBudget  = 24 << 20
)

// MemoryLimit is the heap that an operator with this configuration is made to fit in.
func (c *Config) MemoryLimit() int64 {
	return 210<<20 + int64(max(c.MaxWindows-DefaultMaxWindows, 0))*500
}

// operator is the stream.Sink that makes windows, and the stream.Keeper of their state.
type operator struct {
	config *Config
	stage  *stream.Stage
	now    func() int64
	// since and until are the range of times to keep.
	since, until int64
	// byEvent and byArrival say which time closes windows, if any does.
	byEvent, byArrival bool

	// mu keeps the timer out while the input is served.
	mu        sync.Mutex
	store     *store
	engine    engine
	out       output
	progress  progress
	picker    *picker
	entry     entry
	seq       uint64
	watermark int64

	late, skipped *atomic.Int64
	warnedRange   bool
	// live says that the source has waited for input.
	live bool
	timer
}

// New returns the operator that groups records as c says. c must pass Check.
func New(stage *stream.Stage, c Config) stream.Operator {
	return func(out stream.Sink) (stream.Sink, error) {
		w := newOperator(stage, c, out, storeBudget, sortBudget)
		w.startTimer()
		return w, nil
	}
}

func newOperator(stage *stream.Stage, c Config, out stream.Sink, storeBudget, sortBudget int) *operator {
	c.Slide = cmp.Or(c.Slide, c.Size)
	c.Zone = cmp.Or(c.Zone, time.UTC)
	w := &operator{
		config: &c, stage: stage, store: newStore(storeBudget), watermark: unknown,
		now:     func() int64 { return time.Now().Truncate(time.Millisecond).UnixNano() },
		byEvent: c.timed() && c.Time != "", byArrival: c.timed() && c.Time == "",
	}
	w.since, w.until = c.bounds()
	w.out = output{
		config: &c, stage: stage, to: out, numbering: stage.Originate(), store: w.store,
		sorter: &sorter{budget: sortBudget, disk: w.store.disk}, windows: stage.Counter("windows"),
	}
	open := stage.Counter("open_windows")
	w.late, w.skipped = stage.Counter("late"), stage.Counter("skipped")
	s := &shared{store: w.store, emit: w.out.emit, open: open, limit: cmp.Or(c.MaxWindows, DefaultMaxWindows), skipped: w.skipped}
	w.engine = newEngine(&c, s, &sorter{budget: sortBudget / 2, disk: w.store.disk})
	w.progress = progress{
		Origins: map[string]*origin{}, Newest: unknown,
		field: c.Time, now: w.now, near: int64(max(jump, c.Lateness)), idle: c.Idle, ordered: w.byEvent,
	}
	stage.Keep("windows", w)
	return w
}

// Header implements stream.Sink.
func (w *operator) Header(h *frame.Header) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(h.Format) > 0 && (w.picker == nil || !bytes.Equal(h.Format, w.picker.rows.Format().JSON())) {
		f, err := w.stage.Format(h)
		if err != nil {
			return err
		}
		p := newPicker(w.config, f)
		if p.missing != nil && w.picker == nil {
			return stream.Usage(p.missing)
		}
		w.picker = p
		if w.store.records == 0 {
			w.out.formats = formats{}
		}
	}
	if w.out.header == nil && h.Notes {
		w.hold()
	}
	var format *record.Format
	if w.picker != nil {
		format = w.picker.rows.Format()
	}
	if err := w.out.setHeader(h, format); err != nil {
		return err
	}
	w.progress.setHeader(h)
	return w.advanceBetween()
}

// Batch implements stream.Sink.
func (w *operator) Batch(b *frame.Batch) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.rearm()
	w.progress.begin(b)
	w.live = w.live || b.Quiet > 0
	if b.Records.Count > 0 {
		if err := w.take(b); err != nil {
			return err
		}
	}
	if b.More {
		return nil
	}
	w.progress.finish(b.Place)
	if err := w.advanceBetween(); err != nil {
		return err
	}
	// Records that are held would be late behind a window whose time had run on.
	if b.Quiet > 0 && !w.Holding() {
		if quiet := w.progress.quiet(); quiet > 0 {
			return w.out.signal(frame.Meta{InputDone: true, Quiet: quiet})
		}
	}
	return nil
}

// take places the records of one part of a batch.
func (w *operator) take(b *frame.Batch) (err error) {
	e := &w.entry
	e.format, err = w.out.formats.number(w.picker.rows.Format())
	if err != nil {
		return err
	}
	if w.config.Time == "" && (w.byArrival || w.config.ranged()) {
		if err := w.advance(w.now()); err != nil {
			return err
		}
		e.time = w.watermark
	}
	return w.picker.rows.Each(b, w.stage.RejectRow, func(row rows.Row) error {
		problem, err := w.place(e, row)
		if problem != nil {
			return row.Reject(problem)
		}
		return err
	})
}

// place gives one record to the engine, and lets its time pass. A problem makes it a reject.
func (w *operator) place(e *entry, row rows.Row) (problem, err error) {
	problem = w.picker.pick(e, row, &w.progress.clock.Trail)
	if problem != nil {
		return problem, nil
	}
	possible := earliest <= e.time && e.time < latest
	switch {
	case e.time < w.since || e.time > w.until:
		w.skip()
	case !possible:
		return fmt.Errorf("%s: the time is outside %s", w.config.Time, years), nil
	default:
		e.seq = w.seq
		w.seq++
		if err = w.engine.add(e, w.watermark); err != nil {
			if !errors.Is(err, errLate) {
				return nil, err
			}
			problem, err = w.tooLate(e.time), nil
		}
	}
	if w.byEvent && possible {
		err = w.advance(plus(w.progress.observe(e.time), -int64(w.config.Lateness)))
	}
	return problem, err
}

func (w *operator) skip() {
	w.skipped.Add(1)
	if w.config.Time == "" && !w.warnedRange {
		w.warnedRange = true
		w.stage.Warn("records are left out because they arrive outside --since and --until; to go by their own time, add --time FIELD")
	}
}

func (w *operator) tooLate(t int64) error {
	w.late.Add(1)
	c := w.config
	return fmt.Errorf("%s is too late for its window, as time has reached %s; raise --lateness, or for a file in any order put ss-window --sort %s first",
		formatTime(t, c.Zone), formatTime(plus(w.watermark, int64(c.Lateness)), c.Zone), c.Time)
}

// advance moves the watermark, which never goes back.
func (w *operator) advance(watermark int64) error {
	if watermark <= w.watermark {
		return nil
	}
	w.watermark = watermark
	if watermark < w.engine.due() {
		return nil
	}
	return w.engine.advance(watermark)
}

// advanceBetween lets event time pass as far as it can between two batches.
func (w *operator) advanceBetween() error {
	if !w.byEvent || w.progress.inBatch {
		return nil
	}
	return w.advance(plus(w.progress.time(), -int64(w.config.Lateness)))
}

// Mark implements stream.Sink.
func (w *operator) Mark(m *stream.Mark) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !m.Start {
		defer w.rearm()
	}
	if m.Drain {
		if err := w.engine.drain(); err != nil {
			return err
		}
	}
	return w.out.to.Mark(m)
}

// Flush implements stream.Sink.
func (w *operator) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.out.to.Flush()
}

// End implements stream.Sink.
func (w *operator) End(e frame.End) error {
	w.stopTimer()
	if e.Status == frame.Complete || e.Status == frame.Stopped && !e.Kept {
		if err := w.engine.drain(); err != nil {
			return err
		}
	}
	if e.Status == frame.Complete && w.out.header != nil {
		w.hint()
		if err := w.out.signal(frame.Meta{InputDone: true, Last: true}); err != nil {
			return err
		}
	}
	return w.out.to.End(e)
}
