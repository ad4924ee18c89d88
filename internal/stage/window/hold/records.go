// Package hold is the kind of window contents that keeps the records themselves.
//
// A [Store] keeps them in bags, one for each pane, and spills to disk what passes its memory budget.
// When a window closes, [Records] sorts it if need be, gives it one format, and writes it out.
package hold

import (
	"fmt"
	"slices"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/keys"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/engine"
)

// SortField is a field that a window's records are sorted by.
type SortField struct {
	Name string
	Desc bool
}

// AppendKey appends bytes that sort as the field orders v.
func (s SortField) AppendKey(dst []byte, v value.Value) []byte {
	// A table's empty cell is text, but nobody who asks for the greatest values wants it first.
	if s.Desc && v.IsEmptyCell() {
		v = value.Value{}
	}
	from := len(dst)
	dst = v.AppendSortKey(dst)
	s.direct(dst[from:])
	return dst
}

// direct inverts a sort key if the field sorts in descending order.
func (s SortField) direct(key []byte) {
	if s.Desc {
		for i := range key {
			key[i] = ^key[i]
		}
	}
}

// Output takes the windows that close.
type Output interface {
	// Begin announces windows with these bounds, whose records have the format f.
	Begin(bounds engine.Bounds, f *record.Format) error
	// Write adds r.Data to the window of r's key. The records of one key must come together.
	Write(r *engine.Record) error
	// WriteLines adds whole lines that have no key. They must stay as they are until Finish has returned.
	WriteLines(lines frame.Records) error
	Reject(text []byte, reason error) error
	Finish() error
	Warn(message string)
}

// Records implements engine.Contents.
type Records struct {
	*Store
	Out   Output
	Sort  []SortField
	Keyed bool
	// Time names the field that a record's Time was read from, if any.
	Time string

	columns []int // of the sort fields
	warned  bool  // that a window was rewritten
}

// Bind asks for the columns that Read needs, and returns the format of the output.
func (h *Records) Bind(reader *rows.Reader, _ *keys.Binding) (*record.Format, error) {
	h.columns = h.columns[:0]
	for _, s := range h.Sort {
		column, _, err := reader.Want(s.Name)
		if err != nil {
			return reader.Format(), err
		}
		h.columns = append(h.columns, column)
	}
	return reader.Format(), nil
}

// Read gives r the row's text and the keys of its sort fields.
func (h *Records) Read(r *engine.Record, row rows.Row) error {
	r.Data = row.Record()
	for i, s := range h.Sort {
		v := *row.Field(h.columns[i])
		if v.Kind() != value.Time && s.Name == h.Time {
			v = value.OfTime(time.Unix(0, r.Time).UTC())
		}
		r.Order = s.AppendKey(r.Order, v)
	}
	return nil
}

// TakesRuns implements engine.RunTaker.
func (h *Records) TakesRuns() bool { return !h.Keyed && len(h.Sort) == 0 }

// AddRun implements engine.RunTaker.
func (h *Records) AddRun(to *Bag, run *engine.Run) error {
	if h.addLines(to, run) {
		return nil
	}
	for i, t := range run.Times {
		r := engine.Record{Seq: run.Seq + uint64(i), Time: t, Format: run.Format, Data: run.Rows.Row(run.First + i).Record()}
		if err := h.Add(to, &r); err != nil {
			return err
		}
	}
	return nil
}

// Emit writes the records of w, by key, then by the sort fields, and then in the order of arrival.
func (h *Records) Emit(w *engine.Window[Bag]) error {
	b, err := h.blend(w)
	if err != nil {
		return err
	}
	if err := h.Out.Begin(w.Bounds, b.format); err != nil {
		return err
	}
	write, asTheyAre := h.Out.Write, b.encoders == nil && b.restampers == nil
	if !asTheyAre {
		write = func(r *engine.Record) error { return h.rewrite(r, b) }
	}
	switch {
	case !h.inOrder(w):
		err = h.Each(w, func(r *engine.Record) error { return h.sorter.Add(r, w.OneKey) })
		if err == nil {
			err = h.sorter.Drain(write)
		}
	case asTheyAre && !w.OneKey:
		// Such a window has all the records of its panes.
		for i := 0; i < len(w.Panes) && err == nil; i++ {
			err = h.eachEntryOrSlab(w.Panes[i], write, func(s *slab) error { return h.Out.WriteLines(s.records) })
		}
	default:
		err = h.Each(w, write)
	}
	if err != nil {
		return err
	}
	return h.Out.Finish()
}

// inOrder reports whether w's bags, read one after the other, are already in the order of the output.
func (h *Records) inOrder(w *engine.Window[Bag]) bool {
	if len(h.Sort) > 0 || h.Keyed && !w.OneKey {
		return false
	}
	for i, b := range w.Panes {
		if b.shuffled || i > 0 && b.firstSeq < w.Panes[i-1].endSeq-1 {
			return false
		}
	}
	return true
}

// blend finds the format that w is written in.
func (h *Records) blend(w *engine.Window[Bag]) (*blend, error) {
	first := w.Panes[0].format
	if first != severalFormats && !slices.ContainsFunc(w.Panes, func(b *Bag) bool { return b.format != first }) {
		return &blend{format: h.Formats[first]}, nil
	}
	var numbers []int
	if err := h.Each(w, func(r *engine.Record) error {
		if !slices.Contains(numbers, r.Format) {
			numbers = append(numbers, r.Format)
		}
		return nil
	}); err != nil || len(numbers) == 0 {
		return &blend{format: h.Formats[0]}, err
	}
	slices.Sort(numbers)
	b, err := newBlend(h.Formats, numbers, func(do func(*engine.Record) error) error { return h.Each(w, do) })
	if err == nil && b.encoders != nil && !h.warned {
		h.warned = true
		h.Out.Warn(fmt.Sprintf("a window holds records whose columns or formats differ; such windows are rewritten as %s, with the fields of all", b.format.Name()))
	}
	return b, err
}

func (h *Records) rewrite(r *engine.Record, b *blend) error {
	text, err := b.rewrite(r)
	if err != nil {
		return h.Out.Reject(h.Formats[r.Format].Trim(r.Data), err)
	}
	r.Data = text
	return h.Out.Write(r)
}
