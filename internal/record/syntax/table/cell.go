package table

import (
	"bytes"
	"errors"
	"strings"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

// Decoding and encoding are both in this file, because each must stay the reverse of the other.

// The control characters that TSV cannot hold, and the letters of their escapes.
const (
	controls       = "\t\n\r"
	controlLetters = "tnr"
)

// decode returns the value of a cell. quoted says that text stood in quotes.
func (d *Dialect) decode(text []byte, quoted bool, a *lex.Arena) []byte {
	if d.Lenient && !quoted && isDollarQuoted(text) {
		bash := Dialect{Sep: []byte{'\''}, Lenient: true, Escape: '\\'}
		return bash.unescape(text[len("$'"):len(text)-1], false, a)
	}
	if lex.IsOneOf(text, d.Nulls) {
		return nil
	}
	if d.Escape != 0 {
		text = d.unescape(text, quoted, a)
	} else if quoted {
		text = undouble(a, text)
	}
	if d.Guarded && IsGuarded(text, quoted) {
		return text[1:]
	}
	return text
}

// undouble makes one quote of each pair.
func undouble(a *lex.Arena, text []byte) []byte {
	i := bytes.IndexByte(text, '"')
	if i < 0 {
		return text
	}
	start := len(*a)
	for ; i >= 0; i = bytes.IndexByte(text, '"') {
		*a, text = append(*a, text[:i+1]...), text[i+2:]
	}
	*a = append(*a, text...)
	return a.Since(start)
}

// unescape drops each escape that stands before a quote, a separator, a line end or itself. Any other is text, as in
// C:\data.
func (d *Dialect) unescape(text []byte, quoted bool, a *lex.Arena) []byte {
	if bytes.IndexByte(text, d.Escape) < 0 && !quoted {
		return text
	}
	start := len(*a)
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case i+1 == len(text):
		case c == '"' && quoted:
			i++
		case c != d.Escape:
		case strings.IndexByte("\"\r\n", text[i+1]) >= 0 || text[i+1] == d.Escape || text[i+1] == d.Sep[0]:
			i++
			c = text[i]
		case d.Lenient && strings.IndexByte(controlLetters, text[i+1]) >= 0:
			i++
			c = controls[strings.IndexByte(controlLetters, text[i])]
		}
		*a = append(*a, c)
	}
	return a.Since(start)
}

// AppendQuoted appends text in quotes, and doubles the quotes in it.
func AppendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	for {
		n := bytes.IndexByte(text, '"') + 1
		if n == 0 {
			return append(append(dst, text...), '"')
		}
		dst, text = append(append(dst, text[:n]...), '"'), text[n:]
	}
}

// AppendEscaped appends text with a backslash before each backslash and each byte of others, and with \t, \n and \r for
// those controls.
func AppendEscaped(dst, text []byte, others string) []byte {
	for _, c := range text {
		if i := strings.IndexByte(controls, c); i >= 0 {
			dst = append(dst, '\\', controlLetters[i])
		} else if c == '\\' || strings.IndexByte(others, c) >= 0 {
			dst = append(dst, '\\', c)
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}

// isDollarQuoted reports whether text is like $'a\tb', which is how the tools write a value with a tab or a line end in
// TSV. A bare a\tb cannot serve for that, because other programs write C:\temp and mean those very characters.
func isDollarQuoted(text []byte) bool {
	if !lex.HasPrefix(text, "$'") {
		return false
	}
	needed := false
	for i := len("$'"); i < len(text); i++ {
		switch {
		case text[i] == '\'':
			return needed && i == len(text)-1
		case text[i] != '\\':
		case i+1 == len(text) || strings.IndexByte(controlLetters+`\'`, text[i+1]) < 0:
			return false
		default:
			i++
			needed = needed || lex.IsLetter(text[i])
		}
	}
	return false
}

// StandsBareInTSV reports whether text, which has no tab or line end, is read back as it is in a table of so many columns.
func StandsBareInTSV(text []byte, columns int) bool {
	d := &WrittenTSV
	i := d.skipSpaces(text, 0)
	if i == len(text) || text[i] != '"' {
		return !isDollarQuoted(text)
	}
	_, _, err := d.closeQuote(text, i+1)
	// A reader can tell from a row's tabs that an open quote is only text, but a table of one column has no tabs.
	return errors.Is(err, errStrayQuote) || err != nil && columns > 1
}

// IsFormula reports whether a spreadsheet might run text. A signed number is no formula.
func IsFormula(text []byte) bool {
	if len(text) == 0 {
		return false
	}
	switch text[0] {
	case '=', '@', '\t', '\r':
		return true
	case '+', '-':
		return !value.IsNumber(text)
	}
	return false
}

// IsGuarded reports whether the first byte of a cell is an apostrophe that only keeps a spreadsheet from running the rest.
// Where a bare cell also ends in one, as '-' does, the two are more likely a pair of quotes.
func IsGuarded(text []byte, quoted bool) bool {
	return lex.HasPrefix(text, "'") && IsFormula(bytes.TrimLeft(text, "'")) && (quoted || text[len(text)-1] != '\'')
}

// The dialects of the tables that the tools write.
var (
	WrittenCSV = Dialect{Sep: []byte{','}}
	WrittenTSV = Dialect{Sep: []byte{'\t'}, Lenient: true}
)
