package window

import (
	"fmt"
	"strings"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/stream"
)

// picker reads what the options name out of the records of one format: time, key, sort fields.
type picker struct {
	config  *Config
	format  *record.Format
	fields  *record.Fields // nil if no field is needed
	times   *record.TimeParser
	context record.Context
	// missing makes every record a reject: the format lacks a field.
	missing error
}

func newPicker(c *Config, f *record.Format) *picker {
	p := &picker{config: c, format: f, times: f.TimeParser()}
	var names []string
	for _, name := range []string{c.Time, c.Key} {
		if name != "" {
			names = append(names, name)
		}
	}
	for _, s := range c.Sort {
		names = append(names, s.Name)
	}
	if len(names) > 0 {
		p.fields, p.missing = f.Fields(names...)
	}
	return p
}

// begin takes the fields that records have from their batch.
func (p *picker) begin(m *frame.Meta) {
	if p.fields != nil {
		p.context = stream.FieldContext(m)
	}
}

// pick fills e in from e.record, and reuses its memory. An error makes the record a reject.
func (p *picker) pick(e *entry, trail *record.Trail) error {
	if p.fields == nil {
		return p.missing
	}
	values, err := p.fields.Read(e.record, &p.context)
	if err != nil {
		return err
	}
	c := p.config
	var when record.Value
	if c.Time != "" {
		when = values[0]
		if when.Kind() != record.Time {
			when, err = p.times.TimeOn(trail, when)
			if err != nil {
				return fmt.Errorf("%s: %w", c.Time, err)
			}
		}
		e.time, values = when.UnixNano(), values[1:]
	}
	e.order = e.order[:0]
	if c.Key != "" {
		e.order, e.label = values[0].AppendKey(e.order), appendLabel(e.label[:0], values[0])
		e.keyLen, values = len(e.order), values[1:]
	}
	for i, s := range c.Sort {
		v, from := values[i], len(e.order)
		if s.Name == c.Time {
			v = when
		}
		e.order = v.AppendSortKey(e.order)
		s.direct(e.order[from:])
	}
	return nil
}

// direct makes a sort key sort in the field's direction.
func (s SortField) direct(key []byte) {
	if s.Desc {
		for i := range key {
			key[i] = ^key[i]
		}
	}
}

// appendLabel appends 'u' and untyped text, 's' and a string's bytes, or else 'j' and JSON.
func appendLabel(dst []byte, key record.Value) []byte {
	switch {
	case key.IsUntyped():
		return append(append(dst, 'u'), key.Bytes()...)
	case key.Kind() == record.String:
		return append(append(dst, 's'), key.Bytes()...)
	}
	return key.AppendJSON(append(dst, 'j'))
}

// setKey gives w the key that a label stands for.
func setKey(w *frame.Window, label []byte) {
	w.Keyed = len(label) > 0
	if !w.Keyed {
		return
	}
	text := string(label[1:])
	switch {
	case label[0] != 'j':
		w.Key, w.Untyped = text, label[0] == 'u'
	case text == "null":
		w.KeyJSON = text
	default:
		w.Key, w.KeyJSON = strings.Trim(text, `"`), text
	}
}
