package expr

import "math"

// decimal is a number as people write it: a whole number of units, and the power of ten that they are divided by.
// Both are exact as floats.
type decimal struct{ units, scale float64 }

// exactBelow is where floats stop holding every whole number.
const exactBelow = 1 << 53

// decimalOf returns the decimal of up to 15 digits that reads as f, if it has at most eight places.
func decimalOf(f float64) (d decimal, ok bool) {
	for scale := 1.0; scale <= 1e8; scale *= 100 {
		if units := math.RoundToEven(f * scale); units/scale == f {
			return decimal{units, scale}, math.Abs(units) < 1e15
		}
	}
	return decimal{}, false
}

// calculateDecimals works out a op b in decimal and rounds once, so that 10.4 * 3 is 31.2 and not 31.200000000000003.
// ok is false if the numbers have too many digits for that.
func calculateDecimals(op byte, a, b float64) (f float64, ok bool) {
	x, xOK := decimalOf(a)
	y, yOK := decimalOf(b)
	if !xOK || !yOK {
		return 0, false
	}
	if op == '*' {
		units := x.units * y.units
		return units / (x.scale * y.scale), math.Abs(units) < exactBelow
	}
	scale := max(x.scale, y.scale)
	a, b = x.units*(scale/x.scale), y.units*(scale/y.scale)
	ok = math.Abs(a)+math.Abs(b) < exactBelow
	switch op {
	case '+':
		return (a + b) / scale, ok
	case '-':
		return (a - b) / scale, ok
	case '/':
		return a / b, ok
	}
	return math.Mod(a, b) / scale, ok
}
