// Package shm lets the two ends of a pipe pass bytes through shared memory, so that the pipe carries only a reference.
//
// Each process fills one arena of its own, which is a file in memory with no name, cut into blocks. A [Lender] at the
// writing end lends bytes that lie in any arena which the process has mapped, and a [Borrower] at the reading end takes
// them. Each block has a count of its holders in the arena itself, and is filled again only when that count is zero. A
// holder that dies never lets go, since it may have lent the block on. Nobody waits for a block: when none is free, or
// the system refuses any step, the bytes go through the pipe.
package shm

import (
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"
)

// BlockSize is the most bytes that can be lent at once.
const BlockSize = 1<<20 + 256<<10

// Buffer is memory that is used again once all its holders have let go of it. Its calls may come from any goroutine.
type Buffer struct {
	memory []byte
	// size is how much of it was asked for. It is atomic for the race detector, which cannot see the order that a count
	// in shared memory gives.
	size    atomic.Int64
	holders *atomic.Int32
	// arena is nil for private memory.
	arena *arena
}

var private sync.Pool

// Get returns a buffer of that size, with any contents. It is shared memory if the process lends any, and a block is
// free. Never change bytes of it that have been passed on. An arena has few blocks, so hold few, and none while idle.
func Get(size int) *Buffer {
	if b := own.get(size); b != nil {
		return b
	}
	var b *Buffer
	if size <= BlockSize {
		b, _ = private.Get().(*Buffer)
	}
	if b == nil {
		b = &Buffer{memory: make([]byte, max(size, BlockSize)), holders: new(atomic.Int32)}
	}
	b.size.Store(int64(size))
	b.holders.Store(1)
	return b
}

// Holding holds the block of shared memory in which data lies, and returns it. It returns nil if data is not shared.
// The block must still have another holder.
func Holding(data []byte) *Buffer {
	a, at := find(data)
	if a == nil {
		return nil
	}
	return a.blocks[at/BlockSize].Hold()
}

// Bytes returns the memory that [Get] was asked for.
func (b *Buffer) Bytes() []byte { return slices.Clip(b.memory[:b.size.Load()]) }

// Contains reports whether data lies in b, which may be nil.
func (b *Buffer) Contains(data []byte) bool { return b != nil && offsetIn(b.memory, data) >= 0 }

// offsetIn returns where data starts in memory, or -1 if it lies elsewhere.
func offsetIn(memory, data []byte) int {
	at := uintptr(unsafe.Pointer(unsafe.SliceData(data))) - uintptr(unsafe.Pointer(unsafe.SliceData(memory)))
	if len(data) == 0 || at >= uintptr(len(memory)) {
		return -1
	}
	return int(at)
}

// Hold adds a holder, who must call Release too. It returns b.
func (b *Buffer) Hold() *Buffer {
	if b.arena != nil {
		b.arena.users.Add(1)
	}
	b.holders.Add(1)
	return b
}

// Release lets go of b, which may be nil.
func (b *Buffer) Release() {
	if b == nil {
		return
	}
	left := b.holders.Add(-1)
	if b.arena != nil {
		b.arena.leave()
	} else if left == 0 && len(b.memory) == BlockSize {
		private.Put(b)
	}
}
