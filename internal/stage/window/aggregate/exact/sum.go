// Package exact adds numbers in decimal, with no error, and rounds each result once. So 0.1 + 0.2 is 0.3, and no result
// depends on the order of its terms.
//
// A number is a finite [value.Value] of kind Int or Float. A float counts as the shortest decimal that reads back as it.
// An integer beyond 64 bits counts by its own digits, of which a finite value has at most 309.
package exact

import (
	"math"
	"math/big"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

// Sum is an exact sum. The zero Sum is 0. Copy one with [Sum.Merge], since an assignment may share memory.
type Sum struct {
	// The sum is units × 10^exponent, plus overflow. When a term does not fit, the units move to overflow and start
	// again from that term, so one odd term does not slow down those after it.
	units    int128
	overflow *bigDecimal
	exponent int32
	// vague says that some term was a float beyond 64 bits, such as 1e300, whose last digits nobody meant.
	vague bool
}

// Add adds a number.
func (s *Sum) Add(v value.Value) {
	if v.Kind() == value.Int {
		s.add(int128Of(v.Int()), 0)
		return
	}
	s.addMultiple(v, 1, 0)
}

// AddSquare adds the square of a number.
func (s *Sum) AddSquare(v value.Value) {
	if HasDigits(v) {
		n := digitsOf(v)
		s.addBig(n.Mul(n, n), 0)
		return
	}
	units, exponent := decimalOf(v)
	s.add(product(units, units), 2*exponent)
}

// addMultiple adds v × factor × 10^shift.
func (s *Sum) addMultiple(v value.Value, factor int64, shift int32) {
	if HasDigits(v) {
		n := digitsOf(v)
		s.addBig(n.Mul(n, big.NewInt(factor)), shift)
		return
	}
	if v.Kind() == value.Float && math.Abs(v.Float()) >= 1<<63 {
		s.vague = true
	}
	units, exponent := decimalOf(v)
	s.add(product(units, factor), exponent+shift)
}

// Merge adds another sum, which it leaves as it is.
func (s *Sum) Merge(from *Sum) {
	if from.overflow != nil {
		s.addBig(&from.overflow.units, from.overflow.exponent)
	}
	s.add(from.units, from.exponent)
	s.vague = s.vague || from.vague
}

// Extra returns how many bytes of the heap s holds, beyond its own.
func (s *Sum) Extra() int {
	if s.overflow == nil {
		return 0
	}
	const header, word = 48, 8
	return header + word*cap(s.overflow.units.Bits())
}

// add adds units × 10^exponent.
func (s *Sum) add(units int128, exponent int32) {
	if exponent == s.exponent {
		if total, ok := s.units.plus(units); ok {
			s.units = total
			return
		}
	}
	if total, common, ok := addScaled(s.units, s.exponent, units, exponent); ok {
		s.units, s.exponent = total, common
		return
	}
	s.addBig(s.units.big(), s.exponent)
	s.units, s.exponent = units, exponent
}

func (s *Sum) addBig(units *big.Int, exponent int32) {
	if s.overflow == nil {
		s.overflow = &bigDecimal{exponent: exponent}
	}
	s.overflow.add(units, exponent)
}

// total returns the whole sum, in memory of its own.
func (s *Sum) total() *bigDecimal {
	total := &bigDecimal{units: *s.units.big(), exponent: s.exponent}
	if s.overflow != nil {
		total.add(&s.overflow.units, s.overflow.exponent)
	}
	return total
}

// HasDigits reports whether v is an integer beyond 64 bits that counts by its own digits, which are v.Bytes().
func HasDigits(v value.Value) bool {
	return v.Kind() == value.Float && math.Abs(v.Float()) >= 1<<63 && lex.IsInteger(v.Bytes())
}

func digitsOf(v value.Value) *big.Int {
	n, _ := new(big.Int).SetString(lex.String(v.Bytes()), 10)
	return n
}
