package shm

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Sharing takes only a small part of what a process is allowed. It can do without, but the tool's own work cannot, and
// would fail later for want of what sharing had taken.

// spareDescriptor fails if fd is not among the first quarter of those allowed. A new descriptor has the lowest free number.
func spareDescriptor(fd int) error {
	const margin = 8
	if uint64(fd+margin) >= limit(unix.RLIMIT_NOFILE)/4 {
		return errors.New("too few descriptors are left; see ulimit -n")
	}
	return nil
}

// spareAddresses fails if one arena more would be a noticeable part of the address space that is allowed.
func spareAddresses() error {
	mapped.RLock()
	defer mapped.RUnlock()
	if uint64(len(mapped.arenas)+1)*arenaSize > limit(unix.RLIMIT_AS)/32 {
		return errors.New("too little address space is left; see ulimit -v")
	}
	return nil
}

// limit returns the process's limit on a resource, or 0 if the system does not tell.
func limit(resource int) uint64 {
	var l unix.Rlimit
	_ = unix.Getrlimit(resource, &l)
	return l.Cur
}
