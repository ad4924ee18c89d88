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

func (w *whole[P]) Due() int64 {
	if w.pane.count == 0 {
		return eventtime.Never
	}
	return eventtime.Plus(w.Until, 1)
}

func (w *whole[P]) Advance(watermark int64) error {
	if watermark <= w.Until {
		return nil
	}
	return w.Drain()
}

func (w *whole[P]) Drain() error {
	bounds := Bounds{Start: w.Since, End: w.Until}
	switch {
	case w.pane.count == 0:
		return nil
	case w.Since == eventtime.Unknown && w.Until == eventtime.Never:
		bounds = Bounds{Start: w.next - w.pane.count, End: w.next, Counted: true}
	case w.Since == eventtime.Unknown:
		bounds.Start = w.first
	case w.Until == eventtime.Never:
		bounds.End = w.last
	}
	return w.closePane(&w.pane, bounds, false)
}

func (w *whole[P]) Save(n *codec.Writer) {
	n.Ints(w.first, w.last, w.next)
	w.contents.Save(n, &w.pane.contents)
}

func (w *whole[P]) Load(n *codec.Reader, _ int64) {
	n.Ints(&w.first, &w.last, &w.next)
	w.loadPane(n, &w.pane)
}
