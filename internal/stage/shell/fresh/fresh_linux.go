package fresh

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// pageSize is the size of a huge page on the usual processors. Where it is another, nothing is lent.
	pageSize = 2 << 20
	// mostPages bounds the memory that a few small copies can keep from being freed.
	mostPages = 32

	access, private = unix.PROT_READ | unix.PROT_WRITE, unix.MAP_PRIVATE | unix.MAP_ANONYMOUS
)

// region is a range of addresses with a place for each page. It is never unmapped.
type region struct {
	mu     sync.Mutex
	memory []byte
	// holders counts the copies in each place's page, and one more for the page that is being filled.
	holders [mostPages]int
	// room is what is left of the page that is being filled, which is at the place current.
	room    []byte
	current int
	// idle closes that page when the flood is over, so that its memory is given back.
	idle *time.Timer
	// places counts those that have ever had a page.
	places int
	// loss is how much more the latest pages have cost than they have saved.
	loss time.Duration
	// gaveUp is when lending last failed or did not pay. No page is taken for a second then.
	gaveUp time.Time
}

var pages region

// Copy returns a copy of text that can be lent as it is, or nil. It must not be changed, and lasts until free is called.
func Copy(text []byte) (copied []byte, free func()) {
	if len(text) < Least || len(text) > pageSize {
		return nil, nil
	}
	copied, free = pages.reserve(len(text))
	copy(copied, text)
	return copied, free
}

// Lend puts the start of text into a pipe without waiting, and returns how many bytes that was. If it was none, text
// must be written in the ordinary way. Text that has not come from Copy is copied first.
func Lend(pipe int, text []byte) int {
	if len(text) < Least {
		return 0
	}
	if !pages.has(text) {
		copied, free := Copy(text[:min(len(text), roomIn(pipe))])
		if copied == nil {
			return 0
		}
		defer free()
		text = copied
	}
	part := unix.Iovec{Base: &text[0]}
	part.SetLen(len(text))
	n, err := unix.Vmsplice(pipe, []unix.Iovec{part}, unix.SPLICE_F_NONBLOCK)
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) {
		pages.locked(pages.giveUp)
	}
	return max(n, 0)
}

// roomIn returns about how many more bytes fit into a pipe.
func roomIn(pipe int) int {
	size, _ := unix.FcntlInt(uintptr(pipe), unix.F_GETPIPE_SZ, 0)
	unread, _ := unix.IoctlGetUint32(pipe, unix.TIOCINQ)
	return max(0, size-int(unread))
}

func address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

func (r *region) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *region) has(text []byte) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return address(text)-address(r.memory) < uintptr(len(r.memory))
}

func (r *region) page(place int) []byte { return r.memory[place*pageSize:][:pageSize] }

// reserve returns so many bytes that have never been written, or nil.
func (r *region) reserve(size int) (room []byte, free func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.room) < size {
		r.turnPage()
	}
	if len(r.room) < size {
		return nil, nil
	}
	room, r.room = r.room[:size:size], r.room[size:]
	place := r.current
	r.holders[place]++
	return room, func() { r.locked(func() { r.release(place) }) }
}

// release removes a holder of a page. After the last, a new mapping parts the place from its page.
func (r *region) release(place int) {
	r.holders[place]--
	if r.holders[place] > 0 {
		return
	}
	if _, err := unix.MmapPtr(-1, 0, unsafe.Pointer(&r.page(place)[0]), pageSize, access, private|unix.MAP_FIXED); err != nil {
		r.holders[place]++ // the place may still have the page, and so must never be used again
	}
}

func (r *region) closePage() {
	if r.room != nil {
		r.room = nil
		r.release(r.current)
	}
}

func (r *region) giveUp() {
	r.closePage()
	r.loss, r.gaveUp = 0, time.Now()
}

// turnPage starts to fill a new page, if one can be had.
func (r *region) turnPage() {
	r.closePage()
	place := slices.Index(r.holders[:], 0)
	if place < 0 || time.Since(r.gaveUp) < time.Second {
		return
	}
	if r.memory == nil {
		r.memory = mapRegion()
		if r.memory == nil {
			r.giveUp()
			return
		}
		r.idle = time.AfterFunc(time.Second, func() { r.locked(r.closePage) })
	}
	r.idle.Reset(time.Second)
	r.current, r.room, r.holders[place] = place, r.page(place), 1
	_ = unix.Madvise(r.room, unix.MADV_HUGEPAGE)
	took := touch(&r.room[pageSize-1])
	// A page usually costs far less than it saves. It does not if the kernel must first compact memory, or if the host of
	// a virtual machine must first find some. The first page of a place is not counted, since growth costs in any case.
	const saving, mostLoss = 300 * time.Microsecond, 50 * time.Millisecond
	if place < r.places {
		r.loss = max(0, r.loss+took-saving)
	}
	r.places = max(r.places, place+1)
	// The page is huge if the touch of its end has brought its start into memory too. Small pages cost more than write(2).
	if r.loss > mostLoss || !resident(&r.room[0]) {
		r.giveUp()
	}
}

// mapRegion returns aligned addresses for all places. It returns nil if they would be a noticeable part of ulimit -v or -d.
func mapRegion() []byte {
	const size = (mostPages + 1) * pageSize
	for _, resource := range []int{unix.RLIMIT_AS, unix.RLIMIT_DATA} {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) != nil || size > limit.Cur/64 {
			return nil
		}
	}
	mapping, err := unix.Mmap(-1, 0, size, access, private)
	if err != nil {
		return nil
	}
	return mapping[-address(mapping)%pageSize:][:mostPages*pageSize]
}

// touch brings the page of b into memory, and returns the processor time that this took.
func touch(b *byte) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, after unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &before)
	*b = 0
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &after)
	return time.Duration(after.Nano() - before.Nano())
}

// resident reports whether the page that starts at first is in memory.
func resident(first *byte) bool {
	var state byte
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(first)), 1, uintptr(unsafe.Pointer(&state)))
	return errno == 0 && state&1 != 0
}
