// Package jsontext checks JSON and finds places in it, without decoding it.
//
// The functions that pass over something take the place where it starts, and return the place after it. On bad input
// they return a negative number: ^place for the place of the fault, or tooDeep. [CheckEnd] turns that into an error.
package jsontext

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strings"

	"shellstreaming/internal/record/lex"
)

const tooDeep = -1 << 31

// MaxDepth is the most arrays and objects that may lie inside each other.
const MaxDepth = 1000

// specials looks at eight bytes for a quote, a backslash or a control character. The lowest bit that is set in its
// result is the high bit of the first such byte.
func specials(w uint64) uint64 {
	// XOR with 2 makes the quote a space, and leaves control characters below it.
	return ((w ^ lex.Ones*2 - lex.Ones*0x21) | (w ^ lex.Ones*'\\' - lex.Ones)) &^ w & lex.Highs
}

// skipString passes over a string, from just after its opening quote.
func skipString(text []byte, i int) int {
	for {
		for i+8 <= len(text) {
			if found := specials(binary.LittleEndian.Uint64(text[i:])); found != 0 {
				i += bits.TrailingZeros64(found) / 8
				break
			}
			i += 8
		}
		if i >= len(text) {
			return ^len(text)
		}
		switch c := text[i]; {
		case c == '"':
			return i + 1
		case c == '\\':
			_, size := DecodeEscape(text[i:])
			if size == 0 {
				return ^i
			}
			i += size
		case c < ' ':
			return ^i
		default:
			i++
		}
	}
}

// DecodeEscape returns what the escape that starts text stands for, and its length: 0 if it is none.
func DecodeEscape(text []byte) (rune, int) {
	if len(text) < 2 || text[0] != '\\' {
		return 0, 0
	}
	switch c := text[1]; c {
	case '"', '\\', '/':
		return rune(c), 2
	case 'b', 'f', 'n', 'r', 't':
		return rune("\b\f\n\r\t"[strings.IndexByte("bfnrt", c)]), 2
	case 'u':
		if r, ok := lex.ParseHex(text[2:], 4); ok {
			return r, 6
		}
	}
	return 0, 0
}

func skipNumber(text []byte, i int) int {
	if text[i] == '-' {
		i++
	}
	end := lex.SkipDigits(text, i)
	if end == i || text[i] == '0' && end > i+1 {
		return ^i
	}
	if end < len(text) && text[end] == '.' {
		i, end = end+1, lex.SkipDigits(text, end+1)
		if end == i {
			return ^i
		}
	}
	if end < len(text) && text[end]|0x20 == 'e' {
		i = lex.SkipSign(text, end+1)
		end = lex.SkipDigits(text, i)
		if end == i {
			return ^i
		}
	}
	return end
}

// Skip passes over a value that lies inside depth others.
func Skip(text []byte, i, depth int) int {
	if i >= len(text) {
		return ^i
	}
	word := "null"
	switch text[i] {
	case '"':
		return skipString(text, i+1)
	case '{', '[':
		return skipContainer(text, i, depth)
	case 't':
		word = "true"
	case 'f':
		word = "false"
	case 'n':
	default:
		return skipNumber(text, i)
	}
	if !lex.HasPrefix(text[i:], word) {
		return ^i
	}
	return i + len(word)
}

func skipContainer(text []byte, i, depth int) int {
	if depth >= MaxDepth {
		return tooDeep
	}
	closer := text[i] + 2 // in ASCII, ] and } both come two after their opening bracket
	i, more := FirstItem(text, i)
	for more {
		if closer == '}' {
			_, i = SkipKey(text, i)
			if i < 0 {
				return i
			}
		}
		if i < len(text) && text[i] == '"' {
			i = skipString(text, i+1)
		} else {
			i = Skip(text, i, depth+1)
		}
		if i >= 0 && i+1 < len(text) && text[i] == ',' && text[i+1] > ' ' { // the usual case, without a call
			i++
			continue
		}
		i, more = NextItem(text, i, closer)
	}
	return i
}

// FirstItem goes from an opening bracket to the first item, or else past the closing one.
func FirstItem(text []byte, i int) (int, bool) {
	closer := text[i] + 2
	i = lex.SkipBlanks(text, i+1)
	if i < len(text) && text[i] == closer {
		return i + 1, false
	}
	return i, true
}

// NextItem goes from the end of an item to the next, or else past the closing bracket. It returns a negative i
// unchanged.
func NextItem(text []byte, i int, closer byte) (int, bool) {
	if i < 0 {
		return i, false
	}
	i = lex.SkipBlanks(text, i)
	switch {
	case i == len(text):
	case text[i] == ',':
		return lex.SkipBlanks(text, i+1), true
	case text[i] == closer:
		return i + 1, false
	}
	return ^i, false
}

// SkipKey passes over a key and its colon. It returns the place after the key's closing quote, and that of the value.
func SkipKey(text []byte, i int) (keyEnd, value int) {
	if i >= len(text) || text[i] != '"' {
		return 0, ^i
	}
	keyEnd = skipString(text, i+1)
	if keyEnd < 0 {
		return 0, keyEnd
	}
	i = lex.SkipBlanks(text, keyEnd)
	if i == len(text) || text[i] != ':' {
		return 0, ^i
	}
	return keyEnd, lex.SkipBlanks(text, i+1)
}

// Check reports whether text is exactly one JSON value.
func Check(text []byte) error {
	return CheckEnd(text, Skip(text, lex.SkipBlanks(text, 0), 0))
}

// CheckEnd returns the error, if any, of a value that was passed over up to end.
func CheckEnd(text []byte, end int) error {
	switch {
	case end == tooDeep:
		return fmt.Errorf("JSON is nested more than %d deep", MaxDepth)
	case end < 0 && ^end >= len(text):
		return errors.New("not JSON: it ends too soon")
	case end < 0:
		return fmt.Errorf("not JSON at byte %d: %s", ^end+1, lex.Quote(text[^end:]))
	}
	end = lex.SkipBlanks(text, end)
	if end < len(text) {
		return fmt.Errorf("not one JSON value: %s follows at byte %d", lex.Quote(text[end:]), end+1)
	}
	return nil
}
