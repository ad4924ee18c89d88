package window

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/stage/window/aggregate"
	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/stage/window/eventtime"
	"shellstreaming/internal/stage/window/hold"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/stream/checkpoint"
)

// Stage is what the operator needs of a [stream.Stage].
type Stage interface {
	stream.RowStage
	Reject(r stream.Reject) error
	Warn(message string)
	Fail(err error)
	Context() context.Context
	Counter(name string) *atomic.Int64
	Keep(name string, k checkpoint.Keeper)
	Originate() *stream.Numbering
}

// operator is the stream.Sink that makes windows, and the checkpoint.Keeper of their state.
type operator struct {
	config *Config
	stage  Stage
	// since and until are the range of times to keep.
	since, until int64
	// byEvent and byArrival say which time closes windows, if any does.
	byEvent, byArrival bool
	// finished says that all of the input existed at the start, as files do that are read to their end.
	finished bool

	// mu keeps the timer out while the input is served.
	mu       sync.Mutex
	input    *fieldReader
	progress *eventtime.Progress
	engine   engine.Engine
	// runner is the engine if it takes runs, and otherwise nil.
	runner   engine.Runner
	contents contents
	// answers is the contents if they are aggregates, and otherwise nil.
	answers *aggregate.Contents
	// store numbers the formats and is the engine's backlog, whatever the kind of contents.
	store *hold.Store
	out   output
	// tile holds the rows that are being placed. They go to the engine as a run, or else one at a time as a record.
	tile      tile
	run       engine.Run
	record    engine.Record
	seq       uint64
	watermark int64

	open, late, skipped    *atomic.Int64
	explained, warnedRange bool
	// live says that the source has waited for input.
	live bool
	// drained says that this run has had a drain.
	drained bool
	timer
}

// New returns the operator that groups records as c says. c must pass Check.
func New(stage Stage, c Config) stream.Operator {
	return func(out stream.Sink) (stream.Sink, error) {
		if c.filters() {
			f := newFilter(stage, c, out, sieveBudget)
			f.startTimer()
			return f, nil
		}
		budget := storeBudget
		if c.Agg != nil {
			budget /= 2 // what the tables spill is seldom read again soon
		}
		w := newOperator(stage, c, out, hold.NewStore(budget, sortBudget))
		if c.Agg == nil {
			setContents(w, w.heldRecords())
		} else if err := w.useAggregates(tableBudget); err != nil {
			return nil, stream.Usage(err)
		}
		w.startTimer()
		return w, nil
	}
}

// newOperator returns an operator that still needs setContents.
func newOperator(stage Stage, c Config, out stream.Sink, store *hold.Store) *operator {
	c.Slide = cmp.Or(c.Slide, c.Size)
	c.Zone = cmp.Or(c.Zone, time.UTC)
	w := &operator{
		config: &c, stage: stage, store: store, watermark: eventtime.Unknown,
		byEvent: c.timed() && c.Time != "", byArrival: c.timed() && c.Time == "",
	}
	w.since, w.until = c.bounds()
	w.out = output{Stage: stage, config: &c, to: out, numbering: stage.Originate(), windows: stage.Counter("windows")}
	w.open, w.late, w.skipped = stage.Counter("open_windows"), stage.Counter("late"), stage.Counter("skipped")
	w.progress = eventtime.NewProgress(eventtime.Config{Field: c.Time, Lateness: c.Lateness, Idle: c.Idle, ByEvent: w.byEvent, Now: now})
	stage.Keep("windows", w)
	return w
}

func (w *operator) heldRecords() *hold.Records {
	w.store.OpenWindows = w.open
	return &hold.Records{Store: w.store, Out: &w.out, Sort: w.config.Sort, Keyed: w.config.Key != nil, Time: w.config.Time}
}

// setContents says what w's windows contain, and gives w its engine.
func setContents[P any](w *operator, kind contentsOf[P]) {
	c := w.config
	w.contents = kind
	w.engine = engine.New(engine.Config{
		Size: c.Size, Slide: c.Slide, Timeout: c.Timeout, Gap: c.Gap, Lateness: c.Lateness, Zone: c.Zone,
		Since: w.since, Until: w.until, ByEvent: w.byEvent, Empty: c.empty(), Closed: c.Closed,
		MaxWindows: cmp.Or(c.MaxWindows, DefaultMaxWindows), Open: w.open, Skipped: w.skipped,
	}, kind, w.store)
	w.runner = engine.RunnerOf(w.engine)
}

func now() int64 { return time.Now().Truncate(time.Millisecond).UnixNano() }

func (w *operator) Header(h *frame.Header) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.out.header == nil && h.Replay == frame.ReplayState {
		if err := w.config.checkState(!h.Notes); err != nil {
			return stream.Usage(err)
		}
	}
	if len(h.Format) > 0 && (w.input == nil || !bytes.Equal(h.Format, w.input.rows.Format().JSON())) {
		f, err := w.stage.Format(h)
		if err != nil {
			return err
		}
		in := w.newFieldReader(f)
		if in.missing != nil && w.input == nil {
			return stream.Usage(w.config.explainMissing(in.missing))
		}
		w.input = in
		if w.store.Empty() {
			w.store.Formats = nil
		}
	}
	w.finished = h.Size > 0
	if w.out.header == nil {
		w.warnOfMistakes(h)
	}
	// A stream that is joined on behind one with --state is in no note, so its windows must come out.
	w.out.muted = w.out.muted && h.Notes
	if w.out.header == nil && h.Notes {
		w.notBefore = now() + int64(startGrace)
	}
	// While windows are open, the format of the output changes only when one of them is written.
	var format *record.Format
	if len(h.Format) > 0 && !w.Holding() {
		format = w.input.outputFormat
	}
	if err := w.out.setHeader(h, format); err != nil {
		return err
	}
	w.progress.SetHeader(h)
	w.bindWithoutInput()
	// Empty spans start with the stream, unless a note is yet to say where the last run left off.
	if w.byArrival && w.config.Empty && !h.Notes {
		return w.advance(now())
	}
	return w.advance(w.progress.Watermark())
}

