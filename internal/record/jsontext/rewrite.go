package jsontext

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"shellstreaming/internal/record/lex"
)

// PlainPrefix returns how many bytes at the start of text are ASCII that JSON need not escape.
func PlainPrefix(text []byte) int {
	i := 0
	for ; i+16 <= len(text); i += 16 {
		pair := text[i : i+16]
		a, b := binary.LittleEndian.Uint64(pair), binary.LittleEndian.Uint64(pair[8:])
		if specials(a)|specials(b)|(a|b)&lex.Highs != 0 {
			break
		}
	}
	for ; i+8 <= len(text); i += 8 {
		w := binary.LittleEndian.Uint64(text[i:])
		if found := specials(w) | w&lex.Highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	if len(text) >= 8 { // these eight bytes overlap some that are known to be plain
		w := binary.LittleEndian.Uint64(text[len(text)-8:])
		return len(text) - 8 + bits.TrailingZeros64(specials(w)|w&lex.Highs)/8
	}
	for i < len(text) && text[i]-' ' < 0x60 && text[i] != '"' && text[i] != '\\' {
		i++
	}
	return i
}

// AppendString appends text in quotes, and reports whether it replaced invalid UTF-8.
func AppendString(dst, text []byte) (_ []byte, replaced bool) { return AppendQuoted(dst, text, false) }

// AppendBytes is like AppendString, but keeps invalid UTF-8. It is for records that stay in a stream, so that only the
// sink decides what becomes of such bytes.
func AppendBytes(dst, text []byte) []byte {
	dst, _ = AppendQuoted(dst, text, true)
	return dst
}

// shortString is the longest text that is copied and checked in two steps, which may overlap.
const shortString = 16

// AppendQuoted is [AppendBytes] if keep is set, and otherwise [AppendString].
func AppendQuoted(dst, text []byte, keep bool) (_ []byte, replaced bool) {
	n := len(text)
	if n > shortString || cap(dst)-len(dst) < shortString+len(`""`) {
		return appendEscaped(dst, text, keep)
	}
	out := dst[len(dst):][:shortString+len(`""`)]
	first, last := uint64(lex.Ones*' '), uint64(lex.Ones*' ')
	switch {
	case n >= 8:
		first, last = binary.LittleEndian.Uint64(text), binary.LittleEndian.Uint64(text[n-8:])
		binary.LittleEndian.PutUint64(out[1:], first)
		binary.LittleEndian.PutUint64(out[1+n-8:], last)
	case n >= 4:
		first = uint64(binary.LittleEndian.Uint32(text)) | uint64(binary.LittleEndian.Uint32(text[n-4:]))<<32
		binary.LittleEndian.PutUint32(out[1:], uint32(first))
		binary.LittleEndian.PutUint32(out[1+n-4:], uint32(first>>32))
	case n > 0:
		out[1], out[1+n/2], out[n] = text[0], text[n/2], text[n-1]
		first = first<<24 | uint64(text[0])<<16 | uint64(text[n/2])<<8 | uint64(text[n-1])
	}
	if specials(first)|specials(last)|(first|last)&lex.Highs != 0 {
		return appendEscaped(dst, text, keep)
	}
	out[0], out[1+n] = '"', '"'
	return dst[:len(dst)+n+len(`""`)], false
}

func appendEscaped(dst, text []byte, keep bool) (_ []byte, replaced bool) {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for {
		n := PlainPrefix(text)
		dst = append(dst, text[:n]...)
		if n == len(text) {
			return append(dst, '"'), replaced
		}
		size := 1
		switch c := text[n]; {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c == '\n':
			dst = append(dst, `\n`...)
		case c == '\r':
			dst = append(dst, `\r`...)
		case c == '\t':
			dst = append(dst, `\t`...)
		case c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		case keep:
			dst = append(dst, c)
		default:
			var r rune
			r, size = utf8.DecodeRune(text[n:])
			replaced = replaced || size == 1
			dst = utf8.AppendRune(dst, r)
		}
		text = text[n+size:]
	}
}

// AppendCompact appends valid JSON without the blanks between its tokens, and
// reports whether it replaced invalid UTF-8.
func AppendCompact(dst, text []byte) (_ []byte, replaced bool) {
	replaced = !utf8.Valid(text)
	if replaced {
		text = []byte(string(bytes.Runes(text)))
	}
	return AppendTokens(dst, text), replaced
}

// AppendTokens appends valid JSON without the blanks between its tokens.
func AppendTokens(dst, text []byte) []byte {
	start := 0
	for i := 0; i < len(text); {
		switch c := text[i]; {
		case c == '"':
			i = max(skipString(text, i+1), i+1)
		case c <= ' ':
			dst = append(dst, text[start:i]...)
			i++
			start = i
		default:
			i++
		}
	}
	return append(dst, text[start:]...)
}

// Unescape decodes JSON's escapes. Any other backslash stands for itself.
func Unescape(a *lex.Arena, text []byte) []byte {
	i := bytes.IndexByte(text, '\\')
	if i < 0 {
		return text
	}
	start := len(*a)
	for ; i >= 0; i = bytes.IndexByte(text, '\\') {
		r, size := DecodeEscape(text[i:])
		if size == 0 {
			r, size = '\\', 1
		} else if utf16.IsSurrogate(r) {
			low, more := DecodeEscape(text[i+size:])
			r = utf16.DecodeRune(r, low)
			if r != utf8.RuneError {
				size += more
			}
		}
		*a = utf8.AppendRune(append(*a, text[:i]...), r)
		text = text[i+size:]
	}
	*a = append(*a, text...)
	return a.Since(start)
}

// notNumbers holds what Python and others write for the floats that JSON has no spelling for.
var notNumbers = []string{"NaN", "Infinity", "-Infinity"}

// WithNulls returns text with null in place of NaN, the infinities, and each value that is one of nulls.
func WithNulls(a *lex.Arena, text []byte, nulls []string) []byte {
	start, done := len(*a), 0
	for i := 0; i < len(text); {
		end, null := nullToken(text, i, nulls)
		if null {
			*a = append(append(*a, text[done:i]...), "null"...)
			done = end
		}
		i = end
	}
	if done == 0 {
		return text
	}
	*a = append(*a, text[done:]...)
	return a.Since(start)
}

// nullToken returns where the token at i ends, and whether it is a value that stands for null.
func nullToken(text []byte, i int, nulls []string) (end int, null bool) {
	if text[i] == '"' {
		end = skipString(text, i+1)
		if end < 0 {
			return len(text), false
		}
		isKey := lex.HasPrefix(text[lex.SkipBlanks(text, end):], ":")
		return end, !isKey && nulls != nil && lex.IsOneOf(Unescape(new(lex.Arena), text[i+1:end-1]), nulls)
	}
	end = i
	for end < len(text) && (lex.IsLetter(text[end]) || lex.IsDigit(text[end]) || text[end] == '-' || text[end] == '+' || text[end] == '.') {
		end++
	}
	if end == i {
		return i + 1, false
	}
	return end, slices.Contains(notNumbers, lex.String(text[i:end])) || lex.IsOneOf(text[i:end], nulls)
}
