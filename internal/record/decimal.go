package record

import (
	"bytes"
	"maps"
)

// marks is what some numbers show of their decimal mark.
type marks struct {
	// point and comma say that a number can be read only with that mark.
	point, comma bool
	// grouped says that a number needs more than a plain float's syntax if the mark is a point.
	grouped bool
}

func (m *marks) add(text []byte) {
	point, comma := readsWith(text)
	m.point, m.comma = m.point || point && !comma, m.comma || comma && !point
	m.grouped = m.grouped || point && bytes.ContainsAny(text, ", '\u00a0\u202f\u2019")
}

// WithDecimalMarks returns f with the decimal mark of each number column that needs one. That is the
// mark that its own sample proves, as 19,99 and 1,234.5 do, or else the one that the rest of the table does.
func (f *Format) WithDecimalMarks(rows []sampleRow) (*Format, error) {
	if len(f.spec.Types) == 0 {
		return f, nil
	}
	isNumber := func(i int) bool { return f.types[i].Kind == Int || f.types[i].Kind == Float }
	var all marks
	columns := make([]marks, len(f.names))
	for _, r := range rows {
		for i, cell := range r.cells[:min(len(r.cells), len(columns))] {
			text := trimBlanks(cell)
			columns[i].add(text)
			// Text such as 1.5 or 1,5 may be a version or a list, but hardly one with both marks.
			if isNumber(i) || bytes.IndexByte(text, '.') >= 0 && bytes.IndexByte(text, ',') >= 0 {
				all.add(text)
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
		if !proof.point && !proof.comma {
			proof = all
		}
		switch {
		case proof.comma && !proof.point:
			typ.Layout = ","
		case proof.point && !proof.comma && (all.grouped || f.types[i].wary):
			typ.Layout = "."
		}
		spec.Types[name] = typ
	}
	return New(spec)
}
