package value

import (
	"encoding/binary"
	"math/bits"

	"shellstreaming/internal/record/lex"
)

// maxShort is the most digits that any decimal number can have and still come back unchanged from a float64.
const maxShort = 15

// powersOfTen has an entry for each number of decimals that a short number can have.
var powersOfTen = [maxShort]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14}

// parseShort is the quick way to read a number like 42 or -19.99. Its digits and their power of ten are both exact as
// floats, so their quotient is correctly rounded.
func parseShort(text []byte) (Value, bool) {
	units, places, kind := ParseDecimal(text)
	if kind == Float {
		return OfFloat(float64(units) / powersOfTen[places]), true
	}
	return OfInt(units), kind == Int
}

// ParseDecimal reads a short number, such as 42 or -19.99, as units / 10^places. kind is Float if it has a point, and Int
// if it has none. For any other text kind is Null, and [ParseNumber] may yet read it: it may be long, or -0, or have
// blanks or an exponent.
func ParseDecimal(text []byte) (units int64, places int, kind Kind) {
	// A loop over the digits would end at a place that the processor cannot guess. So up to eight bytes are gathered in
	// one word, by loads that may overlap. The last is the word's highest byte, and zeros stand before the first.
	var word uint64
	switch n := uint(len(text)); {
	case n-4 <= 4:
		first, last := binary.LittleEndian.Uint32(text)^0x30303030, binary.LittleEndian.Uint32(text[n-4:])^0x30303030
		word = uint64(first)<<((64-8*n)%64) | uint64(last)<<32
	case n-1 < 3:
		word = uint64(text[0]^'0')<<((64-8*n)%64) | uint64(text[n/2]^'0')<<((64-8*(n-n/2))%64) | uint64(text[n-1]^'0')<<56
	default:
		return parseDigitByDigit(text)
	}
	others := (word + lex.Ones*(0x80-10) | word) & lex.Highs
	if others == 0 {
		return lex.JoinDigits(word), 0, Int
	}
	point := others >> 7 // the lowest bit of the point's byte
	if others&(others-1) != 0 || word&(point*0xff) != point*('.'^'0') || len(text) == 1 {
		return parseSigned(text)
	}
	before, after := word&(point-1), word&-(point<<8)
	return lex.JoinDigits(before<<8 | after), 7 - bits.TrailingZeros64(point)/8, Float
}

// parseSigned reads a number that has a sign.
func parseSigned(text []byte) (units int64, places int, kind Kind) {
	if lex.SkipSign(text, 0) == 0 || lex.SkipSign(text, 1) > 1 {
		return 0, 0, Null
	}
	units, places, kind = ParseDecimal(text[1:])
	switch {
	case text[0] == '+':
		return units, places, kind
	case units == 0:
		return 0, 0, Null
	}
	return -units, places, kind
}

// parseDigitByDigit reads a number that is too long for one word.
func parseDigitByDigit(text []byte) (units int64, places int, kind Kind) {
	if len(text) == 0 || len(text) > maxShort || lex.SkipSign(text, 0) > 0 {
		return parseSigned(text)
	}
	kind = Int
	for i, c := range text {
		switch {
		case lex.IsDigit(c):
			units = units*10 + int64(c-'0')
		case c == '.' && kind == Int:
			places, kind = len(text)-1-i, Float
		default:
			return 0, 0, Null
		}
	}
	return units, places, kind
}
