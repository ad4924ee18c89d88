// Package pick chooses one of many values, for min, max, first and last. The order in which they are offered does not matter.
package pick

import (
	"cmp"

	"shellstreaming/internal/record/value"
)

// Rule says which of two values a pick keeps. Of two that are equal, it keeps the earlier.
type Rule uint8

// The rules.
const (
	Least Rule = iota
	Greatest
	Earliest
	Latest
)

// Pick is the value that a rule has chosen so far, and the time and the number of its record. The zero Pick has none.
type Pick struct {
	packed []byte
	Time   int64
	Seq    uint64
}

// Value returns the value, or null if there is none. It lasts until the next offer.
func (p *Pick) Value() value.Value {
	v, _, _ := value.Unpack(p.packed) // nothing is null
	return v
}

// Size returns how many bytes of the heap p holds, beyond its own.
func (p *Pick) Size() int { return cap(p.packed) }

// Offer copies v if r prefers it. v is not null, and comes from the record with that time and number.
func (p *Pick) Offer(r Rule, v value.Value, time int64, seq uint64) {
	if len(p.packed) == 0 || p.yieldsTo(r, v, cmp.Or(cmp.Compare(time, p.Time), cmp.Compare(seq, p.Seq))) {
		*p = Pick{v.AppendPacked(p.packed[:0]), time, seq}
	}
}

// yieldsTo reports whether r prefers v. age is negative if the record of v is the earlier.
func (p *Pick) yieldsTo(r Rule, v value.Value, age int) bool {
	switch r {
	case Least:
		return cmp.Or(value.Compare(v, p.Value()), age) < 0
	case Greatest:
		return cmp.Or(value.Compare(p.Value(), v), age) < 0
	case Earliest:
		return age < 0
	}
	return age > 0
}
