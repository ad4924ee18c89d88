//go:build !linux

package posix

import (
	"time"

	"golang.org/x/sys/unix"
)

// Poll waits for limit at most, and returns how many of fds are ready, or -1 if a signal has ended the wait.
func Poll(fds []unix.PollFd, limit time.Duration) int {
	if limit > 0 && limit < time.Millisecond { // poll(2) counts in whole milliseconds
		_, _ = unix.Select(0, nil, nil, nil, new(unix.NsecToTimeval(int64(limit))))
		limit = 0
	}
	n, _ := unix.Poll(fds, int((limit+time.Millisecond-1)/time.Millisecond))
	return n
}
