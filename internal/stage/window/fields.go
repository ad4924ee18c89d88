package window

import (
	"fmt"
	"strings"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/rows"
)

// picker reads what the options name out of the records of one format: time, key, sort fields.
type picker struct {
	config *Config
	rows   *rows.Reader
	times  *record.TimeParser
	// missing makes every record a reject: the format lacks a field.
	missing error
}

func newPicker(c *Config, f *record.Format) *picker {
	p := &picker{config: c, times: f.TimeParser()}
	var names []string
	for _, name := range []string{c.Time, c.Key} {
		if name != "" {
			names = append(names, name)
		}
	}
	for _, s := range c.Sort {
		names = append(names, s.Name)
	}
	p.rows, p.missing = rows.NewReader(f, names...)
	if p.missing != nil {
		p.rows, _ = rows.NewReader(f) // only a name can be refused
	}
	return p
}

// pick fills e in from a row, and reuses e's memory. An error makes the record a reject.
func (p *picker) pick(e *entry, row rows.Row, trail *record.Trail) (err error) {
	if p.missing != nil {
		return p.missing
	}
	e.record = row.Record()
	column := 0
	c := p.config
	var when record.Value
	if c.Time != "" {
		when = *row.Field(column)
		if when.Kind() != record.Time {
			when, err = p.times.TimeOn(trail, when)
			if err != nil {
				return fmt.Errorf("%s: %w", c.Time, err)
			}
		}
		e.time = when.UnixNano()
		column++
	}
	e.order = e.order[:0]
	if c.Key != "" {
		key := *row.Field(column)
		e.order, e.label = key.AppendKey(e.order), appendLabel(e.label[:0], key)
		e.keyLen = len(e.order)
		column++
	}
	for i, s := range c.Sort {
		v, from := *row.Field(column + i), len(e.order)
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
