package record

import (
	"bytes"
	"slices"
	"unicode"
)

// This file decides which of a table's first rows is its header. What is above that is lost
// to the reader, so it takes evidence; where two readings fit, the reader is asked.

// look is what a cell seems to be.
type look uint8

const (
	blank look = iota
	words
	// year is a year, or a date that starts with one. Columns are often named so.
	year
	digits
)

// wordsForNull stand in columns of any kind, and so tell nothing.
var wordsForNull = []string{"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", `\N`, "-"}

func lookOf(cell []byte) look {
	cell = trimBlanks(cell)
	switch {
	case len(cell) == 0 || isNull(cell, wordsForNull):
		return blank
	case isYear(cell[:skipDigits(cell, 0)]) && (len(cell) == 4 || cell[4] != '.' && cell[4] != ','):
		return year
	case bytes.ContainsFunc(cell, unicode.IsLetter) || !bytes.ContainsFunc(cell, unicode.IsDigit):
		return words
	}
	return digits
}

// findHeader sets head, fit and doubt. noTitle says that the header is the first row.
func (t *reading) findHeader(noTitle bool) {
	if !noTitle {
		t.passTitle()
	}
	if head := t.rows[t.head]; len(head.cells) > 1 && head.err == nil {
		t.fit = t.asWide(t.head)
	}
}

// passTitle moves head behind what is, or may be, a title.
func (t *reading) passTitle() {
	if i := t.candidate(); i > 0 {
		t.weigh(i)
	}
	if t.head == 0 && t.mayBeTitledColumn() {
		t.head, t.doubt = 1, true
	}
}

// candidate returns the first row that has the shape of a header for most of the rows below it, or 0.
func (t *reading) candidate() int {
	width, reach := t.usualWidth()
	i := slices.IndexFunc(t.rows, func(r sampleRow) bool {
		return r.err == nil && r.reach >= 2 && (r.reach >= reach || len(r.cells) >= width) && (2*r.filled > reach || reach == 2)
	})
	if first := t.rows[0]; first.filled > 0 && first.filled == len(first.cells)-1 && len(first.cells[0]) == 0 && len(first.cells) >= width {
		return 0 // only the column of row labels has no name
	}
	if i == 0 {
		i = t.rival()
	}
	if i <= 0 {
		return 0
	}
	head, fit := t.rows[i], t.asWide(i)
	if 2*fit < len(t.rows)-i || fit < 2 && (!head.afterGap || head.reach == 2) {
		return 0
	}
	return i
}

// rival returns a row that is a better header than the first, though that has the shape of one, or 0.
func (t *reading) rival() int {
	first := t.rows[0]
	behindGap := 1 + slices.IndexFunc(t.rows[1:], func(r sampleRow) bool { return r.afterGap })
	var i int
	switch {
	case behindGap > 0 && (hasValue(first) || first.filled < t.rows[behindGap].filled):
		i = behindGap // as in a bank's statement, which starts with the account
	case len(t.rows) > 1 && (t.startsWithSentence() || first.filled < t.rows[1].filled):
		i = 1 // as under a row that names groups of columns
	default:
		return 0
	}
	if named, _ := t.compare(i); !named {
		return 0
	}
	return i
}

// hasValue reports whether a row has a number, or a label such as "Account:", and so is hardly one of names.
func hasValue(r sampleRow) bool {
	return slices.ContainsFunc(r.cells, func(cell []byte) bool { return lookOf(cell) > words || bytes.IndexByte(cell, ':') >= 0 })
}

// mayAwaitRows reports whether the last row may be the header, be it the only one or the first behind a title.
func (t *reading) mayAwaitRows() bool {
	last := len(t.rows) - 1
	return last == 0 || slices.IndexFunc(t.rows, func(r sampleRow) bool { return r.filled > 1 }) == last
}

// startsWithSentence reports whether the separators of the first row may be mere punctuation, unlike those of the second.
func (t *reading) startsWithSentence() bool {
	return len(t.rows) > 1 && t.rows[0].prose && len(t.rows[1].cells) > 1 && !t.rows[1].prose
}

