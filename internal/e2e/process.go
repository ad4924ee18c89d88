package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

func haveProc() bool {
	_, err := os.Stat("/proc/self/environ")
	return err == nil
}

// procFile is empty once the process has ended.
func procFile(pid int, name string) string {
	text, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), name))
	return string(text)
}

// processesWith lists the processes whose environment holds this entry.
func processesWith(entry string) []Process {
	var found []Process
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		pid, err := strconv.Atoi(e.Name())
		if err != nil || !slices.Contains(strings.Split(procFile(pid, "environ"), "\x00"), entry) {
			continue
		}
		args := strings.Split(strings.TrimSuffix(procFile(pid, "cmdline"), "\x00"), "\x00")
		found = append(found, Process{Pid: pid, Name: filepath.Base(args[0]), Args: args})
	}
	return found
}

// PeakRSS returns the most bytes that the process has had resident, or 0 once it has ended.
func (p Process) PeakRSS() int64 { return p.number("status", "VmHWM:") << 10 }

// Written returns how many bytes the process has written, or 0 once it has ended.
func (p Process) Written() int64 { return p.number("io", "wchar:") }

// asleep reports whether every thread of the process waits for something.
func (p Process) asleep() bool {
	threads, _ := os.ReadDir(filepath.Join("/proc", strconv.Itoa(p.Pid), "task"))
	for _, thread := range threads {
		if !strings.Contains(procFile(p.Pid, filepath.Join("task", thread.Name(), "status")), "State:\tS") {
			return false
		}
	}
	return len(threads) > 0
}

func (p Process) number(file, label string) int64 {
	for line := range strings.Lines(procFile(p.Pid, file)) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == label {
			n, _ := strconv.ParseInt(words[1], 10, 64)
			return n
		}
	}
	return 0
}
