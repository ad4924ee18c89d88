//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A refusal is a system call that fails, as it might in a container.
type refusal struct {
	call uint32
	with unix.Errno
	// in and out are the ways that a stage's input and output must then take, where it is the stage's own memory that goes out.
	in, out string
}

var refusals = map[string]refusal{
	"memfd_create": {unix.SYS_MEMFD_CREATE, unix.EPERM, "shared", "plain"},
	"fallocate":    {unix.SYS_FALLOCATE, unix.ENOSPC, "shared", "plain"},
	"mmap":         {unix.SYS_MMAP, unix.ENOMEM, "plain", "plain"},
	"socket":       {unix.SYS_SOCKET, unix.EAFNOSUPPORT, "plain", "plain"},
	"bind":         {unix.SYS_BIND, unix.EACCES, "shared", "plain"},
	"accept4":      {unix.SYS_ACCEPT4, unix.EPERM, "shared", "plain"},
	"connect":      {unix.SYS_CONNECT, unix.EACCES, "plain", "shared"},
	"sendmsg":      {unix.SYS_SENDMSG, unix.ENOBUFS, "plain", "plain"},
	"recvmsg":      {unix.SYS_RECVMSG, unix.EPERM, "plain", "shared"},
}

// Under the name "refuse", the test's program is one that runs a command with a refusal: refuse CALL COMMAND [ARG]...
func init() {
	if filepath.Base(os.Args[0]) == "refuse" {
		fmt.Fprintln(os.Stderr, "refuse:", refusals[os.Args[1]].exec(os.Args[2:]))
		os.Exit(1)
	}
}

// exec becomes the command, under a seccomp filter. It returns only if that fails.
func (r refusal) exec(command []string) error {
	const (
		load      = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		ifEqual   = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		ifAnyBit  = unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K
		answer    = unix.BPF_RET | unix.BPF_K
		callAt    = 0
		flagsAt   = 40 // the low half of the fourth argument
		toAllowed = 3
	)
	// No program runs without mmap, so that is refused only for shared memory.
	var unlessShared uint8
	if r.call == unix.SYS_MMAP {
		unlessShared = 1
	}
	filter := []unix.SockFilter{
		{Code: load, K: callAt},
		{Code: ifEqual, K: r.call, Jf: toAllowed},
		{Code: load, K: flagsAt},
		{Code: ifAnyBit, K: unix.MAP_SHARED, Jf: unlessShared},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(r.with)},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
	}
	path, err := exec.LookPath(command[0])
	if err != nil {
		return err
	}
	runtime.LockOSThread() // the filter belongs to one thread
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return unix.Exec(path, command, os.Environ())
}

func TestSharingThatIsRefusedLeavesThePipe(t *testing.T) {
	t.Parallel()
	log := writeFloodLog(t)
	for name, r := range refusals {
		t.Run(name, func(t *testing.T) {
			box := sharingBox(t, log)
			self, err := os.Executable()
			box.check(err)
			box.check(os.Symlink(self, box.Path("refuse")))
			box.Setenv("REFUSE", "./refuse "+name)
			if box.Run(`$REFUSE true`).Status != 0 {
				unavailable(t, "seccomp")
			}
			expectLog(box, fmt.Sprintf(`$REFUSE ss-source $LOG | ./%s ss-route | ./%s $REFUSE ss-sink -r`, r.out, r.in))
			expectLog(box, fmt.Sprintf(`ss-source $LOG | ./%s $REFUSE ss-route | ss-sink -r`, r.in))
		})
	}
}
