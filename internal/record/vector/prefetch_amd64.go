package vector

//go:noescape
func prefetch(memory []byte, indexes []uint32, size, offset int)
