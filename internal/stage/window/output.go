package window

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/stream"
)

// output writes windows as batches.
type output struct {
	config    *Config
	stage     *stream.Stage
	to        stream.Sink
	numbering *stream.Numbering
	store     *store
	sorter    *sorter
	formats   formats
	windows   *atomic.Int64

	header *frame.Header  // the last that was sent
	format *record.Format // that it names
	warned bool           // of a blend

	// The window in hand.
	bounds  frame.Window
	key     []byte
	meta    frame.Meta
	records frame.Records
	end     []byte // what ends a record
	unended bool   // the last record lacks it
	part    frame.Batch
}

// gone is the fields that a window cannot have, as its records come from many batches.
var gone = map[string]string{
	"_file": fmt.Sprintf(goneCure, "_file", "files"),
	"_host": fmt.Sprintf(goneCure, "_host", "hosts"),
}

const goneCure = "a window mixes the records of all %[2]s; use it before ss-window, or give ss-window --key %[1]s and use window_key"

// setHeader passes on a header, whose format is f. While records are held, the format is theirs to change.
func (o *output) setHeader(h *frame.Header, f *record.Format) error {
	h = h.Clone()
	h.Windowed = true
	if o.header != nil && (o.store.records > 0 || len(h.Format) == 0) {
		h.Format = o.header.Format
	} else if len(h.Format) > 0 {
		o.format, h.Format = f, f.WithoutBounds().WithGone(gone).JSON()
	}
	o.header = h
	return o.to.Header(h)
}

func (o *output) setFormat(f *record.Format) error {
	o.end = f.End()
	if f.Equal(o.format) {
		return nil
	}
	o.format, o.header = f, o.header.Clone()
	o.header.Format = f.WithoutBounds().WithGone(gone).JSON()
	return o.to.Header(o.header)
}

// signal sends a batch that is no window, and holds no record.
func (o *output) signal(m frame.Meta) error {
	m.Place = o.numbering.Place(0)
	return o.to.Batch(&frame.Batch{Meta: m})
}

// emit writes the windows of a selection: one for each key.
func (o *output) emit(sel *selection) error {
	b, err := o.blend(sel)
	if err != nil {
		return err
	}
	if err := o.setFormat(b.format); err != nil {
		return err
	}
	o.bounds = frame.Window{Start: o.bound(sel, sel.start), End: o.bound(sel, sel.end), Counted: sel.counted}
	write := func(e *entry) error { return o.write(e, e.record) }
	if b.encoders != nil || b.restampers != nil {
		write = func(e *entry) error { return o.rewrite(e, b) }
	}
	if o.inOrder(sel) {
		err = o.each(sel, write)
	} else if err = o.each(sel, func(e *entry) error {
		if sel.oneKey {
			return o.sorter.add(e, e.keyLen)
		}
		return o.sorter.add(e, 0)
	}); err == nil {
		err = o.sorter.drain(write)
	}
	if err != nil {
		return err
	}
	return o.send(false)
}

func (o *output) bound(sel *selection, n int64) string {
	if sel.counted {
		return strconv.FormatInt(n, 10)
	}
	return formatTime(n, o.config.Zone)
}

func formatTime(n int64, zone *time.Location) string {
	t := time.Unix(0, n).In(zone)
	if _, offset := t.Zone(); offset%60 != 0 { // local mean time, which RFC 3339 cannot write
		t = t.UTC()
	}
	return t.Format(time.RFC3339Nano)
}

// inOrder reports whether the bags, one after the other, are in the order of the output.
func (o *output) inOrder(sel *selection) bool {
	if len(o.config.Sort) > 0 || o.config.Key != "" && !sel.oneKey {
		return false
	}
	for i, b := range sel.bags {
		if b.shuffled || i > 0 && b.firstSeq < sel.bags[i-1].lastSeq {
			return false
		}
	}
	return true
}

func (o *output) each(sel *selection, do func(*entry) error) error {
	if skip := sel.skip; skip > 0 || sel.since != unknown {
		chosen := do
		do = func(e *entry) error {
			skip--
			if skip >= 0 || e.time < sel.since {
				return nil
			}
			return chosen(e)
		}
	}
	for _, b := range sel.bags {
		if err := o.store.each(b, do); err != nil {
			return err
		}
	}
	return nil
}

// blend finds the format that a selection is written in.
func (o *output) blend(sel *selection) (*blend, error) {
	first := sel.bags[0].format
	if first != several && !slices.ContainsFunc(sel.bags, func(b *bag) bool { return b.format != first }) {
		return &blend{format: o.formats.list[first]}, nil
	}
	var numbers []int
	if err := o.each(sel, func(e *entry) error {
		if !slices.Contains(numbers, e.format) {
			numbers = append(numbers, e.format)
		}
		return nil
	}); err != nil || len(numbers) == 0 {
		return &blend{format: o.formats.list[0]}, err
	}
	slices.Sort(numbers)
	b, err := newBlend(&o.formats, numbers, func(do func(*entry) error) error { return o.each(sel, do) })
	if err == nil && b.encoders != nil && !o.warned {
		o.warned = true
		o.stage.Warn(fmt.Sprintf("a window holds records whose columns or formats differ; such windows are rewritten as %s, with the fields of all", b.format.Name()))
	}
	return b, err
}

func (o *output) rewrite(e *entry, b *blend) error {
	text, err := b.rewrite(e)
	if err != nil {
		where := (&frame.Meta{Window: &o.bounds}).Where(0)
		return o.stage.Reject(stream.Reject{Reason: err.Error(), Where: where, Record: o.formats.list[e.format].Trim(e.record)})
	}
	return o.write(e, text)
}

// write adds a record to the window in hand, or to a new one if its key is another.
func (o *output) write(e *entry, text []byte) error {
	if o.meta.Window == nil || !bytes.Equal(e.key(), o.key) {
		if err := o.send(false); err != nil {
			return err
		}
		w := o.bounds
		setKey(&w, e.label)
		o.key = append(o.key[:0], e.key()...)
		o.meta, o.unended = frame.Meta{Window: &w, Place: o.numbering.Place(1)}, false
		o.windows.Add(1)
	}
	r := &o.records
	if o.unended {
		r.Data = append(r.Data, o.end...)
		if r.Lens != nil {
			r.Lens[r.Count-1] += uint32(len(o.end))
		}
	}
	if r.Count > 0 && len(r.Data)+len(text) > frame.PartSize {
		if err := o.send(true); err != nil {
			return err
		}
	}
	r.Append(text)
	o.unended = !bytes.HasSuffix(text, o.end)
	return nil
}

// send passes on the records in hand, as a part of their window or as its last.
func (o *output) send(more bool) error {
	if o.meta.Window == nil {
		return nil
	}
	o.part = frame.Batch{Meta: o.meta, Records: o.records, More: more}
	o.records.Reset()
	if !more {
		o.meta.Window = nil
	}
	return o.to.Batch(&o.part)
}
