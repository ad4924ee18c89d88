package progress

import "golang.org/x/sys/unix"

// Rank says whose line is shown if several tools of a pipeline have one. The least wins, and among equals the first.
type Rank int64

// The ranks.
const (
	// writing belongs to a tool whose text is under way. It has no line, and keeps all others from being drawn.
	writing Rank = iota
	// Runs counts commands, which says more of a job than Bytes, the count of what has been read.
	Runs
	Bytes
	ranks
)

// claim is a lock on one byte of the terminal. Each process group, and so each pipeline, has a byte for each rank. Such a
// lock needs no file of ours, and ends with its process. A process does not see its own locks.
type claim struct {
	fd   int
	rank Rank
}

func (c claim) lock(command int, kind int16, from, to Rank) (unix.Flock_t, error) {
	lock := unix.Flock_t{Type: kind, Start: int64(unix.Getpgrp())*int64(ranks) + int64(from), Len: int64(to - from + 1)}
	err := unix.FcntlFlock(uintptr(c.fd), command, &lock)
	return lock, err
}

// take gets the lock unless a rival has it, which outranked will tell. Any number of tools may be writing.
func (c claim) take() {
	kind := int16(unix.F_WRLCK)
	if c.rank == writing {
		kind = unix.F_RDLCK
	}
	_, _ = c.lock(unix.F_SETLK, kind, c.rank, c.rank)
}

func (c claim) drop() { _, _ = c.lock(unix.F_SETLK, unix.F_UNLCK, c.rank, c.rank) }

// held reports whether another process has a claim with one of these ranks.
func (c claim) held(from, to Rank) bool {
	lock, err := c.lock(unix.F_GETLK, unix.F_WRLCK, from, to)
	return err == nil && lock.Type != unix.F_UNLCK
}

func (c claim) outranked() bool { return c.held(writing, c.rank) }

// lineShown reports whether another tool of the pipeline may have drawn its line.
func (c claim) lineShown() bool { return c.held(Runs, Bytes) }
