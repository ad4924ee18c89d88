package delta

import (
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
)

// A text is cut into chunks at places that its own bytes choose, so an insertion moves only the cuts near it.
// The grain is the mean size of a chunk, and a power of two.
const (
	// window is how many bytes choose a cut.
	window = 32
	// longest is the most that a chunk may have, in grains.
	longest = 8
)

// gear gives each byte its part in the rolling hash.
var gear = func() (table [256]uint64) {
	random := rand.NewPCG(1, 2)
	for i := range table {
		table[i] = random.Uint64()
	}
	return table
}()

// cut returns the size of the chunk that text starts with. It depends on no byte beyond that chunk.
func cut(text []byte, grain int) int {
	least := grain / 2
	if len(text) <= least {
		return len(text)
	}
	text = text[:min(len(text), longest*grain)]
	var hash uint64
	for _, b := range text[least-window : least] {
		hash = hash<<(64/window) + gear[b]
	}
	rare := uint64(1) << (64 - bits.TrailingZeros(uint(least)))
	for i, b := range text[least:] {
		hash = hash<<(64/window) + gear[b]
		if hash < rare {
			return least + i + 1
		}
	}
	return len(text)
}

// name stands for a chunk's bytes. Its seeds are secret, so no record can be made to pass for another.
type name [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func nameOf(chunk []byte) name {
	return name{maphash.Bytes(seeds[0], chunk), maphash.Bytes(seeds[1], chunk)}
}

// fits is a quick first look.
func (n name) fits(chunk []byte) bool { return maphash.Bytes(seeds[0], chunk) == n[0] }

type chunk struct {
	name       name
	start, end int64
}

// outline is all that is remembered of a version: its chunks, in order.
type outline struct {
	chunks []chunk
	// index is made at the first search, and finds the first chunk of each name.
	index map[uint64]int32
}

// find returns the number of a chunk of that name, or -1.
func (o *outline) find(n name) int {
	if o.index == nil {
		o.index = make(map[uint64]int32, len(o.chunks))
		for i := len(o.chunks) - 1; i >= 0; i-- {
			o.index[o.chunks[i].name[0]] = int32(i)
		}
	}
	if i, found := o.index[n[0]]; found && o.chunks[i].name == n {
		return int(i)
	}
	return -1
}
