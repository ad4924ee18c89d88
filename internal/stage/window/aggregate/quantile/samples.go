package quantile

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"

	"shellstreaming/internal/record/value"
)

// Samples holds numbers in memory. It folds repeated ones into counts now and then, so that its size follows the number
// of distinct values. The zero Samples is empty.
type Samples struct {
	entries []entry
	count   int64 // the total of the entries' counts
	longs   *longs
}

const (
	entrySize = 16
	// minFold is the number of entries below which folding saves too little to pay.
	minFold = 64
)

// Add adds a number. It keeps nothing that v points to.
func (s *Samples) Add(v value.Value) { s.add(v, 1) }

func (s *Samples) add(v value.Value, count uint32) {
	e := entry{key: keyOf(v), count: count}
	if isLarge(v.Float()) {
		e.detail = s.detailOf(v)
	}
	if len(s.entries) == cap(s.entries) {
		s.makeRoom()
	}
	s.entries = append(s.entries, e)
	s.count += int64(count)
}

// Merge adds the numbers of other samples, which it leaves as they are.
func (s *Samples) Merge(from *Samples) {
	if from.longs != nil {
		for _, e := range from.entries {
			s.add(from.valueOf(e), e.count)
		}
		return
	}
	for rest := from.entries; len(rest) > 0; {
		if len(s.entries) == cap(s.entries) {
			s.makeRoom()
		}
		n := min(len(rest), cap(s.entries)-len(s.entries))
		s.entries, rest = append(s.entries, rest[:n]...), rest[n:]
	}
	s.count += from.count
}

// Clone returns a copy of s that may be reordered, but not added to.
func (s *Samples) Clone() *Samples {
	return &Samples{entries: slices.Clone(s.entries), count: s.count, longs: s.longs}
}

// Size returns how many bytes of the heap s holds, beyond its own.
func (s *Samples) Size() int {
	size := cap(s.entries) * entrySize
	if s.longs != nil {
		size += s.longs.size
	}
	return size
}

// Reset empties s, and keeps its memory for the next numbers. To give the memory back, assign the zero Samples.
func (s *Samples) Reset() { *s = Samples{entries: s.entries[:0]} }

// Recycle is Reset, but gives the memory back if little of it was in use.
func (s *Samples) Recycle() {
	if len(s.entries) < cap(s.entries)/8 {
		s.entries = nil
	}
	s.Reset()
}

// makeRoom folds the entries, and grows the slice unless that frees half of it. So an entry is hashed twice on average.
func (s *Samples) makeRoom() {
	room := cap(s.entries)
	if room >= minFold {
		s.fold()
		if len(s.entries) <= room/2 {
			return
		}
	}
	grown := max(2*room, min(4*room, minFold), 2) // small slices grow faster, as allocating is most of their cost
	s.entries = append(make([]entry, 0, grown), s.entries...)
}

var (
	// tables holds the hash tables of fold, which are too large to keep one for each Samples.
	tables = sync.Pool{New: func() any { return new([]uint32) }}
	// seed keeps any input from being slow every time.
	seed = rand.Uint64()
)

// fold joins the entries of equal numbers.
func (s *Samples) fold() {
	pooled := tables.Get().(*[]uint32)
	defer tables.Put(pooled)
	size := 2 << bits.Len(uint(len(s.entries)-1))
	*pooled = slices.Grow((*pooled)[:0], size)
	table := (*pooled)[:size] // a slot is 0, or 1 more than an index in kept
	clear(table)

	kept := s.entries[:0]
	for _, e := range s.entries {
		slot := int(e.hash()) & (size - 1)
		for table[slot] != 0 && !kept[table[slot]-1].canTake(e) {
			slot = (slot + 1) & (size - 1)
		}
		if table[slot] == 0 {
			kept = append(kept, e)
			table[slot] = uint32(len(kept))
		} else {
			kept[table[slot]-1].count += e.count
		}
	}
	s.entries = kept
}

func (e entry) hash() uint64 {
	const odd = 0x9e3779b97f4a7c15
	high, low := bits.Mul64(e.key^seed, odd)
	return (high ^ low + uint64(e.detail)) * odd >> 32
}

func (e entry) canTake(other entry) bool {
	return e.key == other.key && e.detail == other.detail && e.count <= math.MaxUint32-other.count
}
