//go:build !linux

package posix

// GrowPipe does nothing here: pipes have the size that the system gives them.
func GrowPipe(uintptr, int) {}
