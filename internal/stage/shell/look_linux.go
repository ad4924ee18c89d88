package shell

import (
	"encoding/binary"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// look returns what /proc shows of a process and its descendants, which read the pipe stdin.
func look(pid, stdin int) idleness {
	var pipe unix.Stat_t
	if unix.Fstat(stdin, &pipe) != nil {
		return polling
	}
	ours := "pipe:[" + strconv.FormatUint(pipe.Ino, 10) + "]"
	if unread(stdin) > 0 {
		return deaf
	}
	s, n := survey(pid, ours)
	// Threads are looked at in turn, so one may have woken another that had been passed.
	if s >= dozing && n > 1 {
		s, _ = survey(pid, ours)
	}
	return s
}

// activity is what a thread does.
type activity uint8

const (
	readsInput   activity = iota
	mayHearInput          // it waits for several things, or cannot be seen
	runs
	waitsForWorld  // for a clock, a disk or a network
	waitsForTimer  // for a lock, but not for ever
	waitsForOthers // for a thread, a child or a pipe
)

// survey looks once at each of n threads. ours is the name of their input in /proc.
func survey(pid int, ours string) (s idleness, n int) {
	var seen [waitsForOthers + 1]bool
	for pids := []int{pid}; len(pids) > 0; pids = pids[1:] {
		for _, thread := range threads(pids[0]) {
			seen[activityOf(thread, ours)] = true
			pids = append(pids, children(thread)...)
			n++
		}
	}
	switch {
	case n == 0: // /proc hides it
		return polling, n
	case !seen[readsInput] && !seen[mayHearInput]:
		return deaf, n
	case seen[runs]:
		return working, n
	case !seen[readsInput]:
		return polling, n
	case seen[mayHearInput] || seen[waitsForWorld]:
		return reading, n
	case seen[waitsForTimer]:
		return dozing, n
	}
	return asleep, n
}

func activityOf(thread, ours string) activity {
	// The file has the number of the call and its six arguments, then the stack pointer.
	call := fieldsOf(thread + "/syscall")
	switch {
	case len(call) == 0:
		return mayHearInput
	case len(call) == 3 && call[1] == "0x0": // it has exited
		return waitsForOthers
	case len(call) < 7:
		return runs
	}
	arg := func(i int) uint64 {
		n, _ := strconv.ParseUint(call[1+i], 0, 64)
		return n
	}
	number, _ := strconv.Atoi(call[0])
	const amd64Poll = 7 // newer processors have only ppoll
	if number == amd64Poll && runtime.GOARCH == "amd64" {
		number = unix.SYS_PPOLL
	}
	switch number {
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_SPLICE:
		file := fileOf(thread, arg(0))
		if file == ours {
			return readsInput
		}
		if strings.HasPrefix(file, "pipe:") {
			return waitsForOthers
		}
		return waitsForWorld
	case unix.SYS_WAIT4, unix.SYS_WAITID:
		return waitsForOthers
	case unix.SYS_FUTEX:
		if timeout := arg(3); timeout == 0 {
			return waitsForOthers
		}
		return waitsForTimer
	case unix.SYS_PPOLL:
		if !polls(thread, ours, arg(0), arg(1)) {
			return waitsForWorld
		}
	case unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_RECVFROM, unix.SYS_RECVMSG, unix.SYS_CONNECT, unix.SYS_WRITE, unix.SYS_WRITEV:
		return waitsForWorld
	}
	return mayHearInput
}

func fileOf(thread string, fd uint64) string {
	file, _ := os.Readlink(thread + "/fd/" + strconv.FormatUint(fd, 10))
	return file
}

// polls reports whether the file ours may be among the n that a thread's poll(2) has at address.
// That tells a daemon that waits for a web server from one that waits for input too.
func polls(thread, ours string, address, n uint64) bool {
	const entrySize, most = 8, 16
	if n > most {
		return true
	}
	memory, err := os.Open(thread + "/mem")
	if err != nil {
		return true
	}
	defer memory.Close()
	entries := make([]byte, n*entrySize)
	if _, err := memory.ReadAt(entries, int64(address)); err != nil {
		return true
	}
	for entry := range slices.Chunk(entries, entrySize) {
		if fileOf(thread, uint64(binary.NativeEndian.Uint32(entry))) == ours {
			return true
		}
	}
	return false
}