func (w *operator) Batch(b *frame.Batch) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.rearm()
	w.progress.Begin(b)
	w.live = w.live || b.Quiet > 0
	w.hint.waited = w.hint.waited || b.Quiet > 0 || b.Waited > 0
	// The rows of a draft come again, so a window that took them would count them twice.
	if b.Window != nil && b.Window.Draft > 0 && !w.config.filters() {
		w.skipped.Add(int64(b.Records.Count))
	} else if b.Records.Count > 0 {
		if err := w.take(b); err != nil {
			return err
		}
	}
	if b.Quiet > 0 {
		w.explainSilence()
	}
	if b.More {
		return nil
	}
	w.progress.Finish(b.Place)
	if err := w.advance(w.progress.Watermark()); err != nil {
		return err
	}
	// Quiet lets time run on in a later ss-window. It is therefore not passed on while records or the rows of empty spans
	// are still to come from here, since those would then be late.
	if b.Quiet > 0 && !w.Holding() && (!w.config.Empty || w.engine.Due() == eventtime.Never) {
		if quiet := w.progress.Quiet(); quiet > 0 {
			return w.out.signal(frame.Meta{InputDone: true, Quiet: quiet})
		}
	}
	return nil
}

// take places the records of one part of a batch.
func (w *operator) take(b *frame.Batch) error {
	if err := w.input.keys.Check(b); err != nil {
		return stream.Usage(err)
	}
	format, err := w.store.Formats.Number(w.input.rows.Format())
	if err != nil {
		return err
	}
	var arrival int64
	if w.config.Time == "" && (w.byArrival || w.config.ranged()) {
		if err := w.advance(now()); err != nil {
			return err
		}
		arrival = w.watermark
	}
	w.record.Format, w.run.Format = format, format
	for i := range min(len(w.tile.times), b.Records.Count) {
		w.tile.times[i] = arrival
	}
	return w.input.rows.Runs(b, w.stage.RejectRow, w.placeRun)
}

// placeRun reads and places rows a tile at a time.
func (w *operator) placeRun(run rows.Run) error {
	for first := 0; first < run.Len(); first += aggregate.TileRows {
		n := min(aggregate.TileRows, run.Len()-first)
		w.readTile(run.Slice(first, first+n))
		w.expectTile(n)
		for i := 0; i < n; {
			placed, err := w.placeSome(i, n)
			if err != nil {
				return err
			}
			i += placed
		}
	}
	return nil
}

// expectTile tells the engine the keys of the tile's n rows, if it gains by that.
func (w *operator) expectTile(n int) {
	e, ok := w.engine.(engine.Expecter)
	if !ok || !e.Crowded() {
		return
	}
	for i := range n {
		if w.read(&w.record, i) == nil {
			e.Expect(w.record.Key())
		}
	}
}

// placeSome places one or more of the tile's rows in [from, to), and returns how many. It takes all that go to the same open
// pane, up to the first that makes a window close.
func (w *operator) placeSome(from, to int) (n int, err error) {
	times, faults := w.tile.times[from:to], w.tile.faults[from:to]
	var reach engine.Reach
	if w.runner != nil {
		reach = w.runner.Reach(times[0], w.watermark)
	}
	least, greatest := max(reach.From, w.since, eventtime.Earliest), min(reach.To-1, w.until, eventtime.Latest-1)
	for n < len(times) && least <= times[n] && times[n] <= greatest && faults[n] == nil {
		n++
	}
	if n == 0 {
		row := w.tile.run.Row(from)
		if fault := w.read(&w.record, from); fault != nil {
			return 1, row.Reject(fault)
		}
		return 1, w.place(&w.record, row)
	}
	watermark := w.watermark
	if w.byEvent {
		n, watermark = w.progress.ObserveUntil(times[:n], reach.Due)
	}
	w.run.Rows, w.run.First, w.run.Times, w.run.Seq = w.tile.run, from, times[:n], w.seq
	w.seq += uint64(n)
	if err := w.runner.AddRun(&w.run); err != nil {
		return n, err
	}
	return n, w.advance(watermark)
}

// place gives one record to the engine or rejects it, and moves the watermark by its time.
func (w *operator) place(r *engine.Record, row rows.Row) error {
	possible := eventtime.Possible(r.Time)
	switch {
	case r.Time < w.since || r.Time > w.until:
		w.skip()
	case !possible:
		return row.Reject(fmt.Errorf("%s: the time is outside %s", w.config.Time, eventtime.Years))
	default:
		r.Seq = w.seq
		w.seq++
		err := w.engine.Add(r, w.watermark)
		if errors.Is(err, engine.ErrLate) {
			err = row.Reject(w.tooLate(r.Time))
		}
		if err != nil {
			return err
		}
	}
	if !w.byEvent || !possible {
		return nil
	}
	return w.advance(w.progress.Observe(r.Time))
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
		eventtime.FormatTime(t, c.Zone), eventtime.FormatTime(eventtime.Plus(w.watermark, int64(c.Lateness)), c.Zone), c.Time)
}

// advance moves the watermark, which never goes back.
func (w *operator) advance(watermark int64) error {
	if watermark <= w.watermark {
		return nil
	}
	w.watermark = watermark
	if watermark < w.engine.Due() {
		return nil
	}
	return w.engine.Advance(watermark)
}

func (w *operator) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.out.to.Flush()
}
