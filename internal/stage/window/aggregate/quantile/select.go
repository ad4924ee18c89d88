package quantile

import (
	"math/bits"
	"math/rand/v2"
	"slices"

	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/aggregate/exact"
)

// Percentile returns a percentile, interpolated between its neighbours, or null if s is empty. It reorders s.
func (s *Samples) Percentile(p Percent) value.Value {
	if s.count == 0 {
		return value.Value{}
	}
	rank, fraction := p.position(s.count)
	at, next := s.neighbours(rank)
	return exact.Between(at, next, fraction)
}

// neighbours returns the numbers at a rank and at the next. At the last rank they are the same.
func (s *Samples) neighbours(rank int64) (at, next value.Value) {
	if atKey, nextKey, ok := s.amongGreatest(rank); ok {
		return value.OfFloat(floatOf(atKey)), value.OfFloat(floatOf(nextKey))
	}
	// The search narrows to the entries with one key. No entry before start is greater than those, and none from end on is less.
	// The next number is before bound, so that only the last part to be cut off must be searched for it.
	start, end, bound := 0, len(s.entries), len(s.entries)
	for tied := false; !tied && end-start > 1; {
		part := s.entries[start:end]
		pivot := part[rand.IntN(len(part))].key
		n, count := partition(part, pivot)
		if n == 0 {
			n, count = partition(part, pivot+1)
			tied = rank < count
		}
		switch {
		case rank >= count:
			start, rank = start+n, rank-count
		case n < len(part):
			end, bound = start+n, end
		}
	}
	if isLarge(floatOf(s.entries[start].key)) {
		slices.SortFunc(s.entries[start:end], s.compare)
	}
	for rank >= int64(s.entries[start].count) {
		rank -= int64(s.entries[start].count)
		start++
	}
	found := s.entries[start]
	if rank+1 < int64(found.count) || start+1 == bound {
		return s.valueOf(found), s.valueOf(found)
	}
	return s.valueOf(found), s.valueOf(slices.MinFunc(s.entries[start+1:bound], s.compare))
}

// amongGreatest returns the keys of the neighbours if they are among the four greatest numbers, as those of a high percentile
// are in a small group. That takes one pass, which does not branch on the keys.
func (s *Samples) amongGreatest(rank int64) (at, next uint64, ok bool) {
	above := s.count - 1 - rank
	if above > 3 || s.count != int64(len(s.entries)) {
		return 0, 0, false
	}
	var a, b, c, d uint64
	for _, e := range s.entries {
		a, b, c, d = max(a, e.key), max(b, min(a, e.key)), max(c, min(b, e.key)), max(d, min(c, e.key))
	}
	greatest := [...]uint64{a, b, c, d}
	at, next = greatest[above], greatest[max(above-1, 0)]
	return at, next, !isLarge(floatOf(at)) && !isLarge(floatOf(next))
}

// partition moves the entries whose keys are below limit to the front. It returns how many they are, and the total of
// their counts. It does not branch on the keys, since a CPU could not predict that.
func partition(entries []entry, limit uint64) (n int, count int64) {
	for i, e := range entries {
		entries[i] = entries[n]
		entries[n] = e
		_, below := bits.Sub64(e.key, limit, 0)
		n += int(below)
		count += int64(below * uint64(e.count))
	}
	return n, count
}