// mayBeTitledColumn reports whether one column starts with several words and a gap, and then has what could be a name.
func (t *reading) mayBeTitledColumn() bool {
	if len(t.rows) < 3 || len(t.rows[0].cells) > 1 || len(t.rows[1].cells) > 1 {
		return false
	}
	return isPhrase(t.rows[0].bare) && t.rows[1].afterGap && lookOf(t.rows[1].cells[0]) == words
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

// compare sets row i against those below it. It is named if it has a word, or several years, above
// columns of other numbers, and is like data if it has a number itself. It is never both.
func (t *reading) compare(i int) (named, likeData bool) {
	var names [digits + 1]int
	for column, cell := range t.rows[i].cells {
		var below [digits + 1]int
		for _, r := range t.rows[i+1:] {
			if column < len(r.cells) {
				below[lookOf(r.cells[column])]++
			}
		}
		switch own := lookOf(cell); {
		case own == digits, own == year && below[year] > 0 && below[digits] == 0:
			return false, true
		case own != blank && below[words] == 0 && below[digits]+below[year] > 0:
			names[own]++
		}
	}
	return names[words] > 0 || names[year] > 1, false
}

// weigh makes row i the header if all above it is a title, and also, with doubt, if that may be so.
func (t *reading) weigh(i int) {
	first, head := t.rows[0], t.rows[i]
	named, likeData := t.compare(i)
	phrase := first.readsAsTitle()
	switch {
	case sharedCells(first, head) >= 2:
		// Both are header rows, and the cutter will come to the second.
	case t.isPlainlyHeader(i, named, likeData):
		firstFits := len(first.cells) == len(head.cells) && 2*first.filled > head.reach && !head.afterGap
		t.head, t.doubt = i, firstFits || t.startsWithTable(i)
	case t.usual && len(first.cells) < len(head.cells) && (len(first.cells) > 1 || head.prose || likeData):
		// The rows that are too wide for the first will be rejects, which name the cure.
	case lookOf(head.cells[0]) == digits, !named && (head.prose || likeData) && (!phrase || i > 1 && !head.afterGap):
		// These are values that happen to hold the separator, or that have a nameless column.
	default:
		t.head, t.doubt = i, true
	}
}

func (t *reading) isPlainlyHeader(i int, named, likeData bool) bool {
	first, head := t.rows[0], t.rows[i]
	phrase, wide := first.readsAsTitle(), head.reach > 2
	switch {
	case named:
		return !head.prose || phrase || head.afterGap || t.usual
	case head.prose:
		return head.afterGap && phrase && wide
	case head.afterGap:
		return lookOf(head.cells[0]) != digits && (t.usual || phrase || wide || len(first.cells) > 1)
	case likeData || slices.ContainsFunc(t.rows[:i], isParted):
		return false
	case len(first.cells) == 1:
		// With another separator than the usual one, all may be one column.
		return t.usual && (wide || phrase)
	}
	return wide
}

func sharedCells(a, b sampleRow) (n int) {
	has := make(map[string]bool, len(a.cells))
	for _, cell := range a.cells {
		has[string(cell)] = len(cell) > 0
	}
	for _, cell := range b.cells {
		if has[string(cell)] {
			n++
		}
	}
	return n
}

// readsAsTitle reports whether r starts with several words.
func (r sampleRow) readsAsTitle() bool { return isPhrase(r.cells[0]) || r.prose }

func isPhrase(cell []byte) bool { return bytes.IndexByte(trimBlanks(cell), ' ') >= 0 }

// isParted reports whether a row has several values, and is no sentence or comment.
func isParted(r sampleRow) bool { return r.reach > 1 && !r.prose && !hasPrefix(r.cells[0], "#") }

// startsWithTable reports whether the rows above row i could be a table of their own: a row of names, and rows like it.
func (t *reading) startsWithTable(i int) bool {
	first, others := t.rows[0], t.rows[1:i]
	switch {
	case len(others) == 0:
		return false
	case first.filled >= t.rows[i].filled && !first.prose:
		return true
	case hasValue(first) || isParted(first) && others[0].afterGap:
		return false
	case isParted(first):
		return slices.ContainsFunc(others, func(r sampleRow) bool { return r.reach == first.reach })
	}
	// A title has few lines, and some of them are more than a word.
	const mostLines = 8
	return len(others) >= mostLines || !slices.ContainsFunc(t.rows[:i], func(r sampleRow) bool { return isPhrase(r.cells[0]) || r.reach > 1 })
}

// weighRemark looks at a line such as "# x,y" right above the first row, and makes that the header if it is one.
func (t *reading) weighRemark(remark sampleRow) {
	first := t.rows[0]
	named, likeData := t.compare(0)
	if named || len(remark.cells) != len(first.cells) || remark.err != nil {
		return
	}
	isSentence := remark.prose && !first.prose && isPhrase(bytes.TrimLeft(remark.cells[0], "#"))
	if (isSentence || bytes.Contains(remark.bare, []byte(": "))) && !likeData {
		return
	}
	t.rows = slices.Insert(t.rows, 0, remark)
	if !likeData {
		t.head, t.doubt = 1, true
	}
}

// IsAllNumbers reports whether every cell is a number or a date, as in a row of data.
func (r sampleRow) IsAllNumbers() bool {
	return !slices.ContainsFunc(r.cells, func(cell []byte) bool { return lookOf(cell) < year })
}

// IsNumber reports whether a cell has digits and no letters, and is not a year. No column has such a name.
func IsNumber(cell []byte) bool { return lookOf(cell) == digits }
