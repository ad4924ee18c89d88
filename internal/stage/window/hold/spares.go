package hold

import "math/bits"

// spares keeps blocks for reuse, by size. A block that has just been read is still in the processor's cache, and leaves the
// collector no work.
type spares struct {
	byClass [128][][]byte
	size    int // the bytes of them all
}

// classOf rounds a size of at most blockSize up to one of a few, and numbers those.
func classOf(size int) (class, rounded int) {
	shift := max(bits.Len(uint(size-1))-3, 4)
	steps := (size - 1) >> shift
	return shift<<3 + steps, (steps + 1) << shift
}

// get returns an empty block with room for at least size bytes.
func (s *spares) get(size int) []byte {
	if size > blockSize {
		return make([]byte, 0, size)
	}
	class, size := classOf(size)
	list := s.byClass[class]
	if len(list) == 0 {
		return make([]byte, 0, size)
	}
	last := len(list) - 1
	block := list[last]
	list[last], s.byClass[class], s.size = nil, list[:last], s.size-size
	return block
}

// put keeps a block that get has returned, unless the spares would then take more than limit bytes.
func (s *spares) put(block []byte, limit int) {
	const mostOfAClass = 4096
	size := cap(block)
	if size == 0 || size > blockSize || s.size+size > limit {
		return
	}
	if class, _ := classOf(size); len(s.byClass[class]) < mostOfAClass {
		s.byClass[class], s.size = append(s.byClass[class], block[:0]), s.size+size
	}
}
