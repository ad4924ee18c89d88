//go:build !linux

package posix

import "syscall"

// GrowPipe does nothing here: pipes have the size that the system gives them.
func GrowPipe(uintptr, int) bool { return false }

// OwnGroup starts a process in a group of its own.
func OwnGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
