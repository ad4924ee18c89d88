package vector

import (
	"runtime"
	"unsafe"
)

// Prefetch starts to bring some rows of a table into the processor's cache. A row is width elements. These fetches do not wait
// for each other, as they would if each row were used in turn. It fetches the byte that lies at an offset from the start of
// each row, and ignores a place that is outside the table.
func Prefetch[T any](table []T, width int, rows []uint32, offset int) {
	var one T
	size := int(unsafe.Sizeof(one))
	prefetch(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(table))), len(table)*size), rows, width*size, offset)
}

// portablePrefetch reads the bytes, which lets a processor fetch a few dozen at once.
func portablePrefetch(memory []byte, indexes []uint32, size, offset int) {
	var sum byte
	for _, i := range indexes {
		if at := int(i)*size + offset; uint(at) < uint(len(memory)) {
			sum += memory[at]
		}
	}
	runtime.KeepAlive(sum)
}
