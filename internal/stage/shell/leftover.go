package shell

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// A command that fails before it reads, as after a syntax error or with its
// database down, has not been made to fail by its records. A queue must know that.

// openLeftover returns a reading end of the pipe that fd writes to, or -1 on a system that cannot make one.
// It must not be opened while more is to be written, or a command that has exited would not break the pipe.
func openLeftover(fd int) int {
	leftover, err := unix.Open("/proc/self/fd/"+strconv.Itoa(fd), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1
	}
	return leftover
}

// readNothing reports whether all that was written to a process that has ended is still in its pipe.
func (p *process) readNothing() bool {
	if p.leftover < 0 {
		return false
	}
	left, buf := 0, make([]byte, 64<<10)
	for {
		n, _ := unix.Read(p.leftover, buf)
		if n <= 0 {
			return left == p.written
		}
		left += n
	}
}
