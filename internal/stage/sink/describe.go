package sink

import (
	"encoding/json"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
)

// describer writes a line of JSON for each frame.
type describer struct{ *sink }

// description describes a header or a batch: only one of its two pointers is set.
type description struct {
	Frame string `json:"frame"`
	*frame.Header
	*batchDescription
}

type batchDescription struct {
	Records int         `json:"records"`
	Bytes   int         `json:"bytes"`
	More    bool        `json:"more,omitempty"`
	Place   frame.Place `json:"place"`

	WindowStart   string  `json:"window_start,omitempty"`
	WindowEnd     string  `json:"window_end,omitempty"`
	WindowKey     *string `json:"window_key,omitempty"`
	WindowPartial bool    `json:"window_partial,omitempty"`
	Draft         uint64  `json:"draft,omitempty"`

	File       string  `json:"file,omitempty"`
	Host       string  `json:"host,omitempty"`
	Line       uint64  `json:"line,omitempty"`
	Input      uint64  `json:"input,omitempty"`
	InputDone  bool    `json:"input_done,omitempty"`
	Pending    bool    `json:"pending,omitempty"`
	Quiet      float64 `json:"quiet_seconds,omitempty"`
	Waited     float64 `json:"waited_seconds,omitempty"`
	StampField string  `json:"stamp_field,omitempty"`
	Stamp      int64   `json:"stamp_ns,omitempty"`
	Last       bool    `json:"last,omitempty"`
	Alone      bool    `json:"alone,omitempty"`
}

type noteDescription struct {
	Frame string `json:"frame"`
	frame.Note
	Bytes int64 `json:"bytes"`
}

type markDescription struct {
	Frame string `json:"frame"`
	frame.Mark
}

type endDescription struct {
	Frame string `json:"frame"`
	frame.End
}

func describe[T description | noteDescription | markDescription | endDescription](d describer, v T) error {
	line, err := json.Marshal(v)
	if err == nil {
		d.hold(d.only, append(line, '\n'))
	}
	return err
}

func (d describer) Header(h *frame.Header) error {
	shown := h.Clone()
	shown.Stages = shown.Stages[:len(shown.Stages)-1] // the last stage is this sink
	if err := describe(d, description{Frame: "header", Header: shown}); err != nil {
		return err
	}
	return d.out.Header(h)
}

func (d describer) Batch(b *frame.Batch) error {
	v := &batchDescription{
		Records: b.Records.Count, Bytes: len(b.Records.Data), More: b.More, Place: b.Place, File: b.File, Host: b.Host, Line: b.Line,
		Input: b.Input, InputDone: b.InputDone, Pending: b.Pending, Quiet: b.Quiet.Seconds(), Last: b.Last, Alone: b.Alone,
		Waited: b.Waited.Seconds(), StampField: b.Stamp.Field, Stamp: b.Stamp.Time,
	}
	if w := b.Window; w != nil {
		v.WindowStart, v.WindowEnd, v.WindowPartial, v.Draft = w.Start, w.End, w.Partial, w.Draft
		if w.Keyed {
			v.WindowKey = &w.Key
		}
	}
	if err := describe(d, description{Frame: "batch", batchDescription: v}); err != nil {
		return err
	}
	return d.out.Batch(b)
}

func (d describer) Mark(m *stream.Mark) error {
	for _, n := range m.Notes {
		if err := describe(d, noteDescription{"note", n.Note, n.Data.Len()}); err != nil {
			return err
		}
	}
	if err := describe(d, markDescription{"mark", m.Mark}); err != nil {
		return err
	}
	return d.sink.Mark(m)
}

func (d describer) End(e frame.End) error {
	if err := describe(d, endDescription{"end", e}); err != nil {
		return err
	}
	return d.sink.End(e)
}
