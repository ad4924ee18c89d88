package disk

import (
	"syscall"
	"testing"
)

// A FUSE file system may ask for writes of a megabyte, and count in blocks of 4K.
func TestBlocksAreCountedInFragments(t *testing.T) {
	if got := blockSize(&syscall.Statfs_t{Bsize: 1 << 20, Frsize: 4096}); got != 4096 {
		t.Errorf("a block has %d bytes, not 4096", got)
	}
}
