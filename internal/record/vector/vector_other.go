//go:build !amd64

package vector

func bitmaps(dst []Marks, text []byte, set Set) { portableBitmaps(dst, text, set) }

func places(dst []uint16, text []byte, set Set) int {
	return portablePlaces(dst, text, set)
}

func setBits(dst []uint16, bitmap []uint64) int { return portableSetBits(dst, bitmap) }

func someRows(_, _ []uint16, _ int, _ []byte) (count, size int) { return 0, 0 }
