package expr

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"time"

	"shellstreaming/internal/record/expr/builtin"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
)

// order is how two values stand to each other.
type order int

const (
	less order = iota
	equal
	greater
	oneNull
	bothNull
	unlike // of kinds that cannot be read as each other
	orders
)

func isNumber(kind value.Kind) bool { return kind == value.Int || kind == value.Float }

// isTrue says what a value means as a condition. A string means what it spells, as all of a CSV file is strings.
func isTrue(v *value.Value) bool {
	switch v.Kind() {
	case value.Null:
		return false
	case value.Bool:
		return v.Bool()
	case value.String:
		if text := bytes.TrimSpace(v.Bytes()); len(text) == 0 || bytes.EqualFold(text, []byte("false")) {
			return false
		}
	}
	n, ok := v.Number()
	return !ok || n.Float() != 0
}

// convert reads a string as a number, a time or a boolean, and a number as a
// time. A blank string is then null. Any other value stays as it is.
func convert(v value.Value, to value.Kind, times *timeparse.Parser) (value.Value, error) {
	if to == value.Time && isNumber(v.Kind()) {
		return times.Time(v)
	}
	if v.Kind() != value.String || to == value.Null || to == value.String || to == value.Raw {
		return v, nil
	}
	switch text := bytes.TrimSpace(v.Bytes()); {
	case len(text) == 0:
		return value.Value{}, nil
	case to == value.Time:
		return times.Time(v)
	case isNumber(to):
		return builtin.Number(v)
	case bytes.EqualFold(text, []byte("true")):
		return value.OfBool(true), nil
	case bytes.EqualFold(text, []byte("false")):
		return value.OfBool(false), nil
	}
	return v, nil
}

func compare(a, b value.Value, times *timeparse.Parser) (order, error) {
	a, err := convert(a, b.Kind(), times)
	if err == nil {
		b, err = convert(b, a.Kind(), times)
	}
	switch {
	case err != nil:
		return unlike, err
	case a.IsNull() && b.IsNull():
		return bothNull, nil
	case a.IsNull() || b.IsNull():
		return oneNull, nil
	case a.Kind() == b.Kind() || isNumber(a.Kind()) && isNumber(b.Kind()):
		return equal + order(value.Compare(a, b)), nil
	}
	return unlike, nil
}

// textOrder returns how a comparison orders two texts.
func textOrder(comparison *node) func(a, b *value.Value) order {
	quoted := comparison.left
	if !quoted.isText() {
		quoted = comparison.right
	}
	if !quoted.isText() {
		return orderFields
	}
	number, ok := quoted.value.Number()
	if !ok {
		return orderBytes
	}
	// A number in quotes, as in size > "100", is compared as a number only if the other side is untyped text that spells one.
	return func(a, b *value.Value) order {
		x, y := a.Ordinal(), number
		if quoted == comparison.left {
			x, y = number, b.Ordinal()
		}
		if isNumber(x.Kind()) && isNumber(y.Kind()) {
			return equal + order(value.Compare(x, y))
		}
		return orderBytes(a, b)
	}
}

func orderBytes(a, b *value.Value) order { return equal + order(bytes.Compare(a.Bytes(), b.Bytes())) }

// orderFields orders untyped texts as a sort does, but a blank beside a number is null,
// as it is beside any number. Beside a declared string, all text goes by its bytes.
func orderFields(a, b *value.Value) order {
	if !a.IsUntyped() || !b.IsUntyped() {
		return orderBytes(a, b)
	}
	x, y := a.Ordinal(), b.Ordinal()
	switch {
	case !isNumber(x.Kind()) && !isNumber(y.Kind()):
		return orderBytes(a, b)
	case a.IsEmptyCell() || b.IsEmptyCell():
		return oneNull
	}
	return equal + order(value.Compare(x, y))
}

// Number reads v as a number in the way that arithmetic does. Null and blank text are null.
func Number(v value.Value) (value.Value, error) { return builtin.Number(v) }

// calculate works out a op b. With a null it is null.
func calculate(op byte, a, b value.Value, times *timeparse.Parser) (_ value.Value, err error) {
	a, err = quantity(op, a, times)
	if err == nil {
		b, err = quantity(op, b, times)
	}
	switch {
	case err != nil || a.IsNull() || b.IsNull():
		return value.Value{}, err
	case a.Kind() == value.Time || b.Kind() == value.Time:
		return calculateTimes(op, a, b)
	case (op == '/' || op == '%') && b.Float() == 0:
		return value.Value{}, builtin.UndefinedError("division by zero")
	case a.Kind() == value.Int && b.Kind() == value.Int:
		if n, exact := calculateInts(op, a.Int(), b.Int()); exact {
			return value.OfInt(n), nil
		}
	}
	return calculateFloats(op, a.Float(), b.Float())
}

// quantity returns v as a number or null, or for + and - as a time.
func quantity(op byte, v value.Value, times *timeparse.Parser) (value.Value, error) {
	n, err := convert(v, value.Float, times)
	if err == nil && (isNumber(n.Kind()) || n.IsNull()) {
		return n, nil
	}
	if op == '+' || op == '-' {
		if t, err := convert(v, value.Time, times); err == nil && t.Kind() == value.Time {
			return t, nil
		}
	}
	return value.Value{}, fmt.Errorf("%s is not a number", builtin.Show(v))
}

func calculateInts(op byte, a, b int64) (n int64, exact bool) {
	switch op {
	case '+':
		return a + b, (a+b > a) == (b > 0)
	case '-':
		return a - b, (a-b < a) == (b > 0)
	case '*':
		return a * b, b == 0 || a*b/b == a && (a != math.MinInt64 || b != -1)
	case '/':
		return a / b, a%b == 0 && (a != math.MinInt64 || b != -1)
	}
	return a % b, true
}

func calculateFloats(op byte, a, b float64) (value.Value, error) {
	f, ok := calculateDecimals(op, a, b)
	if ok {
		return value.OfFloat(f), nil
	}
	switch op {
	case '+':
		f = a + b
	case '-':
		f = a - b
	case '*':
		f = a * b
	case '/':
		f = a / b
	default:
		if math.Abs(a) >= 1<<53 {
			return value.Value{}, fmt.Errorf("%g is too large for an exact remainder", a)
		}
		f = math.Mod(a, b)
	}
	if math.IsInf(f, 0) || math.IsNaN(f) {
		return value.Value{}, builtin.ErrTooLarge
	}
	return value.OfFloat(f), nil
}

// calculateTimes moves a time by seconds, or gives the seconds between two.
func calculateTimes(op byte, a, b value.Value) (value.Value, error) {
	if op == '+' && b.Kind() == value.Time {
		a, b = b, a
	}
	const farthest = 1e12
	switch from := a.Time(); {
	case a.Kind() != value.Time || b.Kind() == value.Time && op == '+':
		return value.Value{}, errors.New("a time takes only + or - seconds, or - another time")
	case b.Kind() == value.Time:
		return value.OfSeconds(from.Unix()-b.Unix(), from.Nanosecond()-b.Time().Nanosecond()), nil
	case math.Abs(b.Float()) > farthest:
		return value.Value{}, builtin.ErrTooLarge
	default:
		whole, part := math.Modf(b.Float())
		if op == '-' {
			whole, part = -whole, -part
		}
		to := time.Unix(from.Unix()+int64(whole), int64(from.Nanosecond())+int64(math.Round(part*1e9)))
		return value.OfTime(to.In(from.Location())), nil
	}
}
