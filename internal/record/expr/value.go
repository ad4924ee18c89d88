package expr

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"time"

	"shellstreaming/internal/record"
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

func isNumber(kind record.Kind) bool { return kind == record.Int || kind == record.Float }

func show(v record.Value) string {
	if v.Kind() == record.String {
		return fmt.Sprintf("%.60q", v.Bytes())
	}
	return fmt.Sprintf("%.60s", v)
}

// isTrue says what a value means as a condition. A string means what it spells, as all of a CSV file is strings.
func isTrue(v *record.Value) bool {
	switch v.Kind() {
	case record.Null:
		return false
	case record.Bool:
		return v.Bool()
	case record.String:
		if text := bytes.TrimSpace(v.Bytes()); len(text) == 0 || bytes.EqualFold(text, []byte("false")) {
			return false
		}
	}
	n, ok := v.Number()
	return !ok || n.Float() != 0
}

// convert reads a string as a number, a time or a boolean, and a number as a
// time. A blank string is then null. Any other value stays as it is.
func convert(v record.Value, to record.Kind, times *record.TimeParser) (record.Value, error) {
	if to == record.Time && isNumber(v.Kind()) {
		return times.Time(v)
	}
	if v.Kind() != record.String || to == record.Null || to == record.String || to == record.Raw {
		return v, nil
	}
	switch text := bytes.TrimSpace(v.Bytes()); {
	case len(text) == 0:
		return record.Value{}, nil
	case to == record.Time:
		return times.Time(v)
	case isNumber(to):
		if n, ok := record.ParseNumber(text); ok {
			return n, nil
		}
		return record.Value{}, fmt.Errorf("%s is not a number", show(v))
	case bytes.EqualFold(text, []byte("true")):
		return record.BoolValue(true), nil
	case bytes.EqualFold(text, []byte("false")):
		return record.BoolValue(false), nil
	}
	return v, nil
}

func compare(a, b record.Value, times *record.TimeParser) (order, error) {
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
		return equal + order(record.Compare(a, b)), nil
	}
	return unlike, nil
}

// textOrder returns how a comparison orders two texts.
func textOrder(comparison *node) func(a, b *record.Value) order {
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
	return func(a, b *record.Value) order {
		x, y := a.Ordinal(), number
		if quoted == comparison.left {
			x, y = number, b.Ordinal()
		}
		if isNumber(x.Kind()) && isNumber(y.Kind()) {
			return equal + order(record.Compare(x, y))
		}
		return orderBytes(a, b)
	}
}

func orderBytes(a, b *record.Value) order { return equal + order(bytes.Compare(a.Bytes(), b.Bytes())) }

// orderFields orders untyped texts as a sort does, but a blank beside a number is null,
// as it is beside any number. Beside a declared string, all text goes by its bytes.
func orderFields(a, b *record.Value) order {
	if !a.IsUntyped() || !b.IsUntyped() {
		return orderBytes(a, b)
	}
	x, y := a.Ordinal(), b.Ordinal()
	switch {
	case !isNumber(x.Kind()) && !isNumber(y.Kind()):
		return orderBytes(a, b)
	case isBlank(*a) || isBlank(*b):
		return oneNull
	}
	return equal + order(record.Compare(x, y))
}

func isBlank(text record.Value) bool { return len(bytes.TrimSpace(text.Bytes())) == 0 }

// calculate works out a op b. With a null it is null.
func calculate(op byte, a, b record.Value, times *record.TimeParser) (_ record.Value, err error) {
	a, err = quantity(op, a, times)
	if err == nil {
		b, err = quantity(op, b, times)
	}
	switch {
	case err != nil || a.IsNull() || b.IsNull():
		return record.Value{}, err
	case a.Kind() == record.Time || b.Kind() == record.Time:
		return calculateTimes(op, a, b)
	case (op == '/' || op == '%') && b.Float() == 0:
		return record.Value{}, errors.New("division by zero")
	case a.Kind() == record.Int && b.Kind() == record.Int:
		if n, exact := calculateInts(op, a.Int(), b.Int()); exact {
			return record.IntValue(n), nil
		}
	}
	return calculateFloats(op, a.Float(), b.Float())
}

// quantity returns v as a number or null, or for + and - as a time.
func quantity(op byte, v record.Value, times *record.TimeParser) (record.Value, error) {
	n, err := convert(v, record.Float, times)
	if err == nil && (isNumber(n.Kind()) || n.IsNull()) {
		return n, nil
	}
	if op == '+' || op == '-' {
		if t, err := convert(v, record.Time, times); err == nil && t.Kind() == record.Time {
			return t, nil
		}
	}
	return record.Value{}, fmt.Errorf("%s is not a number", show(v))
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

func calculateFloats(op byte, a, b float64) (record.Value, error) {
	var f float64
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
			return record.Value{}, fmt.Errorf("%g is too large for an exact remainder", a)
		}
		f = math.Mod(a, b)
	}
	if math.IsInf(f, 0) || math.IsNaN(f) {
		return record.Value{}, errors.New("the result is too large")
	}
	return record.FloatValue(f), nil
}

// calculateTimes moves a time by seconds, or gives the seconds between two.
func calculateTimes(op byte, a, b record.Value) (record.Value, error) {
	if op == '+' && b.Kind() == record.Time {
		a, b = b, a
	}
	const farthest = 1e12
	switch from := a.Time(); {
	case a.Kind() != record.Time || b.Kind() == record.Time && op == '+':
		return record.Value{}, errors.New("a time takes only + or - seconds, or - another time")
	case b.Kind() == record.Time:
		return record.FloatValue(float64(from.Unix()-b.Time().Unix()) + float64(from.Nanosecond()-b.Time().Nanosecond())/1e9), nil
	case math.Abs(b.Float()) > farthest:
		return record.Value{}, errors.New("the result is too large")
	default:
		whole, part := math.Modf(b.Float())
		if op == '-' {
			whole, part = -whole, -part
		}
		to := time.Unix(from.Unix()+int64(whole), int64(from.Nanosecond())+int64(math.Round(part*1e9)))
		return record.TimeValue(to.In(from.Location())), nil
	}
}
