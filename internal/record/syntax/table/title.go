package table

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

// Row is a row that is not empty.
type Row struct {
	Start, End int
	Cells      [][]byte
	Reach      int  // how many cells there are up to the last that is not empty
	filled     int  // how many are not empty
	AfterGap   bool // an empty row precedes it
	tight      bool // a separator has no space beside it, and no quote after it
	spaced     bool // a cell that is not in quotes has blanks around it
	prose      bool // it has separators, and a space after each, as a sentence does
	// Bare is the text of the cells that are not in quotes.
	Bare []byte
	Err  error
}

func (d Dialect) Row(whole []byte) (row Row) {
	d.Nulls = nil // they may be names
	var cells lex.Arena
	row.prose = !lex.IsBlank(d.Sep[0])
	for text := whole; text != nil && len(row.Cells) <= value.MaxFields; {
		cell, rest, err := d.cutCellOf(whole, text, &cells)
		own := bytes.TrimSuffix(text[:len(text)-len(rest)], d.Sep)
		row.spaced = row.spaced || lex.HasPrefix(own, " ") || bytes.HasSuffix(own, []byte{' '})
		row.tight = row.tight || len(rest) > 0 && rest[0] != ' ' && rest[0] != '"' && !bytes.HasSuffix(own, []byte{' '})
		row.prose = row.prose && (rest == nil || lex.HasPrefix(rest, " "))
		if err != nil || len(cell) == len(own) || !lex.HasPrefix(own, `"`) && !lex.HasPrefix(own, "$'") {
			row.Bare = append(row.Bare, own...)
		}
		text, row.Err = rest, err
		row.Cells = append(row.Cells, cell)
		if len(lex.TrimBlanks(cell)) > 0 || row.Err != nil {
			row.Reach, row.filled = len(row.Cells), row.filled+1
		}
	}
	row.prose = row.prose && len(row.Cells) > 1
	return row
}

// Reading is a sample as one separator parts it.
type Reading struct {
	Sep []byte
	// Usual says that the separator is the format's own, or was named.
	Usual bool
	Rows  []Row
	Head  int // the header row
	Fit   int // how many rows from there on are as wide as it; 0 if it is one cell
	// Doubt says that the first row may be the header just as well.
	Doubt bool
}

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
	cell = lex.TrimBlanks(cell)
	switch {
	case len(cell) == 0 || lex.IsOneOf(cell, wordsForNull):
		return blank
	case lex.IsYear(cell[:lex.SkipDigits(cell, 0)]) && (len(cell) == 4 || cell[4] != '.' && cell[4] != ','):
		return year
	case bytes.ContainsFunc(cell, unicode.IsLetter) || !bytes.ContainsFunc(cell, unicode.IsDigit):
		return words
	}
	return digits
}

// FindHeader sets head, fit and doubt. noTitle says that the header is the first row.
func (t *Reading) FindHeader(noTitle bool) {
	if !noTitle {
		t.passTitle()
	}
	if head := t.Rows[t.Head]; len(head.Cells) > 1 && head.Err == nil {
		t.Fit = t.asWide(t.Head)
	}
}

// passTitle moves head behind what is, or may be, a title.
func (t *Reading) passTitle() {
	if i := t.candidate(); i > 0 {
		t.weigh(i)
	}
	if t.Head == 0 && t.mayBeTitledColumn() {
		t.Head, t.Doubt = 1, true
	}
}

// candidate returns the first row that has the shape of a header for most of the rows below it, or 0.
func (t *Reading) candidate() int {
	width, reach := t.usualWidth()
	i := slices.IndexFunc(t.Rows, func(r Row) bool {
		return r.Err == nil && r.Reach >= 2 && (r.Reach >= reach || len(r.Cells) >= width) && (2*r.filled > reach || reach == 2)
	})
	if first := t.Rows[0]; first.filled > 0 && first.filled == len(first.Cells)-1 && len(first.Cells[0]) == 0 && len(first.Cells) >= width {
		return 0 // only the column of row labels has no name
	}
	if i == 0 {
		i = t.rival()
	}
	if i <= 0 {
		return 0
	}
	head, fit := t.Rows[i], t.asWide(i)
	if 2*fit < len(t.Rows)-i || fit < 2 && (!head.AfterGap || head.Reach == 2) {
		return 0
	}
	return i
}

