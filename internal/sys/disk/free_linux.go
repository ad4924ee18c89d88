package disk

import "syscall"

// blockSize is the unit in which st counts blocks. Bsize is only the best size for a write, and on FUSE the two differ.
func blockSize(st *syscall.Statfs_t) uint64 { return uint64(st.Frsize) }
