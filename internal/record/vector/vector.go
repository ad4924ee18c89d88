// Package vector finds given bytes, such as line ends, separators and quotes, in a whole block of text at once.
//
// Each kernel has two twins that give the same result. One is in assembly, for processors with AVX2, and the other is
// portable. A kernel reads whole chunks of 64 bytes, and the rest of a text is copied to a chunk of its own, so nothing
// is read past the end.
package vector

import (
	"encoding/binary"
	"math/bits"

	"shellstreaming/internal/record/lex"
)

// Chunk is how many bytes of text one word of a bitmap stands for.
const Chunk = 64

// MaxText is the longest text whose places fit in 16 bits.
const MaxText = 1 << 16

// Set holds the bytes to look for. A caller that has fewer than four repeats one.
type Set [4]byte

// Marks tells where each byte of a [Set] is in one chunk. The lowest bit stands for the chunk's first byte.
type Marks [4]uint64

// Bitmaps returns the marks of each chunk of text. They are in dst, which must have the capacity for them. No bit is set
// beyond the end of text.
func Bitmaps(dst []Marks, text []byte, set Set) []Marks {
	whole, rest := len(text)/Chunk, len(text)%Chunk
	dst = dst[:(len(text)+Chunk-1)/Chunk]
	bitmaps(dst[:whole], text, set)
	if rest > 0 {
		var last [Chunk]byte
		copy(last[:], text[whole*Chunk:])
		bitmaps(dst[whole:], last[:], set)
		for i := range set {
			dst[whole][i] &= 1<<rest - 1
		}
	}
	return dst
}

// Places returns, in order, the offsets in text of all the bytes that are in set. text has at most [MaxText] bytes. The
// result is in dst, whose capacity must exceed the length of text by a [Chunk]. All of that room may be written to.
func Places(dst []uint16, text []byte, set Set) []uint16 {
	dst = dst[:len(text)+Chunk]
	whole := len(text) &^ (Chunk - 1)
	n := places(dst, text[:whole], set)
	var last [1]Marks
	for _, m := range Bitmaps(last[:], text[whole:], set) {
		for found := m[0] | m[1] | m[2] | m[3]; found != 0; found &= found - 1 {
			dst[n] = uint16(whole + bits.TrailingZeros64(found))
			n++
		}
	}
	return dst[:n]
}

// SetBits returns, in order, the numbers of the bits that are set in bitmap, which has at most [MaxText] bits. The result is
// in dst, whose capacity must exceed the number of all the bits by a [Chunk]. All of that room may be written to.
func SetBits(dst []uint16, bitmap []uint64) []uint16 {
	dst = dst[:(len(bitmap)+1)*Chunk]
	return dst[:setBits(dst, bitmap)]
}

// portableBitmaps fills dst from as many chunks of text.
func portableBitmaps(dst []Marks, text []byte, set Set) {
	a, b, c, d := spread(set)
	for i := range dst {
		chunk := (*[Chunk]byte)(text[i*Chunk:])
		var notA, notB, notC, notD uint64
		for at := Chunk - 8; at >= 0; at -= 8 {
			word := binary.LittleEndian.Uint64(chunk[at:])
			notA, notB = notA<<8|gather(nonzero(word^a)), notB<<8|gather(nonzero(word^b))
			notC, notD = notC<<8|gather(nonzero(word^c)), notD<<8|gather(nonzero(word^d))
		}
		dst[i] = Marks{^notA, ^notB, ^notC, ^notD}
	}
}

// portablePlaces writes the places in text, which is whole chunks. It returns how many they are.
func portablePlaces(dst []uint16, text []byte, set Set) (n int) {
	a, b, c, d := spread(set)
	for base := 0; len(text) >= Chunk; text, base = text[Chunk:], base+Chunk {
		var others uint64
		for at := Chunk - 8; at >= 0; at -= 8 {
			word := binary.LittleEndian.Uint64(text[at:])
			others = others<<8 | gather(nonzero(word^a)&nonzero(word^b)&nonzero(word^c)&nonzero(word^d))
		}
		for found := ^others; found != 0; found &= found - 1 {
			dst[n] = uint16(base + bits.TrailingZeros64(found))
			n++
		}
	}
	return n
}

func portableSetBits(dst []uint16, bitmap []uint64) (n int) {
	for i, word := range bitmap {
		for ; word != 0; word &= word - 1 {
			dst[n] = uint16(i*Chunk + bits.TrailingZeros64(word))
			n++
		}
	}
	return n
}

// spread returns a word for each byte of set, with that byte in all eight places.
func spread(set Set) (a, b, c, d uint64) {
	return lex.Ones * uint64(set[0]), lex.Ones * uint64(set[1]), lex.Ones * uint64(set[2]), lex.Ones * uint64(set[3])
}

// nonzero sets the highest bit of each byte of word that is not zero. The other bits mean nothing.
func nonzero(word uint64) uint64 { return (word&^lex.Highs + ^uint64(lex.Highs)) | word }

// gather returns the highest bits of the bytes of word, as one byte.
func gather(word uint64) uint64 { return (word & lex.Highs) * 0x0002040810204081 >> 56 }
