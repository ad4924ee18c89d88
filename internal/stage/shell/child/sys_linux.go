package child

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"shellstreaming/internal/sys/spill"
)

// forkExec starts a process, on the given cores if there are any.
func forkExec(path string, argv []string, attr *syscall.ProcAttr, cpus []int) (int, error) {
	if len(cpus) > 0 {
		// A child takes the cores of the thread that forks it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		var old, set unix.CPUSet
		for _, cpu := range cpus {
			set.Set(cpu)
		}
		if err := unix.SchedGetaffinity(0, &old); err != nil {
			return 0, err
		}
		if err := unix.SchedSetaffinity(0, &set); err != nil {
			return 0, fmt.Errorf("on cores %v: %w", cpus, err)
		}
		defer func() { _ = unix.SchedSetaffinity(0, &old) }()
	}
	return syscall.ForkExec(path, argv, attr)
}

// CheckCPU returns why jobs cannot be pinned to a core, or nil.
func CheckCPU(cpu int) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var old, set unix.CPUSet
	set.Set(cpu)
	if err := unix.SchedGetaffinity(0, &old); err != nil {
		return err
	}
	if unix.SchedSetaffinity(0, &set) != nil {
		return fmt.Errorf("this process cannot use a core %d; they are numbered from 0, and lscpu lists them", cpu)
	}
	return unix.SchedSetaffinity(0, &old)
}

func newPipe() (r, w int, err error) {
	var fds [2]int
	err = unix.Pipe2(fds[:], unix.O_CLOEXEC)
	return fds[0], fds[1], err
}

// unread returns how many bytes wait in a pipe, from either end of it, or -1.
func unread(fd int) int {
	n, err := unix.IoctlGetUint32(fd, unix.TIOCINQ)
	if err != nil {
		return -1
	}
	return int(n)
}

func namelessFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("groups", unix.MFD_CLOEXEC)
	if err != nil {
		return spill.TempFile()
	}
	return os.NewFile(uintptr(fd), "groups"), nil
}

// threads returns the folders in /proc of a process's threads.
func threads(pid int) (dirs []string) {
	dir := "/proc/" + strconv.Itoa(pid) + "/task/"
	// The folder has two links, plus one for each thread. Counting links is much faster than listing the folder.
	var st unix.Stat_t
	if unix.Stat(dir, &st) == nil && st.Nlink == 3 {
		return []string{dir + strconv.Itoa(pid)}
	}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		dirs = append(dirs, dir+e.Name())
	}
	return dirs
}

// fieldsOf reads a file in /proc. Every answer on a slow stream waits for it, and os.ReadFile makes thrice the calls.
func fieldsOf(path string) []string {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer closeFD(&fd)
	var text []byte
	var buf [512]byte
	for {
		n, _ := unix.Read(fd, buf[:])
		text = append(text, buf[:max(n, 0)]...)
		if n < len(buf) {
			return strings.Fields(string(text))
		}
	}
}

func children(thread string) (pids []int) {
	for _, text := range fieldsOf(thread + "/children") {
		if child, err := strconv.Atoi(text); err == nil {
			pids = append(pids, child)
		}
	}
	return pids
}

func descendants(pid int) (all []int) {
	for _, thread := range threads(pid) {
		for _, child := range children(thread) {
			all = append(append(all, child), descendants(child)...)
		}
	}
	return all
}

// look returns what /proc shows of a process and its descendants, which read the pipe stdin.
func look(pid, stdin int) Idleness {
	var pipe unix.Stat_t
	if unix.Fstat(stdin, &pipe) != nil {
		return Polling
	}
	ours := "pipe:[" + strconv.FormatUint(pipe.Ino, 10) + "]"
	if unread(stdin) > 0 {
		return Deaf
	}
	s, n := survey(pid, ours)
	// Threads are examined one by one, so one may have woken another that had been examined already.
	if s >= Dozing && n > 1 {
		s, _ = survey(pid, ours)
	}
	return s
}

type activity uint8

const (
	readsInput   activity = iota
	mayHearInput          // it waits for several things, or cannot be seen
	runs
	waitsForWorld  // for a clock, a disk or a network
	waitsForTimer  // for a lock, but not for ever
	waitsForOthers // for a thread, a child or a pipe
)

// survey looks once at each thread, and counts them. ours is the name that their input has in /proc.
func survey(pid int, ours string) (s Idleness, n int) {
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
		return Polling, n
	case !seen[readsInput] && !seen[mayHearInput]:
		return Deaf, n
	case seen[runs]:
		return working, n
	case !seen[readsInput]:
		return Polling, n
	case seen[mayHearInput] || seen[waitsForWorld]:
		return Reading, n
	case seen[waitsForTimer]:
		return Dozing, n
	}
	return Asleep, n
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

// polls reports whether the file ours may be among the n descriptors, listed at address, that a thread's poll(2) waits
// for. That tells a daemon that only waits for a web server from one that waits for input too.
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

// interactive finds the option that makes mawk read by lines, among arguments that are parted by NULs.
var interactive = regexp.MustCompile(`\x00-W\x00?i`)

// hoardsInput reports whether a process or a descendant is a mawk that reads a full buffer before it looks at a line.
// Nothing outside can change that, and such a mawk looks idle although it owes answers.
func hoardsInput(pid int) bool {
	return slices.ContainsFunc(append(descendants(pid), pid), func(pid int) bool {
		dir := "/proc/" + strconv.Itoa(pid)
		if program, _ := os.Readlink(dir + "/exe"); filepath.Base(program) != "mawk" {
			return false
		}
		args, _ := os.ReadFile(dir + "/cmdline")
		return !interactive.Match(args)
	})
}

// brandDescendants gives this process, and all that it starts from now on, a number that shows in /proc even if they clear
// or overwrite their environment, as many servers do. It is the limit on file locks, which Linux does not enforce.
func brandDescendants(brand uint64) {
	_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: brand, Max: unix.RLIM_INFINITY}) // or the environment must do
}
