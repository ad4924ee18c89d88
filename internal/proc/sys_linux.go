package proc

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"shellstreaming/internal/spill"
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
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		dirs = append(dirs, dir+e.Name())
	}
	return dirs
}

func fieldsOf(path string) []string {
	text, _ := os.ReadFile(path)
	return strings.Fields(string(text))
}

func descendants(pid int) (all []int) {
	for _, thread := range threads(pid) {
		for _, text := range fieldsOf(thread + "/children") {
			if child, err := strconv.Atoi(text); err == nil {
				all = append(append(all, child), descendants(child)...)
			}
		}
	}
	return all
}

// waitsForInput reports whether a process and its descendants can do nothing
// until more is written to the pipe stdin: one reads it, and the rest wait for each other.
func waitsForInput(pid, stdin int) bool {
	ours, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(stdin))
	if err != nil || unread(stdin) != 0 {
		return false
	}
	reading := false
	for _, pid := range append(descendants(pid), pid) {
		for _, thread := range threads(pid) {
			call := fieldsOf(thread + "/syscall")
			if len(call) < 2 {
				return false
			}
			switch number, _ := strconv.Atoi(call[0]); number {
			case unix.SYS_READ, unix.SYS_READV, unix.SYS_SPLICE:
				fd, _ := strconv.ParseUint(call[1], 0, 32)
				file, _ := os.Readlink(fmt.Sprintf("%s/fd/%d", thread, fd))
				if !strings.HasPrefix(file, "pipe:") {
					return false
				}
				reading = reading || file == ours
			case unix.SYS_WAIT4, unix.SYS_WAITID, unix.SYS_FUTEX:
			default:
				return false
			}
		}
	}
	return reading
}
