package record

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
)

const bom = "\ufeff"

// dialect is the way in which a table's rows hold their cells.
type dialect struct {
	sep []byte
	// lenient makes quotes that do not enclose a whole cell plain text, as TSV has them.
	lenient bool
	padded  bool
	// bareNull makes an empty cell with no quotes null.
	bareNull bool
	// guarded takes away the apostrophe before text that a spreadsheet would run.
	guarded bool
	// escape is 0 if there is none.
	escape byte
	// nulls is set with escape. A cell is compared with them before it is decoded, so that \\N differs from \N.
	nulls []string
	// width is how many cells the header row has, if that is known.
	width int
}

// Dialect returns how the rows of a table hold their cells, as far as that is known without the header row.
func (s *Spec) Dialect() dialect {
	d := dialect{sep: viewBytes(cmp.Or(s.Sep, ",")), padded: s.Padded, bareNull: s.BareNull, guarded: !s.Verbatim}
	if s.Syntax == SyntaxTSV {
		d.sep, d.lenient, d.guarded = viewBytes(cmp.Or(s.Sep, "\t")), true, false
	}
	if s.Escape != "" {
		d.escape, d.nulls = s.Escape[0], s.Nulls
	}
	return d
}

// dialect returns how the rows of a table hold their cells.
func (f *Format) dialect() dialect {
	d := f.spec.Dialect()
	d.width = len(f.headerCells)
	return d
}

var (
	errOpenQuote  = errors.New("a quoted field has no closing quote")
	errStrayQuote = errors.New(`text follows a closing quote; a quote inside a quoted field is written ""`)
)

// skipSpaces passes over spaces that are not separators.
func (d *dialect) skipSpaces(text []byte, i int) int {
	for i < len(text) && text[i] == ' ' && d.sep[0] != ' ' {
		i++
	}
	return i
}

// index returns the first place of mark in text at which it is not escaped, or -1.
func (d *dialect) index(text, mark []byte) int {
	if d.escape == 0 {
		return bytes.Index(text, mark)
	}
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == d.escape:
			i++
		case text[i] == mark[0] && bytes.HasPrefix(text[i:], mark):
			return i
		}
	}
	return -1
}

// cutBare returns the text before the next separator, and that after it: nil if there is none.
func (d *dialect) cutBare(text []byte) (before, rest []byte) {
	if i := d.index(text, d.sep); i >= 0 {
		return text[:i], text[i+len(d.sep):]
	}
	return text, nil
}

// closeQuote finds the end of a quoted cell, from inside it. It returns the
// place of the closing quote, and what follows the separator: nil at the row's end.
func (d *dialect) closeQuote(text []byte, i int) (end int, rest []byte, err error) {
	for ; ; i += 2 {
		n := bytes.IndexByte(text[i:], '"')
		if d.escape != 0 {
			n = d.index(text[i:], []byte{'"'})
		}
		if n < 0 {
			return 0, nil, errOpenQuote
		}
		i += n
		if i+1 == len(text) || text[i+1] != '"' {
			break
		}
	}
	switch next := d.skipSpaces(text, i+1); {
	case next == len(text):
		return i, nil, nil
	case bytes.HasPrefix(text[next:], d.sep):
		return i, text[next+len(d.sep):], nil
	}
	return 0, nil, errStrayQuote
}

// cutCell returns the cell that starts text, and what follows its separator: nil at the row's end.
func (d *dialect) cutCell(text []byte, a *arena) (cell, rest []byte, err error) {
	if i := d.skipSpaces(text, 0); i < len(text) && text[i] == '"' {
		end, rest, err := d.closeQuote(text, i+1)
		if err == nil {
			return d.decode(text[i+1:end], true, a), rest, nil
		}
		if !d.lenient {
			return nil, nil, err
		}
	}
	cell, rest = d.cutBare(text)
	if d.padded {
		cell = trimBlanks(cell)
	}
	if d.bareNull && len(cell) == 0 {
		return nil, rest, nil
	}
	return d.decode(cell, false, a), rest, nil
}

// cutCellOf is cutCell for text that is the rest of row. No quotes hide a separator that the row needs.
func (d *dialect) cutCellOf(row, text []byte, a *arena) (cell, rest []byte, err error) {
	cell, rest, err = d.cutCell(text, a)
	if d.lenient && bytes.Contains(cell, d.sep) && d.isFullLine(row) {
		text, rest = d.cutBare(text)
		cell, _, err = d.cutCell(text, a)
	}
	return cell, rest, err
}

