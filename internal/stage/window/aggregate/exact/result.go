package exact

import (
	"math"
	"math/big"

	"shellstreaming/internal/record/value"
)

// Value returns the sum. A whole sum is an Int, or beyond 64 bits a Float that has all its digits, unless a term was
// a float as large as that. Any other sum is the nearest float. Beyond the range of floats it is written like one, as in 2e+308.
func (s *Sum) Value() value.Value {
	if n, ok := s.units.int64(); ok && s.exponent == 0 && s.overflow == nil {
		return value.OfInt(n)
	}
	return Mean(s, 1)
}

// Mean returns sum / n, in the forms that [Sum.Value] has. It is null if n is 0.
func Mean(sum *Sum, n int64) value.Value {
	if n < 1 {
		return value.Value{}
	}
	if f, ok := quickMean(sum, n); ok {
		return ofFloat(f)
	}
	numerator, denominator := sum.total().over(big.NewInt(n))
	whole, remainder := new(big.Int).QuoRem(numerator, denominator, new(big.Int))
	switch {
	case remainder.Sign() == 0 && whole.IsInt64():
		return value.OfInt(whole.Int64())
	case remainder.Sign() == 0 && !sum.vague:
		return ofText(whole.String())
	}
	quotient, shift, inexact := divide(numerator, denominator)
	return round(quotient, shift, inexact, numerator.Sign() < 0)
}

// StdDev returns the standard deviation of a sample of n numbers, given their sum and that of their squares.
// It is null below two numbers.
func StdDev(sum, squares *Sum, n int64) value.Value {
	if n < 2 {
		return value.Value{}
	}
	// The variance is (n × squares - sum²) / (n × (n-1)).
	if f, ok := quickStdDev(sum, squares, n); ok {
		return ofFloat(f)
	}
	spread, total := squares.total(), sum.total()
	spread.units.Mul(&spread.units, big.NewInt(n))
	total.units.Mul(&total.units, &total.units)
	spread.add(total.units.Neg(&total.units), 2*total.exponent)

	variance, shift, inexact := divide(spread.over(product(n, n-1).big()))
	root := new(big.Int).Sqrt(variance)
	inexact = inexact || new(big.Int).Mul(root, root).Cmp(variance) != 0
	return round(root, shift/2, inexact, false)
}

// Fraction is a number from 0 to [One], with 18 decimal places.
type Fraction int64

// One is the greatest Fraction.
const One Fraction = 1e18

// Between returns the number that lies a fraction of the way from a to b, in the forms that [Sum.Value] has.
// Between integers beyond 2^53 it keeps all its digits, because the nearest float may lie outside them.
func Between(a, b value.Value, fraction Fraction) value.Value {
	weight, places := int64(fraction), maxPower
	for places >= 3 && weight%1000 == 0 {
		weight, places = weight/1000, places-3
	}
	var s Sum
	s.addMultiple(a, powersOfTen[places]-weight, -places)
	if weight != 0 {
		s.addMultiple(b, weight, -places)
	}
	v := s.Value()
	if v.Kind() == value.Int || s.vague || math.Abs(v.Float()) < 1<<53 {
		return v
	}
	total := s.total()
	total.trim()
	if total.exponent >= 0 {
		return v
	}
	digits := total.units.String()
	point := len(digits) + int(total.exponent)
	return ofText(digits[:point] + "." + digits[point:])
}

// divide returns the whole part of |numerator / denominator| × 2^shift, and whether something was left over.
// The shift is even, and so large that even the square root of the quotient has more bits than a float.
func divide(numerator, denominator *big.Int) (quotient *big.Int, shift int, inexact bool) {
	const quotientBits = 116
	shift = max(0, quotientBits+denominator.BitLen()-numerator.BitLen()) &^ 1
	quotient = new(big.Int).Lsh(numerator, uint(shift))
	quotient, remainder := quotient.QuoRem(quotient.Abs(quotient), denominator, new(big.Int))
	return quotient, shift, remainder.Sign() != 0
}

// round returns the float that is nearest to magnitude / 2^shift, or if inexact, to a little more than that.
func round(magnitude *big.Int, shift int, inexact, negative bool) value.Value {
	if inexact {
		// The last bit lies far beyond those of a float, so all that it can do is break a tie.
		magnitude.SetBit(magnitude, 0, 1)
	}
	x := new(big.Float).SetInt(magnitude)
	x.SetMantExp(x, -shift)
	if negative {
		x.Neg(x)
	}
	f, _ := x.Float64()
	if math.IsInf(f, 0) {
		return ofText(x.SetPrec(53).Text('e', -1))
	}
	return ofFloat(f)
}

// ofFloat makes an Int of a whole float, so that the kind of a result does not show which way it was computed.
func ofFloat(f float64) value.Value {
	if f == math.Trunc(f) && math.Abs(f) < 1<<53 {
		return value.OfInt(int64(f))
	}
	return value.OfFloat(f)
}

// ofText returns a Float that is written as the given number.
func ofText(number string) value.Value { return value.OfJSON(nil, []byte(number)) }
