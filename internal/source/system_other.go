//go:build !linux

package source

import (
	"os"
	"syscall"
)

func growPipe(*os.File) {}

func commandAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
