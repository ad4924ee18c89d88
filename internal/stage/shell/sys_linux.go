package shell

import (
	"fmt"
	"os"
	"runtime"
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
	// The folder has two links, and one for each thread. To count those is much faster than to list it.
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

// fieldsOf reads a file in /proc. Each answer of a trickle waits for that, and os.ReadFile takes three times the calls.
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
