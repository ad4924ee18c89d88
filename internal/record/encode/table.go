package encode

import (
	"bytes"
	"fmt"
	"slices"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/syntax/table"
	"shellstreaming/internal/record/value"
)

// Columns returns a table's columns, or nil if they are not settled.
func (e *Encoder) Columns() []string { return e.columns }

// SetColumns settles a table's columns, as when it goes on from a file. nil unsettles them.
func (e *Encoder) SetColumns(names []string) {
	e.columns, e.places, e.header = nil, map[string]int{}, nil
	for _, name := range names {
		e.addColumn(lex.Bytes(name))
	}
}

func (e *Encoder) addColumn(name []byte) {
	if _, known := e.places[string(name)]; !known {
		e.places[string(name)] = len(e.columns)
		e.columns, e.header = append(e.columns, string(name)), nil
	}
}

// Settle gives a table the columns that recs need, unless it has columns. Where
// records name their own fields, these are all the names in recs, in the order met.
func (e *Encoder) Settle(recs frame.Records, ctx *record.Context) {
	if e.columns != nil || e.options.To == JSON {
		return
	}
	fixed := e.splitter.AllNames()
	if recs.Count == 0 && e.members != nil {
		fixed = e.members
	}
	if e.chosen != nil {
		fixed = e.options.Fields
	} else if e.splitter.RepeatsBounds() && recs.Count > 0 { // only the records tell whether a window's field needs two columns
		fixed = nil
	}
	if fixed != nil {
		e.leadWithWindow(ctx)
		for _, name := range fixed {
			e.row = append(e.row, value.Member{Name: lex.Bytes(name)})
		}
		e.rename()
		e.addColumns()
		return
	}
	if e.members != nil { // The first records may lack some of them.
		e.leadWithWindow(ctx)
		e.addColumns()
		for _, name := range e.members {
			e.addColumn(lex.Bytes(name))
		}
	}
	for _, rec := range recs.All() {
		e.leadWithWindow(ctx)
		if e.collect(rec, ctx) == nil {
			e.addColumns()
		}
	}
}

func (e *Encoder) addColumns() {
	for i := 0; i < len(e.row) && len(e.columns) < value.MaxFields; i++ {
		e.addColumn(e.row[i].Name)
	}
}

// AppendHeader appends a table's header row, if its columns are settled.
func (e *Encoder) AppendHeader(dst []byte) []byte {
	if e.columns == nil || e.options.To == JSON {
		return dst
	}
	return append(append(dst, e.headerRow()...), '\n')
}

// headerRow returns the header row without its end. It quotes any name that could make a reader choose the wrong
// separator, or take the row for a title.
func (e *Encoder) headerRow() []byte {
	if e.header != nil {
		return e.header
	}
	row := []byte{}
	for i, name := range e.columns {
		if i > 0 {
			row = append(row, e.separator())
		}
		text := lex.Bytes(name)
		misleads := i == 0 && (lex.HasPrefix(text, "#") || lex.HasPrefix(text, lex.BOM))
		misleads = misleads || len(lex.TrimBlanks(text)) < len(text) || lex.HasPrefix(text, `"`)
		if e.options.To == CSV || len(e.columns) == 1 {
			misleads = misleads || bytes.ContainsAny(text, table.Separators)
		}
		misleads = misleads || len(e.columns) == 1 && table.IsPhrase(text)
		row = e.appendCell(row, text, misleads)
	}
	e.header = row
	return row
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
		if i < len(e.columns) && e.columns[i] == string(m.Name) {
			e.slots[i] = m.Value
		} else if place, known := e.places[string(m.Name)]; known {
			e.slots[place] = m.Value
		} else if !m.Value.IsNull() {
			return dst, fmt.Errorf("the header row has no column for the field %s; name the columns with --fields, or write JSON", lex.Quote(m.Name))
		}
	}
	return e.appendSlots(dst), nil
}

// written returns the dialect of the table that e writes.
func (e *Encoder) written() *table.Dialect {
	if e.options.To == CSV {
		return &table.WrittenCSV
	}
	return &table.WrittenTSV
}

