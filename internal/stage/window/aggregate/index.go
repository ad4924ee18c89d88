package aggregate

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
)

// index numbers keys in the order in which they first come. It holds no pointers but its two slices, so the garbage
// collector need not look into it, and finding a key touches memory in only two places.
type index struct {
	// text has three things for each key: its number and its length, in four bytes each, and the key itself.
	text []byte
	// slots is a hash table with linear probing. A slot has the upper half of a key's hash, and then the offset at which
	// the key's bytes start in text. There are no slots while the keys are few enough to be compared one by one.
	slots []uint64
	count int
}

const (
	keyHead = 8
	fewKeys = 4
)

var seed = maphash.MakeSeed()

func hash(key []byte) uint64 { return maphash.Bytes(seed, key) >> 32 }

// at returns the key whose bytes start at that offset, and its number.
func (x *index) at(offset int) (key []byte, number int) {
	head := binary.LittleEndian.Uint64(x.text[offset-keyHead:])
	return x.text[offset:][:head>>32], int(uint32(head))
}

// all yields the offset and the bytes of each key, by number.
func (x *index) all(yield func(offset int, key []byte) bool) {
	for offset := keyHead; offset <= len(x.text); {
		key, _ := x.at(offset)
		if !yield(offset, key) {
			return
		}
		offset += len(key) + keyHead
	}
}

// number returns the number of key. If the key is new, it is added, and offset says where. Otherwise offset is 0.
// h is the key's hash, or 0 if that is not known.
func (x *index) number(key []byte, h uint64) (number, offset int) {
	if len(x.slots) == 0 {
		return x.numberAmongFew(key)
	}
	if h == 0 {
		h = hash(key)
	}
	mask := uint64(len(x.slots) - 1)
	i := h & mask
	for ; x.slots[i] != 0; i = (i + 1) & mask {
		if x.slots[i]>>32 == h {
			if known, n := x.at(int(uint32(x.slots[i]))); bytes.Equal(known, key) {
				return n, 0
			}
		}
	}
	number, offset = x.add(key)
	x.slots[i] = h<<32 | uint64(offset)
	if x.count > len(x.slots)*5/8 {
		old := x.slots
		x.slots = make([]uint64, 2*len(old))
		for _, slot := range old {
			x.place(slot)
		}
	}
	return number, offset
}

func (x *index) numberAmongFew(key []byte) (number, offset int) {
	for at := keyHead; at <= len(x.text); {
		known, n := x.at(at)
		if bytes.Equal(known, key) {
			return n, 0
		}
		at += len(known) + keyHead
	}
	number, offset = x.add(key)
	if x.count > fewKeys {
		x.slots = make([]uint64, 4*fewKeys)
		for at, known := range x.all {
			x.place(hash(known)<<32 | uint64(at))
		}
	}
	return number, offset
}

// likelyOffset returns where the key with that hash is, unless another has the same hash. It is 0 if there is none.
func (x *index) likelyOffset(h uint64) int {
	mask := uint64(len(x.slots) - 1)
	i := h & mask
	for x.slots[i] != 0 && x.slots[i]>>32 != h {
		i = (i + 1) & mask
	}
	return int(uint32(x.slots[i]))
}

func (x *index) add(key []byte) (number, offset int) {
	x.text = binary.LittleEndian.AppendUint64(x.text, uint64(len(key))<<32|uint64(x.count))
	number, offset = x.count, len(x.text)
	x.text = append(x.text, key...)
	x.count++
	return number, offset
}

// place puts a slot that may be empty into the first free position for its hash.
func (x *index) place(slot uint64) {
	mask := uint64(len(x.slots) - 1)
	i := slot >> 32 & mask
	for slot != 0 && x.slots[i] != 0 {
		i = (i + 1) & mask
	}
	x.slots[i] |= slot
}

// size returns the bytes that x takes. x may be nil.
func (x *index) size() int {
	if x == nil {
		return 0
	}
	return cap(x.text) + 8*cap(x.slots)
}

func (x *index) reset() {
	x.text, x.count = x.text[:0], 0
	clear(x.slots)
}
