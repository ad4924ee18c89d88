//go:build !amd64

package vector

func bitmaps(dst []Marks, text []byte, set Set) { portableBitmaps(dst, text, set) }

func places(dst []uint16, text []byte, set Set, base int) int {
	return portablePlaces(dst, text, set, base)
}
