package posix

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Poll waits for limit at most, and returns how many of fds are ready, or -1 if a signal has ended the wait.
//
// While a goroutine is in an ordinary system call, Go's monitor thread wakes some fifty times to see whether the call
// blocks. That costs more than a stage's own work if batches come every few milliseconds. So a wait that may be long
// tells the runtime beforehand.
func Poll(fds []unix.PollFd, limit time.Duration) int {
	timeout := unix.NsecToTimespec(int64(limit))
	if limit < time.Millisecond {
		n, _ := unix.Ppoll(fds, &timeout, nil)
		return n
	}
	if n, _ := unix.Ppoll(fds, new(unix.Timespec), nil); n != 0 {
		return n
	}
	return pollBlocking(unsafe.SliceData(fds), len(fds), &timeout)
}

// pollBlocking must not grow its stack or call the race detector, since it does not count as running Go code.
//
//go:nosplit
//go:norace
//go:nocheckptr
func pollBlocking(fds *unix.PollFd, count int, timeout *unix.Timespec) int {
	entersyscallblock()
	n, _, _ := syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(fds)), uintptr(count), uintptr(unsafe.Pointer(timeout)), 0, 0, 0)
	exitsyscall()
	return int(n)
}

// The runtime's source marks these two as used by other programs, and not to be removed or changed.

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()
