package record

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// names returns the names in the header row, made distinct. Nameless columns at
// the end are left out if they are empty in the sample too.
func (t *reading) names() []string {
	head := t.rows[t.head]
	n := head.reach
	for _, r := range t.rows[t.head:] {
		n = max(n, min(r.reach, len(head.cells)))
	}
	names := make([]string, n)
	for i := range names {
		names[i] = strings.TrimSpace(strings.ToValidUTF8(string(head.cells[i]), "\ufffd"))
		if names[i] == "" {
			names[i] = columnName(i)
		}
	}
	return distinct(names)
}

// columnName returns the name of a column that has none.
func columnName(i int) string { return "column" + strconv.Itoa(i+1) }

// padded reports whether a space sets off every separator, as in a table that was typed or aligned.
func (t *reading) padded() bool {
	head := t.rows[t.head]
	return head.spaced && head.reach > 1 && !slices.ContainsFunc(t.rows[t.head:], func(r sampleRow) bool { return r.tight })
}

// distinct gives each repeated name a number, as in id_2, that makes it unlike all the others.
func distinct(names []string) []string {
	taken := make(map[string]int, len(names)) // the last number tried; 0 until the name is met
	for _, name := range names {
		taken[name] = 0
	}
	for i, name := range names {
		taken[name]++
		if taken[name] == 1 {
			continue
		}
		for ; ; taken[name]++ {
			names[i] = name + "_" + strconv.Itoa(taken[name])
			if _, used := taken[names[i]]; !used {
				taken[names[i]] = 1
				break
			}
		}
	}
	return names
}

// compileHeader sets header and headerCells, of a table whose names are known.
func (f *Format) compileHeader() {
	if f.spec.Header == nil {
		f.header, f.headerCells = []byte(strings.Join(f.names, f.spec.Sep)), f.names
		return
	}
	f.header = f.Trim(f.spec.Header)
	d := f.dialect()
	for _, cell := range d.sampleRow(f.header).cells {
		f.headerCells = append(f.headerCells, string(cell))
	}
}

// HeaderText returns a table's header row without its end, or if it has none, the row that its names would make.
func (f *Format) HeaderText() []byte { return f.header }

// HeaderCells returns the cells of a table's header row, as they are before they are made names.
func (f *Format) HeaderCells() []string { return f.headerCells }

// hasCellsOf reports whether row has the cells of header, of which there are so many, in any order.
// They are the same byte for byte, or else one row has quotes around all of them, and the other none.
func (d *dialect) hasCellsOf(row, header []byte, cells int) bool {
	if hasPrefix(row, bom) {
		row = row[len(bom):]
	}
	more := len(row) - len(header)
	return (more == 0 || more == 2*cells || more == -2*cells) && d.sameCells(row, header)
}

func (d *dialect) sameCells(row, header []byte) bool {
	if first, _, _ := bytes.Cut(row, d.sep); !bytes.Contains(header, bytes.Trim(first, `"`)) {
		return false
	}
	if len(row) > len(header) {
		row = bytes.ReplaceAll(row, []byte{'"'}, nil)
	} else if len(row) < len(header) {
		header = bytes.ReplaceAll(header, []byte{'"'}, nil)
	}
	sorted := func(text []byte) [][]byte { return slices.SortedFunc(bytes.SplitSeq(text, d.sep), bytes.Compare) }
	return slices.EqualFunc(sorted(row), sorted(header), bytes.Equal)
}

// isDataRow reports whether text is neither an empty row nor a header row. A header row with other names turns the format.
func (c *Cutter) isDataRow(text []byte) bool {
	f, d := c.format, &c.bounds.table
	if len(f.Names()) == 1 {
		return true
	}
	afterGap := c.input.AfterGap
	c.input.AfterGap = d.isEmpty(text)
	switch {
	case c.input.AfterGap:
		return false
	case d.hasCellsOf(text, f.HeaderText(), d.width):
		if bytes.Equal(bytes.TrimPrefix(text, []byte(bom)), f.HeaderText()) {
			return false
		}
		return !c.input.OwnHeader || !c.takeHeader(text)
	case afterGap && c.input.OwnHeader:
		return !c.takeHeader(text)
	}
	return true
}

// takeHeader looks at a row that may be the header of a further table in the same input, and reports whether it is.
// It is if it repeats two of the names, and has nothing but words and years.
func (c *Cutter) takeHeader(text []byte) bool {
	f := c.format
	text = bytes.TrimPrefix(text, []byte(bom))
	t := reading{rows: []sampleRow{c.bounds.table.sampleRow(text)}}
	known, inPlace := map[int]bool{}, false
	for i, cell := range t.rows[0].cells {
		switch place, isName := c.placeOfName(cell); {
		case isName:
			known[place], inPlace = true, inPlace || place == i
		case IsNumber(cell):
			return false
		}
	}
	switch {
	case t.rows[0].err != nil || len(known) < 2 && !inPlace:
		return false
	case len(known) < 2:
		c.fault = errSecondTable
		return true
	}
	spec := f.Spec()
	spec.Header, spec.Columns = bytes.Clone(text), t.names()
	if !slices.Equal(slices.Sorted(slices.Values(spec.Columns)), slices.Sorted(slices.Values(f.Names()))) {
		spec.Others = f.allNames()
	}
	next, err := New(spec)
	if err != nil {
		c.fault = err
		return true
	}
	if !slices.Equal(next.Names(), f.Names()) {
		c.warn("line %d is taken for another header row, and the rows below it are read by its names", c.Line)
	}
	c.turn(next)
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
	place, ok := c.places[strings.ToLower(viewString(trimBlanks(cell)))]
	return place, ok
}

var errSecondTable = errors.New("this row may be data, or the header of another table; " +
	"give each table a file of its own, or else name the columns with --columns, and pass over the first header with --skip")

// widen turns the format if err is that of a row with a value under a nameless column, and reports whether it has.
func (c *Cutter) widen(err error) bool {
	f := c.format
	wide, ok := errors.AsType[*wideRowError](err)
	if !ok || wide.fields > len(f.HeaderCells()) {
		return false
	}
	spec := f.Spec()
	spec.Columns = slices.Clone(f.Names())
	for i := len(f.Names()); i < wide.fields; i++ {
		spec.Columns = append(spec.Columns, columnName(i))
	}
	spec.Columns = distinct(spec.Columns)
	next, err := New(spec)
	if err == nil {
		c.turn(next)
	}
	return err == nil
}

// mayEndTable reports whether rest is blank lines that may be the last of a table with one column.
// Between its rows they are nulls, but an editor may well leave some at the end.
func (c *Cutter) mayEndTable(rest []byte) bool {
	const most = 1 << 10
	return c.input.OwnHeader && len(c.format.Names()) == 1 && len(rest) <= min(most, c.maxRecord) && c.bounds.table.isEmpty(rest)
}
