// Package keyed finds the state of a key, and orders windows by their keys.
//
// Where there are more keys than the processor's cache holds, each step through a pointer costs more than the rest of the
// work on a record. So a key, and what orders it, is kept in the memory that is being looked at anyway.
package keyed

import (
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"iter"
	"slices"
)

// Name is a key. One that is short lies in the name itself.
type Name struct {
	// head holds the first bytes, padded with zeros, and then how many those are.
	head [nameHead + 1]byte
	rest string
}

const nameHead = 15

func headOf(key []byte) (head [nameHead + 1]byte, rest []byte) {
	n := copy(head[:nameHead], key)
	head[nameHead] = byte(n)
	return head, key[n:]
}

// NameOf copies a key.
func NameOf(key []byte) Name {
	head, rest := headOf(key)
	return Name{head, string(rest)}
}

// AppendTo appends the key.
func (n *Name) AppendTo(dst []byte) []byte {
	return append(append(dst, n.head[:n.head[nameHead]]...), n.rest...)
}

// word returns the first or the second half of the head, as a number that orders as the bytes do.
func (n *Name) word(i int) uint64 { return binary.BigEndian.Uint64(n.head[8*i:]) }

// Weight is how many further windows a key counts as, since a long key takes as much memory as they would.
func (n *Name) Weight() int { return (int(n.head[nameHead]) + len(n.rest)) / 64 }

// Named is a pointer to something that has a key.
type Named interface {
	comparable
	Key() *Name
}

// Key implements Named.
func (n *Name) Key() *Name { return n }

// Table finds the state of each key. It is a hash table with linear probing.
type Table[K Named] struct {
	slots []keySlot[K]
	count int

	// These serve Expect. touched keeps the compiler from dropping reads that only warm the cache.
	expected []uint64
	likely   [Fetched]K
	touched  uint64
}

// keySlot is free if its hash is 0.
type keySlot[K Named] struct {
	hash  uint64
	state K
}

var seed = maphash.MakeSeed()

func hashOf(key []byte) uint64 { return maphash.Bytes(seed, key) | 1<<63 }

// Find returns the state of a key, or nil.
func (t *Table[K]) Find(key []byte) (state K) {
	if t.count == 0 {
		return state
	}
	hash, mask := hashOf(key), uint64(len(t.slots)-1)
	head, rest := headOf(key)
	for i := hash & mask; t.slots[i].hash != 0; i = (i + 1) & mask {
		if t.slots[i].hash != hash {
			continue
		}
		if n := t.slots[i].state.Key(); n.head == head && n.rest == string(rest) {
			return t.slots[i].state
		}
	}
	return state
}

// Add adds the state of a key that t does not have.
func (t *Table[K]) Add(key []byte, state K) {
	t.count++
	if t.count > len(t.slots)*5/8 {
		old := t.slots
		t.slots = make([]keySlot[K], max(8, 2*len(old)))
		for _, s := range old {
			if s.hash != 0 {
				t.place(s)
			}
		}
	}
	t.place(keySlot[K]{hashOf(key), state})
}

func (t *Table[K]) place(s keySlot[K]) {
	mask := uint64(len(t.slots) - 1)
	i := s.hash & mask
	for t.slots[i].hash != 0 {
		i = (i + 1) & mask
	}
	t.slots[i] = s
}

// Remove removes a state that t has.
func (t *Table[K]) Remove(state K) {
	var room [64]byte
	mask := uint64(len(t.slots) - 1)
	i := hashOf(state.Key().AppendTo(room[:0])) & mask
	for t.slots[i].state != state {
		i = (i + 1) & mask
	}
	t.slots[i], t.count = keySlot[K]{}, t.count-1
	// The keys that follow may have been placed there because this slot was taken.
	for i = (i + 1) & mask; t.slots[i].hash != 0; i = (i + 1) & mask {
		s := t.slots[i]
		t.slots[i] = keySlot[K]{}
		t.place(s)
	}
}

// Turn is the place of a window in the order of closing: by a time or a number, and then by key.
type Turn[W Named] struct {
	At     int64
	head   [2]uint64
	Window W
}

// TurnOf returns the turn of a window at a time or a number.
func TurnOf[W Named](at int64, window W) Turn[W] {
	key := window.Key()
	return Turn[W]{at, [2]uint64{key.word(0), key.word(1)}, window}
}

// Compare returns -1, 0 or 1 as t is before u, the same, or after it.
func (t Turn[W]) Compare(u Turn[W]) int {
	switch {
	case t.At != u.At:
		return cmp.Compare(t.At, u.At)
	case t.head[0] != u.head[0]:
		return cmp.Compare(t.head[0], u.head[0])
	case t.head[1] != u.head[1]:
		return cmp.Compare(t.head[1], u.head[1])
	}
	return cmp.Compare(t.Window.Key().rest, u.Window.Key().rest)
}

// Before orders the heap.
func (t Turn[W]) Before(u Turn[W]) bool { return t.Compare(u) < 0 }

// InOrder sorts turns, and yields their windows. It first shows them to fetch, a few at a time.
func InOrder[W Named](turns []Turn[W], fetch func([]W)) iter.Seq[W] {
	return func(yield func(W) bool) {
		slices.SortFunc(turns, Turn[W].Compare)
		var next []W
		for some := range slices.Chunk(turns, Fetched) {
			next = next[:0]
			for _, t := range some {
				next = append(next, t.Window)
			}
			fetch(next)
			for _, w := range next {
				if !yield(w) {
					return
				}
			}
		}
	}
}

const (
	// cachedKeys is about how many keys stay in the cache.
	cachedKeys = 4096
	// Fetched is how many keys are fetched together.
	Fetched = 32
)

// Expect notes a key. Once it has enough, it returns the likely states of those that t has.
// Each loop here and in the callers only reads, so that the processor can run ahead in it.
func (t *Table[K]) Expect(key []byte) []K {
	t.expected = append(t.expected, hashOf(key))
	if len(t.expected) < Fetched {
		return nil
	}
	mask := uint64(len(t.slots) - 1)
	for _, hash := range t.expected {
		t.touched += t.slots[hash&mask].hash
	}
	states := t.likely[:0]
	for _, hash := range t.expected {
		i := hash & mask
		for t.slots[i].hash != 0 && t.slots[i].hash != hash {
			i = (i + 1) & mask
		}
		if t.slots[i].hash != 0 {
			states = append(states, t.slots[i].state)
		}
	}
	t.expected = t.expected[:0]
	return states
}

// Crowded reports whether there are so many keys that Expect pays.
func (t *Table[K]) Crowded() bool { return t.count > cachedKeys }
