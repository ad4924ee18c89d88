package shm

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// idleSpan is how long a block must go unused before its memory is given back to the system.
const idleSpan = time.Second

// owner hands out the blocks of the one arena that this process fills.
type owner struct {
	mu sync.Mutex
	// lenders counts the pipes that take loans. Without one, nothing is gained by filling shared memory.
	lenders int
	arena   *arena
	refused bool
	blocks  [arenaBlocks]block
	// trimming says that a timer will call trim.
	trimming bool
}

// block is what only its owner knows of a block.
type block struct {
	// taken is how many bytes have been handed out since it was last free, and backed how many have memory behind them.
	taken, backed int
	// recent says that it has been handed out since the last trim.
	recent bool
}

var own owner

func (o *owner) addLenders(n int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.lenders += n
}

// get returns a free block, or nil. It takes the first, so that no more blocks have memory than are needed at once.
func (o *owner) get(size int) *Buffer {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.lenders == 0 || o.refused || size > BlockSize {
		return nil
	}
	if o.arena == nil {
		fd, err := createFile(arenaSize)
		if err == nil {
			o.arena, err = mapArena(fd, unix.PROT_READ|unix.PROT_WRITE)
		}
		if err != nil {
			o.refused = true
			return nil
		}
	}
	for i := range o.blocks {
		b := &o.arena.blocks[i]
		if b.holders.Load() != 0 {
			continue
		}
		o.blocks[i].taken = 0
		if o.take(i, size) == nil {
			return nil
		}
		b.size.Store(int64(size))
		return b.Hold()
	}
	return nil
}

// extend returns so many unused bytes of block i, which the caller holds. It returns nil if it has no such room to give.
func (o *owner) extend(a *arena, i, size int) []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	if a != o.arena {
		return nil
	}
	return o.take(i, size)
}

// take hands out the next bytes of block i, or nil.
func (o *owner) take(i, size int) []byte {
	const alignment, step = 64, 64 << 10
	b, start := &o.blocks[i], i*BlockSize
	from := roundUp(b.taken, alignment)
	if from+size > BlockSize {
		return nil
	}
	if need := roundUp(from+size, step); need > b.backed {
		if o.arena.back(start+b.backed, need-b.backed) != nil {
			return nil
		}
		b.backed = need
	}
	b.taken, b.recent = from+size, true
	if !o.trimming {
		o.trimming = true
		time.AfterFunc(idleSpan, o.trim)
	}
	return o.arena.memory[start+from : start+from+size]
}

// trim gives back the memory of the blocks that are free, and have not been used since its last call.
func (o *owner) trim() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.trimming = false
	for i := range o.blocks {
		b := &o.blocks[i]
		if b.backed > 0 && !b.recent && o.arena.blocks[i].holders.Load() == 0 {
			o.arena.discard(i*BlockSize, b.backed)
			b.backed = 0
		}
		b.recent = false
		o.trimming = o.trimming || b.backed > 0
	}
	if o.trimming {
		time.AfterFunc(idleSpan, o.trim)
	}
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }
