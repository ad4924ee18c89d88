package builtin

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

// UndefinedError reports a calculation that has no answer, such as a division by zero.
type UndefinedError string

func (e UndefinedError) Error() string { return string(e) }

// ErrTooLarge reports a number that no float can hold.
var ErrTooLarge = errors.New("the result is too large")

// Show returns the start of a value, for a message.
func Show(v value.Value) string {
	if v.Kind() == value.String {
		return fmt.Sprintf("%.60q", v.Bytes())
	}
	return fmt.Sprintf("%.60s", v)
}

// Number reads v as a number. Null and blank text are null.
func Number(v value.Value) (value.Value, error) {
	if v.Kind() == value.String {
		text := bytes.TrimSpace(v.Bytes())
		if len(text) == 0 {
			return value.Value{}, nil
		}
		if n, ok := value.ParseNumber(text); ok {
			return n, nil
		}
	} else if v.IsNumber() || v.IsNull() {
		return v, nil
	}
	return value.Value{}, fmt.Errorf("%s is not a number", Show(v))
}

// isLongInteger reports whether v is an integer too large for an Int, of which it keeps all digits.
func isLongInteger(v value.Value) bool { return v.Kind() == value.Float && lex.IsInteger(v.Bytes()) }

func abs(c *Call) (value.Value, error) {
	switch x := c.args[0]; {
	case x.Kind() == value.Int && x.Int() != math.MinInt64:
		return value.OfInt(max(x.Int(), -x.Int())), nil
	case x.Kind() == value.Int || isLongInteger(x):
		n, _ := value.ParseNumber(bytes.TrimPrefix(x.Text(), []byte("-")))
		return n, nil
	default:
		return value.OfFloat(math.Abs(x.Float())), nil
	}
}

// whole rounds x in one way or another, and gives an Int if that can hold the result.
func whole(x value.Value, round func(float64) float64) value.Value {
	if x.Kind() == value.Int || math.Abs(x.Float()) >= 1<<63 {
		return x
	}
	return value.OfInt(int64(round(x.Float())))
}

func wholeBy(round func(float64) float64) func(*Call) (value.Value, error) {
	return func(c *Call) (value.Value, error) { return whole(c.args[0], round), nil }
}

func realBy(calculate func(float64) float64, what string) func(*Call) (value.Value, error) {
	return func(c *Call) (value.Value, error) {
		f := calculate(c.args[0].Float())
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return value.Value{}, UndefinedError(Show(c.args[0]) + " has no " + what)
		}
		return value.OfFloat(f), nil
	}
}

// round goes by the decimal digits that the user sees. As a float, 2.675 is a little less than that, and would go down.
func round(c *Call) (value.Value, error) {
	x := c.args[0]
	if len(c.args) == 1 || c.args[1].Int() == 0 {
		return whole(x, math.Round), nil
	}
	// The digits get a 0 before them for a carry, in the place of their sign.
	c.buf = append(c.buf[:0], '0')
	if x.Kind() == value.Int || isLongInteger(x) {
		c.buf = x.AppendText(c.buf)
	} else {
		c.buf = strconv.AppendFloat(c.buf, x.Float(), 'f', -1, 64)
	}
	if c.buf[1] == '-' {
		c.buf[1] = '0'
	}
	before, after, _ := bytes.Cut(c.buf, []byte("."))
	digits := append(before, after...)
	keep := int64(len(before)) + c.args[1].Int()
	switch {
	case keep >= int64(len(digits)) && len(after) == 0:
		return whole(x, math.Round), nil
	case keep >= int64(len(digits)):
		return value.OfFloat(x.Float()), nil
	case keep <= 0:
		return value.OfInt(0), nil
	}
	roundDigits(digits, int(keep))
	if int(keep) <= len(before) {
		digits = digits[:len(before)]
	} else {
		digits = strconv.AppendInt(append(digits[:keep], 'e'), -c.args[1].Int(), 10)
	}
	return signed(digits, x.Float() < 0)
}

// roundDigits sets all digits from keep on to 0, and rounds halves up. The first digit must be 0.
func roundDigits(digits []byte, keep int) {
	if digits[keep] >= '5' {
		for keep--; digits[keep] == '9'; {
			keep--
		}
		digits[keep]++
		keep++
	}
	for i := keep; i < len(digits); i++ {
		digits[i] = '0'
	}
}

// signed reads a number that has no sign, and gives it one. There is no negative zero.
func signed(digits []byte, negative bool) (value.Value, error) {
	var buf [32]byte
	if negative {
		digits = append(append(buf[:0], '-'), digits...)
	}
	n, ok := value.ParseNumber(digits)
	switch {
	case !ok:
		return n, ErrTooLarge
	case n.Float() == 0:
		return value.OfInt(0), nil
	}
	return n, nil
}

// readQuantity reads a number, true or false as 1 or 0, or a time as it is.
func readQuantity(_ *Call, v value.Value) (value.Value, error) {
	switch text := bytes.TrimSpace(v.Bytes()); {
	case v.Kind() == value.Time:
		return v, nil
	case v.Bool(), bytes.EqualFold(text, []byte("true")):
		return value.OfInt(1), nil
	case v.Kind() == value.Bool, bytes.EqualFold(text, []byte("false")):
		return value.OfInt(0), nil
	}
	return Number(v)
}

func toInt(c *Call) (value.Value, error) {
	x := c.args[0]
	if x.Kind() == value.Time {
		return value.OfInt(x.Unix()), nil
	}
	n := whole(x, math.Trunc)
	if n.Kind() != value.Int && !isLongInteger(n) {
		return n, fmt.Errorf("%s is too large for an int", Show(x))
	}
	return n, nil
}

func toFloat(c *Call) (value.Value, error) {
	x := c.args[0]
	if x.Kind() == value.Time {
		return value.OfSeconds(x.Unix(), x.Time().Nanosecond()), nil
	}
	return value.OfFloat(x.Float()), nil
}
