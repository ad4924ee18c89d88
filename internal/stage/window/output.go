package window

import (
	"bytes"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/stream"
)

// output writes windows as batches. It implements hold.Output.
type output struct {
	Stage
	config    *Config
	to        stream.Sink
	numbering *stream.Numbering
	windows   *atomic.Int64

	header *frame.Header  // the last one that was sent
	format *record.Format // the format in that header

	// draft is the number of the refresh that is being written, or 0. muted says that windows are dropped.
	draft uint64
	muted bool

	starts, ends value.TimeWriter

	// These describe the window that is being written.
	bounds  frame.Window
	key     []byte
	meta    frame.Meta
	records frame.Records
	end     []byte // what ends a record
	written int    // counts its records
	unended bool   // the last record has no end
	part    frame.Batch
}

// gone gives advice for each field that a window cannot have, because its records come from many batches.
var gone = map[string]string{
	"_file": fmt.Sprintf(goneCure, "_file", "files"),
	"_host": fmt.Sprintf(goneCure, "_host", "hosts"),
}

const goneCure = "a window mixes the records of all %[2]s; use it before ss-window, or give ss-window --key %[1]s and use window_key"

// setHeader passes on a header, with the format f. If f is nil, the output keeps its format.
func (o *output) setHeader(h *frame.Header, f *record.Format) error {
	h = h.Clone()
	h.Windowed = true
	if f != nil {
		o.format = f
		// Rows go on showing their own bounds, unless they are put in windows that have some.
		if !f.Spec().OwnBounds || o.config.Agg == nil && o.config.bounded() {
			f = f.WithoutBounds()
		}
		if o.config.Agg == nil {
			f = f.WithKeyFields(o.config.Key.Fields(f))
		}
		h.Format = f.WithGone(gone).JSON()
	} else if o.header != nil {
		h.Format = o.header.Format
	}
	o.header = h
	return o.to.Header(h)
}

// signal sends a batch that is no window, and holds no record.
func (o *output) signal(m frame.Meta) error {
	m.Place = o.numbering.Place(0)
	return o.to.Batch(&frame.Batch{Meta: m})
}

func (o *output) Begin(b engine.Bounds, f *record.Format) error {
	text := func(bound int64, times *value.TimeWriter) string {
		if b.Counted {
			return strconv.FormatInt(bound, 10)
		}
		var buf [40]byte
		return string(times.Append(buf[:0], value.OfTime(time.Unix(0, bound).In(o.config.Zone))))
	}
	o.bounds, o.end = frame.Window{Partial: b.Partial, Refreshed: o.config.Refresh > 0, Draft: o.draft}, f.End()
	if !b.Unbounded {
		o.bounds.Start, o.bounds.End, o.bounds.Counted = text(b.Start, &o.starts), text(b.End, &o.ends), b.Counted
	}
	if f.Equal(o.format) {
		return nil
	}
	return o.setHeader(o.header, f)
}

func (o *output) Finish() error { return o.send(false) }

func (o *output) Reject(text []byte, reason error) error {
	// The window comes again, in the next run or when it closes.
	if o.muted || o.draft > 0 {
		return nil
	}
	where := (&frame.Meta{Window: &o.bounds}).Where(0)
	return o.Stage.Reject(stream.Reject{Reason: reason.Error(), Where: where, Record: text})
}

// Write adds a record to the current window, or starts a new window if the record has another key.
func (o *output) Write(rec *engine.Record) error {
	if o.muted {
		return nil
	}
	if o.meta.Window == nil || !bytes.Equal(rec.Key(), o.key) {
		if err := o.send(false); err != nil {
			return err
		}
		w := o.bounds
		o.config.Key.SetKey(&w, rec.Label)
		o.key = append(o.key[:0], rec.Key()...)
		o.meta, o.unended, o.written = frame.Meta{Window: &w, Place: o.numbering.Place(1)}, false, 0
		if o.draft == 0 {
			o.windows.Add(1)
		}
	}
	if o.written == o.config.Top && o.config.Top > 0 {
		return nil
	}
	o.written++
	r := &o.records
	if o.unended {
		r.Data = append(r.Data, o.end...)
		if r.Lens != nil {
			r.Lens[r.Count-1] += uint32(len(o.end))
		}
	}
	if r.Count > 0 && len(r.Data)+len(rec.Data) > frame.PartSize {
		if err := o.send(true); err != nil {
			return err
		}
	}
	r.Append(rec.Data)
	o.unended = !bytes.HasSuffix(rec.Data, o.end)
	return nil
}

// send passes on the records that have been written, as a part of their window. more says that other parts follow.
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
