package value

import (
	"math"
	"math/bits"

	"shellstreaming/internal/record/lex"
)

// maxLong is the most digits that always fit in 64 bits with no sign.
const maxLong = 19

// parseLong is the quick way to read a number with no sign or exponent that is too long for parseShort, as are the floats
// that programs write in full. It has at most 18 digits on each side of its point.
func parseLong(text []byte) (Value, bool) {
	whole, point := lex.LeadingNumber(text)
	if point == len(text) {
		return OfInt(whole), point > 0
	}
	fraction, places := lex.LeadingNumber(text[point+1:])
	if text[point] != '.' || places == 0 || point+1+places != len(text) || point+places > maxLong {
		return Value{}, false
	}
	scale := lex.PowerOfTen(places)
	return OfFloat(divide(uint64(whole)*uint64(scale)+uint64(fraction), uint64(scale))), true
}

// divide returns the float that is nearest to a/b.
func divide(a, b uint64) float64 {
	shiftA, shiftB := bits.LeadingZeros64(a), bits.LeadingZeros64(b)
	a, b = a<<shiftA, b<<shiftB
	// The quotient has at least 62 bits. Setting the lowest for a remainder makes it round as the true one would.
	quotient, remainder := bits.Div64(a>>2, a<<62, b)
	const bias = 1023
	unit := math.Float64frombits(uint64(bias+shiftB-shiftA-62) << 52)
	return float64(int64(quotient|min(remainder, 1))) * unit
}
