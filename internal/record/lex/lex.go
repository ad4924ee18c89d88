// Package lex holds the small steps that all parsers of records, options and expressions share. Those for records work on ASCII
// bytes and copy nothing.
package lex

import (
	"bytes"
	"unsafe"
)

// IsBlank reports whether c is a space, a tab, a newline or a carriage return.
func IsBlank(c byte) bool { return c <= ' ' && (c == ' ' || c == '\t' || c == '\n' || c == '\r') }

// IsDigit reports whether c is from 0 to 9.
func IsDigit(c byte) bool { return c-'0' < 10 }

// IsLetter reports whether c is a letter of ASCII.
func IsLetter(c byte) bool { return (c|0x20)-'a' < 26 }

// SkipBlanks returns the first offset from i on that holds no blank.
func SkipBlanks(text []byte, i int) int {
	for i < len(text) && IsBlank(text[i]) {
		i++
	}
	return i
}

// SkipDigits returns the first offset from i on that holds no digit.
func SkipDigits(text []byte, i int) int {
	for i < len(text) && IsDigit(text[i]) {
		i++
	}
	return i
}

// SkipSign returns the offset after a plus or a minus at i, or else i.
func SkipSign(text []byte, i int) int {
	if i < len(text) && (text[i] == '-' || text[i] == '+') {
		return i + 1
	}
	return i
}

// TrimBlanks returns text without the blanks around it.
func TrimBlanks(text []byte) []byte {
	for len(text) > 0 && IsBlank(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text[SkipBlanks(text, 0):]
}

// TrimEnd returns a line without the delimiter that ends it. With a newline it also drops a carriage return.
func TrimEnd(line, delim []byte) []byte {
	if string(delim) != "\n" {
		return bytes.TrimSuffix(line, delim)
	}
	return TrimNewline(line)
}

// TrimNewline returns a line without its LF or CRLF.
func TrimNewline(line []byte) []byte {
	n := len(line)
	if n > 0 && line[n-1] == '\n' {
		n--
	}
	if n > 0 && line[n-1] == '\r' {
		n--
	}
	return line[:n]
}

// HasPrefix reports whether text starts with prefix.
func HasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}

// CutWord returns the word that starts text, and what follows the blanks after it: nil if nothing does.
func CutWord(text []byte) (word, rest []byte) {
	end := 0
	for end < len(text) && !IsBlank(text[end]) {
		end++
	}
	if next := SkipBlanks(text, end); next < len(text) {
		rest = text[next:]
	}
	return text[:end], rest
}

// ClosingQuote returns the offset of the first quote from i on that no backslash escapes, or -1.
func ClosingQuote(text []byte, i int) int {
	for ; ; i++ {
		n := bytes.IndexByte(text[i:], '"')
		if n < 0 {
			return -1
		}
		i += n
		first := i
		for first > 0 && text[first-1] == '\\' {
			first--
		}
		if (i-first)%2 == 0 {
			return i
		}
	}
}

// BOM is the byte-order mark in UTF-8.
const BOM = "\ufeff"

// Ones and Highs have the lowest and the highest bit of each byte set, for testing eight bytes at a time.
const (
	Ones  = 0x0101010101010101
	Highs = 0x8080808080808080
)

// ByteSet says which bytes belong to a set.
type ByteSet [256]bool

// Span returns how many bytes at the start of text are in the set.
func (set *ByteSet) Span(text []byte) int {
	for i, c := range text {
		if !set[c] {
			return i
		}
	}
	return len(text)
}

// NewByteSet returns the set of the bytes for which has reports true.
func NewByteSet(has func(c byte) bool) *ByteSet {
	var set ByteSet
	for c := range set {
		set[c] = has(byte(c))
	}
	return &set
}

// Arena holds text that had to be unescaped, until the next record.
type Arena []byte

// Since returns what was appended after start. It is never nil, and later appends leave it alone.
func (a *Arena) Since(start int) []byte {
	if *a == nil {
		return []byte{}
	}
	return (*a)[start:len(*a):len(*a)]
}

// String returns text as a string that is good while text is unchanged.
func String(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

// Bytes returns s as bytes that must not be changed.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
