package window

import (
	"errors"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/stage/window/aggregate"
	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/stage/window/hold"
	"shellstreaming/internal/stream"
)

// tableBudget is the memory for the groups of --agg.
const tableBudget = 48 << 20

// checkAnswers is the part of Check that is about --agg and the options that go with it.
func (c *Config) checkAnswers() error {
	switch {
	case c.Empty && c.Agg == nil:
		return errors.New("--empty gives a row for a span with no records, so it needs --agg, such as --agg 'count()'")
	case c.Refresh > 0 && c.Agg == nil:
		return errors.New("--refresh shows the rows so far, so it needs --agg, such as --agg 'count()'")
	case c.Empty && (c.ownBounds() || c.Key != nil && !c.Size.Given()):
		return errors.New("--empty needs spans of time, as with --size 1m; any other window starts only with a record")
	case c.Refresh > 0 && c.Closed:
		return errors.New("--refresh shows windows that are still open, and --closed forbids that; drop one")
	}
	return nil
}

// ownBounds reports whether each key's windows have bounds of their own.
func (c *Config) ownBounds() bool { return c.Gap > 0 || c.Size.Count > 0 || c.Slide.Count > 0 }

// bounded reports whether windows have bounds that are worth showing.
func (c *Config) bounded() bool { return c.Size.Given() || c.Gap > 0 || c.ranged() }

// empty says which windows have a row though they have no records. A single window always does, as in SQL.
func (c *Config) empty() engine.Empty {
	switch {
	case c.Agg == nil:
	case c.Key == nil && (c.Empty || !c.Size.Given() && c.Gap == 0):
		return engine.EveryEmpty
	case c.Empty && c.Size.Given():
		return engine.EmptyAfterRecords
	}
	return engine.NoEmpty
}

// useAggregates makes w's windows contain aggregates, whose groups may take that much memory.
func (w *operator) useAggregates(budget int) (err error) {
	c := w.config
	mixed := (c.Size.Span > 0) != (c.Slide.Span > 0)
	w.answers, err = aggregate.New(aggregate.Config{
		Columns: c.Agg, Keys: c.Key, Sort: c.Sort, Top: c.Top, Time: c.Time, Zone: c.Zone,
		Bounded: c.bounded(), Counted: c.Size.Count > 0, Refreshed: c.Refresh > 0, Remembers: c.empty() == engine.EmptyAfterRecords,
		Waits:  mixed || c.Size.Count > 0 && w.byEvent,
		Budget: budget, Open: w.open, Store: w.store, Out: &w.out,
	})
	switch {
	case err != nil:
		return err
	case mixed:
		setContents[hold.Bag](w, aggregate.Held{Store: w.store, Rows: w.answers})
	default:
		setContents(w, w.answers)
	}
	switch {
	case (len(c.Sort) > 0 || c.Top > 0) && (c.ownBounds() || c.Key == nil):
		w.stage.Warn("--sort and --top rank the rows of one span, and here each row has a span of its own; " +
			"to rank all rows, give those options to a second ss-window")
	case c.Top > 0 && len(c.Sort) == 0:
		w.stage.Warn("--top keeps the first rows in the order of their keys; for the greatest, add --sort " + c.Agg[0].Name + ":desc")
	}
	return nil
}

// bindWithoutInput prepares aggregates for a stream that has not told its format, such as an empty table. The format is
// taken from the restored note, if there is one.
func (w *operator) bindWithoutInput() {
	if w.answers == nil || w.input != nil {
		return
	}
	f := record.JSONL()
	if n := len(w.store.Formats); n > 0 {
		f = w.store.Formats[n-1]
	}
	// Options that do not suit this format may suit the real one, so an error is kept until a row has to be written.
	w.answers.Unbound = stream.Usage(w.newFieldReader(f).missing)
}

// refresh emits a draft of the open windows if it is time to, and returns when it is next.
func (w *operator) refresh(present int64) (next int64, err error) {
	if present < w.nextDraft || w.input == nil {
		return w.nextDraft, nil
	}
	w.drafts++
	w.out.draft = w.drafts
	defer func() { w.out.draft = 0 }()
	before := w.out.numbering.Next
	if err := w.engine.Draft(w.watermark); err != nil {
		return 0, err
	}
	shown := w.out.numbering.Next > before
	if w.draftShown && !shown {
		// An empty draft takes the last one off the screen.
		err = w.out.signal(frame.Meta{Window: &frame.Window{Partial: true, Refreshed: true, Draft: w.drafts}})
	}
	// Drafts that take long come less often, so that records still get most of the time.
	after := now()
	w.draftShown, w.nextDraft = shown, max(present+int64(w.config.Refresh), after+3*(after-present), after+int64(time.Millisecond))
	return w.nextDraft, err
}

// explainSilence says once that a single window has no rows to show on an input that does not end.
func (w *operator) explainSilence() {
	c := w.config
	if w.answers == nil || w.explained || c.Refresh > 0 || c.timed() || c.Size.Given() || !w.out.header.Endless {
		return
	}
	w.explained = true
	w.stage.Warn("the rows come only when the input ends or is stopped; to see them sooner, add --refresh 1s or --size 1m")
}
