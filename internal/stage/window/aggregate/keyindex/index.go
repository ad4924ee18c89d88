// Package keyindex numbers keys in memory, finds many of them at once, and puts them in order.
package keyindex

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"unsafe"

	"shellstreaming/internal/record/keys"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/vector"
	"shellstreaming/internal/stage/window/aggregate/roomy"
)

// Index numbers keys in the order in which they first come. It holds no pointers but its two slices, so the garbage
// collector need not look into it, and finding a key touches memory in only two places. A key also has an offset, which
// is never 0. The zero Index is empty.
type Index struct {
	// words has three things for each key. First comes a word with its number in the lower half, and its shape in the upper.
	// Then, at the key's offset, come the words that are its caller's own, and last the text of its gist.
	words      []int64
	own, count int
	// slots is a hash table with linear probing. A slot has a key's offset in the bits of offsetMask, and its hash in the
	// others. There are no slots while the keys are few enough to be compared one by one.
	slots      []uint32
	offsetMask uint32
}

const (
	wordSize = 8
	fewKeys  = 4
)

// Cached is about how many keys, with what is kept of each, stay in the processor's cache unaided.
const Cached = 2048

// New returns an index in which each key has so many words for the caller, which start as 0.
func New(own int) Index { return Index{own: own} }

// Words returns a slice in which each key's own words are at its offset. It lasts until a key is added.
func (x *Index) Words() []int64 { return x.words }

// Prefetch starts to bring the keys with these offsets into the processor's cache.
func (x *Index) Prefetch(offsets []uint32) {
	if x.count > Cached {
		vector.Prefetch(x.words, 1, offsets, -wordSize)
		vector.Prefetch(x.words, 1, offsets, (x.own+1)*wordSize)
	}
}

func wordsFor(bytes int) int { return (bytes + wordSize - 1) >> 3 }

// shape returns the length of a gist's text, and its form in the lowest two bits.
func shape(key keys.Gist) uint32 { return uint32(len(key.Text))<<2 | uint32(key.Form) }

// The seeds keep any input from being slow every time.
var (
	seed       = maphash.MakeSeed()
	shortSeeds = [2]uint64{rand.Uint64(), rand.Uint64()}
)

// hash has its own way with short texts, for which the library's calls cost more than its work.
func hash(text string) uint32 {
	var head, tail uint64
	switch b, n := lex.Bytes(text), len(text); {
	case n > 16:
		return uint32(maphash.String(seed, text))
	case n >= 8:
		head, tail = binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[n-8:])
	case n >= 4:
		head, tail = uint64(binary.LittleEndian.Uint32(b)), uint64(binary.LittleEndian.Uint32(b[n-4:]))
	case n > 0:
		head, tail = uint64(b[0])<<8|uint64(b[n/2]), uint64(b[n-1])
	}
	const odd = 0x9e3779b97f4a7c15
	high, low := bits.Mul64(head^shortSeeds[0], tail^shortSeeds[1])
	high, low = bits.Mul64(high^low+uint64(len(text)), odd)
	return uint32(high ^ low)
}

// text returns the words as bytes.
func (x *Index) text() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(x.words))), len(x.words)*wordSize)
}

// Key returns the key with that offset.
func (x *Index) Key(offset uint32) keys.Gist {
	shape := uint32(x.words[offset-1] >> 32)
	return keys.Gist{Form: keys.Form(shape & 3), Text: lex.String(x.text()[(int(offset)+x.own)*wordSize:][:shape>>2])}
}

// Number returns the number of the key with that offset.
func (x *Index) Number(offset uint32) int { return int(uint32(x.words[offset-1])) }

// All yields the offset of each key and the key itself, by number.
func (x *Index) All(yield func(offset uint32, key keys.Gist) bool) {
	for offset := uint32(1); int(offset) <= len(x.words); {
		key := x.Key(offset)
		if !yield(offset, key) {
			return
		}
		offset += uint32(1 + x.own + wordsFor(len(key.Text)))
	}
}

// Find returns the offset of key, and whether it has just been added.
func (x *Index) Find(key keys.Gist) (offset uint32, added bool) {
	if len(x.slots) > 0 {
		return x.findByHash(key, hash(key.Text))
	}
	for offset, known := range x.All {
		if known == key {
			return offset, false
		}
	}
	offset = x.add(key)
	if x.count > fewKeys {
		x.makeSlots()
	}
	return offset, true
}

// findByHash is [Index.Find] for an index that has slots.
func (x *Index) findByHash(key keys.Gist, h uint32) (offset uint32, added bool) {
	mask := uint32(len(x.slots) - 1)
	i := h & mask
	for ; x.slots[i] != 0; i = (i + 1) & mask {
		offset = x.slots[i] & x.offsetMask
		if x.slots[i]^h <= x.offsetMask && x.Key(offset) == key {
			return offset, false
		}
	}
	offset = x.add(key)
	x.slots[i] = h&^x.offsetMask | offset
	if x.count > len(x.slots)/2 || offset > x.offsetMask {
		x.makeSlots()
	}
	return offset, true
}

func (x *Index) add(key keys.Gist) (offset uint32) {
	offset = uint32(len(x.words) + 1)
	x.words = roomy.Extend(x.words, 1+x.own+wordsFor(len(key.Text)))
	x.words[offset-1] = int64(shape(key))<<32 | int64(x.count)
	copy(x.text()[(int(offset)+x.own)*wordSize:], key.Text)
	x.count++
	return offset
}

// makeSlots makes the slots anew, with room for as many keys again.
func (x *Index) makeSlots() {
	x.slots = make([]uint32, max(2<<bits.Len(uint(x.count)), 4*fewKeys))
	// A new page that is read before it is written costs the kernel two faults.
	for i := 0; i < len(x.slots); i += 1024 {
		x.slots[i] = 0
	}
	x.offsetMask = uint32(uint64(1)<<min(max(bits.Len(uint(len(x.words)))+2, 12), 32) - 1)
	mask := uint32(len(x.slots) - 1)
	for offset, key := range x.All {
		h := hash(key.Text)
		i := h & mask
		for x.slots[i] != 0 {
			i = (i + 1) & mask
		}
		x.slots[i] = h&^x.offsetMask | offset
	}
}

// Size returns the bytes that x takes. x may be nil.
func (x *Index) Size() int {
	if x == nil {
		return 0
	}
	return roomy.Size(x.words) + roomy.Size(x.slots)
}

// Reset empties x, and keeps its memory.
func (x *Index) Reset() {
	x.words, x.count = roomy.Emptied(x.words), 0
	clear(x.slots)
}
