package pile

import (
	"bytes"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/sys/shm"
)

// Collector gathers output for a pile. It lends out its memory, so that a read needs no copy. That is shared memory
// where it can be, so that passing the output on needs none either.
type Collector struct {
	Store *Store
	// block is nil between two answers.
	block *shm.Buffer
	used  int
}

// Room returns where the next bytes go.
func (c *Collector) Room() []byte {
	if c.block == nil {
		c.block = shm.Get(frame.PartSize)
	}
	return c.block.Bytes()[c.used:]
}

// Filled says that n bytes were written to Room. A block that is full goes to the pile.
func (c *Collector) Filled(n int, to *Pile) error {
	c.used += n
	if c.used < frame.PartSize {
		return nil
	}
	// A chunk that ends with a line can be passed on without a copy.
	full := c.block.Bytes()
	end := bytes.LastIndexByte(full, '\n') + 1
	if end < len(full)/2 {
		end = len(full)
	}
	text := c.take(end)
	if end < len(full) {
		c.used = copy(c.Room(), full[end:])
	}
	return to.AddHeld(c.Store, text)
}

// take returns the first n bytes as a chunk that owns the block.
func (c *Collector) take(n int) Chunk {
	text := Text(c.block.Bytes()[:n:n])
	text.Free = c.block.Release
	c.block, c.used = nil, 0
	return text
}

// Finish adds what is left to the pile.
func (c *Collector) Finish(to *Pile) error {
	defer c.Reset()
	switch {
	case c.used == 0:
		return nil
	case c.used < frame.PartSize/4: // the budget counts only the bytes in use
		return to.AddHeld(c.Store, Text(bytes.Clone(c.block.Bytes()[:c.used])))
	}
	return to.AddHeld(c.Store, c.take(c.used))
}

// Write copies text to the pile.
func (c *Collector) Write(text []byte, to *Pile) error {
	for len(text) > 0 {
		n := copy(c.Room(), text)
		if err := c.Filled(n, to); err != nil {
			return err
		}
		text = text[n:]
	}
	return nil
}

// Reset forgets the bytes that are not yet in a pile.
func (c *Collector) Reset() {
	c.block.Release()
	c.block, c.used = nil, 0
}
