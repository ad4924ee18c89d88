package record

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/syntax/table"
	"shellstreaming/internal/record/value"
)

func (f *Format) compileColumns() error {
	columns := f.spec.Columns
	switch {
	case len(columns) == 0 && f.IsTable():
		return nil
	case len(columns) == 0:
		return errors.New("--columns names no column")
	case len(columns) > value.MaxFields:
		return fmt.Errorf("%d columns are more than the limit of %d", len(columns), value.MaxFields)
	}
	seen := make(map[string]bool, len(columns))
	for _, name := range columns {
		if seen[name] {
			return fmt.Errorf("--columns names %q twice", name)
		}
		seen[name] = true
	}
	f.names = columns
	switch {
	case !f.IsTable():
	case f.spec.Header == nil:
		f.header, f.headerCells = []byte(strings.Join(columns, f.spec.Sep)), columns
	default:
		f.header = f.Trim(f.spec.Header)
		d := f.Dialect()
		for _, cell := range d.Row(f.header).Cells {
			f.headerCells = append(f.headerCells, string(cell))
		}
	}
	return nil
}

// HeaderRow returns the header row with its end, or nil if the input had none.
func (f *Format) HeaderRow() []byte {
	if f.spec.Header == nil {
		return nil
	}
	return slices.Concat(f.spec.Header, f.delim)
}

// HeaderText returns a table's header row without its end, or if it has none, the row that its names would make.
func (f *Format) HeaderText() []byte { return f.header }

// HeaderCells returns the cells of a table's header row, as they are before they are made names.
func (f *Format) HeaderCells() []string { return f.headerCells }

// Dialect returns how the rows of a table hold their cells.
func (f *Format) Dialect() table.Dialect {
	d := f.spec.Dialect()
	d.Width = len(f.headerCells)
	return d
}

// WithOthers returns f as one of several tables, which have these columns between them.
// A cutter of the result passes them on to the format that it finds.
func (f *Format) WithOthers(names []string) *Format {
	return f.with(func(s *Spec) { s.Others = slices.Clone(names) })
}

// isOther reports whether name is a column that f lacks, and that other rows of the stream may have.
func (f *Format) isOther(name string) bool {
	for i := len(f.names); i < len(f.headerCells); i++ {
		if name == table.ColumnName(i) {
			return true
		}
	}
	return slices.ContainsFunc(f.spec.Others, func(other string) bool { return strings.EqualFold(other, name) })
}

// AllNames returns the columns of the tables that are read together with f, and then the rest of f's own.
func (f *Format) AllNames() []string {
	all := slices.Clone(f.spec.Others)
	for _, name := range f.names {
		if !slices.Contains(f.spec.Others, name) {
			all = append(all, name)
		}
	}
	return all
}

// column returns the place of a field in f.names, or -1. If f has columns, $N is the Nth. A table's column is also found
// in another case, if only one matches, because exports differ in the case of their headers.
func (f *Format) column(name string) int {
	if i := slices.Index(f.names, name); i >= 0 {
		return i
	}
	if n := wordNumber(name); n > 0 && n <= len(f.names) && len(f.spec.Columns) > 0 {
		return n - 1
	}
	alike := func(have string) bool { return strings.EqualFold(have, name) }
	if i := slices.IndexFunc(f.names, alike); i >= 0 && f.IsTable() && name != "line" && !slices.ContainsFunc(f.names[i+1:], alike) {
		return i
	}
	return -1
}

// ColumnName returns the one of [Format.Names] that a name means, as $2 or Email may mean email. It is "" if there is none.
func (f *Format) ColumnName(name string) string {
	if i := f.column(name); i >= 0 {
		return f.names[i]
	}
	return ""
}

// WithDecimalMarks returns f with a decimal mark for each number column that needs one. It takes the mark that the
// column's own values in rows prove, as 19,99 and 1,234.5 do, or else the mark that the other columns prove.
func (f *Format) WithDecimalMarks(rows []table.Row) (*Format, error) {
	if len(f.spec.Types) == 0 {
		return f, nil
	}
	isNumber := func(i int) bool { return f.types[i].Kind == value.Int || f.types[i].Kind == value.Float }
	var all value.DecimalMarks
	columns := make([]value.DecimalMarks, len(f.names))
	for _, r := range rows {
		for i, cell := range r.Cells[:min(len(r.Cells), len(columns))] {
			text := lex.TrimBlanks(cell)
			columns[i].Add(text)
			// Text such as 1.5 or 1,5 may be a version or a list, but hardly one with both marks.
			if isNumber(i) || bytes.IndexByte(text, '.') >= 0 && bytes.IndexByte(text, ',') >= 0 {
				all.Add(text)
			}
		}
	}
	spec := f.spec
	spec.Types = maps.Clone(spec.Types)
	for name, typ := range spec.Types {
		i := f.column(name)
		if i < 0 || !isNumber(i) || typ.Layout != "" {
			continue
		}
		proof := columns[i]
		if !proof.Point && !proof.Comma {
			proof = all
		}
		switch {
		case proof.Comma && !proof.Point:
			typ.Layout = ","
		case proof.Point && !proof.Comma && (all.Grouped || f.types[i].wary):
			typ.Layout = "."
		}
		spec.Types[name] = typ
	}
	return New(spec)
}
