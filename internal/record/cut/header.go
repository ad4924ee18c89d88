package cut

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/syntax/table"
)

// A table's separator and header row are found from its first rows.
const (
	sampleRows  = 32
	sampleBytes = 1 << 20
)

var errUTF16 = errors.New("the text is full of NUL bytes; if it is UTF-16, give --encoding utf-16le or utf-16be")

// looksUTF16 reports whether text starts with Latin letters in UTF-16.
func looksUTF16(text []byte) bool {
	return len(text) >= 4 && (text[0] == 0 && text[2] == 0) != (text[1] == 0 && text[3] == 0)
}

// discover completes the cutter's format from the start of a table, and returns the length of the text before the first
// record. If it needs more rows to be sure, it changes nothing and returns 0.
func (c *Cutter) discover(buf []byte, edge Edge) (int, error) {
	if looksUTF16(buf) {
		return 0, errUTF16
	}
	spec := c.format.Spec()
	if spec.Delimiter == "" && endsLinesWithCR(buf, edge) {
		spec.Delimiter = "\r"
	}
	s := sample{text: buf, edge: edge, spec: spec, input: c.input, delim: []byte(cmp.Or(spec.Delimiter, "\n"))}
	if lex.HasPrefix(buf, lex.BOM) {
		s.start = len(lex.BOM)
	}
	if hint := s.separatorHint(); spec.Sep == "" {
		s.spec.Sep = hint
	}
	top := s.start
	if spec.Columns == nil && !c.input.NoTitle {
		s.passRemarks()
	}
	t, err := s.choose(len(buf) > min(sampleBytes, c.maxRecord))
	switch {
	case err != nil:
		return 0, err
	case t == nil && edge == EOF: // nothing but blank rows
		return len(buf), nil
	case t == nil && len(buf) > c.maxRecord:
		return 0, fmt.Errorf("no header row ends in the first %s; check the line ends and quotes, or raise --max-record", sizeText(c.maxRecord))
	case t == nil:
		return 0, nil
	case t.Doubt:
		return 0, s.headerDoubt(t)
	}
	spec.Sep = string(t.Sep)
	used := top
	if spec.Columns == nil {
		head := t.Rows[t.Head]
		if head.Err != nil {
			return 0, fmt.Errorf("the header row: %w", c.explain(buf[head.Start:head.End], head.Err))
		}
		used = head.End
		spec.Header = bytes.Clone(bytes.TrimSuffix(buf[head.Start:head.End], s.delim))
		spec.Columns, spec.Padded = t.Names(), t.Padded()
		c.input.OwnHeader = true
		c.warnOfHeader(&s, t)
	}
	f, err := record.New(spec)
	if err != nil {
		return 0, err
	}
	f, err = f.WithDecimalMarks(t.Rows[t.Head:])
	if err != nil {
		return 0, err
	}
	c.setFormat(f)
	c.Line += int64(bytes.Count(buf[:used], s.delim))
	return used, nil
}

func (c *Cutter) warnOfHeader(s *sample, t *table.Reading) {
	head := t.Rows[t.Head]
	line := c.Line + int64(s.linesBefore(head))
	top := t.Rows[0].Start
	if len(s.remarks) > 0 {
		top = s.remarks[0]
	}
	if top < head.Start {
		title, _, _ := bytes.Cut(s.text[top:], s.delim)
		c.warn("line %d is taken for the header row; what is above it is skipped, from %s", line, lex.Quote(bytes.TrimSpace(title)))
	} else if head.IsAllNumbers() && !c.input.NoTitle {
		c.warn("line %d is taken for the header row, but looks like data; if it is, name the fields with --columns", line)
	}
}

func (s *sample) linesBefore(r table.Row) int { return bytes.Count(s.text[:r.Start], s.delim) }

// headerDoubt returns the error for a table whose header may be its first row, or a later one.
func (s *sample) headerDoubt(t *table.Reading) error {
	first, later := s.linesBefore(t.Rows[0]), s.linesBefore(t.Rows[t.Head])
	toKeep := fmt.Sprintf("--skip %d", first)
	if len(t.Rows[0].Cells) == 1 && len(t.Rows[t.Head].Cells) > 1 {
		// One column needs a separator that it does not hold.
		absent := ","
		if string(t.Sep) == absent {
			absent = "tab"
		}
		toKeep += " --sep " + absent
	}
	return fmt.Errorf("the header row may be line %d or line %d; give %s for the first, or --skip %d to pass over all above the second", first+1, later+1, toKeep, later)
}

