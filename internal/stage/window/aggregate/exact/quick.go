package exact

import "math"

// The usual results need no big numbers. They are estimated to about 100 bits, and that settles the nearest float
// unless the estimate lies almost halfway between two. Each function here reports whether it has settled its result.

func quickMean(sum *Sum, n int64) (float64, bool) {
	if sum.overflow != nil {
		return 0, false
	}
	mean, ok := estimateRatio(sum.units, sum.exponent, int128Of(n))
	if !ok || math.Abs(mean.main) >= 1<<52 { // a larger result may be whole, and have more digits than a float
		return 0, false
	}
	return mean.nearest()
}

func quickStdDev(sum, squares *Sum, n int64) (float64, bool) {
	total, small := sum.units.int64()
	scaled, fits := squares.units.times(n)
	if !small || !fits || sum.overflow != nil || squares.overflow != nil {
		return 0, false
	}
	spread, exponent, ok := addScaled(scaled, squares.exponent, product(total, total).negatedIf(true), 2*sum.exponent)
	if !ok || spread.isNegative() {
		return 0, false
	}
	if spread.isZero() {
		return 0, true
	}
	variance, ok := estimateRatio(spread, exponent, product(n, n-1))
	if !ok {
		return 0, false
	}
	return variance.root().nearest()
}

// estimate is the sum of two floats, the second of which corrects the last bits of the first.
type estimate struct{ main, correction float64 }

// estimateRatio estimates units × 10^exponent / divisor.
func estimateRatio(units int128, exponent int32, divisor int128) (estimate, bool) {
	units, unitsFit := units.timesPowerOfTen(max(exponent, 0))
	divisor, divisorFits := divisor.timesPowerOfTen(max(-exponent, 0))
	x, y := estimateOf(units), estimateOf(divisor)
	quotient := x.main / y.main
	remainder := math.FMA(-quotient, y.main, x.main) + x.correction - quotient*y.correction
	return estimate{quotient, remainder / y.main}, unitsFit && divisorFits
}

func estimateOf(x int128) estimate {
	// Each of these three parts is exact as a float.
	const mask = 1<<43 - 1
	m := x.magnitude()
	top := float64(int64(m.high>>22)) * (1 << 86)
	middle := float64(int64((m.high<<21|m.low>>43)&mask)) * (1 << 43)
	bottom := float64(int64(m.low & mask))

	upper := addFloats(top, middle)
	e := addFloats(upper.main, upper.correction+bottom)
	if x.isNegative() {
		return estimate{-e.main, -e.correction}
	}
	return e
}

// addFloats returns a + b with no error. The first must be zero or the larger.
func addFloats(a, b float64) estimate {
	sum := a + b
	return estimate{sum, b - (sum - a)}
}

// root takes one step of Newton's method from the root of the main part.
func (e estimate) root() estimate {
	root := math.Sqrt(e.main)
	return estimate{root, (math.FMA(-root, root, e.main) + e.correction) / (2 * root)}
}

// nearest rounds the estimate, and reports whether an error far above its own would leave the result the same.
func (e estimate) nearest() (float64, bool) {
	margin := e.main * 0x1p-80
	f := e.main + (e.correction + margin)
	return f, f == e.main+(e.correction-margin)
}
