package vector

import (
	"encoding/binary"

	"shellstreaming/internal/record/lex"
)

// Page is a copy of some JSON, with bitmaps that tell where its tokens can end. Its arrays reach well past any place that
// fits in 16 bits, so whole words can be read at such a place with no check of bounds. What lies past the text is stale.
type Page struct {
	Text [MaxText + Chunk]byte
	// Specials marks what cannot be in a string as it is: quotes, backslashes and control characters.
	Specials Bitmap
	// NonDigits marks all but the digits.
	NonDigits Bitmap
}

// Bitmap has a bit for each byte of a [Page]. The lowest bit of its first byte stands for the first.
type Bitmap [(MaxText + Chunk) / 8]byte

// Reach is how many bits [Bitmap.From] gives at least.
const Reach = 56

// From returns the bits from a place on. Those beyond [Reach] may be 0 although they are set.
func (b *Bitmap) From(at uint16) uint64 {
	return binary.LittleEndian.Uint64(b[at/8:]) >> (at % 8)
}

// Load fills p from text, which has at most [MaxText] bytes.
func (p *Page) Load(text []byte) {
	whole := len(text) &^ (Chunk - 1)
	loadPage(p, 0, text[:whole])
	if whole < len(text) {
		var last [Chunk]byte
		copy(last[:], text[whole:])
		loadPage(p, whole, last[:])
	}
}

// portableLoadPage puts text, which is whole chunks, into p at the start of a chunk.
func portableLoadPage(p *Page, at int, text []byte) {
	copy(p.Text[at:], text)
	for i := at / 8; len(text) >= 8; i, text = i+1, text[8:] {
		word := binary.LittleEndian.Uint64(text)
		// XOR with 2 makes the quote a space, and leaves control characters below it.
		plain := atLeast(word^lex.Ones*2, ' '+1) & nonzero(word^lex.Ones*'\\')
		p.Specials[i], p.NonDigits[i] = byte(gather(^plain)), byte(gather(atLeast(word^lex.Ones*'0', 10)))
	}
}

// atLeast sets the highest bit of each byte of word that is n or more. The other bits mean nothing.
func atLeast(word, n uint64) uint64 { return (word&^lex.Highs + lex.Ones*(0x80-n)) | word }
