package value

import (
	"bytes"
	"cmp"
	"math"
	"strings"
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