// endsLinesWithCR reports whether lines end with a carriage return alone, as old Macs wrote them.
func endsLinesWithCR(buf []byte, edge Edge) bool {
	buf = buf[:min(len(buf), sampleBytes)]
	quoted := false
	for i, c := range buf {
		switch {
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '\n':
			return false
		case c == '\r':
			rest := bytes.TrimLeft(buf[i:], "\r")
			return len(rest) == 0 && edge == EOF || len(rest) > 0 && rest[0] != '\n'
		}
	}
	return false
}

// isDataRow reports whether text is neither an empty row nor a header row. A header row with other names changes the
// format.
func (c *Cutter) isDataRow(text []byte) bool {
	f, d := c.format, &c.bounds.table
	if len(f.Names()) == 1 {
		return true
	}
	afterGap := c.input.AfterGap
	c.input.AfterGap = d.IsEmpty(text)
	switch {
	case c.input.AfterGap:
		return false
	case d.HasCellsOf(text, f.HeaderText(), d.Width):
		if bytes.Equal(bytes.TrimPrefix(text, []byte(lex.BOM)), f.HeaderText()) {
			return false
		}
		return !c.input.OwnHeader || !c.takeHeader(text)
	case afterGap && c.input.OwnHeader:
		return !c.takeHeader(text)
	}
	return true
}

// takeHeader reports whether a row is the header of a further table in the same input, and if so changes the format.
// Such a row repeats at least two of the names, and holds nothing but words and years. A row that repeats just one name,
// in its place, may be either header or data, and is a fault.
func (c *Cutter) takeHeader(text []byte) bool {
	f := c.format
	text = bytes.TrimPrefix(text, []byte(lex.BOM))
	t := table.Reading{Rows: []table.Row{c.bounds.table.Row(text)}}
	known, inPlace := map[int]bool{}, false
	for i, cell := range t.Rows[0].Cells {
		switch place, isName := c.placeOfName(cell); {
		case isName:
			known[place], inPlace = true, inPlace || place == i
		case table.IsNumber(cell):
			return false
		}
	}
	switch {
	case t.Rows[0].Err != nil || len(known) < 2 && !inPlace:
		return false
	case len(known) < 2:
		c.fault = errSecondTable
		return true
	}
	spec := f.Spec()
	spec.Header, spec.Columns = bytes.Clone(text), t.Names()
	if !slices.Equal(slices.Sorted(slices.Values(spec.Columns)), slices.Sorted(slices.Values(f.Names()))) {
		spec.Others = f.AllNames()
	}
	next, err := record.New(spec)
	if err != nil {
		c.fault = err
		return true
	}
	if !slices.Equal(next.Names(), f.Names()) {
		c.warn("line %d is taken for another header row, and the rows below it are read by its names", c.Line)
	}
	c.changeFormat(next)
	return true
}

// placeOfName returns the column that cell names, in any case.
func (c *Cutter) placeOfName(cell []byte) (int, bool) {
	if c.places == nil {
		c.places = map[string]int{}
		for i, name := range c.format.Names() {
			c.places[strings.ToLower(name)] = i
		}
	}
	place, ok := c.places[strings.ToLower(lex.String(lex.TrimBlanks(cell)))]
	return place, ok
}

var errSecondTable = errors.New("this row may be data, or the header of another table; " +
	"give each table a file of its own, or else name the columns with --columns, and pass over the first header with --skip")

// widen adds columns to the format if err is about a value under a nameless cell of the header, and reports whether it
// has.
func (c *Cutter) widen(err error) bool {
	f := c.format
	wide, ok := errors.AsType[*table.WideRowError](err)
	if !ok || wide.Fields > len(f.HeaderCells()) {
		return false
	}
	spec := f.Spec()
	spec.Columns = slices.Clone(f.Names())
	for i := len(f.Names()); i < wide.Fields; i++ {
		spec.Columns = append(spec.Columns, table.ColumnName(i))
	}
	spec.Columns = lex.Distinct(spec.Columns)
	next, err := record.New(spec)
	if err == nil {
		c.changeFormat(next)
	}
	return err == nil
}

// mayEndTable reports whether rest is only blank lines, in a table of one column. Between rows such lines are nulls, but
// at the end of the input they are dropped, since an editor may have left them.
func (c *Cutter) mayEndTable(rest []byte) bool {
	const most = 1 << 10
	return c.input.OwnHeader && len(c.format.Names()) == 1 && len(rest) <= min(most, c.maxRecord) && c.bounds.table.IsEmpty(rest)
}
