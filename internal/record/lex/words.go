package lex

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// IsInteger reports whether text is digits, with or without a sign.
func IsInteger(text []byte) bool {
	i := SkipSign(text, 0)
	return i < len(text) && SkipDigits(text, i) == len(text)
}

// ParseInt reads a decimal integer. Unlike package strconv, it allocates nothing when it fails.
func ParseInt(text []byte) (int64, bool) {
	i := SkipSign(text, 0)
	if i == len(text) {
		return 0, false
	}
	var n uint64
	for _, c := range text[i:] {
		if !IsDigit(c) || n > math.MaxInt64/10 {
			return 0, false
		}
		n = n*10 + uint64(c-'0')
	}
	if text[0] == '-' {
		return -int64(n), n <= 1<<63
	}
	return int64(n), n < 1<<63
}

// LeadingNumber returns the number that the digits at the start of text spell, and how many they are. It reads at most
// 18, which always fit.
func LeadingNumber(text []byte) (number int64, digits int) {
	// A loop over the digits would end at a place that the processor cannot guess. So up to eight are read at once.
	if len(text) >= 8 {
		word := binary.LittleEndian.Uint64(text) ^ Ones*'0'
		if others := (word + Ones*(0x80-10) | word) & Highs; others != 0 {
			digits = bits.TrailingZeros64(others) / 8
			return JoinDigits(word << (64 - 8*uint(digits))), digits
		}
		// The second word overlaps the first if the text ends too soon.
		from := min(len(text)-8, 8)
		next := (binary.LittleEndian.Uint64(text[from:]) ^ Ones*'0') >> (64 - 8*uint(from))
		more := min(bits.TrailingZeros64((next+Ones*(0x80-10)|next)&Highs)/8, from)
		number, digits = JoinDigits(word)*PowerOfTen(more)+JoinDigits(next<<(64-8*uint(more))), 8+more
	}
	for ; digits < min(len(text), 18) && IsDigit(text[digits]); digits++ {
		number = number*10 + int64(text[digits]-'0')
	}
	return number, digits
}

var powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// PowerOfTen returns 10 to the power of n, which is from 0 to 18.
func PowerOfTen(n int) int64 { return powersOfTen[n] }

// JoinDigits returns the number whose eight digits are the bytes of word, from the lowest byte on. Each is from 0 to 9.
func JoinDigits(word uint64) int64 {
	// Each step joins neighbours: digits to pairs, pairs to fours, and those to the whole.
	word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return int64(word * (10000<<32 + 1) >> 32)
}

// ParseHex reads the first n bytes of text as hexadecimal digits.
func ParseHex(text []byte, n int) (r rune, ok bool) {
	if len(text) < n {
		return 0, false
	}
	for _, c := range text[:n] {
		switch {
		case IsDigit(c):
			r = r<<4 | rune(c-'0')
		case (c|0x20)-'a' < 6:
			r = r<<4 | rune((c|0x20)-'a'+10)
		default:
			return 0, false
		}
	}
	return r, true
}

// IsYear reports whether word is a year from 1900 to 2099.
func IsYear(word []byte) bool {
	return len(word) == 4 && IsInteger(word) && (HasPrefix(word, "20") || HasPrefix(word, "19"))
}

var ipBytes = NewByteSet(func(c byte) bool { return IsDigit(c) || (c|0x20)-'a' < 6 || c == '.' || c == ':' })

// IsAddress reports whether text looks like an IP address with no port, or a list that starts with one.
func IsAddress(text []byte) bool {
	var dots, colons, letters, n int
	for ; n < len(text) && ipBytes[text[n]]; n++ {
		switch c := text[n]; {
		case c == '.':
			dots++
		case c == ':':
			colons++
		case c > '9':
			letters++
		}
	}
	if n < len(text) && text[n] != ',' && text[n] != '%' {
		return string(text) == "unix:"
	}
	return colons >= 2 || dots == 3 && colons+letters == 0
}

// NameBytes holds what the name of a host or a program is made of.
var NameBytes = NewByteSet(func(c byte) bool {
	return IsLetter(c) || IsDigit(c) || c >= 0x80 || strings.IndexByte(`:,-./_@()+%#$~*!&\`, c) >= 0
})

// NilIfDash returns nil for the dash that stands for no value.
func NilIfDash(text []byte) []byte {
	if len(text) == 1 && text[0] == '-' {
		return nil
	}
	return text
}

// IsOneOf reports whether text, less the blanks around it, is one of the words.
func IsOneOf(text []byte, words []string) bool {
	return words != nil && slices.Contains(words, String(TrimBlanks(text)))
}

// Quote shows a value in a message: briefly, and with no control characters.
func Quote(text []byte) string {
	const most = 60
	if len(text) > most {
		return fmt.Sprintf("%q…", string(text[:most]))
	}
	return fmt.Sprintf("%q", string(text))
}

// Distinct gives each repeated name a number, as in id_2, that makes it unlike all the others.
func Distinct(names []string) []string {
	taken := make(map[string]int, len(names)) // the last number tried; 0 until the name is met
	for _, name := range names {
		taken[name] = 0
	}
	for i, name := range names {
		taken[name]++
		if taken[name] == 1 {
			continue
		}
		for ; ; taken[name]++ {
			names[i] = name + "_" + strconv.Itoa(taken[name])
			if _, used := taken[names[i]]; !used {
				taken[names[i]] = 1
				break
			}
		}
	}
	return names
}
