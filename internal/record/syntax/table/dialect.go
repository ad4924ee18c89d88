// Package table reads and writes the cells of CSV and TSV, and decides which of a table's first rows is its header.
package table

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"shellstreaming/internal/record/lex"
)

// Separators holds the separators that a table may have without being told, one byte each.
const Separators = ",;\t|"

// Dialect is the way in which a table's rows hold their cells.
type Dialect struct {
	Sep []byte
	// Lenient is set for TSV. A quote is then plain text, unless a pair of quotes encloses a whole cell.
	Lenient bool
	Padded  bool
	// BareNull makes an empty cell with no quotes null.
	BareNull bool
	// Guarded drops the apostrophe that was put before a formula to keep a spreadsheet from running it.
	Guarded bool
	// Escape is the byte that takes the meaning from a quote or a separator after it, or 0.
	Escape byte
	// Nulls holds the texts that stand for null, but only if Escape is set. A cell must then be compared with them
	// before it is decoded, so that \\N differs from \N.
	Nulls []string
	// Width is how many cells the header row has, if that is known.
	Width int
}

// The faults of a quoted cell.
var (
	ErrOpenQuote  = errors.New("a quoted field has no closing quote")
	errStrayQuote = errors.New(`text follows a closing quote; a quote inside a quoted field is written ""`)
)

// skipSpaces passes over spaces that are not separators.
func (d *Dialect) skipSpaces(text []byte, i int) int {
	for i < len(text) && text[i] == ' ' && d.Sep[0] != ' ' {
		i++
	}
	return i
}

// index returns the first place of mark in text at which it is not escaped, or -1.
func (d *Dialect) index(text, mark []byte) int {
	if d.Escape == 0 {
		return bytes.Index(text, mark)
	}
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == d.Escape:
			i++
		case text[i] == mark[0] && bytes.HasPrefix(text[i:], mark):
			return i
		}
	}
	return -1
}

// cutBare returns the text before the next separator, and that after it: nil if there is none.
func (d *Dialect) cutBare(text []byte) (before, rest []byte) {
	if i := d.index(text, d.Sep); i >= 0 {
		return text[:i], text[i+len(d.Sep):]
	}
	return text, nil
}

// closeQuote finds the end of a quoted cell, from inside it. It returns the
// place of the closing quote, and what follows the separator: nil at the row's end.
func (d *Dialect) closeQuote(text []byte, i int) (end int, rest []byte, err error) {
	for ; ; i += 2 {
		n := bytes.IndexByte(text[i:], '"')
		if d.Escape != 0 {
			n = d.index(text[i:], []byte{'"'})
		}
		if n < 0 {
			return 0, nil, ErrOpenQuote
		}
		i += n
		if i+1 == len(text) || text[i+1] != '"' {
			break
		}
	}
	switch next := d.skipSpaces(text, i+1); {
	case next == len(text):
		return i, nil, nil
	case bytes.HasPrefix(text[next:], d.Sep):
		return i, text[next+len(d.Sep):], nil
	}
	return 0, nil, errStrayQuote
}

// cutCell returns the cell that starts text, and what follows its separator: nil at the row's end.
func (d *Dialect) cutCell(text []byte, a *lex.Arena) (cell, rest []byte, err error) {
	if i := d.skipSpaces(text, 0); i < len(text) && text[i] == '"' {
		end, rest, err := d.closeQuote(text, i+1)
		if err == nil {
			return d.decode(text[i+1:end], true, a), rest, nil
		}
		if !d.Lenient {
			return nil, nil, err
		}
	}
	cell, rest = d.cutBare(text)
	if d.Padded {
		cell = lex.TrimBlanks(cell)
	}
	if d.BareNull && len(cell) == 0 {
		return nil, rest, nil
	}
	return d.decode(cell, false, a), rest, nil
}

// cutCellOf is cutCell for text that is the rest of row. If a row of TSV has just the right number of separators, each
// of them parts two cells, even between quotes.
func (d *Dialect) cutCellOf(row, text []byte, a *lex.Arena) (cell, rest []byte, err error) {
	cell, rest, err = d.cutCell(text, a)
	if d.Lenient && bytes.Contains(cell, d.Sep) && d.IsFullLine(row) {
		text, rest = d.cutBare(text)
		cell, _, err = d.cutCell(text, a)
	}
	return cell, rest, err
}

// IsFullLine reports whether a line of TSV is a row of just the right width, whatever quotes it holds.
func (d *Dialect) IsFullLine(line []byte) bool {
	return d.Lenient && d.Width > 1 && bytes.Count(line, d.Sep) == d.Width-1
}

