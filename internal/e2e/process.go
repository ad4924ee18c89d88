package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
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
	return processesWhere(func(pid int) bool { return slices.Contains(strings.Split(procFile(pid, "environ"), "\x00"), entry) })
}

func processesWhere(wanted func(pid int) bool) []Process {
	var found []Process
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		pid, err := strconv.Atoi(e.Name())
		if err != nil || !wanted(pid) {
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

// arenaName is what /proc calls a file of shared memory.
const arenaName = "/memfd:shellstreaming (deleted)"

// SharesMemory reports whether the process has mapped memory that it shares with other tools.
func (p Process) SharesMemory() bool { return strings.Contains(procFile(p.Pid, "maps"), arenaName) }

// CPU returns the processor time that the process has used, to a hundredth of a second, or 0 once it has ended.
func (p Process) CPU() time.Duration {
	// The program's name comes first, in parentheses, and may hold anything.
	stat := procFile(p.Pid, "stat")
	fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
	const userField, systemField = 11, 12
	if len(fields) <= systemField {
		return 0
	}
	user, _ := strconv.Atoi(fields[userField])
	system, _ := strconv.Atoi(fields[systemField])
	return time.Duration(user+system) * 10 * time.Millisecond
}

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
