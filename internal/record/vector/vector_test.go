package vector

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// checkKernels holds the kernels that this processor runs, and the portable ones, to a look at each byte.
func checkKernels(t *testing.T, text []byte, set Set) {
	t.Helper()
	wantMarks := make([]Marks, (len(text)+Chunk-1)/Chunk)
	var wantPlaces []uint16
	for at, c := range text {
		for i := range set {
			if c == set[i] {
				wantMarks[at/Chunk][i] |= 1 << (at % Chunk)
			}
		}
		if slices.Contains(set[:], c) {
			wantPlaces = append(wantPlaces, uint16(at))
		}
	}
	marks := fenced[Marks](t, len(wantMarks))
	if got := Bitmaps(marks, text, set); !slices.Equal(got, wantMarks) {
		t.Fatalf("the bitmaps of %q in %q are %x, not %x", set, text, got, wantMarks)
	}
	list := fenced[uint16](t, len(text)+Chunk)
	if got := Places(list, text, set); !slices.Equal(got, wantPlaces) {
		t.Fatalf("the places of %q in %q are %d, not %d", set, text, got, wantPlaces)
	}

	bitmap, numbers := fenced[uint64](t, len(marks)), fenced[uint16](t, (len(marks)+1)*Chunk)
	for i, m := range marks {
		bitmap[i] = m[0] | m[1] | m[2] | m[3]
	}
	if got := SetBits(numbers, bitmap); !slices.Equal(got, wantPlaces) {
		t.Fatalf("the bits of %x are %d, not %d", bitmap, got, wantPlaces)
	}
	if n := portableSetBits(numbers, bitmap); !slices.Equal(numbers[:n], wantPlaces) {
		t.Fatalf("the portable bits of %x are %d, not %d", bitmap, numbers[:n], wantPlaces)
	}

	whole := len(text) / Chunk
	clear(marks)
	portableBitmaps(marks[:whole], text, set)
	if !slices.Equal(marks[:whole], wantMarks[:whole]) {
		t.Fatalf("the portable bitmaps of %q in %q are %x, not %x", set, text, marks, wantMarks)
	}
	wantPlaces = slices.DeleteFunc(wantPlaces, func(at uint16) bool { return int(at) >= whole*Chunk })
	if n := portablePlaces(list, text[:whole*Chunk], set); !slices.Equal(list[:n], wantPlaces) {
		t.Fatalf("the portable places of %q in %q are %d, not %d", set, text, list[:n], wantPlaces)
	}
}

// checkRows holds [Rows] to its portable twin, where rows has room for so many offsets.
func checkRows(t *testing.T, text []byte, each, room int) {
	t.Helper()
	found := Places(make([]uint16, len(text)+Chunk), text, Set{',', '\n', '\n', '\n'})
	list, got, want := fenced[uint16](t, len(found)), fenced[uint16](t, room), make([]uint16, room)
	copy(list, found)
	count, size := Rows(got, list, each, text)
	wantCount, wantSize := portableRows(want, list, each, text, 0)
	if used := count * (1 + each); count != wantCount || size != wantSize || !slices.Equal(got[:used], want[:used]) {
		t.Fatalf("%q gives %d rows of %d bytes, %d, and not %d of %d, %d", text, count, size, got, wantCount, wantSize, want)
	}
}

func FuzzRows(f *testing.F) {
	f.Add([]byte(strings.Repeat("a,b,c\r\n,,\n", 9)+"a,b\n"), uint8(2), uint8(200))
	f.Add([]byte(strings.Repeat("\n\r\na\n", 9)), uint8(0), uint8(41))
	f.Fuzz(func(t *testing.T, text []byte, separators, room uint8) {
		checkRows(t, text[:min(len(text), MaxText-1)], int(separators)+1, int(room))
	})
}

func FuzzKernels(f *testing.F) {
	f.Add([]byte(strings.Repeat("15,ann,\"late, by card\"\r\n", 9)), byte(','), byte('"'), byte('\n'), byte('\r'))
	f.Add(bytes.Repeat([]byte{0}, MaxText-1), byte(0), byte(0), byte(0x80), byte(1))
	f.Add(bytes.Repeat([]byte{0x80, 0xff, 0x7f, 0, 1}, 40), byte(0x80), byte(0xff), byte(0x7f), byte(0))
	f.Fuzz(func(t *testing.T, text []byte, a, b, c, d byte) {
		checkKernels(t, text[:min(len(text), MaxText)], Set{a, b, c, d})
	})
}

func TestKernelsStayInsideTheirMemory(t *testing.T) {
	for n := range 3*Chunk + 2 {
		text := fenced[byte](t, n)
		checkKernels(t, text, Set{0, 1, 2, 3})
		copy(text, strings.Repeat("ab,\"c\"\n", n))
		checkKernels(t, text, Set{',', '"', '\n', '\n'})
		for _, each := range []int{1, 8, 9} {
			copy(text, strings.Repeat(strings.Repeat(",", each-1)+"\n", n))
			checkRows(t, text, each, n)
			checkRows(t, text, each, 3*n)
		}
	}
}

// fenced returns n zero items that end where an unreadable page begins, so that any access past them is a fault.
func fenced[T any](t *testing.T, n int) []T {
	t.Helper()
	var item T
	size, page := n*int(unsafe.Sizeof(item)), os.Getpagesize()
	fence := (size/page + 1) * page
	memory, err := unix.Mmap(-1, 0, fence+page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(memory) })
	if err := unix.Mprotect(memory[fence:], unix.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&memory[fence-size])), n)
}

func BenchmarkKernels(b *testing.B) {
	text := []byte(strings.Repeat("1048576,customer-61836,BR,246.43,\n", 480))[:255*Chunk]
	set := Set{',', '"', '\n', '\r'}
	marks, list := make([]Marks, len(text)/Chunk), make([]uint16, len(text)+Chunk)
	run := func(name string, kernel func()) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				kernel()
			}
		})
	}
	run("bitmaps", func() { Bitmaps(marks, text, set) })
	run("places", func() { Places(list, text, set) })
	run("portable bitmaps", func() { portableBitmaps(marks, text, set) })
	run("portable places", func() { portablePlaces(list, text, set) })
}
