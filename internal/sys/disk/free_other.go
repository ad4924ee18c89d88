//go:build !linux

package disk

import "syscall"

// blockSize is the unit in which st counts blocks.
func blockSize(st *syscall.Statfs_t) uint64 { return uint64(st.Bsize) }
