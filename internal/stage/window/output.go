package window

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"strconv"
	"sync/atomic"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/shm"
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
	// While the records lie in buffer, or in the memory that WriteLines was given, own keeps their usual memory.
	buffer *shm.Buffer
	own    []byte
	// borrowed says that the records are those of WriteLines, so that none may be added.
	borrowed bool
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
	if err := o.enter(rec.Key(), rec.Label); err != nil || o.room() == 0 {
		return err
	}
	o.written++
	o.endLast()
	r := &o.records
	full := o.borrowed || r.Count > 0 && len(r.Data)+len(rec.Data) > frame.PartSize
	if full {
		if err := o.send(true); err != nil {
			return err
		}
	}
	// A large part is made where the next stage can borrow it.
	if o.buffer == nil && (full || len(r.Data) >= shm.LeastLoan) && len(r.Data)+len(rec.Data) <= frame.PartSize {
		o.buffer = shm.Get(frame.PartSize)
		o.own, r.Data = r.Data, append(o.buffer.Bytes()[:0], r.Data...)
	}
	r.Append(rec.Data)
	o.unended = !bytes.HasSuffix(rec.Data, o.end)
	return nil
}

// WriteLines makes lines the next part of the current window.
func (o *output) WriteLines(lines frame.Records) error {
	if o.muted {
		return nil
	}
	if err := o.enter(nil, nil); err != nil || o.room() == 0 {
		return err
	}
	o.endLast()
	if o.records.Count > 0 {
		if err := o.send(true); err != nil {
			return err
		}
	}
	lines, _ = lines.Cut(o.room())
	o.own, o.records, o.borrowed = o.records.Data, lines, true
	o.written += lines.Count
	return nil
}

// enter starts a new window, unless the current one has this key.
func (o *output) enter(key, label []byte) error {
	if o.meta.Window != nil && bytes.Equal(key, o.key) {
		return nil
	}
	if err := o.send(false); err != nil {
		return err
	}
	w := o.bounds
	o.config.Key.SetKey(&w, label)
	o.key = append(o.key[:0], key...)
	o.meta, o.unended, o.written = frame.Meta{Window: &w, Place: o.numbering.Place(1)}, false, 0
	if o.draft == 0 {
		o.windows.Add(1)
	}
	return nil
}

// room returns how many more records the current window may have.
func (o *output) room() int { return cmp.Or(o.config.Top, math.MaxInt) - o.written }

// endLast gives the last record the end that it may lack, since another is to follow it.
func (o *output) endLast() {
	if !o.unended {
		return
	}
	r := &o.records
	r.Data, o.unended = append(r.Data, o.end...), false
	if r.Lens != nil {
		r.Lens[r.Count-1] += uint32(len(o.end))
	}
}

// send passes on the records that have been written, as a part of their window. more says that other parts follow.
func (o *output) send(more bool) error {
	if o.meta.Window == nil {
		return nil
	}
	o.part = frame.Batch{Meta: o.meta, Records: o.records, More: more}
	if o.buffer == nil && !o.borrowed {
		o.own = o.records.Data
	}
	defer o.buffer.Release()
	o.records, o.buffer, o.borrowed = frame.Records{Data: o.own[:0]}, nil, false
	if !more {
		o.meta.Window = nil
	}
	return o.to.Batch(&o.part)
}
