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

// digest is a hash of a chunk's bytes. Its seeds are secret, so no record can be made to pass for another.
type digest [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func digestOf(chunk []byte) digest {
	return digest{maphash.Bytes(seeds[0], chunk), maphash.Bytes(seeds[1], chunk)}
}

// mayMatch compares only the first half of the digest, to save time.
func (n digest) mayMatch(chunk []byte) bool { return maphash.Bytes(seeds[0], chunk) == n[0] }

type chunk struct {
	digest     digest
	start, end int64
}

// outline is all that is remembered of a version: its chunks, in order.
type outline struct {
	chunks []chunk
	// index is made at the first search, and finds the first chunk with each digest.
	index map[uint64]int32
}

// find returns the number of a chunk with that digest, or -1.
func (o *outline) find(n digest) int {
	if o.index == nil {
		o.index = make(map[uint64]int32, len(o.chunks))
		for i := len(o.chunks) - 1; i >= 0; i-- {
			o.index[o.chunks[i].digest[0]] = int32(i)
		}
	}
	if i, found := o.index[n[0]]; found && o.chunks[i].digest == n {
		return int(i)
	}
	return -1
}