// rival returns a row that is a better header than the first, though that has the shape of one, or 0.
func (t *Reading) rival() int {
	first := t.Rows[0]
	behindGap := 1 + slices.IndexFunc(t.Rows[1:], func(r Row) bool { return r.AfterGap })
	var i int
	switch {
	case behindGap > 0 && (hasValue(first) || first.filled < t.Rows[behindGap].filled):
		i = behindGap // as in a bank's statement, which starts with the account
	case len(t.Rows) > 1 && (t.StartsWithSentence() || first.filled < t.Rows[1].filled):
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
func hasValue(r Row) bool {
	return slices.ContainsFunc(r.Cells, func(cell []byte) bool { return lookOf(cell) > words || bytes.IndexByte(cell, ':') >= 0 })
}

// MayAwaitRows reports whether the last row may be the header, be it the only one or the first behind a title.
func (t *Reading) MayAwaitRows() bool {
	last := len(t.Rows) - 1
	return last == 0 || slices.IndexFunc(t.Rows, func(r Row) bool { return r.filled > 1 }) == last
}

// StartsWithSentence reports whether the separators of the first row may be mere punctuation, unlike those of the second.
func (t *Reading) StartsWithSentence() bool {
	return len(t.Rows) > 1 && t.Rows[0].prose && len(t.Rows[1].Cells) > 1 && !t.Rows[1].prose
}

// mayBeTitledColumn reports whether one column starts with several words and a gap, and then has what could be a name.
func (t *Reading) mayBeTitledColumn() bool {
	if len(t.Rows) < 3 || len(t.Rows[0].Cells) > 1 || len(t.Rows[1].Cells) > 1 {
		return false
	}
	return IsPhrase(t.Rows[0].Bare) && t.Rows[1].AfterGap && lookOf(t.Rows[1].Cells[0]) == words
}

// asWide counts the rows from row i on that have as many cells as it.
func (t *Reading) asWide(i int) (n int) {
	for _, r := range t.Rows[i:] {
		if len(r.Cells) == len(t.Rows[i].Cells) && r.Err == nil {
			n++
		}
	}
	return n
}

// usualWidth returns the number of cells that most parted rows have, and how far such rows are filled.
func (t *Reading) usualWidth() (width, reach int) {
	most := 0
	for i, r := range t.Rows {
		if n := t.asWide(i); len(r.Cells) > 1 && (n > most || n == most && len(r.Cells) > width) {
			most, width = n, len(r.Cells)
		}
	}
	for _, r := range t.Rows {
		if len(r.Cells) == width {
			reach = max(reach, r.Reach)
		}
	}
	return width, reach
}

// compare sets row i against those below it. It is named if it has a word, or several years, above
// columns of other numbers, and is like data if it has a number itself. It is never both.
func (t *Reading) compare(i int) (named, likeData bool) {
	var names [digits + 1]int
	for column, cell := range t.Rows[i].Cells {
		var below [digits + 1]int
		for _, r := range t.Rows[i+1:] {
			if column < len(r.Cells) {
				below[lookOf(r.Cells[column])]++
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
func (t *Reading) weigh(i int) {
	first, head := t.Rows[0], t.Rows[i]
	named, likeData := t.compare(i)
	phrase := first.readsAsTitle()
	switch {
	case sharedCells(first, head) >= 2:
		// Both are header rows, and the cutter will come to the second.
	case t.isPlainlyHeader(i, named, likeData):
		firstFits := len(first.Cells) == len(head.Cells) && 2*first.filled > head.Reach && !head.AfterGap
		t.Head, t.Doubt = i, firstFits || t.startsWithTable(i)
	case t.Usual && len(first.Cells) < len(head.Cells) && (len(first.Cells) > 1 || head.prose || likeData):
		// The rows that are too wide for the first will be rejects, which name the cure.
	case lookOf(head.Cells[0]) == digits, !named && (head.prose || likeData) && (!phrase || i > 1 && !head.AfterGap):
		// These are values that happen to hold the separator, or that have a nameless column.
	default:
		t.Head, t.Doubt = i, true
	}
}

func (t *Reading) isPlainlyHeader(i int, named, likeData bool) bool {
	first, head := t.Rows[0], t.Rows[i]
	phrase, wide := first.readsAsTitle(), head.Reach > 2
	switch {
	case named:
		return !head.prose || phrase || head.AfterGap || t.Usual
	case head.prose:
		return head.AfterGap && phrase && wide
	case head.AfterGap:
		return lookOf(head.Cells[0]) != digits && (t.Usual || phrase || wide || len(first.Cells) > 1)
	case likeData || slices.ContainsFunc(t.Rows[:i], isParted):
		return false
	case len(first.Cells) == 1:
		// With another separator than the usual one, all may be one column.
		return t.Usual && (wide || phrase)
	}
	return wide
}

func sharedCells(a, b Row) (n int) {
	has := make(map[string]bool, len(a.Cells))
	for _, cell := range a.Cells {
		has[string(cell)] = len(cell) > 0
	}
	for _, cell := range b.Cells {
		if has[string(cell)] {
			n++
		}
	}
	return n
}

// readsAsTitle reports whether r starts with several words.
func (r Row) readsAsTitle() bool { return IsPhrase(r.Cells[0]) || r.prose }

func IsPhrase(cell []byte) bool { return bytes.IndexByte(lex.TrimBlanks(cell), ' ') >= 0 }

// isParted reports whether a row has several values, and is no sentence or comment.
func isParted(r Row) bool { return r.Reach > 1 && !r.prose && !lex.HasPrefix(r.Cells[0], "#") }

// startsWithTable reports whether the rows above row i could be a table of their own: a row of names, and rows like it.
func (t *Reading) startsWithTable(i int) bool {
	first, others := t.Rows[0], t.Rows[1:i]
	switch {
	case len(others) == 0:
		return false
	case first.filled >= t.Rows[i].filled && !first.prose:
		return true
	case hasValue(first) || isParted(first) && others[0].AfterGap:
		return false
	case isParted(first):
		return slices.ContainsFunc(others, func(r Row) bool { return r.Reach == first.Reach })
	}
	// A title has few lines, and some of them are more than a word.
	const mostLines = 8
	return len(others) >= mostLines || !slices.ContainsFunc(t.Rows[:i], func(r Row) bool { return IsPhrase(r.Cells[0]) || r.Reach > 1 })
}

// WeighRemark looks at a line such as "# x,y" right above the first row, and makes that the header if it is one.
func (t *Reading) WeighRemark(remark Row) {
	first := t.Rows[0]
	named, likeData := t.compare(0)
	if named || len(remark.Cells) != len(first.Cells) || remark.Err != nil {
		return
	}
	isSentence := remark.prose && !first.prose && IsPhrase(bytes.TrimLeft(remark.Cells[0], "#"))
	if (isSentence || bytes.Contains(remark.Bare, []byte(": "))) && !likeData {
		return
	}
	t.Rows = slices.Insert(t.Rows, 0, remark)
	if !likeData {
		t.Head, t.Doubt = 1, true
	}
}

// IsAllNumbers reports whether every cell is a number or a date, as in a row of data.
func (r Row) IsAllNumbers() bool {
	return !slices.ContainsFunc(r.Cells, func(cell []byte) bool { return lookOf(cell) < year })
}

// IsNumber reports whether a cell has digits and no letters, and is not a year. No column has such a name.
func IsNumber(cell []byte) bool { return lookOf(cell) == digits }

// Names returns the names in the header row, made distinct. Nameless columns at
// the end are left out if they are empty in the sample too.
func (t *Reading) Names() []string {
	head := t.Rows[t.Head]
	n := head.Reach
	for _, r := range t.Rows[t.Head:] {
		n = max(n, min(r.Reach, len(head.Cells)))
	}
	names := make([]string, n)
	for i := range names {
		names[i] = strings.TrimSpace(strings.ToValidUTF8(string(head.Cells[i]), "\ufffd"))
		if names[i] == "" {
			names[i] = ColumnName(i)
		}
	}
	return lex.Distinct(names)
}

// Padded reports whether a space sets off every separator, as in a table that was typed or aligned.
func (t *Reading) Padded() bool {
	head := t.Rows[t.Head]
	return head.spaced && head.Reach > 1 && !slices.ContainsFunc(t.Rows[t.Head:], func(r Row) bool { return r.tight })
}

// ColumnName returns the name of a column that has none.
func ColumnName(i int) string { return "column" + strconv.Itoa(i+1) }
