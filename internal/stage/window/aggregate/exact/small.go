package exact

import (
	"math"

	"shellstreaming/internal/record/value"
)

// Small is a sum of a few ordinary terms, and their number, in one word. Most numbers that people add have few digits, and
// two Smalls are added like integers. The zero Small has no terms.
//
// The number of terms is in the lowest countBits bits. Above them is the sum, in units of 10^-smallPlaces.
type Small int64

const (
	countBits   = 16
	smallPlaces = 4
	smallScale  = 1e4
	// mostUnits bounds a term, and a Small that is not full. So adding one to the other cannot overflow.
	mostUnits = 1 << 45

	// NotSmall stands for a term that a Small cannot hold. It must not be added.
	NotSmall Small = math.MinInt64
)

// SmallOf returns a single term: a number, or text that spells one. A null is no term. For any other value it returns
// NotSmall, and so it may for a number.
func SmallOf(v *value.Value) Small {
	units, places := v.Int(), 0
	switch v.Kind() {
	case value.Null:
		return 0
	case value.Int:
	case value.Float:
		// No two decimals of 15 digits read as the same float, so one that reads back as v equals the shortest.
		guess := math.RoundToEven(v.Float() * smallScale)
		if guess/smallScale != v.Float() || math.Abs(guess) >= mostUnits {
			return NotSmall
		}
		return Small(guess)<<countBits + 1
	case value.String:
		var kind value.Kind
		units, places, kind = value.ParseDecimal(v.Bytes())
		if kind == value.Null || places > smallPlaces {
			return NotSmall
		}
	default:
		return NotSmall
	}
	// The first limit keeps the product from overflowing.
	scaled := units * powersOfTen[smallPlaces-places]
	if !isBelow(units, mostUnits) || !isBelow(scaled, mostUnits) {
		return NotSmall
	}
	return Small(scaled)<<countBits + 1
}

// isBelow reports whether n is in [-limit, limit).
func isBelow(n, limit int64) bool { return uint64(n+limit) < uint64(2*limit) }

// IsFull reports whether no further term may be added to s.
func (s Small) IsFull() bool {
	return s&(1<<(countBits-1)) != 0 || !isBelow(int64(s>>countBits), mostUnits)
}

// Count returns the number of terms.
func (s Small) Count() int64 { return int64(s & (1<<countBits - 1)) }

// AddSmall adds the terms of a Small.
func (s *Sum) AddSmall(terms Small) {
	// A whole sum keeps the exponent 0, with which its value is found soonest.
	if units := int64(terms >> countBits); units%smallScale == 0 {
		s.add(int128Of(units/smallScale), 0)
	} else {
		s.add(int128Of(units), -smallPlaces)
	}
}
