//go:build !linux

package fresh

// Copy copies nothing: only Linux lets a pipe refer to a process's memory.
func Copy([]byte) (copied []byte, free func()) { return nil, nil }

// Lend lends nothing.
func Lend(int, []byte) int { return 0 }
