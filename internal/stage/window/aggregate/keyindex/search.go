package keyindex

import (
	"encoding/binary"

	"shellstreaming/internal/record/keys"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/vector"
)

// MostKeys is the most keys that a search takes at once.
const MostKeys = 256

// Search is the memory with which many keys are looked for at once.
type Search struct {
	hashes, offsets [MostKeys]uint32
	scratch         [stride]uint32
	texts           [stride]string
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

// stride is how many keys a search takes through one step before it turns to the next.
const stride = 32

// findKnown sets the hash and the offset of each key. The offset is 0 for a key that x lacks, and now and then for one that
// it has.
//
// A large index is mostly outside the processor's cache. So there are four steps, each of which starts to fetch what the
// next needs, and they are taken in turn for different keys. The processor then has work to do while it waits.
func (s *Search) findKnown(x *Index, gists []keys.Gist) {
	if len(x.slots) == 0 {
		x.makeSlots()
	}
	n := len(gists)
	if x.count <= Cached {
		hashAll(s.hashes[:n], gists)
		x.guess(s.offsets[:n], s.hashes[:n])
		x.verify(s.offsets[:n], gists)
		return
	}
	// part returns the bounds of one stride of the keys. It is empty before the first, and after the last.
	part := func(i int) (from, to int) { return min(max(i*stride, 0), n), min(max(i*stride+stride, 0), n) }
	for i := 0; (i-3)*stride < n; i++ {
		from, to := part(i)
		for j, key := range gists[from:to] {
			s.texts[j] = key.Text
		}
		vector.PrefetchTexts(s.texts[:to-from])

		from, to = part(i - 1)
		hashAll(s.hashes[from:to], gists[from:to])
		for j, h := range s.hashes[from:to] {
			s.scratch[j] = h & uint32(len(x.slots)-1)
		}
		vector.Prefetch(x.slots, 1, s.scratch[:to-from], 0)

		from, to = part(i - 2)
		x.guess(s.offsets[from:to], s.hashes[from:to])
		for j, offset := range s.offsets[from:to] {
			s.scratch[j] = offset + uint32(x.own+wordsFor(len(gists[from+j].Text)))
		}
		vector.Prefetch(x.words, 1, s.offsets[from:to], -wordSize)
		vector.Prefetch(x.words, 1, s.scratch[:to-from], -wordSize)

		from, to = part(i - 3)
		x.verify(s.offsets[from:to], gists[from:to])
	}
}

func hashAll(hashes []uint32, gists []keys.Gist) {
	for i := range hashes {
		text := gists[i].Text
		// This is the commonest case of hash, which is too long to be inlined.
		if b := lex.Bytes(text); len(b) >= 8 && len(b) <= 16 {
			hashes[i] = hashWords(binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[len(b)-8:]), len(b))
		} else {
			hashes[i] = hash(text)
		}
	}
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
