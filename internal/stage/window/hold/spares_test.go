package hold

import "testing"

func TestASpareBlockIsEmptyAndLargeEnough(t *testing.T) {
	var s spares
	for size := 1; size <= blockSize+2; size++ {
		block := s.get(size)
		if len(block) > 0 || cap(block) < size || cap(block) > size+max(size/4, 16) {
			t.Fatalf("a block for %d bytes has %d, and room for %d", size, len(block), cap(block))
		}
		s.put(append(block, 1), 1<<20)
	}
	if s.size == 0 || s.size > 1<<20 {
		t.Errorf("the spares take %d bytes", s.size)
	}
}
