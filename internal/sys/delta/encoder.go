package delta

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"slices"
	"sort"

	"github.com/cespare/xxhash/v2"
)

const (
	// short is the size up to which a text is not worth comparing.
	short = 1 << 10
	// defaultGrain makes a change cost about a kilobyte.
	defaultGrain = 512
	// maxChunks bounds the memory for a text. A text with more chunks is cut more coarsely the next time.
	maxChunks = 1 << 18
	// A log starts anew when it has maxPieces, or is maxGrowth times the size of its last version.
	maxPieces = 4096
	maxGrowth = 3

	bufferSize = 64 << 10
)

// Encoder writes each version of a text as a piece of its log. The zero value starts a log.
type Encoder struct {
	// Grain, a power of two from 64 up, is the size of the stretches that are compared. A smaller
	// one than the default gives smaller pieces, and takes more time and memory.
	Grain int

	last outline
	// size is the size of the last version, and grain the grain with which it was cut.
	size  int64
	grain int
	// logged is the length of the log, and pieces the number of pieces in it.
	logged int64
	pieces int
	// These two are kept only to reuse their memory.
	spare   []chunk
	pending []byte
}

// Forget makes the next piece start a new log.
func (e *Encoder) Forget() { e.last = outline{} }

// Encode writes to dst the piece for the version that write gives. It returns how many bytes
// of the log come before the piece: all that there are so far, or 0 if the piece starts a new one.
// After an error, the log must be left as it was.
func (e *Encoder) Encode(dst io.Writer, write func(io.Writer) error) (at int64, err error) {
	p := &piece{dst: dst, last: &e.last, grain: e.grain, chunks: e.spare[:0], pending: e.pending[:0], sum: xxhash.New()}
	if len(e.last.chunks) == 0 || len(e.last.chunks) == maxChunks || e.pieces == maxPieces || e.logged > maxGrowth*e.size {
		p.last, p.grain = new(outline), cmp.Or(e.Grain, defaultGrain)
		for e.size/int64(p.grain) > maxChunks/2 {
			p.grain *= 2
		}
	}
	if err := write(p); err != nil {
		return 0, err
	}
	if err := p.finish(); err != nil {
		return 0, err
	}
	if !p.refers {
		e.logged, e.pieces = 0, 0
	}
	at = e.logged
	e.spare, e.pending = e.last.chunks, p.pending
	e.last, e.size, e.grain = outline{chunks: p.chunks}, p.size, p.grain
	e.logged, e.pieces = at+p.written, e.pieces+1
	return at, nil
}

// piece takes one version, and writes how it differs from the last.
type piece struct {
	dst io.Writer
	// out is made when the text turns out not to be short. It keeps its first error for Flush.
	out     *bufio.Writer
	written int64

	last  *outline
	grain int
	// expected is the index of the chunk of last that should come next if the text is unchanged, or -1.
	expected int
	// matched is where the latest match ended, in this version and in last. searches counts the searches since.
	matched  struct{ here, there int64 }
	searches int
	// refers says that the piece needs the log before it.
	refers bool
	// same is a stretch of last that has matched, and is yet to be written.
	same struct{ start, end int64 }

	// pending is the text that is yet to be cut into chunks. chunks, size and sum describe the text before it.
	pending []byte
	chunks  []chunk
	size    int64
	sum     *xxhash.Digest
}

func (p *piece) Write(text []byte) (int, error) {
	reach := 2 * longest * p.grain
	for part := range slices.Chunk(text, bufferSize) {
		p.pending = append(p.pending, part...)
		if len(p.pending) >= bufferSize+reach {
			p.compare(reach)
		}
	}
	return len(text), nil
}

