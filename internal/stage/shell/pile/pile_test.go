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
