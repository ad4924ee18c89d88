package vector

import "golang.org/x/sys/cpu"

// hasAVX2 says that the processor has all the instructions that the assembly uses.
var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT

func bitmaps(dst []Marks, text []byte, set Set) {
	if hasAVX2 {
		bitmapsAVX2(dst, text, set)
	} else {
		portableBitmaps(dst, text, set)
	}
}

func places(dst []uint16, text []byte, set Set) int {
	if hasAVX2 {
		return placesAVX2(dst, text, set)
	}
	return portablePlaces(dst, text, set)
}

func setBits(dst []uint16, bitmap []uint64) int {
	if hasAVX2 {
		return setBitsAVX2(dst, bitmap)
	}
	return portableSetBits(dst, bitmap)
}

// someRows does the work of [Rows], or none of it. It may use rowsAtOnce offsets beyond the ends of rows and places.
func someRows(rows, places []uint16, each int, text []byte) (count, size int) {
	if hasAVX2 {
		return rowsAVX2(rows, places, each, text)
	}
	return 0, 0
}

//go:noescape
func rowsAVX2(rows, places []uint16, each int, text []byte) (count, size int)

//go:noescape
func setBitsAVX2(dst []uint16, bitmap []uint64) int

//go:noescape
func bitmapsAVX2(dst []Marks, text []byte, set Set)

//go:noescape
func placesAVX2(dst []uint16, text []byte, set Set) int

// HasAVX2 reports whether a kernel of another package may use AVX2, BMI1, BMI2 and POPCNT.
func HasAVX2() bool { return hasAVX2 }
