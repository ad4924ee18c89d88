package screen

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"

	"shellstreaming/internal/record/lex"
)

// widths takes characters of ambiguous width for narrow in every locale, as nearly all terminals do.
var widths = &runewidth.Condition{StrictEmojiNeutral: true}

// Width returns how many columns text takes. It must hold no control characters.
func Width(text []byte) int { return widths.StringWidth(lex.String(text)) }

// Prefix returns the longest start of text that fits in so many columns. It never parts a letter from its accents.
func Prefix(text []byte, columns int) []byte {
	return text[:len(widths.Truncate(lex.String(text), columns, ""))]
}

// Escapes says how to show the characters that a terminal would obey.
type Escapes uint8

// The ways to show them.
const (
	// InText lets tabs and line ends pass.
	InText Escapes = iota
	// InJSON does too, and writes the rest so that JSON stays JSON.
	InJSON
	// InCell lets nothing pass, so that the text stays on its line and in its column.
	InCell
)

// Append appends text with its control characters, and any bytes that are not UTF-8, spelled out.
func (e Escapes) Append(dst, text []byte) []byte {
	for {
		plain := 0
		for plain < len(text) && text[plain] >= ' ' && text[plain] <= '~' {
			plain++
		}
		dst, text = append(dst, text[:plain]...), text[plain:]
		if len(text) == 0 {
			return dst
		}
		r, size := utf8.DecodeRune(text)
		switch named := strings.IndexRune("\t\n\r", r); {
		case e == InCell && named >= 0:
			dst = append(dst, '\\', "tnr"[named])
		case r == '\n', r == '\t', r == '\r' && lex.HasPrefix(text, "\r\n"):
			dst = append(dst, text[0])
		case r == utf8.RuneError && size == 1, e != InJSON && size == 1:
			dst = fmt.Appendf(dst, `\x%02x`, text[0])
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r), e == InCell && (r == '\u2028' || r == '\u2029'):
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
}

const tabStop = 8

// wrap cuts a line into at most limit rows of a screen, and returns them. The line may hold tabs and the codes of colours.
func wrap(line []byte, columns, limit int) [][]byte {
	rows, used := [][]byte{nil}, 0
	for len(line) > 0 {
		var piece []byte
		taken := 1
		switch line[0] {
		case '\x1b':
			taken = max(1, bytes.IndexByte(line, 'm')+1)
			piece = line[:taken]
		case '\t':
			piece = bytes.Repeat([]byte{' '}, max(0, min(tabStop-used%tabStop, columns-used)))
			used += len(piece)
		default:
			run := line
			if end := bytes.IndexAny(line, "\x1b\t"); end >= 0 {
				run = line[:end]
			}
			piece = Prefix(run, columns-used)
			if len(piece) == 0 && used == 0 { // a character that is wider than the screen
				_, size := utf8.DecodeRune(run)
				piece = run[:size]
			}
			taken, used = len(piece), used+Width(piece)
		}
		switch {
		case taken > 0:
			rows[len(rows)-1], line = append(rows[len(rows)-1], piece...), line[taken:]
		case len(rows) >= limit:
			return rows
		default:
			rows, used = append(rows, nil), 0
		}
	}
	return rows
}
