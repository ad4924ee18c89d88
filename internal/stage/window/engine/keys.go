package engine

import (
	"cmp"
	"encoding/binary"
	"hash/maphash"
)

// Where there are more keys than the processor's cache holds, each step through a pointer costs more than the rest of the
// work on a record. So what is here keeps a key, and what orders it, in the memory that is being looked at anyway.

// name is a key. One that is short lies in the name itself.
type name struct {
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

func nameOf(key []byte) name {
	head, rest := headOf(key)
	return name{head, string(rest)}
}

// appendTo appends the key.
func (n *name) appendTo(dst []byte) []byte {
	return append(append(dst, n.head[:n.head[nameHead]]...), n.rest...)
}

// word returns the first or the second half of the head, as a number that orders as the bytes do.
func (n *name) word(i int) uint64 { return binary.BigEndian.Uint64(n.head[8*i:]) }

// weight is how many further windows a key counts as, since a long key takes as much memory as they would.
func (n *name) weight() int { return (int(n.head[nameHead]) + len(n.rest)) / 64 }

// named is a pointer to something that has a key.
type named interface {
	comparable
	key() *name
}

func (n *name) key() *name { return n }

// keyTable finds the state of each key. It is a hash table with linear probing.
type keyTable[K named] struct {
	slots []keySlot[K]
	count int

	// These serve expect. touched keeps the compiler from dropping reads that only warm the cache.
	expected []uint64
	likely   [fetchedKeys]K
	touched  uint64
}

// keySlot is free if its hash is 0.
type keySlot[K named] struct {
	hash  uint64
	state K
}

var seed = maphash.MakeSeed()

func hashOf(key []byte) uint64 { return maphash.Bytes(seed, key) | 1<<63 }

// find returns the state of a key, or nil.
func (t *keyTable[K]) find(key []byte) (state K) {
	if t.count == 0 {
		return state
	}
	hash, mask := hashOf(key), uint64(len(t.slots)-1)
	head, rest := headOf(key)
	for i := hash & mask; t.slots[i].hash != 0; i = (i + 1) & mask {
		if t.slots[i].hash != hash {
			continue
		}
		if n := t.slots[i].state.key(); n.head == head && n.rest == string(rest) {
			return t.slots[i].state
		}
	}
	return state
}

// add adds the state of a key that t does not have.
func (t *keyTable[K]) add(key []byte, state K) {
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

func (t *keyTable[K]) place(s keySlot[K]) {
	mask := uint64(len(t.slots) - 1)
	i := s.hash & mask
	for t.slots[i].hash != 0 {
		i = (i + 1) & mask
	}
	t.slots[i] = s
}

// remove removes a state that t has.
func (t *keyTable[K]) remove(state K) {
	var room [64]byte
	mask := uint64(len(t.slots) - 1)
	i := hashOf(state.key().appendTo(room[:0])) & mask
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

// turn is the place of a window in the order of closing: by a time or a number, and then by key.
type turn[W named] struct {
	at     int64
	head   [2]uint64
	window W
}

func turnOf[W named](at int64, window W) turn[W] {
	key := window.key()
	return turn[W]{at, [2]uint64{key.word(0), key.word(1)}, window}
}

func (t turn[W]) compare(u turn[W]) int {
	switch {
	case t.at != u.at:
		return cmp.Compare(t.at, u.at)
	case t.head[0] != u.head[0]:
		return cmp.Compare(t.head[0], u.head[0])
	case t.head[1] != u.head[1]:
		return cmp.Compare(t.head[1], u.head[1])
	}
	return cmp.Compare(t.window.key().rest, u.window.key().rest)
}

// Before orders the heap.
func (t turn[W]) Before(u turn[W]) bool { return t.compare(u) < 0 }
