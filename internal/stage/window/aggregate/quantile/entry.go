package quantile

import (
	"cmp"
	"math"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/aggregate/exact"
)

// entry is a number, and how often it occurs.
type entry struct {
	key uint64 // the nearest float, as keyOf gives it
	// detail tells an integer beyond 2^53 from the others with its key. It is 0 for any other number.
	detail uint32
	count  uint32
}

// The detail of an Int is intDetail plus its lowest 16 bits. That of a longer integer is longDetail plus its index in longs.
const (
	intDetail  = 1 << 16
	longDetail = 2 << 16
)

// keyOf returns the bits of the float that is nearest to v, changed so that they are in the order of the numbers.
func keyOf(v value.Value) uint64 {
	bits := math.Float64bits(v.Float() + 0) // adding 0 turns -0 into 0
	return bits ^ (uint64(int64(bits)>>63) | 1<<63)
}

func floatOf(key uint64) float64 {
	return math.Float64frombits(key ^ (uint64(int64(^key)>>63) | 1<<63))
}

// isLarge reports whether several integers may have f as their nearest float.
func isLarge(f float64) bool { return math.Abs(f) >= 1<<53 }

// detailOf returns the detail of a large number.
func (s *Samples) detailOf(v value.Value) uint32 {
	switch {
	case v.Kind() == value.Int:
		return intDetail + uint32(uint16(v.Int()))
	case exact.HasDigits(v):
		if s.longs == nil {
			s.longs = &longs{index: map[string]uint32{}}
		}
		return longDetail + s.longs.add(v)
	}
	return 0
}

func (s *Samples) valueOf(e entry) value.Value {
	f := floatOf(e.key)
	switch {
	case e.detail == 0:
		return value.OfFloat(f)
	case e.detail >= longDetail:
		return s.longs.values[e.detail-longDetail]
	}
	// The float is within 512 of the Int. It may be 2^63, which wraps here and wraps back below.
	near := int64(uint64(math.Abs(f)))
	if f < 0 {
		near = -near
	}
	return value.OfInt(near + int64(int16(uint16(e.detail)-uint16(near))))
}

// compare orders entries as [appendSortKey] orders their values.
func (s *Samples) compare(a, b entry) int {
	if a.key != b.key || a.detail == b.detail {
		return cmp.Compare(a.key, b.key)
	}
	x, y := s.valueOf(a), s.valueOf(b)
	return cmp.Or(value.Compare(x, y), cmp.Compare(spelling(x), spelling(y)))
}

// appendSortKey appends bytes that order the numbers which share a key.
func appendSortKey(dst []byte, v value.Value) []byte { return append(v.AppendKey(dst), spelling(v)) }

// spelling breaks the tie between a float and an equal integer, as the two may be written differently.
func spelling(v value.Value) byte {
	if v.Kind() == value.Int || exact.HasDigits(v) {
		return 1
	}
	return 0
}

// longs holds each integer beyond 64 bits once.
type longs struct {
	values []value.Value
	index  map[string]uint32 // by their digits
	size   int
}

// add returns the index of v.
func (l *longs) add(v value.Value) uint32 {
	i, ok := l.index[lex.String(v.Bytes())]
	if !ok {
		const overhead = 112 // of a place in the slice and one in the map, both with room to grow
		v = v.Clone()
		i = uint32(len(l.values))
		l.values = append(l.values, v)
		l.index[lex.String(v.Bytes())] = i
		l.size += overhead + len(v.Bytes())
	}
	return i
}
