package posix

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// control calls use with the descriptor of f. After f.Fd, neither Close nor a deadline would interrupt a read.
func control(f *os.File, use func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var result error
	if err := raw.Control(func(fd uintptr) { result = use(int(fd)) }); err != nil {
		return err
	}
	return result
}

// Pollable returns a second handle on a pipe, socket or terminal, whose reads and writes Close and deadlines can
// interrupt. It makes the file non-blocking for all who share it.
func Pollable(f *os.File) (pollable *os.File, err error) {
	err = control(f, func(fd int) error {
		if err := syscall.SetNonblock(fd, true); err != nil {
			return err
		}
		second, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		if err == nil {
			pollable = os.NewFile(uintptr(second), f.Name())
		}
		return err
	})
	return pollable, err
}

// TerminalMode returns the settings of a terminal, or an error if tty is none.
func TerminalMode(tty *os.File) (mode *unix.Termios, err error) {
	err = control(tty, func(fd int) error {
		mode, err = unix.IoctlGetTermios(fd, getTermios)
		return err
	})
	return mode, err
}

// SetTerminalMode changes the settings of a terminal, and drops what has been typed and not read.
func SetTerminalMode(tty *os.File, mode *unix.Termios) {
	_ = control(tty, func(fd int) error { return unix.IoctlSetTermios(fd, flushAndSetTermios, mode) })
}

// InForeground reports whether this process is in the foreground job of its terminal, tty.
func InForeground(tty *os.File) bool {
	var group int
	err := control(tty, func(fd int) (err error) {
		group, err = unix.IoctlGetInt(fd, unix.TIOCGPGRP)
		return err
	})
	return err == nil && group == unix.Getpgrp()
}
