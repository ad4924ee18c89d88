package record

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// plainPrefix returns how many bytes at the start of text are ASCII that JSON need not escape.
func plainPrefix(text []byte) int {
	i := 0
	for ; i+16 <= len(text); i += 16 {
		pair := text[i : i+16]
		a, b := binary.LittleEndian.Uint64(pair), binary.LittleEndian.Uint64(pair[8:])
		if specials(a)|specials(b)|(a|b)&highs != 0 {
			break
		}
	}
	for ; i+8 <= len(text); i += 8 {
		w := binary.LittleEndian.Uint64(text[i:])
		if found := specials(w) | w&highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	if len(text) >= 8 { // the last word overlaps bytes that are known to be plain
		w := binary.LittleEndian.Uint64(text[len(text)-8:])
		return len(text) - 8 + bits.TrailingZeros64(specials(w)|w&highs)/8
	}
	for i < len(text) && text[i]-' ' < 0x60 && text[i] != '"' && text[i] != '\\' {
		i++
	}
	return i
}

// appendJSONString appends text in quotes, and reports whether it replaced invalid UTF-8.
func appendJSONString(dst, text []byte) (_ []byte, replaced bool) {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for {
		n := plainPrefix(text)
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
		default:
			var r rune
			r, size = utf8.DecodeRune(text[n:])
			replaced = replaced || size == 1
			dst = utf8.AppendRune(dst, r)
		}
		text = text[n+size:]
	}
}

// appendCompact appends valid JSON without the blanks between its tokens, and
// reports whether it replaced invalid UTF-8.
func appendCompact(dst, text []byte) (_ []byte, replaced bool) {
	replaced = !utf8.Valid(text)
	if replaced {
		text = []byte(string(bytes.Runes(text)))
	}
	return appendTokens(dst, text), replaced
}

// appendTokens appends valid JSON without the blanks between its tokens.
func appendTokens(dst, text []byte) []byte {
	start := 0
	for i := 0; i < len(text); {
		switch c := text[i]; {
		case c == '"':
			i = max(skipJSONString(text, i+1), i+1)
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
