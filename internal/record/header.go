package record

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// findHeader sets head and fit. The header is the first row, unless that is
// narrower than the table and a later one is plainly a header.
func (t *reading) findHeader() {
	width, reach := t.usualWidth()
	first := slices.IndexFunc(t.rows, func(r sampleRow) bool {
		return r.err == nil && r.reach >= 2 && (r.reach >= reach || len(r.cells) >= width) && (2*r.filled > reach || reach == 2)
	})
	if first > 0 && t.followsTitle(first) {
		t.head = first
	}
	if head := t.rows[t.head]; len(head.cells) > 1 && head.err == nil {
		t.fit = t.asWide(t.head)
	}
}

// asWide counts the rows from row i on that have as many cells as it.
func (t *reading) asWide(i int) (n int) {
	for _, r := range t.rows[i:] {
		if len(r.cells) == len(t.rows[i].cells) && r.err == nil {
			n++
		}
	}
	return n
}

// usualWidth returns the number of cells that most parted rows have, and how far such rows are filled.
func (t *reading) usualWidth() (width, reach int) {
	most := 0
	for i, r := range t.rows {
		if n := t.asWide(i); len(r.cells) > 1 && (n > most || n == most && len(r.cells) > width) {
			most, width = n, len(r.cells)
		}
	}
	for _, r := range t.rows {
		if len(r.cells) == width {
			reach = max(reach, r.reach)
		}
	}
	return width, reach
}

// followsTitle reports whether row i is a header with only titles above it.
func (t *reading) followsTitle(i int) bool {
	head, above, below := t.rows[i], t.rows[:i], t.rows[i+1:]
	hasDigits := func(r sampleRow) bool { return slices.ContainsFunc(r.cells, startsWithDigit) }
	parted := func(r sampleRow) bool { return r.reach > 1 && !hasPrefix(r.cells[0], "#") }
	switch fit := t.asWide(i); {
	case 2*fit < len(below)+1:
		return false
	case head.afterGap && (fit >= 2 || head.reach > 2):
		return !startsWithDigit(head.cells[0])
	case fit < 2 || hasDigits(head):
		return false
	}
	return !slices.ContainsFunc(above, parted) || slices.ContainsFunc(below, hasDigits)
}

func startsWithDigit(cell []byte) bool {
	cell = trimBlanks(cell)
	i := skipSign(cell, 0)
	return i < len(cell) && isDigit(cell[i])
}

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
		if names[i] = strings.TrimSpace(strings.ToValidUTF8(string(head.cells[i]), "\ufffd")); names[i] == "" {
			names[i] = "column" + strconv.Itoa(i+1)
		}
	}
	return distinct(names)
}

// padded reports whether a space sets off every separator, as in a table that was typed or aligned.
func (t *reading) padded() bool {
	spaced := func(cell []byte) bool { return len(trimBlanks(cell)) < len(cell) }
	return slices.ContainsFunc(t.rows[t.head].cells, spaced) && t.rows[t.head].reach > 1 && !slices.ContainsFunc(t.rows[t.head:], func(r sampleRow) bool { return r.tight })
}

// distinct gives each repeated name a number, as in id_2, that makes it unlike all the others.
func distinct(names []string) []string {
	taken := make(map[string]int, len(names)) // the last number tried; 0 until the name is met
	for _, name := range names {
		taken[name] = 0
	}
	for i, name := range names {
		if taken[name]++; taken[name] == 1 {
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

// withDecimalMarks returns f with the decimal mark of each number column whose
// sample proves it, as 19,99 and 1,234.5 do, and needs it.
func (t *reading) withDecimalMarks(f *Format) (*Format, error) {
	spec := f.spec
	spec.Types = maps.Clone(spec.Types)
	for name, typ := range spec.Types {
		i := f.column(name)
		if i < 0 || typ.Kind != Int && typ.Kind != Float || typ.Layout != "" {
			continue
		}
		var onlyPoint, onlyComma, marked bool
		for _, r := range t.rows[t.head:] {
			if i < len(r.cells) {
				text := trimBlanks(r.cells[i])
				point, comma := readsWith(text)
				onlyPoint, onlyComma = onlyPoint || point && !comma, onlyComma || comma && !point
				marked = marked || point && bytes.ContainsAny(text, ", '\u00a0\u202f\u2019")
			}
		}
		switch {
		case onlyComma && !onlyPoint:
			typ.Layout = ","
		case onlyPoint && !onlyComma && (marked || f.types[i].wary):
			typ.Layout = "."
		}
		spec.Types[name] = typ
	}
	return New(spec)
}
