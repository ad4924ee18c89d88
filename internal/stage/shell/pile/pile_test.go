package pile

import (
	"io"
	"testing"

	"shellstreaming/internal/frame"
)

func TestAPileOnDiskCanBeSliced(t *testing.T) {
	s := NewStore()
	s.used.Store(storeBudget)
	var p Pile
	defer p.Release()
	for _, text := range []string{"a\nb\nc\n", "d\ne\n"} {
		if err := p.AddHeld(s, Chunk{Recs: frame.Lines([]byte(text)), Size: len(text)}); err != nil {
			t.Fatal(err)
		}
	}
	got, err := io.ReadAll(&Reader{Chunks: p.Slice(1, 4)})
	if err != nil || string(got) != "b\nc\nd\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestACutChunkIsFreedWithTheLastOfItsPieces(t *testing.T) {
	for _, order := range [][]int{{0, 1, 2}, {2, 1, 0}, {1, 2, 0}, {0, 2, 1}} {
		freed := 0
		whole := Records(frame.Lines([]byte("a\nb\nc\n")))
		whole.Free = func() { freed++ }
		var p Pile
		p.Add(whole)
		pieces := []Pile{p.Cut(1, 100), p.Cut(1, 100), p.Cut(1, 100)}
		for _, i := range order {
			if freed > 0 {
				t.Fatalf("in the order %v, it was freed before piece %d", order, i)
			}
			pieces[i].Hollow()
			pieces[i].Release()
		}
		if freed != 1 {
			t.Errorf("in the order %v, it was freed %d times", order, freed)
		}
	}
}
