package record

import (
	"bytes"
	"fmt"
	"slices"

	"shellstreaming/internal/frame"
)

// Columns returns a table's columns, or nil if they are not settled.
func (e *Encoder) Columns() []string { return e.columns }

// SetColumns settles a table's columns, as when it goes on from a file. nil unsettles them.
func (e *Encoder) SetColumns(names []string) {
	e.columns, e.places = nil, nil
	for _, name := range names {
		e.addColumn(viewBytes(name))
	}
}

func (e *Encoder) addColumn(name []byte) {
	if _, known := e.places[string(name)]; known {
		return
	}
	if e.places == nil {
		e.places = map[string]int{}
	}
	e.places[string(name)] = len(e.columns)
	e.columns = append(e.columns, string(name))
}

// Settle gives a table the columns that recs need, unless it has columns. Where
// records name their own fields, these are all the names in recs, in the order met.
func (e *Encoder) Settle(recs frame.Records, ctx *Context) {
	if e.columns != nil || e.options.To == ToJSON {
		return
	}
	fixed := e.allNames()
	if e.chosen != nil {
		fixed = e.options.Fields
	} else if e.repeatsBounds() && recs.Count > 0 { // only their values tell whether the bounds need columns twice
		fixed = nil
	}
	if fixed != nil {
		e.leadWithWindow(ctx)
		for _, name := range fixed {
			e.row = append(e.row, member{name: viewBytes(name)})
		}
		e.rename()
		e.addColumns()
		return
	}
	for _, rec := range recs.All() {
		if e.leadWithWindow(ctx); e.collect(rec, ctx) == nil {
			e.addColumns()
		}
	}
}

func (e *Encoder) addColumns() {
	for i := 0; i < len(e.row) && len(e.columns) < MaxFields; i++ {
		e.addColumn(e.row[i].name)
	}
}

// AppendHeader appends a table's header row, if its columns are settled.
func (e *Encoder) AppendHeader(dst []byte) []byte {
	if e.columns == nil || e.options.To == ToJSON {
		return dst
	}
	e.slots = e.slots[:0]
	for _, name := range e.columns {
		e.slots = append(e.slots, StringValue(viewBytes(name)))
	}
	return e.appendSlots(dst)
}

// appendRow puts the fields in e.row under their columns.
func (e *Encoder) appendRow(dst []byte) ([]byte, error) {
	if e.columns == nil {
		e.addColumns()
	}
	e.slots = slices.Grow(e.slots[:0], len(e.columns))[:len(e.columns)]
	clear(e.slots)
	for i := range e.row {
		m := &e.row[i]
		if i < len(e.columns) && e.columns[i] == string(m.name) {
			e.slots[i] = m.value
		} else if place, known := e.places[string(m.name)]; known {
			e.slots[place] = m.value
		} else if !m.value.IsNull() {
			return dst, fmt.Errorf("the header row has no column for the field %s; name the columns with --fields, or write JSON", quote(m.name))
		}
	}
	return e.appendSlots(dst), nil
}

func (e *Encoder) appendSlots(dst []byte) []byte {
	sep := byte(',')
	if e.options.To == ToTSV {
		sep = '\t'
	}
	start := len(dst)
	for i := range e.slots {
		if i > 0 {
			dst = append(dst, sep)
		}
		v := &e.slots[i]
		if v.kind != String && v.kind != Raw {
			dst = v.AppendText(dst)
			continue
		}
		text := v.Bytes()
		if v.kind == Raw {
			e.text, _ = appendCompact(e.text[:0], text)
			text = e.text
		} else if e.options.Guard && isFormula(text) {
			e.text = append(append(e.text[:0], '\''), text...)
			text = e.text
		}
		switch {
		case sep != ',':
			dst = appendTSV(dst, text)
		case len(text) == 0 && e.options.QuoteEmpty:
			dst = append(dst, '"', '"')
		default:
			dst = appendCSV(dst, text)
		}
	}
	if sep == ',' && len(dst)-start < len(e.slots) { // readers skip a row that has only commas
		dst = slices.Insert(dst, start, '"', '"')
	}
	return append(dst, '\n')
}

// isFormula reports whether a spreadsheet might run text. A signed number is no formula.
func isFormula(text []byte) bool {
	if len(text) == 0 {
		return false
	}
	switch text[0] {
	case '=', '@', '\t', '\r':
		return true
	case '+', '-':
		return !isGrouped(text)
	}
	return false
}

func appendCSV(dst, text []byte) []byte {
	quoted := len(text) > 0 && (text[0] == ' ' || text[len(text)-1] == ' ') || bytes.IndexByte(text, ',') >= 0
	if !quoted && (plainPrefix(text) == len(text) || !bytes.ContainsAny(text, "\"\r\n")) {
		return append(dst, text...)
	}
	dst = append(dst, '"')
	for {
		n := bytes.IndexByte(text, '"') + 1
		if n == 0 {
			return append(append(dst, text...), '"')
		}
		dst, text = append(append(dst, text[:n]...), '"'), text[n:]
	}
}

// appendTSV writes text as it is unless that would shift the columns. Then it
// escapes, so that each row stays one line for cut and awk.
func appendTSV(dst, text []byte) []byte {
	if plainPrefix(text) == len(text) || !bytes.ContainsAny(text, "\t\r\n") {
		return append(dst, text...)
	}
	for _, c := range text {
		switch c {
		case '\t':
			dst = append(dst, `\t`...)
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		case '\\':
			dst = append(dst, `\\`...)
		default:
			dst = append(dst, c)
		}
	}
	return dst
}