// ScanLine follows the quotes through one line of a row, which may start inside
// a quoted cell. It returns ErrOpenQuote if the row goes on in the next line.
func (d *Dialect) ScanLine(line []byte, quoted bool) (err error) {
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
			if !d.Lenient || errors.Is(err, ErrOpenQuote) {
				return err
			}
		}
		line = d.skipBare(line)
	}
	return nil
}

// EndsInEscape reports whether the end of a line is escaped, and so a part of its last cell.
func (d *Dialect) EndsInEscape(line []byte) bool {
	return d.Escape != 0 && (len(line)-len(bytes.TrimRight(line, string(rune(d.Escape)))))%2 == 1
}

// skipBare passes over a cell that does not start with a quote, and over those after it that hold none.
func (d *Dialect) skipBare(line []byte) []byte {
	if d.Escape == 0 && len(d.Sep) == 1 {
		quote := bytes.IndexByte(line, '"')
		if quote < 0 {
			return nil
		}
		if i := bytes.LastIndexByte(line[:quote], d.Sep[0]); i >= 0 {
			return line[i+1:]
		}
	}
	_, rest := d.cutBare(line)
	return rest
}

// SafeCut returns a place in the last few bytes of text where it can be cut in two without changing what its quotes
// mean.
func (d *Dialect) SafeCut(text []byte, few int) int {
	for i := len(text) - 1; i > max(len(text)-few, 0); i-- {
		if c := text[i]; c != '"' && c != ' ' && text[i-1] != '"' && (d.Escape == 0 || text[i-1] != d.Escape) && (len(d.Sep) == 1 || bytes.IndexByte(d.Sep, c) < 0) {
			return i
		}
	}
	return len(text)
}

// IsEmpty reports whether a row holds nothing but separators and blanks.
func (d *Dialect) IsEmpty(text []byte) bool {
	for len(text) > 0 {
		switch {
		case lex.IsBlank(text[0]):
			text = text[1:]
		case text[0] == d.Sep[0] && bytes.HasPrefix(text, d.Sep):
			text = text[len(d.Sep):]
		default:
			return false
		}
	}
	return true
}

// MayNeedDecoding reports whether a cell that starts with c may be more than its text. Space, quote, dollar and apostrophe are neighbours in ASCII.
func MayNeedDecoding(c byte) bool { return c-' ' <= '\''-' ' }

// WideRowError reports a row with more values than the table has columns.
type WideRowError struct {
	Fields, columns int
	sep             []byte
}

func (e *WideRowError) Error() string {
	return fmt.Sprintf("the row has %d fields, but the columns are %d; quote a field that holds %q, or check --sep, or pass over a title with --skip", e.Fields, e.columns, e.sep)
}

// Split fills cells from the first cells of a row, in a table with these columns. It sets those that the row lacks to
// nil, and then reports that the row is short. If all columns are asked for, any further cells must be empty.
func (d *Dialect) Split(row []byte, cells [][]byte, columns []string, a *lex.Arena) (short bool, err error) {
	if len(columns) == 1 && d.IsEmpty(row) {
		clear(cells)
		return false, nil
	}
	text, need := row, len(cells)
	plain := len(d.Sep) == 1 && !d.Padded && !d.BareNull && d.Escape == 0
	for i := range cells {
		switch {
		case text == nil:
			clear(cells[i:])
			return true, nil
		case !plain || len(text) > 0 && MayNeedDecoding(text[0]):
			cells[i], text, err = d.cutCellOf(row, text, a)
			if err != nil {
				return false, fmt.Errorf("%s: %w", columns[i], err)
			}
		default:
			if n := bytes.IndexByte(text, d.Sep[0]); n >= 0 {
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
		if len(lex.TrimBlanks(cell)) > 0 {
			filled = n
		}
	}
	if filled > need {
		return false, &WideRowError{Fields: filled, columns: need, sep: d.Sep}
	}
	return false, nil
}

// HasCellsOf reports whether row has the same cells as header, in any order. cells is how many the header has. The cells
// must be the same byte for byte, except that one of the two rows may have quotes around all of them.
func (d *Dialect) HasCellsOf(row, header []byte, cells int) bool {
	row = bytes.TrimPrefix(row, []byte(lex.BOM))
	if more := len(row) - len(header); more != 0 && more != 2*cells && more != -2*cells {
		return false
	}
	if first, _, _ := bytes.Cut(row, d.Sep); !bytes.Contains(header, bytes.Trim(first, `"`)) {
		return false
	}
	if len(row) > len(header) {
		row = bytes.ReplaceAll(row, []byte{'"'}, nil)
	} else if len(row) < len(header) {
		header = bytes.ReplaceAll(header, []byte{'"'}, nil)
	}
	sorted := func(text []byte) [][]byte { return slices.SortedFunc(bytes.SplitSeq(text, d.Sep), bytes.Compare) }
	return slices.EqualFunc(sorted(row), sorted(header), bytes.Equal)
}