func (e *Encoder) separator() byte { return e.written().Sep[0] }

// appendSlots appends the row that e.slots holds.
func (e *Encoder) appendSlots(dst []byte) []byte {
	start := len(dst)
	dst = e.appendValues(dst, 0)
	// A row must not look empty, or like the header. Quote one more value each time, and as a last resort add a
	// separator.
	for quoted := 1; e.options.To != Tabs && e.looksLikeNoData(dst[start:]); quoted++ {
		if quoted > len(e.slots) {
			dst = append(dst, e.separator())
			break
		}
		dst = e.appendValues(dst[:start], quoted)
	}
	return append(dst, '\n')
}

// looksLikeNoData reports whether a reader would take row for an empty one, or for a header row.
func (e *Encoder) looksLikeNoData(row []byte) bool {
	d := e.written()
	return len(e.slots) > 0 && d.IsEmpty(row) || len(e.columns) > 1 && d.HasCellsOf(row, e.headerRow(), len(e.columns))
}

// appendValues appends the cells of a row, the first few of them in quotes whether they need them or not.
func (e *Encoder) appendValues(dst []byte, few int) []byte {
	sep := e.separator()
	for i := range e.slots {
		if i > 0 {
			dst = append(dst, sep)
		}
		v := &e.slots[i]
		quoted := i < few
		text := v.Bytes()
		switch {
		case v.Kind() == value.String && !quoted && len(e.slots) > 1 && isOrdinary(text):
			dst = append(dst, text...)
			continue
		case v.Kind() == value.String:
			quoted = quoted || len(text) == 0 && e.options.QuoteEmpty
		case v.Kind() == value.Raw:
			e.text, _ = jsontext.AppendCompact(e.text[:0], text)
			text = e.text
		case quoted:
			e.text = v.AppendText(e.text[:0])
			text = e.text
		default:
			dst = v.AppendText(dst)
			continue
		}
		if len(e.slots) == 1 && e.options.To == CSV {
			quoted = quoted || bytes.ContainsAny(text, table.Separators)
		}
		dst = e.appendCell(dst, text, quoted)
	}
	return dst
}

// isOrdinary is a quick test for most of the text that any table can hold as it is.
func isOrdinary(text []byte) bool {
	if len(text) == 0 || !lex.IsLetter(text[0]) && !lex.IsDigit(text[0]) || text[len(text)-1] == ' ' {
		return false
	}
	for _, c := range text {
		if c <= ',' && c != ' ' { // control characters, the quote and the comma are all below the digits
			return false
		}
	}
	return true
}

// appendCell appends text such that it is read back as it is. quoted asks for quotes, if they can stand there.
func (e *Encoder) appendCell(dst, text []byte, quoted bool) []byte {
	plain := jsontext.PlainPrefix(text) == len(text)
	if e.options.To == CSV {
		quoted = quoted || len(text) > 0 && (text[0] == ' ' || text[len(text)-1] == ' ') ||
			bytes.IndexByte(text, ',') >= 0 || !plain && bytes.ContainsAny(text, "\"\r\n")
		if e.options.Guard && table.IsFormula(text) || e.options.Unguarded && table.IsGuarded(text, quoted) {
			text = slices.Concat([]byte{'\''}, text)
			quoted = quoted || !table.IsGuarded(text, false)
		}
	} else if !plain && bytes.ContainsAny(text, "\t\r\n") {
		// Each row stays one line, for cut and awk.
		if e.options.To == Tabs {
			return table.AppendEscaped(dst, text, "")
		}
		return append(table.AppendEscaped(append(dst, "$'"...), text, "'"), '\'')
	} else if e.options.To == TSV && len(text) > 0 && table.MayNeedDecoding(text[0]) {
		quoted = quoted || !table.StandsBareInTSV(text, len(e.columns))
	}
	if quoted {
		return table.AppendQuoted(dst, text)
	}
	return append(dst, text...)
}
