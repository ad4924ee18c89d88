package vector

import (
	"bytes"
	"testing"
)

// checkPage holds the kernel that this processor runs, and the portable one, to a look at each byte.
func checkPage(t *testing.T, text []byte) {
	t.Helper()
	check := func(kernel string, p *Page, text []byte) {
		if !bytes.Equal(p.Text[:len(text)], text) {
			t.Fatalf("the %s kernel has not copied %q", kernel, text)
		}
		for at, c := range text {
			special, nonDigit := p.Specials.From(uint16(at))&1 == 1, p.NonDigits.From(uint16(at))&1 == 1
			if special != (c < ' ' || c == '"' || c == '\\') || nonDigit != (c < '0' || c > '9') {
				t.Fatalf("the %s kernel has marked byte %d of %q wrongly", kernel, at, text)
			}
		}
	}
	var native, portable Page
	native.Load(text)
	check("native", &native, text)
	text = text[:len(text)&^(Chunk-1)]
	portableLoadPage(&portable, 0, text)
	check("portable", &portable, text)
}

func FuzzPage(f *testing.F) {
	var all []byte
	for c := range 256 {
		all = append(all, byte(c))
	}
	f.Add(all)
	f.Add(bytes.Repeat(all[1:], 258))
	f.Fuzz(func(t *testing.T, text []byte) { checkPage(t, text[:min(len(text), MaxText)]) })
}

func TestAPageReadsOnlyItsText(t *testing.T) {
	for n := range 2*Chunk + 2 {
		text := fenced[byte](t, n)
		copy(text, bytes.Repeat([]byte(`{"a\n":90}`), n))
		checkPage(t, text)
	}
}
