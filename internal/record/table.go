package record

import (
	"bytes"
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
}

func (f *Format) dialect() dialect {
	d := dialect{sep: f.sep, lenient: f.spec.Syntax == SyntaxTSV, padded: f.spec.Padded, bareNull: f.spec.BareNull}
	if len(d.sep) == 0 {
		d.sep = []byte{','}
		if d.lenient {
			d.sep[0] = '\t'
		}
	}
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

// closeQuote finds the end of a quoted cell, from inside it. It returns the
// place of the closing quote, and what follows the separator: nil at the row's end.
func (d *dialect) closeQuote(text []byte, i int) (end int, rest []byte, err error) {
	for ; ; i += 2 {
		n := bytes.IndexByte(text[i:], '"')
		if n < 0 {
			return 0, nil, errOpenQuote
		}
		if i += n; i+1 == len(text) || text[i+1] != '"' {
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
			return a.undouble(text[i+1 : end]), rest, nil
		}
		if !d.lenient {
			return nil, nil, err
		}
	}
	cell, rest, _ = bytes.Cut(text, d.sep)
	if d.padded {
		cell = trimBlanks(cell)
	}
	if d.bareNull && len(cell) == 0 {
		cell = nil
	}
	return cell, rest, nil
}

// undouble makes one quote of each pair.
func (a *arena) undouble(text []byte) []byte {
	i := bytes.IndexByte(text, '"')
	if i < 0 {
		return text
	}
	start := len(*a)
	for ; i >= 0; i = bytes.IndexByte(text, '"') {
		*a, text = append(*a, text[:i+1]...), text[i+2:]
	}
	*a = append(*a, text...)
	return a.since(start)
}

// scanLine follows the quotes through one line of a row, which may start inside
// a quoted cell. It returns errOpenQuote if the row goes on in the next line.
func (d *dialect) scanLine(line []byte, quoted bool) (err error) {
	if quoted {
		if _, line, err = d.closeQuote(line, 0); err != nil {
			return err
		}
	}
	for {
		i := bytes.IndexByte(line, '"')
		if i < 0 {
			return nil
		}
		before := line[:i]
		if d.sep[0] != ' ' {
			before = bytes.TrimRight(before, " ")
		}
		if len(before) == 0 || bytes.HasSuffix(before, d.sep) {
			_, rest, err := d.closeQuote(line, i+1)
			if err == nil {
				line = rest
				continue
			}
			if !d.lenient || errors.Is(err, errOpenQuote) {
				return err
			}
		}
		_, line, _ = bytes.Cut(line[i:], d.sep)
	}
}

// plainPlace returns a place in the last few bytes of text where it can be parted without changing what its quotes mean.
func (d *dialect) plainPlace(text []byte, few int) int {
	for i := len(text) - 1; i > max(len(text)-few, 0); i-- {
		if c := text[i]; c != '"' && c != ' ' && text[i-1] != '"' && (len(d.sep) == 1 || bytes.IndexByte(d.sep, c) < 0) {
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

// splitRow fills the cells of a row. Those that it lacks are null. When all are
// needed it checks that there are no more, but for empty ones.
func (s *scanner) splitRow(text []byte, need int) (err error) {
	d := &s.table
	cells := s.cells[:need]
	for i := range cells {
		switch {
		case text == nil:
			clear(cells[i:])
			s.short = true
			return nil
		case len(d.sep) > 1 || d.padded || d.bareNull || len(text) > 0 && (text[0] == '"' || text[0] == ' '):
			if cells[i], text, err = d.cutCell(text, &s.arena); err != nil {
				return fieldError(s.names[i], err)
			}
		default:
			if n := bytes.IndexByte(text, d.sep[0]); n >= 0 {
				cells[i], text = text[:n], text[n+1:]
			} else {
				cells[i], text = text, nil
			}
		}
	}
	if text == nil || need < len(s.cells) {
		return nil
	}
	filled := need
	for n := need + 1; text != nil; n++ {
		var cell []byte
		if cell, text, err = d.cutCell(text, &s.arena); err != nil {
			return err
		}
		if len(trimBlanks(cell)) > 0 {
			filled = n
		}
	}
	if filled > need {
		return fmt.Errorf("the row has %d fields, but the columns are %d; quote a field that holds %q, or check the header row and --sep", filled, need, d.sep)
	}
	return nil
}
