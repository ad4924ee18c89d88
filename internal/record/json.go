package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The functions that pass over JSON take the place where a thing starts and
// return the place after it. On bad input they return ^place, which is
// negative, or tooDeep.
const tooDeep = -1 << 31

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// specials sets the high bit of the first of eight bytes that is a quote, a
// backslash or a control character, and of none before it.
func specials(w uint64) uint64 {
	// XOR with 2 makes the quote a space, and leaves control characters below it.
	return ((w ^ ones*2 - ones*0x21) | (w ^ ones*'\\' - ones)) &^ w & highs
}

// skipJSONString passes over a string, from just after its opening quote.
func skipJSONString(text []byte, i int) int {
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
			_, size := jsonEscape(text[i:])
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

// jsonEscape returns what the escape that starts text stands for, and its length: 0 if it is none.
func jsonEscape(text []byte) (rune, int) {
	if len(text) < 2 || text[0] != '\\' {
		return 0, 0
	}
	switch c := text[1]; c {
	case '"', '\\', '/':
		return rune(c), 2
	case 'b', 'f', 'n', 'r', 't':
		return rune("\b\f\n\r\t"[strings.IndexByte("bfnrt", c)]), 2
	case 'u':
		if r, ok := parseHex(text[2:], 4); ok {
			return r, 6
		}
	}
	return 0, 0
}

// parseHex reads the first n bytes of text as hexadecimal digits.
func parseHex(text []byte, n int) (r rune, ok bool) {
	if len(text) < n {
		return 0, false
	}
	for _, c := range text[:n] {
		switch {
		case isDigit(c):
			r = r<<4 | rune(c-'0')
		case (c|0x20)-'a' < 6:
			r = r<<4 | rune((c|0x20)-'a'+10)
		default:
			return 0, false
		}
	}
	return r, true
}

func skipJSONNumber(text []byte, i int) int {
	if text[i] == '-' {
		i++
	}
	end := skipDigits(text, i)
	if end == i || text[i] == '0' && end > i+1 {
		return ^i
	}
	if end < len(text) && text[end] == '.' {
		i, end = end+1, skipDigits(text, end+1)
		if end == i {
			return ^i
		}
	}
	if end < len(text) && text[end]|0x20 == 'e' {
		i = skipSign(text, end+1)
		end = skipDigits(text, i)
		if end == i {
			return ^i
		}
	}
	return end
}

// skipJSON passes over a value that lies inside depth others.
func skipJSON(text []byte, i, depth int) int {
	if i >= len(text) {
		return ^i
	}
	word := "null"
	switch text[i] {
	case '"':
		return skipJSONString(text, i+1)
	case '{', '[':
		return skipContainer(text, i, depth)
	case 't':
		word = "true"
	case 'f':
		word = "false"
	case 'n':
	default:
		return skipJSONNumber(text, i)
	}
	if !hasPrefix(text[i:], word) {
		return ^i
	}
	return i + len(word)
}

func skipContainer(text []byte, i, depth int) int {
	if depth >= MaxDepth {
		return tooDeep
	}
	closer := text[i] + 2 // of either bracket
	i, more := firstItem(text, i)
	for more {
		if closer == '}' {
			_, i = skipKey(text, i)
			if i < 0 {
				return i
			}
		}
		if i < len(text) && text[i] == '"' {
			i = skipJSONString(text, i+1)
		} else {
			i = skipJSON(text, i, depth+1)
		}
		if i >= 0 && i+1 < len(text) && text[i] == ',' && text[i+1] > ' ' { // the usual case, without a call
			i++
			continue
		}
		i, more = nextItem(text, i, closer)
	}
	return i
}

// firstItem goes from an opening bracket to the first item, or else past the closing one.
func firstItem(text []byte, i int) (int, bool) {
	closer := text[i] + 2
	i = skipBlanks(text, i+1)
	if i < len(text) && text[i] == closer {
		return i + 1, false
	}
	return i, true
}

// nextItem goes from the end of an item to the next, or else past the closing bracket.
// It passes a failure on.
func nextItem(text []byte, i int, closer byte) (int, bool) {
	if i < 0 {
		return i, false
	}
	i = skipBlanks(text, i)
	switch {
	case i == len(text):
	case text[i] == ',':
		return skipBlanks(text, i+1), true
	case text[i] == closer:
		return i + 1, false
	}
	return ^i, false
}

// skipKey passes over a key and its colon. The key ends, with its quote, before keyEnd.
func skipKey(text []byte, i int) (keyEnd, value int) {
	if i >= len(text) || text[i] != '"' {
		return 0, ^i
	}
	keyEnd = skipJSONString(text, i+1)
	if keyEnd < 0 {
		return 0, keyEnd
	}
	i = skipBlanks(text, keyEnd)
	if i == len(text) || text[i] != ':' {
		return 0, ^i
	}
	return keyEnd, skipBlanks(text, i+1)
}

// checkJSON reports whether text is exactly one JSON value.
func checkJSON(text []byte) error {
	return jsonEnd(text, skipJSON(text, skipBlanks(text, 0), 0))
}

// jsonEnd returns the error, if any, of a value that was passed over up to end.
func jsonEnd(text []byte, end int) error {
	switch {
	case end == tooDeep:
		return fmt.Errorf("JSON is nested more than %d deep", MaxDepth)
	case end < 0 && ^end >= len(text):
		return errors.New("not JSON: it ends too soon")
	case end < 0:
		return fmt.Errorf("not JSON at byte %d: %s", ^end+1, quote(text[^end:]))
	}
	end = skipBlanks(text, end)
	if end < len(text) {
		return fmt.Errorf("not one JSON value: %s follows at byte %d", quote(text[end:]), end+1)
	}
	return nil
}

// ParseJSON returns the value that text is. It may point into text.
func ParseJSON(text []byte) (Value, error) {
	if err := checkJSON(text); err != nil {
		return Value{}, err
	}
	return jsonValue(new(arena), trimBlanks(text)), nil
}

// arena holds text that had to be unescaped, until the next record.
type arena []byte

// since returns what was appended after start. It is never nil, and later appends leave it alone.
func (a *arena) since(start int) []byte {
	if *a == nil {
		return []byte{}
	}
	return (*a)[start:len(*a):len(*a)]
}

// jsonValue decodes a valid value.
func jsonValue(a *arena, text []byte) Value {
	switch text[0] {
	case '"':
		return StringValue(unescape(a, text[1:len(text)-1]))
	case '{', '[':
		return textValue(Raw, text)
	case 't', 'f':
		return BoolValue(text[0] == 't')
	case 'n':
		return Value{}
	}
	if n, ok := parseInt(text); ok && string(text) != "-0" {
		return IntValue(n)
	}
	f, ok := parseShort(text)
	if !ok {
		f, _ = strconv.ParseFloat(viewString(text), 64) // out of range, it is infinite and keeps its text
	}
	v := FloatValue(f)
	v.text = viewString(text)
	return v
}

// unescape decodes JSON's escapes. Any other backslash stands for itself.
func unescape(a *arena, text []byte) []byte {
	i := bytes.IndexByte(text, '\\')
	if i < 0 {
		return text
	}
	start := len(*a)
	for ; i >= 0; i = bytes.IndexByte(text, '\\') {
		r, size := jsonEscape(text[i:])
		if size == 0 {
			r, size = '\\', 1
		} else if utf16.IsSurrogate(r) {
			low, more := jsonEscape(text[i+size:])
			r = utf16.DecodeRune(r, low)
			if r != utf8.RuneError {
				size += more
			}
		}
		*a = utf8.AppendRune(append(*a, text[:i]...), r)
		text = text[i+size:]
	}
	*a = append(*a, text...)
	return a.since(start)
}
