package child

import (
	"errors"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// hugePage is the size of a huge page on the usual processors. Where it is another, nothing is lent.
const hugePage = 2 << 20

// lender fills pipes at less than half the cost of write(2), for which the kernel takes, counts and frees a page for
// every 4 KiB. It copies the text to a huge page, and has the pipe refer to that.
//
// A command may splice such a reference onward, and read it at any later time. So no byte that was lent is written
// again: a page that is full is unmapped, and the kernel frees it when the last pipe has let go of it.
type lender struct {
	// mapping holds the huge page, and room is the part of that page which has not been lent.
	mapping, room []byte
	// loss is how much more the latest pages have cost than they have saved.
	loss time.Duration
	// gaveUp is when lending last failed or did not pay. It rests for a second then.
	gaveUp time.Time
}

// lend puts as much of text into a pipe as it can without waiting. What is left must be written in the ordinary way.
func (l *lender) lend(pipe int, text []byte) (lent int) {
	for lent < len(text) {
		if len(l.room) == 0 {
			l.renew()
		}
		size := copy(l.room, text[lent:])
		if size == 0 {
			break
		}
		part := unix.Iovec{Base: &l.room[0]}
		part.SetLen(size)
		n, err := unix.Vmsplice(pipe, []unix.Iovec{part}, unix.SPLICE_F_NONBLOCK)
		if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) {
			l.giveUp()
		}
		if err != nil {
			break
		}
		l.room, lent = l.room[n:], lent+n
		if n < size {
			break
		}
	}
	return lent
}

// renew maps a new huge page, if one can be had. Small pages would cost more than write(2) does.
func (l *lender) renew() {
	l.close()
	if time.Since(l.gaveUp) < time.Second {
		return
	}
	var err error
	l.mapping, err = unix.Mmap(-1, 0, 2*hugePage, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		l.giveUp()
		return
	}
	aligned := -uintptr(unsafe.Pointer(&l.mapping[0])) % hugePage
	l.room = l.mapping[aligned:][:hugePage]
	_ = unix.Madvise(l.room, unix.MADV_HUGEPAGE)
	// A page usually costs far less than it saves. It does not if the kernel must first compact memory, or if the host of
	// a virtual machine must first find some.
	const saving, mostLoss = 300 * time.Microsecond, 25 * time.Millisecond
	l.loss = max(0, l.loss+touch(&l.room[hugePage-1])-saving)
	// The page is huge if the touch of its end has brought its start into memory too.
	if l.loss > mostLoss || !resident(&l.room[0]) {
		l.giveUp()
	}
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

func (l *lender) giveUp() {
	l.close()
	l.loss, l.gaveUp = 0, time.Now()
}

func (l *lender) close() {
	if l.mapping != nil {
		_ = unix.Munmap(l.mapping)
	}
	l.mapping, l.room = nil, nil
}