// compare works through the pending text, until no more than leave bytes are left.
func (p *piece) compare(leave int) {
	if p.out == nil {
		p.out = bufio.NewWriterSize(p.dst, bufferSize)
		p.put([]byte(magic))
	}
	// The text from fresh to at is new, and yet to be written.
	fresh, at := 0, 0
	for len(p.pending)-at > leave {
		if len(p.chunks) == maxChunks {
			p.size += int64(len(p.pending) - at)
			at = len(p.pending)
			break
		}
		size, old := p.nextChunk(p.pending[at:])
		if old != nil {
			p.putFresh(p.pending[fresh:at])
			fresh = at + size
			if old.start != p.same.end {
				p.putSame()
				p.same.start = old.start
			}
			p.same.end = old.end
		}
		at += size
	}
	p.putFresh(p.pending[fresh:at])
	_, _ = p.sum.Write(p.pending[:at])
	p.pending = slices.Delete(p.pending, 0, at)
}

// nextChunk records the chunk that text starts with. It returns its size, and any equal chunk of the last version.
func (p *piece) nextChunk(text []byte) (size int, old *chunk) {
	i := p.expected
	var n digest
	// Most of a text is as it was, and to confirm that is much faster than to cut it again.
	// The final chunk of last is not tried, since it was cut by the end of the text and not by its bytes.
	if i >= 0 && i < len(p.last.chunks)-1 {
		size = min(len(text), int(p.last.chunks[i].end-p.last.chunks[i].start))
		n = digestOf(text[:size])
	}
	next := -1
	if size == 0 || n != p.last.chunks[i].digest {
		size, next = p.search(text)
		if next < 0 {
			size = cut(text, p.grain)
		}
		n = digestOf(text[:size])
		i = p.last.find(n)
	}
	p.chunks = append(p.chunks, chunk{n, p.size, p.size + int64(size)})
	p.size += int64(size)
	if i < 0 {
		p.expected = next
		return size, nil
	}
	p.expected, p.searches = i+1, 0
	p.matched.here, p.matched.there = p.size, p.last.chunks[i].end
	return size, &p.last.chunks[i]
}

// search tries each offset near the start of text for a chunk of the last version, and returns -1 if it has none.
// Repetitive text needs this search, since after an insertion its cuts never fall in their old places again.
// A search is slow, so each one that fails makes the next come eight times later.
func (p *piece) search(text []byte) (offset, found int) {
	reach, unmatched := longest*p.grain, p.size-p.matched.here
	if unmatched < int64(2*reach)<<(3*p.searches) {
		return 0, -1
	}
	p.searches++
	from := p.matched.there + unmatched + int64(reach/4)
	first := sort.Search(len(p.last.chunks), func(i int) bool { return p.last.chunks[i].end > from })
	for i := first; i < min(first+2, len(p.last.chunks)); i++ {
		c := p.last.chunks[i]
		size := int(c.end - c.start)
		for offset = 1; offset <= min(reach, len(text)-size); offset++ {
			if c.digest.mayMatch(text[offset : offset+size]) {
				return offset, i
			}
		}
	}
	return 0, -1
}

func (p *piece) put(data []byte) {
	_, _ = p.out.Write(data)
	p.written += int64(len(data))
}

func (p *piece) putNumber(n int64) { p.put(binary.AppendUvarint(p.out.AvailableBuffer(), uint64(n))) }

func (p *piece) putSame() {
	if size := p.same.end - p.same.start; size > 0 {
		p.putNumber(2*size + 1)
		p.putNumber(p.same.start)
		p.same.start, p.refers = p.same.end, true
	}
}

func (p *piece) putFresh(text []byte) {
	if len(text) > 0 {
		p.putSame()
		p.putNumber(2 * int64(len(text)))
		p.put(text)
	}
}

func (p *piece) finish() error {
	if p.out == nil && len(p.pending) <= short && !bytes.HasPrefix(p.pending, []byte(magic)) {
		_, err := p.dst.Write(p.pending)
		return err
	}
	p.compare(0)
	p.putSame()
	p.putNumber(0)
	p.put(binary.LittleEndian.AppendUint64(nil, p.sum.Sum64()))
	return p.out.Flush()
}
