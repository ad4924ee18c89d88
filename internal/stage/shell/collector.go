package shell

import (
	"bytes"
	"sync"

	"shellstreaming/internal/frame"
)

type block = [frame.PartSize]byte

var blocks = sync.Pool{New: func() any { return new(block) }}

// collector gathers output in a pile, by reads straight into its memory.
type collector struct {
	store *store
	block *block
	used  int
}

// room returns where the next bytes go.
func (c *collector) room() []byte {
	if c.block == nil {
		c.block, _ = blocks.Get().(*block)
	}
	return c.block[c.used:]
}

// filled takes n bytes that were put in room.
func (c *collector) filled(n int, to *pile) error {
	c.used += n
	if c.used < len(c.block) {
		return nil
	}
	// A chunk that ends with a line can be passed on without a copy.
	full, end := c.block, bytes.LastIndexByte(c.block[:], '\n')+1
	if end < len(full)/2 {
		end = len(full)
	}
	c.block, c.used = nil, 0
	c.used = copy(c.room(), full[end:])
	return c.give(full, end, to)
}

func (c *collector) give(b *block, n int, to *pile) error {
	text := textChunk(b[:n])
	text.free = func() { blocks.Put(b) }
	return to.addHeld(c.store, text)
}

// finish adds what is left to the pile.
func (c *collector) finish(to *pile) error {
	b, n := c.block, c.used
	c.used = 0
	switch {
	case n == 0:
		return nil
	case n < len(b)/4:
		return to.addHeld(c.store, textChunk(bytes.Clone(b[:n])))
	}
	c.block = nil
	return c.give(b, n, to)
}

// write copies text to the pile.
func (c *collector) write(text []byte, to *pile) error {
	for len(text) > 0 {
		n := copy(c.room(), text)
		if err := c.filled(n, to); err != nil {
			return err
		}
		text = text[n:]
	}
	return nil
}

// reset forgets the bytes that are not yet in a pile.
func (c *collector) reset() { c.used = 0 }
