package engine

import (
	"shellstreaming/internal/stage/window/codec"
	"shellstreaming/internal/stage/window/eventtime"
)

// whole is the engine of a single window: a range of time, or else the whole stream.
type whole[P any] struct {
	base[P]
	pane pane[P]
	// first and last are the least and the greatest time in the pane; next is the number of the next record.
	first, last, next int64
	// owed is 1 while the window must be emitted even if it is empty. It is a number because notes hold only those.
	owed int64
}

func (w *whole[P]) Add(r *Record, watermark int64) error {
	if watermark > w.Until {
		return ErrLate
	}
	if w.pane.count == 0 {
		w.first, w.last = r.Time, r.Time
	}
	w.first, w.last = min(w.first, r.Time), max(w.last, r.Time)
	w.next++
	return w.contents.Add(w.fill(&w.pane, 1), r)
}

func (w *whole[P]) open() bool { return w.pane.count > 0 || w.owed > 0 }

func (w *whole[P]) Due() int64 {
	if !w.open() {
		return eventtime.Never
	}
	return eventtime.Plus(w.Until, 1)
}

func (w *whole[P]) Advance(watermark int64) error {
	if watermark <= w.Until {
		return nil
	}
	return w.close(false)
}

// Drain cuts the window short, unless its rule is to last until the input has ended.
func (w *whole[P]) Drain(ended bool) error { return w.close(!ended || w.Until != eventtime.Never) }

func (w *whole[P]) close(cutShort bool) error {
	if !w.open() {
		return nil
	}
	w.owed, w.cutShort = 0, cutShort
	return w.closePane(&w.pane, w.bounds(), false)
}

func (w *whole[P]) Draft(int64) error {
	if !w.open() {
		return nil
	}
	return w.emitDraft(w.windowOf(&w.pane, w.bounds(), false))
}

// bounds takes a bound that was not given from the records, or if there are none, from the other bound.
func (w *whole[P]) bounds() Bounds {
	first, last := w.first, w.last
	if w.pane.count == 0 {
		first, last = w.Until, w.Since
	}
	switch {
	case w.Since == eventtime.Unknown && w.Until == eventtime.Never:
		return Bounds{Start: w.next - w.pane.count, End: w.next, Counted: true}
	case w.Since == eventtime.Unknown:
		return Bounds{Start: first, End: w.Until}
	case w.Until == eventtime.Never:
		return Bounds{Start: w.Since, End: last}
	}
	return Bounds{Start: w.Since, End: w.Until}
}

func (w *whole[P]) Save(n *codec.Writer) {
	n.Ints(w.first, w.last, w.next)
	w.contents.Save(n, &w.pane.contents)
	if w.Empty == EveryEmpty {
		n.Ints(w.owed)
	}
}

func (w *whole[P]) Load(n *codec.Reader, _ int64) {
	n.Ints(&w.first, &w.last, &w.next)
	w.loadPane(n, &w.pane)
	if w.Empty == EveryEmpty {
		n.Ints(&w.owed)
	}
}
