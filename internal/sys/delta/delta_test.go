package delta

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// logStore stores a log as a head does.
type logStore struct {
	Encoder
	log []byte
}

// add returns the size of the piece.
func (k *logStore) add(text []byte) int {
	var piece bytes.Buffer
	at, _ := k.Encode(&piece, func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	})
	k.log = append(k.log[:at], piece.Bytes()...)
	return piece.Len()
}

func read(log []byte) ([]byte, error) {
	text, err := Open(io.NewSectionReader(bytes.NewReader(log), 0, int64(len(log))))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(text)
}

func lines(from, count int) (text []byte) {
	for i := range count {
		text = fmt.Appendf(text, "%d GET /index.html 200\n", from+i)
	}
	return text
}

func noise(size int, seed byte) []byte {
	text := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(text)
	return text
}

func TestEveryVersionComesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		k := &logStore{Encoder: Encoder{Grain: rapid.SampledFrom([]int{0, 64}).Draw(t, "grain")}}
		var text []byte
		for range rapid.IntRange(1, 20).Draw(t, "versions") {
			from := rapid.IntRange(0, len(text)).Draw(t, "from")
			to := rapid.IntRange(from, len(text)).Draw(t, "to")
			size := rapid.IntRange(0, 100_000).Draw(t, "size")
			switch rapid.IntRange(0, 7).Draw(t, "edit") {
			case 0:
				text = slices.Delete(text, from, to)
			case 1:
				text = slices.Concat(text[to:], text[from:to], text[:from])
			case 2:
				text = slices.Concat(text, text[from:min(to, from+size)])
			case 3:
				text = slices.Insert(text, from, make([]byte, size)...)
			case 4:
				text = slices.Insert(text, 0, []byte(magic)...)
			case 5:
				// A version that is given up must leave no trace.
				_, _ = k.Encode(io.Discard, func(w io.Writer) error {
					_, _ = w.Write(noise(size, 0))
					return io.ErrClosedPipe
				})
			default:
				text = slices.Insert(text, from, noise(size, byte(from))...)
			}
			k.add(text)
			if got, err := read(k.log); err != nil || !bytes.Equal(got, text) {
				t.Fatalf("%d bytes for %d, %v", len(got), len(text), err)
			}
		}
	})
}

func TestPiecesFollowWhatChanged(t *testing.T) {
	for name, text := range map[string][]byte{"lines": lines(0, 40_000), "noise": noise(1<<20, 1)} {
		var k logStore
		k.add(text)
		random, total := rand.New(rand.NewPCG(1, 1)), 0
		for i := range 100 {
			text = slices.Insert(text[10:], random.IntN(len(text)/2), lines(i, 1)...)
			text = append(text, lines(i, 1)...)
			total += k.add(text)
		}
		if total > 100*4000 {
			t.Errorf("%s: three small edits took %d bytes", name, total/100)
		}
		if size := k.add(text); size > 30 {
			t.Errorf("%s: no change took %d bytes", name, size)
		}
	}
}

func TestMonotonousTextFindsItsPlaceAgain(t *testing.T) {
	for _, width := range []int{10, 50, 300} {
		var k logStore
		var text []byte
		for i := 0; len(text) < 2<<20; i++ {
			text = fmt.Appendf(text, "%0*d\n", width, i)
		}
		k.add(text)
		for i := range 20 {
			text = slices.Insert(text, 100, noise(1+10*i, 1)...)
			if size := k.add(text); size > 20_000 {
				t.Fatalf("lines of %d: an insertion took %d bytes", width, size)
			}
		}
		if got, err := read(k.log); err != nil || !bytes.Equal(got, text) {
			t.Errorf("lines of %d: another text, or %v", width, err)
		}
	}
}

func TestLogStaysInProportion(t *testing.T) {
	var k logStore
	for i := range 50 {
		text := lines(i*500, 2000)
		k.add(text)
		if len(k.log) > (maxGrowth+1)*len(text) {
			t.Fatalf("a log of %d bytes for %d", len(k.log), len(text))
		}
	}
	text := lines(0, 2000)
	for range maxPieces + 1 {
		k.add(text)
	}
	if pieces := bytes.Count(k.log, []byte(magic)); pieces >= maxPieces {
		t.Errorf("%d pieces", pieces)
	}
}

func TestHugeTextIsCutMoreCoarsely(t *testing.T) {
	k := &logStore{Encoder: Encoder{Grain: 64}}
	text := noise(80*maxChunks, 2)
	var size int
	for i := range 3 {
		text[i<<20]++
		size = k.add(text)
		if got, err := read(k.log); err != nil || !bytes.Equal(got, text) || len(k.last.chunks) > maxChunks {
			t.Fatalf("version %d: %d chunks, %v", i, len(k.last.chunks), err)
		}
	}
	if size > 4000 {
		t.Errorf("one byte took %d", size)
	}
}

// sampleText is the last of the three versions in the sample.
func sampleText() []byte { return slices.Concat(lines(0, 40), lines(1000, 1), lines(40, 70)) }

func sample(t testing.TB) []byte {
	log, err := os.ReadFile("testdata/v1.log")
	if err != nil {
		t.Fatal(err)
	}
	return log
}

func TestVersion1Opens(t *testing.T) {
	if text, err := read(sample(t)); err != nil || !bytes.Equal(text, sampleText()) {
		t.Errorf("%q, %v", text, err)
	}
}

func TestDamageNeverGivesAnotherText(t *testing.T) {
	log := sample(t)
	for i := len(magic); i < len(log); i++ {
		changed := bytes.Clone(log)
		changed[i] ^= 1
		if text, err := read(changed); !errors.Is(err, ErrDamaged) && !bytes.Equal(text, sampleText()) {
			t.Errorf("damage at byte %d went unseen: %v", i, err)
		}
	}
	if _, err := read(log[bytes.LastIndex(log, []byte(magic)):]); !errors.Is(err, ErrDamaged) {
		t.Errorf("a piece with no log before it: %v", err)
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(sample(f))
	f.Add([]byte(magic + "\x04ab\x00sumsumsu" + magic + "\x05\x00\x03\x01\x00sumsumsu"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := read(data); err != nil && !errors.Is(err, ErrDamaged) {
			t.Error(err)
		}
		var k logStore
		k.add(data)
		if text, err := read(k.log); err != nil || !bytes.Equal(text, data) {
			t.Errorf("%q came back as %q, %v", data, text, err)
		}
	})
}

func BenchmarkEncode(b *testing.B) {
	for name, step := range map[string]int{"same": 0, "changed": 1} {
		b.Run(name, func(b *testing.B) {
			texts := [][]byte{lines(0, 200_000), lines(200_000, 200_000)}
			var e Encoder
			b.SetBytes(int64(len(texts[0])))
			for i := 0; b.Loop(); i += step {
				_, _ = e.Encode(io.Discard, func(w io.Writer) error {
					_, err := w.Write(texts[i%2])
					return err
				})
			}
		})
	}
}
