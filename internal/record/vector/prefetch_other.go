//go:build !amd64

package vector

func prefetch(memory []byte, indexes []uint32, size, offset int) {
	portablePrefetch(memory, indexes, size, offset)
}
