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

// Row is one of the first rows of a table, with the signs that tell a header from a title and from data.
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

// Row splits a row, and looks at how it is written.
func (d Dialect) Row(whole []byte) (row Row) {
	d.Nulls = nil // a header may have such a word as a name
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

// Reading is the first rows of a table, as one of the possible separators splits them. Its methods decide which row is
// the header. All rows above the header are dropped, so they need evidence that those are a title. If the evidence fits
// two rows, they set Doubt, and the user is asked.
type Reading struct {
	Sep []byte
	// Usual says that the separator is the format's own, or was named.
	Usual bool
	Rows  []Row
	Head  int // the index of the header row
	Fit   int // how many rows, from the header on, are as wide as the header; 0 if it has one cell
	// Doubt says that the first row may be the header just as well.
	Doubt bool
}

// look is what a cell seems to be.
type look uint8

const (
	blank look = iota
	words
	// year is a year, or a date that starts with one. Columns are often named so.
	year
	digits
)

// wordsForNull can stand in a column of any kind, so they say nothing of a row.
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

// FindHeader sets Head, Fit and Doubt. noTitle says that the header is known to be the first row.
func (t *Reading) FindHeader(noTitle bool) {
	if !noTitle {
		if i := t.candidate(); i > 0 {
			t.weigh(i)
		}
		if t.Head == 0 && t.mayBeTitledColumn() {
			t.Head, t.Doubt = 1, true
		}
	}
	if head := t.Rows[t.Head]; len(head.Cells) > 1 && head.Err == nil {
		t.Fit = t.countAsWide(t.Head)
	}
}

// candidate returns the first row that is wide and full enough to be the header of most rows below it, or 0.
func (t *Reading) candidate() int {
	width, reach := t.usualWidth()
	first := t.Rows[0]
	if first.filled > 0 && first.filled == len(first.Cells)-1 && len(first.Cells[0]) == 0 && len(first.Cells) >= width {
		return 0 // only the column of row labels has no name
	}
	i := slices.IndexFunc(t.Rows, func(r Row) bool {
		wideEnough := r.Reach >= 2 && (r.Reach >= reach || len(r.Cells) >= width)
		fullEnough := 2*r.filled > reach || reach == 2
		return r.Err == nil && wideEnough && fullEnough
	})
	if i == 0 {
		i = t.rival()
	}
	if i <= 0 {
		return 0
	}
	head, fit := t.Rows[i], t.countAsWide(i)
	fitsHalf := 2*fit >= len(t.Rows)-i
	// A row that no other is like needs more evidence: a gap above it, and more than two names.
	if !fitsHalf || fit < 2 && (!head.AfterGap || head.Reach == 2) {
		return 0
	}
	return i
}

// rival returns a later row that is a better header than the first, though the first is wide and full enough, or 0.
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

// MayAwaitRows reports whether the last row may be the header, because it is the only row or the first with several
// values.
func (t *Reading) MayAwaitRows() bool {
	last := len(t.Rows) - 1
	return last == 0 || slices.IndexFunc(t.Rows, func(r Row) bool { return r.filled > 1 }) == last
}

// StartsWithSentence reports whether the separators of the first row may be mere punctuation, unlike those of the second.
func (t *Reading) StartsWithSentence() bool {
	return len(t.Rows) > 1 && t.Rows[0].prose && len(t.Rows[1].Cells) > 1 && !t.Rows[1].prose
}

// mayBeTitledColumn reports whether the rows have one cell each, and start with several words, a gap and a possible
// name.
func (t *Reading) mayBeTitledColumn() bool {
	if len(t.Rows) < 3 || len(t.Rows[0].Cells) > 1 || len(t.Rows[1].Cells) > 1 {
		return false
	}
	return IsPhrase(t.Rows[0].Bare) && t.Rows[1].AfterGap && lookOf(t.Rows[1].Cells[0]) == words
}

// countAsWide counts the rows from row i on that have as many cells as it.
func (t *Reading) countAsWide(i int) (n int) {
	for _, r := range t.Rows[i:] {
		if len(r.Cells) == len(t.Rows[i].Cells) && r.Err == nil {
			n++
		}
	}
	return n
}

// usualWidth returns the most common number of cells among the rows that have several, and the greatest Reach of such
// rows.
func (t *Reading) usualWidth() (width, reach int) {
	most := 0
	for i, r := range t.Rows {
		if n := t.countAsWide(i); len(r.Cells) > 1 && (n > most || n == most && len(r.Cells) > width) {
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

// compare compares row i with the rows below it. named says that it has a word, or several years, above columns of
// numbers. likeData says that it has a number itself. The two are never both true.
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

// weigh makes row i the header if the rows above it are a title. If they only may be one, it also sets Doubt.
func (t *Reading) weigh(i int) {
	first, head := t.Rows[0], t.Rows[i]
	named, likeData := t.compare(i)
	// Several words at the top look like a title, unless more lines follow them with no gap above row i.
	belowTitle := first.readsAsTitle() && (i == 1 || head.AfterGap)
	unlikeNames := head.prose || likeData
	switch {
	case sharedCells(first, head) >= 2:
		// Both are header rows, and the cutter will come to the second.
	case t.isPlainlyHeader(i, named, likeData):
		firstFits := len(first.Cells) == len(head.Cells) && 2*first.filled > head.Reach && !head.AfterGap
		t.Head, t.Doubt = i, firstFits || t.startsWithTable(i)
	case t.Usual && len(first.Cells) < len(head.Cells) && (len(first.Cells) > 1 || unlikeNames):
		// The first row stays the header. Rows that are too wide for it will be rejects, whose message names the cure.
	case lookOf(head.Cells[0]) == digits, !named && unlikeNames && !belowTitle:
		// Row i is data that happens to hold the separator, or that has a column with no name.
	default:
		t.Head, t.Doubt = i, true
	}
}

// isPlainlyHeader reports whether row i is surely a header. named and likeData are what compare says of the row.
func (t *Reading) isPlainlyHeader(i int, named, likeData bool) bool {
	first, head := t.Rows[0], t.Rows[i]
	titled, wide := first.readsAsTitle(), head.Reach > 2
	switch {
	case named: // it stands above numbers, so it is a header unless it is only a sentence
		return !head.prose || titled || head.AfterGap || t.Usual
	case head.prose: // a row that reads like a sentence needs all the other signs
		return head.AfterGap && titled && wide
	case head.AfterGap: // a gap is a strong sign, and needs only one more
		return lookOf(head.Cells[0]) != digits && (t.Usual || titled || wide || len(first.Cells) > 1)
	case likeData || slices.ContainsFunc(t.Rows[:i], hasSeveralValues):
		return false
	case len(first.Cells) == 1: // with a separator other than the usual one, the table may have just one column
		return t.Usual && (wide || titled)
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

// IsPhrase reports whether a cell has several words.
func IsPhrase(cell []byte) bool { return bytes.IndexByte(lex.TrimBlanks(cell), ' ') >= 0 }

// hasSeveralValues reports whether a row has several values, and is no sentence or comment.
func hasSeveralValues(r Row) bool { return r.Reach > 1 && !r.prose && !lex.HasPrefix(r.Cells[0], "#") }

// startsWithTable reports whether the rows above row i could be a table of their own: a row of names, and rows like it.
func (t *Reading) startsWithTable(i int) bool {
	first, others := t.Rows[0], t.Rows[1:i]
	switch {
	case len(others) == 0:
		return false
	case first.filled >= t.Rows[i].filled && !first.prose:
		return true
	case hasValue(first) || hasSeveralValues(first) && others[0].AfterGap:
		return false
	case hasSeveralValues(first):
		return slices.ContainsFunc(others, func(r Row) bool { return r.Reach == first.Reach })
	}
	// A title has few lines, and some of them are more than a word.
	const mostLines = 8
	return len(others) >= mostLines || !slices.ContainsFunc(t.Rows[:i], func(r Row) bool { return IsPhrase(r.Cells[0]) || r.Reach > 1 })
}

// WeighRemark looks at a line such as "# x,y" right above the first row. It makes that line the header if the first row
// is like data, and sets Doubt if either could be the header.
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

// Names returns the names in the header row, made distinct. It leaves out the nameless columns at the end that are empty
// in all rows.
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
