package aggregate

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"

	"shellstreaming/internal/record/keys"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/vector"
)

// index numbers keys in the order in which they first come. It holds no pointers but its two slices, so the garbage
// collector need not look into it, and finding a key touches memory in only two places.
type index struct {
	// text has three things for each key: its number and its shape, in four bytes each, and the text of its gist.
	text []byte
	// slots is a hash table with linear probing. A slot has a key's hash in its upper half, and then the offset at which
	// the key starts in text. There are no slots while the keys are few enough to be compared one by one.
	slots []uint64
	count int
}

const (
	keyHead = 8
	fewKeys = 4
	// cachedKeys is about how many keys, with their groups, stay in the processor's cache unaided.
	cachedKeys = 2048
)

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
	return uint32((high ^ low + uint64(len(text))) * odd >> 32)
}

// at returns the key that starts at that offset, and its number.
func (x *index) at(offset uint32) (key keys.Gist, number uint32) {
	head := binary.LittleEndian.Uint64(x.text[offset-keyHead:])
	return keys.Gist{Form: keys.Form(head >> 32 & 3), Text: lex.String(x.text[offset:][:head>>34])}, uint32(head)
}

// all yields the offset of each key and the key itself, by number.
func (x *index) all(yield func(offset uint32, key keys.Gist) bool) {
	for offset := uint32(keyHead); int(offset) <= len(x.text); {
		key, _ := x.at(offset)
		if !yield(offset, key) {
			return
		}
		offset += uint32(len(key.Text)) + keyHead
	}
}

// number returns the number of key. If the key is new, it is added, and offset says where. Otherwise offset is 0.
func (x *index) number(key keys.Gist) (number, offset uint32) {
	if len(x.slots) > 0 {
		return x.numberByHash(key, hash(key.Text))
	}
	for at := uint32(keyHead); int(at) <= len(x.text); {
		known, n := x.at(at)
		if known == key {
			return n, 0
		}
		at += uint32(len(known.Text)) + keyHead
	}
	number, offset = x.add(key)
	if x.count > fewKeys {
		x.needSlots()
	}
	return number, offset
}

func (x *index) needSlots() {
	if len(x.slots) > 0 {
		return
	}
	x.slots = make([]uint64, 4*fewKeys)
	for at, known := range x.all {
		x.place(uint64(hash(known.Text))<<32 | uint64(at))
	}
}

// numberByHash is [index.number] for an index that has slots.
func (x *index) numberByHash(key keys.Gist, h uint32) (number, offset uint32) {
	mask := uint32(len(x.slots) - 1)
	i := h & mask
	for ; x.slots[i] != 0; i = (i + 1) & mask {
		if uint32(x.slots[i]>>32) == h {
			if known, n := x.at(uint32(x.slots[i])); known == key {
				return n, 0
			}
		}
	}
	number, offset = x.add(key)
	x.slots[i] = uint64(h)<<32 | uint64(offset)
	if x.count > len(x.slots)*5/8 {
		old := x.slots
		x.slots = make([]uint64, 2*len(old))
		for _, slot := range old {
			if slot != 0 {
				x.place(slot)
			}
		}
	}
	return number, offset
}

// unknown stands for the number of a key that [index.numbers] has not found.
const unknown = 1<<32 - 1

// search is the memory with which an index looks for many keys at once.
type search struct{ hashes, places, ends, numbers [TileRows]uint32 }

// numbers returns the number of each key, and leaves their hashes in s. It may give unknown for a key that x has, and adds
// none. Each step is taken for all keys in turn, so that the memory which the next one needs is fetched meanwhile.
func (x *index) numbers(gists []keys.Gist, s *search) []uint32 {
	x.needSlots()
	n, slots, text, large := len(gists), x.slots, x.text, x.count > cachedKeys
	hashes, places, ends, numbers, mask := s.hashes[:n], s.places[:n], s.ends[:n], s.numbers[:n], uint32(len(slots)-1)
	for i := range gists {
		h := hash(gists[i].Text)
		hashes[i], places[i] = h, h&mask
	}
	if large {
		vector.Prefetch(slots, 1, places, 0)
	}
	for i, h := range hashes {
		at := h & mask
		for uint32(slots[at]>>32) != h && slots[at] != 0 {
			at = (at + 1) & mask
		}
		places[i], ends[i] = uint32(slots[at]), uint32(slots[at])+uint32(len(gists[i].Text))
	}
	if large {
		vector.Prefetch(text, 1, places, -keyHead)
		vector.Prefetch(text, 1, ends, -1)
	}
	for i, offset := range places {
		numbers[i] = unknown
		if offset == 0 {
			continue
		}
		head, key := binary.LittleEndian.Uint64(text[offset-keyHead:]), gists[i]
		if uint32(head>>32) == shape(key) && lex.String(text[offset:ends[i]]) == key.Text {
			numbers[i] = uint32(head)
		}
	}
	return numbers
}

func (x *index) add(key keys.Gist) (number, offset uint32) {
	number, offset = uint32(x.count), uint32(len(x.text)+keyHead)
	x.text = extend(x.text, keyHead+len(key.Text))
	binary.LittleEndian.PutUint64(x.text[offset-keyHead:], uint64(shape(key))<<32|uint64(number))
	copy(x.text[offset:], key.Text)
	x.count++
	return number, offset
}

// place puts a slot into the first free position for its hash.
func (x *index) place(slot uint64) {
	mask := uint64(len(x.slots) - 1)
	i := slot >> 32 & mask
	for x.slots[i] != 0 {
		i = (i + 1) & mask
	}
	x.slots[i] = slot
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
