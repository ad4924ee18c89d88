// Package delta turns the versions of a large text, such as the notes of one stage,
// into a log that grows by what has changed.
//
// Whoever stores the log only has to append pieces to it, or to replace it. The log of a short text is the text
// itself. Any other log is a series of pieces, each of which describes one whole version:
//
//	0x89 'S' 'S' 'D' 1
//	any number of
//	    2n, and n bytes   those bytes
//	    2n+1, offset      the n bytes at that offset in the version before
//	0, and the xxhash64 of the version, in eight bytes, little-endian
//
// The other numbers are unsigned varints.
package delta

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"sort"

	"github.com/cespare/xxhash/v2"
)

const magic = "\x89SSD\x01"

// ErrDamaged says that a log is not as an Encoder wrote it.
var ErrDamaged = errors.New("damaged, or lacks a piece")

// extent says that a version has, from start on, the size bytes at offset in the log.
type extent struct{ start, size, offset int64 }

// version is a text that lies scattered over a log.
type version struct {
	log     io.ReaderAt
	extents []extent
	size    int64
}

// Open returns the last version in a log, having checked its sum. It reads from log, and holds no text in memory.
func Open(log *io.SectionReader) (*io.SectionReader, error) {
	head := make([]byte, len(magic))
	if _, err := log.ReadAt(head, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if string(head) != magic {
		return log, nil
	}
	p := parser{from: bufio.NewReader(io.NewSectionReader(log, 0, log.Size()))}
	last, next := &version{log: log}, &version{log: log}
	var want uint64
	for p.offset < log.Size() && p.err == nil {
		want = p.piece(last, next)
		last, next = next, last
	}
	if errors.Is(p.err, io.EOF) || errors.Is(p.err, io.ErrUnexpectedEOF) {
		return nil, ErrDamaged
	} else if p.err != nil {
		return nil, p.err
	}
	sum := xxhash.New()
	if _, err := io.Copy(sum, io.NewSectionReader(last, 0, last.size)); err != nil {
		return nil, err
	}
	if sum.Sum64() != want {
		return nil, ErrDamaged
	}
	return io.NewSectionReader(last, 0, last.size), nil
}

// parser reads the pieces of a log. It keeps the first error.
type parser struct {
	from   *bufio.Reader
	offset int64
	err    error
}

// piece reads one piece, which turns last into next, and returns the checksum that next should have.
func (p *parser) piece(last, next *version) (sum uint64) {
	next.extents, next.size = next.extents[:0], 0
	p.check(string(p.bytes(len(magic))) == magic)
	for op := p.number(); op > 0 && p.err == nil; op = p.number() {
		size := op / 2
		if op%2 == 0 {
			next.add(p.offset, size)
			p.skip(size)
			continue
		}
		start := p.number()
		p.check(size <= last.size-start)
		if p.err == nil {
			for offset, run := range last.runs(start, size) {
				next.add(offset, run)
			}
		}
		// Without this limit, a small log could ask for any amount of memory.
		p.check(len(next.extents) <= maxChunks)
	}
	return binary.LittleEndian.Uint64(p.bytes(8))
}

func (p *parser) check(ok bool) {
	if !ok && p.err == nil {
		p.err = ErrDamaged
	}
}

func (p *parser) number() int64 {
	if p.err != nil {
		return 0
	}
	ahead, err := p.from.Peek(binary.MaxVarintLen64)
	if !errors.Is(err, io.EOF) {
		p.err = err
	}
	n, size := binary.Uvarint(ahead)
	p.check(size > 0 && n < 1<<62)
	p.skip(int64(size))
	return int64(n)
}

func (p *parser) bytes(size int) []byte {
	data := make([]byte, size)
	if p.err == nil {
		_, p.err = io.ReadFull(p.from, data)
		p.offset += int64(size)
	}
	return data
}

func (p *parser) skip(size int64) {
	if p.err == nil {
		_, p.err = p.from.Discard(int(size))
		p.offset += size
	}
}

func (v *version) add(offset, size int64) {
	v.extents = append(v.extents, extent{v.size, size, offset})
	v.size += size
}

// runs yields the offset and the size of each stretch of the log that holds some of these bytes of v.
func (v *version) runs(start, size int64) iter.Seq2[int64, int64] {
	return func(yield func(offset, run int64) bool) {
		i := sort.Search(len(v.extents), func(i int) bool { return v.extents[i].start > start }) - 1
		for ; size > 0; i++ {
			e := v.extents[i]
			skip := start - e.start
			run := min(size, e.size-skip)
			if !yield(e.offset+skip, run) {
				return
			}
			start, size = start+run, size-run
		}
	}
}

// ReadAt is only called by a SectionReader, which keeps within the size.
func (v *version) ReadAt(p []byte, start int64) (n int, err error) {
	for offset, run := range v.runs(start, int64(len(p))) {
		if got, err := v.log.ReadAt(p[n:n+int(run)], offset); got < int(run) {
			return n + got, err
		}
		n += int(run)
	}
	return n, nil
}
