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

// SmallsOf sets each of terms to the single term of a value: a number, or text that spells one. The values lie stride apart.
// A null is no term. Any other value gives NotSmall, and so may a number. It reports whether none has.
func SmallsOf(terms []Small, values []value.Value, stride int) (allSmall bool) {
	allSmall = true
	for i := range terms {
		v := &values[i*stride]
		units, places, kind := int64(0), 0, v.Kind()
		switch kind {
		case value.Null:
			terms[i] = 0
			continue
		case value.String:
			units, places, kind = value.ParseDecimal(v.Bytes())
		case value.Int:
			units = v.Int()
		case value.Float:
			// No two decimals of 15 digits read as the same float, so one that reads back as v equals the shortest.
			guess := math.RoundToEven(v.Float() * smallScale)
			units, places = int64(guess), smallPlaces
			if guess/smallScale != v.Float() || math.Abs(guess) >= mostUnits {
				kind = value.Null
			}
		default:
			kind = value.Null
		}
		// The limit on the units keeps their product from overflowing.
		scaled := units * powersOfTen[max(smallPlaces-places, 0)]
		terms[i] = Small(scaled)<<countBits + 1
		if kind == value.Null || places > smallPlaces || !isBelow(units, mostUnits) || !isBelow(scaled, mostUnits) {
			terms[i], allSmall = NotSmall, false
		}
	}
	return allSmall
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
