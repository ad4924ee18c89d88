package value

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"strconv"
	"strings"

	"shellstreaming/internal/record/lex"
)

// Values that are [Equal] have the same key, both as bytes ([Value.AppendKey]) and as text ([Value.AppendKeyText]).
// [Compare] and [Value.AppendSortKey] give the order. Order and equality disagree only on untyped text: 7 and 007 tie in
// the order, as numbers, but are not equal.

// rank orders the kinds. Ints and floats are one kind.
func (k Kind) rank() byte {
	return [...]byte{Null: 1, Bool: 2, Int: 3, Float: 3, Time: 4, String: 5, Raw: 6}[k]
}

// Equal reports whether a and b are one value, however each was spelt: 100 is 1e2,
// and an instant is the same at any offset. Text equals only text with the same bytes.
func Equal(a, b Value) bool { return compareKinds(a, b) == 0 }

// Compare orders any two values: null, then booleans, numbers, times, text and JSON.
// Integers of any size are exact. Untyped text that spells a number counts as that number.
func Compare(a, b Value) int { return compareKinds(a.Ordinal(), b.Ordinal()) }

// Ordinal returns the value that v is sorted as: the number that untyped text spells, or else v itself.
func (v Value) Ordinal() Value {
	if v.IsUntyped() {
		if n, ok := ParseNumber(v.Bytes()); ok {
			return n
		}
	}
	return v
}

// compareKinds orders two values without converting either.
func compareKinds(a, b Value) int {
	if ra, rb := a.Kind().rank(), b.Kind().rank(); ra != rb {
		return cmp.Compare(ra, rb)
	}
	switch {
	case a.Kind() == String || a.Kind() == Raw:
		return strings.Compare(a.text, b.text)
	case a.Kind() != Float && b.Kind() != Float:
		return cmp.Or(cmp.Compare(a.n, b.n), cmp.Compare(a.nsec(), b.nsec()))
	}
	if c := cmp.Compare(a.Float(), b.Float()); c != 0 || math.Abs(a.Float()) < 1<<53 {
		return c
	}
	// Large integers that differ can round to the same float.
	return bytes.Compare(a.appendNumberKey(nil), b.appendNumberKey(nil))
}

// AppendSortKey appends bytes that sort as [Compare] does. No key is the start
// of another, so keys can be joined, and inverted bytes sort in reverse.
func (v Value) AppendSortKey(dst []byte) []byte { return v.Ordinal().AppendKey(dst) }

// AppendKey appends bytes that two values share if and only if they are [Equal]. The keys sort like sort keys, except
// that all text sorts by its bytes. Saved windows hold these keys, so they must never change.
func (v Value) AppendKey(dst []byte) []byte {
	dst = append(dst, v.Kind().rank())
	switch v.Kind() {
	case Bool:
		return append(dst, byte(v.n))
	case Int, Float:
		return v.appendNumberKey(dst)
	case Time:
		dst = binary.BigEndian.AppendUint64(dst, uint64(v.n)^1<<63)
		return binary.BigEndian.AppendUint32(dst, uint32(v.nsec()))
	case String, Raw:
		for text := v.Bytes(); ; {
			before, after, found := bytes.Cut(text, []byte{0})
			dst = append(dst, before...)
			if !found {
				return append(dst, 0, 0)
			}
			dst, text = append(dst, 0, 1), after
		}
	}
	return dst
}

// AppendKeyText appends the one spelling that v shares with all values that are [Equal]
// to it: a whole number in plain digits, another in the fewest, and a time in UTC.
// Partitions and the names of files go by it, so it never changes.
func (v Value) AppendKeyText(dst []byte) []byte {
	switch v.Kind() {
	case Time:
		v = OfUnix(v.n, int(v.nsec()), 0)
	case Float:
		f := v.Float()
		switch {
		case lex.IsInteger(v.Bytes()) && f != 0: // it may have more digits than f holds
		case f == 0:
			return append(dst, '0')
		case f == math.Trunc(f):
			return strconv.AppendFloat(dst, f, 'f', -1, 64)
		default:
			return appendFloat(dst, f)
		}
	}
	return v.AppendText(dst)
}

// appendNumberKey appends a number's sign, decimal exponent and significant digits.
func (v Value) appendNumberKey(dst []byte) []byte {
	const nan, negative, zero, positive = 0, 1, 2, 3
	f := v.Float()
	switch {
	case math.IsNaN(f):
		return append(dst, nan)
	case f == 0:
		return append(dst, zero)
	}
	var buf [32]byte
	digits, exponent := v.decimal(buf[:0])
	start := len(dst)
	dst = binary.BigEndian.AppendUint32(append(dst, positive), uint32(exponent)^1<<31)
	dst = append(append(dst, bytes.TrimRight(digits, "0")...), 0)
	if f < 0 {
		for i := start; i < len(dst); i++ {
			dst[i] = ^dst[i]
		}
		dst[start] = negative
	}
	return dst
}

// decimal returns the digits of a number that is not zero, and the power of ten of the first.
func (v Value) decimal(buf []byte) (digits []byte, exponent int32) {
	switch f := math.Abs(v.Float()); {
	case v.Kind() == Int:
		digits = strconv.AppendInt(buf, v.n, 10)
	case lex.IsInteger(v.Bytes()):
		digits = v.Bytes()
	case math.IsInf(f, 0):
		return nil, math.MaxInt32
	default:
		mantissa, power, _ := bytes.Cut(strconv.AppendFloat(buf, f, 'e', -1, 64), []byte{'e'})
		n, _ := lex.ParseInt(power)
		if len(mantissa) > 1 { // drop the decimal point
			mantissa[1] = mantissa[0]
			mantissa = mantissa[1:]
		}
		return mantissa, int32(n)
	}
	digits = digits[lex.SkipSign(digits, 0):]
	return digits, int32(len(digits) - 1)
}
