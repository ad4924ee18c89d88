// Package shm lets the two ends of a pipe pass bytes through shared memory, so that the pipe carries only a reference.
//
// Each process fills one arena of its own, which is a file in memory with no name, cut into blocks. A [Lender] at the
// writing end lends bytes that lie in any arena which the process has mapped, and a [Borrower] at the reading end takes
// them. Each block has a count of its holders in the arena itself, and is filled again only when that count is zero. A
// holder that dies never lets go, since it may have lent the block on. Nobody waits for a block: when none is free, or
// the system refuses any step, the bytes go through the pipe.
package shm

import (
	"sync"
	"sync/atomic"
)

// BlockSize is the most bytes that can be lent at once.
const BlockSize = 1<<20 + 256<<10

// Buffer is memory that is used again once all its holders have let go of it. Its calls may come from any goroutine.
type Buffer struct {
	data    []byte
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
		b = &Buffer{data: make([]byte, max(size, BlockSize)), holders: new(atomic.Int32)}
	}
	b.data = b.data[:size]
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
func (b *Buffer) Bytes() []byte { return b.data[:len(b.data):len(b.data)] }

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
	} else if left == 0 && cap(b.data) == BlockSize {
		private.Put(b)
	}
}
