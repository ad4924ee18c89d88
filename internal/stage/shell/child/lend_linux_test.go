package child

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"golang.org/x/sys/unix"
)

// Each pipe stands for a command that has not read its input yet, while the lender goes on through several pages.
func TestLentBytesNeverChange(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	var l lender
	defer l.close()
	text := make([]byte, 100<<10)
	held, total := map[int][]byte{}, 0
	for total < 3*hugePage {
		r, w, err := newPipe()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { closeFD(&r) })
		// The later offers find the pipe full, and are taken only in part.
		for range 4 {
			offer := text[:1+random.IntN(len(text))]
			_, _ = source.Read(offer)
			held[r] = append(held[r], offer[:l.lend(w, offer)]...)
		}
		closeFD(&w)
		if !l.gaveUp.IsZero() {
			t.Skip("the system has no cheap huge pages")
		}
		total += len(held[r])
	}
	l.close()
	for r, want := range held {
		got := make([]byte, len(want)+1)
		if n, err := unix.Read(r, got); err != nil || !bytes.Equal(got[:n], want) {
			t.Fatalf("read %d bytes that are not the %d that were lent: %v", n, len(want), err)
		}
	}
}
