package keyindex

import (
	"encoding/binary"

	"shellstreaming/internal/record/keys"
	"shellstreaming/internal/record/lex"
)

// MostKeys is the most keys that a search takes at once.
const MostKeys = 256

// Search is the memory with which many keys are looked for at once.
type Search struct {
	hashes, offsets [MostKeys]uint32
}

// FindAll is [Index.Find] for each of some keys. It returns their offsets, which last until its next call. It calls added
// with the place and the offset of each key that it adds.
func (s *Search) FindAll(x *Index, gists []keys.Gist, added func(i int, offset uint32)) []uint32 {
	const few = 3
	offsets, many := s.offsets[:len(gists)], len(gists) > few
	if many {
		s.findKnown(x, gists)
	}
	for i := range offsets {
		var isNew bool
		switch {
		case !many:
			offsets[i], isNew = x.Find(gists[i])
		case offsets[i] == 0:
			offsets[i], isNew = x.findByHash(gists[i], s.hashes[i])
		}
		if isNew {
			added(i, offsets[i])
		}
	}
	return offsets
}

// findKnown sets the hash and the offset of each key. The offset is 0 for a key that x lacks, and now and then for one that
// it has.
//
// A large index is mostly outside the processor's cache. Each step is taken for all keys before the next, so that the
// processor waits for the memory of many at once.
func (s *Search) findKnown(x *Index, gists []keys.Gist) {
	if len(x.slots) == 0 {
		x.makeSlots()
	}
	hashes, offsets := s.hashes[:len(gists)], s.offsets[:len(gists)]
	for i := range gists {
		hashes[i] = hash(gists[i].Text)
	}
	x.guess(offsets, hashes)
	x.Prefetch(offsets)
	x.verify(offsets, gists)
}

// guess sets the offset of the first key that may have each hash, or 0 if there is none.
func (x *Index) guess(offsets, hashes []uint32) {
	slots, mask, offsetMask := x.slots, uint32(len(x.slots)-1), x.offsetMask
	for i, h := range hashes {
		// A slot that matches has only its offset left here. Most keys are in the first four, and the processor could
		// not predict in which.
		tag := h &^ offsetMask
		found := min(slots[h&mask]^tag, slots[(h+1)&mask]^tag, slots[(h+2)&mask]^tag, slots[(h+3)&mask]^tag)
		if found > offsetMask || found == 0 {
			found = x.guessOne(h)
		}
		offsets[i] = found
	}
}

func (x *Index) guessOne(h uint32) uint32 {
	mask := uint32(len(x.slots) - 1)
	for at := h & mask; x.slots[at] != 0; at = (at + 1) & mask {
		if x.slots[at]^h <= x.offsetMask {
			return x.slots[at] & x.offsetMask
		}
	}
	return 0
}

// verify sets to 0 each offset that is not that of its key.
func (x *Index) verify(offsets []uint32, gists []keys.Gist) {
	words, text, own := x.words, x.text(), x.own
	for i, offset := range offsets {
		key := &gists[i]
		if offset == 0 || uint32(words[offset-1]>>32) != shape(*key) {
			offsets[i] = 0
			continue
		}
		b := lex.Bytes(key.Text)
		known := text[(int(offset)+own)*wordSize:][:len(b)]
		var same bool
		if last := len(b) - 8; last >= 0 && last <= 8 {
			same = binary.LittleEndian.Uint64(b) == binary.LittleEndian.Uint64(known) &&
				binary.LittleEndian.Uint64(b[last:]) == binary.LittleEndian.Uint64(known[last:])
		} else {
			same = string(b) == string(known)
		}
		if !same {
			offsets[i] = 0
		}
	}
}
