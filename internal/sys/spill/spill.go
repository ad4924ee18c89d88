// Package spill holds bytes in memory up to a budget, and beyond it in an unlinked temporary file.
package spill

import (
	"fmt"
	"io"
	"os"
	"sort"
	"sync"
)

// Pool is a memory budget and a file that many Buffers share. It is safe for concurrent use.
type Pool struct {
	mu     sync.Mutex
	budget int64 // memory that is still free
	file   *os.File
	end    int64 // where the next bytes go in file
	live   int64 // bytes of file that are in use
}

// NewPool returns a pool that keeps up to budget bytes in memory.
func NewPool(budget int64) *Pool { return &Pool{budget: budget} }

// New returns an empty buffer. Close it.
func (p *Pool) New() *Buffer { return &Buffer{pool: p} }

// TempFile returns an open file with no name, in $TMPDIR.
func TempFile() (*os.File, error) {
	f, err := os.CreateTemp("", "shellstreaming-")
	if err != nil {
		return nil, explain(err)
	}
	return f, os.Remove(f.Name())
}

func explain(err error) error {
	return fmt.Errorf("cannot spill to a temporary file: %w; set TMPDIR to a folder with room", err)
}

// reserve finds room for n bytes: in memory, or else at an offset in the file.
func (p *Pool) reserve(n int64) (file *os.File, offset int64, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if n <= p.budget {
		p.budget -= n
		return nil, 0, nil
	}
	if p.file == nil {
		p.file, err = TempFile()
		if err != nil {
			return nil, 0, err
		}
	}
	p.end += n
	p.live += n
	return p.file, p.end - n, nil
}

func (p *Pool) free(chunks []chunk) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range chunks {
		if c.file == nil {
			p.budget += c.size
			continue
		}
		p.live -= c.size
		if p.live > 0 {
			punch(c.file, c.offset, c.size)
		} else {
			_ = p.file.Close()
			p.file, p.end = nil, 0
		}
	}
}

// chunk is the size bytes of a Buffer that begin at start. They are in data, or else in file at offset.
type chunk struct {
	start, size int64
	data        []byte
	file        *os.File
	offset      int64
}

// Buffer is bytes that are written in order, and then read at will.
// Reads may run concurrently with each other, but not with Write, Overwrite or Close.
type Buffer struct {
	pool   *Pool
	chunks []chunk
	size   int64
}

// Len is the number of bytes written.
func (b *Buffer) Len() int64 { return b.size }

// Write appends p. Each call past the budget is a system call: write in large pieces.
func (b *Buffer) Write(p []byte) (int, error) {
	const smallChunk = 64 << 10
	if len(p) == 0 {
		return 0, nil
	}
	c := chunk{start: b.size, size: int64(len(p))}
	var err error
	c.file, c.offset, err = b.pool.reserve(c.size)
	if err != nil {
		return 0, err
	}
	if c.file != nil {
		if _, err := c.file.WriteAt(p, c.offset); err != nil {
			b.pool.free([]chunk{c})
			return 0, explain(err)
		}
	}
	b.size += c.size
	if n := len(b.chunks); n > 0 && b.chunks[n-1].file == c.file {
		last := &b.chunks[n-1]
		if c.file == nil && last.size+c.size <= smallChunk {
			last.data, last.size = append(last.data, p...), last.size+c.size
			return len(p), nil
		}
		if c.file != nil && last.offset+last.size == c.offset {
			last.size += c.size
			return len(p), nil
		}
	}
	if c.file == nil {
		c.data = append(c.data, p...)
	}
	b.chunks = append(b.chunks, c)
	return len(p), nil
}

// ReadAt implements io.ReaderAt.
func (b *Buffer) ReadAt(p []byte, at int64) (n int, err error) {
	for n < len(p) && at+int64(n) < b.size {
		c := b.rest(at + int64(n))
		dst := p[n : n+int(min(int64(len(p)-n), c.size))]
		if c.file == nil {
			copy(dst, c.data)
		} else if _, err := c.file.ReadAt(dst, c.offset); err != nil {
			return n, fmt.Errorf("cannot read a temporary file back: %w", err)
		}
		n += len(dst)
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// Overwrite replaces the bytes from at on with p. All of them must have been written before.
func (b *Buffer) Overwrite(p []byte, at int64) error {
	for len(p) > 0 {
		c := b.rest(at)
		n := min(int64(len(p)), c.size)
		if c.file == nil {
			copy(c.data, p[:n])
		} else if _, err := c.file.WriteAt(p[:n], c.offset); err != nil {
			return explain(err)
		}
		p, at = p[n:], at+n
	}
	return nil
}

// rest returns the part of a chunk that begins with the byte at the given place.
func (b *Buffer) rest(at int64) chunk {
	c := b.chunks[sort.Search(len(b.chunks), func(i int) bool { return b.chunks[i].start+b.chunks[i].size > at })]
	skip := at - c.start
	if c.file == nil {
		c.data = c.data[skip:]
	}
	c.start, c.size, c.offset = at, c.size-skip, c.offset+skip
	return c
}

// Reader returns a reader of all that has been written.
func (b *Buffer) Reader() *io.SectionReader { return io.NewSectionReader(b, 0, b.size) }

// Close gives the buffer's room back, and leaves it empty.
func (b *Buffer) Close() {
	b.pool.free(b.chunks)
	b.chunks, b.size = nil, 0
}
