//go:build !linux

package progress

import "golang.org/x/sys/unix"

const getTermios = unix.TIOCGETA
