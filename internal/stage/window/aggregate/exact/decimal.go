package exact

import (
	"bytes"
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"sync"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

// decimalOf returns a number as units × 10^exponent. It does not look at a float's own digits.
func decimalOf(v value.Value) (units int64, exponent int32) {
	if v.Kind() == value.Int {
		return v.Int(), 0
	}
	// No two decimals of 15 digits read as the same float, so one that reads back as f equals the shortest.
	f := v.Float()
	for places := int32(2); places <= 10; places += 4 {
		scale := float64(powersOfTen[places])
		guess := math.RoundToEven(f * scale)
		if guess/scale == f && math.Abs(guess) < 1e15 {
			return int64(guess), -places
		}
	}
	units, exponent, ok := quickShortest(math.Abs(f))
	if !ok {
		units, exponent = shortest(math.Abs(f))
	}
	if f < 0 {
		return -units, exponent
	}
	return units, exponent
}

// quickShortest finds the same number as [shortest] for most floats from 0.0005 to 2^52, several times faster.
func quickShortest(f float64) (units int64, exponent int32, ok bool) {
	// The float is mantissa / 2^shift. At a power of two, the float below is nearer than the one above.
	const leadingBit = 1 << 52
	mantissa, shift := math.Float64bits(f)%leadingBit+leadingBit, 1075-int(math.Float64bits(f)>>52)
	if shift < 1 || shift > 63 || mantissa == leadingBit {
		return 0, 0, false
	}
	// With so many places, decimals lie further apart than floats, and at most one reads back as f. With one more place,
	// the nearest always does.
	places := int32(float64(shift) * (math.Ln2 / math.Ln10))
	scale := uint64(powersOfTen[places])
	if units, distance := roundScaled(mantissa, scale, shift); distance < (scale+1)/2 {
		return units, -places, true
	}
	units, distance := roundScaled(mantissa, scale*10, shift)
	return units, -places - 1, distance != 1<<(shift-1) // a tie is left to the library
}

// roundScaled returns the integer that is nearest to mantissa × scale / 2^shift, and 2^shift times its distance from that.
func roundScaled(mantissa, scale uint64, shift int) (nearest int64, distance uint64) {
	high, low := bits.Mul64(mantissa, scale)
	whole, rest := high<<(64-shift)|low>>shift, low&(1<<shift-1)
	return int64(whole + rest>>(shift-1)), min(rest, 1<<shift-rest)
}

// shortest returns the decimal with the fewest digits that reads back as f, which is not negative.
func shortest(f float64) (units int64, exponent int32) {
	var buf [32]byte
	text := strconv.AppendFloat(buf[:0], f, 'e', -1, 64)
	mantissa, power, _ := bytes.Cut(text, []byte{'e'})
	fraction := mantissa[min(len("1."), len(mantissa)):]
	units = int64(mantissa[0] - '0')
	for _, digit := range fraction {
		units = units*10 + int64(digit-'0')
	}
	first, _ := lex.ParseInt(power)
	return units, int32(first) - int32(len(fraction))
}

// addScaled returns a × 10^aExponent + b × 10^bExponent, if that fits.
func addScaled(a int128, aExponent int32, b int128, bExponent int32) (units int128, exponent int32, ok bool) {
	switch {
	case a.isZero():
		return b, bExponent, true
	case b.isZero():
		return a, aExponent, true
	case aExponent < bExponent:
		a, aExponent, b, bExponent = b, bExponent, a, aExponent
	}
	a, scaled := a.timesPowerOfTen(aExponent - bExponent)
	units, added := a.plus(b)
	return units, bExponent, scaled && added
}

// bigDecimal is units × 10^exponent.
type bigDecimal struct {
	units    big.Int
	exponent int32
}

// add adds units × 10^exponent.
func (d *bigDecimal) add(units *big.Int, exponent int32) {
	switch {
	case exponent < d.exponent:
		d.units.Mul(&d.units, bigPowerOfTen(d.exponent-exponent))
		d.exponent = exponent
	case exponent > d.exponent:
		units = new(big.Int).Mul(units, bigPowerOfTen(exponent-d.exponent))
	}
	d.units.Add(&d.units, units)
}

// over returns d / divisor as a ratio of integers. It uses up both.
func (d *bigDecimal) over(divisor *big.Int) (numerator, denominator *big.Int) {
	if d.exponent < 0 {
		return &d.units, divisor.Mul(divisor, bigPowerOfTen(-d.exponent))
	}
	return d.units.Mul(&d.units, bigPowerOfTen(d.exponent)), divisor
}

// trim moves the zeros at the end of the units into the exponent.
func (d *bigDecimal) trim() {
	var quotient, remainder big.Int
	for d.units.Sign() != 0 {
		quotient.QuoRem(&d.units, bigPowerOfTen(1), &remainder)
		if remainder.Sign() != 0 {
			return
		}
		d.units.Set(&quotient)
		d.exponent++
	}
	d.exponent = 0
}

// bigPowerOfTen returns 10^n, which must not be changed.
func bigPowerOfTen(n int32) *big.Int {
	if powers := bigPowersOfTen(); int(n) < len(powers) {
		return powers[n]
	}
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

var bigPowersOfTen = sync.OnceValue(func() []*big.Int {
	powers := []*big.Int{big.NewInt(1)}
	for i := range 127 {
		powers = append(powers, new(big.Int).Mul(powers[i], big.NewInt(10)))
	}
	return powers
})
