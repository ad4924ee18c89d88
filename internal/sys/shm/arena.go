package shm

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An arena is its blocks, and then the counts of their holders. Each count has a cache line to itself, and together they
// have a page of any size that a system uses.
const (
	arenaBlocks = 64
	countsAt    = arenaBlocks * BlockSize
	countSize   = 64
	arenaSize   = countsAt + 64<<10
)

// arena is a file in memory that this process has mapped.
type arena struct {
	fd     int
	memory []byte
	blocks [arenaBlocks]Buffer
	// users counts the holders in this process, and one more for whoever mapped the arena. At zero it is unmapped.
	users atomic.Int32
}

// mapped lists the arenas of the process.
var mapped struct {
	sync.RWMutex
	arenas []*arena
}

// mapArena takes fd over. access says what this process may do with the blocks.
func mapArena(fd, access int) (*arena, error) {
	var memory []byte
	err := cmp.Or(spareDescriptor(fd), spareAddresses())
	if err == nil {
		memory, err = unix.Mmap(fd, 0, arenaSize, access, unix.MAP_SHARED)
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	a := &arena{fd: fd, memory: memory}
	a.users.Store(1)
	if err := unix.Mprotect(memory[countsAt:], unix.PROT_READ|unix.PROT_WRITE); err != nil {
		a.leave()
		return nil, err
	}
	for i := range a.blocks {
		holders := (*atomic.Int32)(unsafe.Pointer(&memory[countsAt+i*countSize]))
		a.blocks[i] = Buffer{memory: memory[i*BlockSize : (i+1)*BlockSize], holders: holders, arena: a}
	}
	mapped.Lock()
	defer mapped.Unlock()
	mapped.arenas = append(mapped.arenas, a)
	return a, nil
}

// leave ends one use of a.
func (a *arena) leave() {
	if a.users.Add(-1) > 0 {
		return
	}
	mapped.Lock()
	mapped.arenas = slices.DeleteFunc(mapped.arenas, func(other *arena) bool { return other == a })
	mapped.Unlock()
	_ = unix.Munmap(a.memory)
	_ = unix.Close(a.fd)
}

func (a *arena) gone() bool { return a.users.Load() == 0 }

// offset returns where data starts in a, or -1 if it lies elsewhere.
func (a *arena) offset(data []byte) int { return offsetIn(a.memory[:countsAt], data) }

// find returns the arena in which data lies, or nil, and where in it data starts.
func find(data []byte) (*arena, int) {
	mapped.RLock()
	defer mapped.RUnlock()
	for _, a := range mapped.arenas {
		if at := a.offset(data); at >= 0 {
			return a, at
		}
	}
	return nil, 0
}