// isFullLine reports whether a line of TSV is a row of just the right width, whatever quotes it holds.
func (d *dialect) isFullLine(line []byte) bool {
	return d.lenient && d.width > 1 && bytes.Count(line, d.sep) == d.width-1
}

// scanLine follows the quotes through one line of a row, which may start inside
// a quoted cell. It returns errOpenQuote if the row goes on in the next line.
func (d *dialect) scanLine(line []byte, quoted bool) (err error) {
	if quoted {
		_, line, err = d.closeQuote(line, 0)
		if err != nil {
			return err
		}
	}
	for len(line) > 0 {
		if i := d.skipSpaces(line, 0); i < len(line) && line[i] == '"' {
			_, rest, err := d.closeQuote(line, i+1)
			if err == nil {
				line = rest
				continue
			}
			if !d.lenient || errors.Is(err, errOpenQuote) {
				return err
			}
		}
		line = d.skipBare(line)
	}
	return nil
}

// endsInEscape reports whether the end of a line is escaped, and so a part of its last cell.
func (d *dialect) endsInEscape(line []byte) bool {
	return d.escape != 0 && (len(line)-len(bytes.TrimRight(line, string(rune(d.escape)))))%2 == 1
}

// skipBare passes over a cell that does not start with a quote, and over those after it that hold none.
func (d *dialect) skipBare(line []byte) []byte {
	if d.escape == 0 && len(d.sep) == 1 {
		quote := bytes.IndexByte(line, '"')
		if quote < 0 {
			return nil
		}
		if i := bytes.LastIndexByte(line[:quote], d.sep[0]); i >= 0 {
			return line[i+1:]
		}
	}
	_, rest := d.cutBare(line)
	return rest
}

// plainPlace returns a place in the last few bytes of text where it can be parted without changing what its quotes mean.
func (d *dialect) plainPlace(text []byte, few int) int {
	for i := len(text) - 1; i > max(len(text)-few, 0); i-- {
		if c := text[i]; c != '"' && c != ' ' && text[i-1] != '"' && (d.escape == 0 || text[i-1] != d.escape) && (len(d.sep) == 1 || bytes.IndexByte(d.sep, c) < 0) {
			return i
		}
	}
	return len(text)
}

// isEmpty reports whether a row holds nothing but separators and blanks.
func (d *dialect) isEmpty(text []byte) bool {
	for len(text) > 0 {
		switch {
		case isBlank(text[0]):
			text = text[1:]
		case text[0] == d.sep[0] && bytes.HasPrefix(text, d.sep):
			text = text[len(d.sep):]
		default:
			return false
		}
	}
	return true
}

// mayNeedDecoding reports whether a cell that starts with c may be more than its text. Space, quote, dollar and apostrophe are neighbours in ASCII.
func mayNeedDecoding(c byte) bool { return c-' ' <= '\''-' ' }

// wideRowError reports a row with more values than the table has columns.
type wideRowError struct {
	fields, columns int
	sep             []byte
}

func (e *wideRowError) Error() string {
	return fmt.Sprintf("the row has %d fields, but the columns are %d; quote a field that holds %q, or check --sep, or pass over a title with --skip", e.fields, e.columns, e.sep)
}

// Split fills cells from the first cells of a row, in a table with these columns. It sets those that the row lacks to
// nil, and then reports that the row is short. If all columns are asked for, any further cells must be empty.
func (d *dialect) Split(row []byte, cells [][]byte, columns []string, a *arena) (short bool, err error) {
	if len(columns) == 1 && d.isEmpty(row) {
		clear(cells)
		return false, nil
	}
	text, need := row, len(cells)
	plain := len(d.sep) == 1 && !d.padded && !d.bareNull && d.escape == 0
	for i := range cells {
		switch {
		case text == nil:
			clear(cells[i:])
			return true, nil
		case !plain || len(text) > 0 && mayNeedDecoding(text[0]):
			cells[i], text, err = d.cutCellOf(row, text, a)
			if err != nil {
				return false, fmt.Errorf("%s: %w", columns[i], err)
			}
		default:
			if n := bytes.IndexByte(text, d.sep[0]); n >= 0 {
				cells[i], text = text[:n], text[n+1:]
			} else {
				cells[i], text = text, nil
			}
		}
	}
	if text == nil || need < len(columns) {
		return false, nil
	}
	filled := need
	for n := need + 1; text != nil; n++ {
		var cell []byte
		cell, text, err = d.cutCell(text, a)
		if err != nil {
			return false, err
		}
		if len(trimBlanks(cell)) > 0 {
			filled = n
		}
	}
	if filled > need {
		return false, &wideRowError{fields: filled, columns: need, sep: d.sep}
	}
	return false, nil
}
