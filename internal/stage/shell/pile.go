package shell

import (
	"encoding/binary"
	"slices"
	"sync/atomic"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/sys/spill"
)

// storeBudget is how much of windows and answers is held in memory.
const storeBudget = 40 << 20

// store is the room that all piles share.
type store struct {
	used atomic.Int64
	disk *spill.Pool
}

func newStore() *store { return &store{disk: spill.NewPool(0)} }

// chunk is some records, or some of an answer's bytes, in memory or on disk.
type chunk struct {
	// On disk, recs has only its Count, and file has size bytes and then any lengths.
	recs frame.Records
	file *spill.Buffer
	size int
	// stored, if not 0, is how many records file has, of which the chunk is only those from skip on.
	stored, skip int
	// free gives the chunk's room back. It is nil if another chunk owns that.
	free func()

	provenance
}

// provenance says where input came from: its batch, and how many lines of that precede it.
type provenance struct {
	meta   *frame.Meta
	format *record.Format
	line   int
}

// linesIn counts the lines of some of its records.
func (p *provenance) linesIn(recs frame.Records) int {
	if recs.Lens == nil {
		return recs.Count
	}
	return p.format.CountLines(recs.Data)
}

// recordChunk returns a chunk that holds recs in memory.
func recordChunk(recs frame.Records) chunk { return chunk{recs: recs, size: len(recs.Data)} }

// textChunk returns a chunk of bytes that are not cut into records.
func textChunk(text []byte) chunk { return recordChunk(frame.Records{Data: text}) }

func (c *chunk) release() {
	if c.free != nil {
		c.free()
	}
}

// load returns the chunk's records. Those from disk last until scratch is used again.
func (c *chunk) load(scratch *[]byte) (frame.Records, error) {
	if c.file == nil {
		return c.recs, nil
	}
	*scratch = slices.Grow((*scratch)[:0], int(c.file.Len()))[:c.file.Len()]
	if _, err := c.file.ReadAt(*scratch, 0); err != nil {
		return frame.Records{}, err
	}
	recs := frame.Records{Data: (*scratch)[:c.size], Count: max(c.recs.Count, c.stored)}
	for lens := range slices.Chunk((*scratch)[c.size:], 4) {
		recs.Lens = append(recs.Lens, binary.LittleEndian.Uint32(lens))
	}
	if c.stored > c.recs.Count {
		recs = recs.Slice(c.skip, c.skip+c.recs.Count)
	}
	return recs, nil
}

// split parts a chunk in memory between head and tail, which are its records. The tail, freed last, owns the memory.
func (c chunk) split(head, tail frame.Records) (chunk, chunk) {
	first := chunk{recs: head, size: len(head.Data), provenance: c.provenance}
	c.recs, c.size, c.line = tail, len(tail.Data), c.line+c.linesIn(head)
	return first, c
}

// hold returns c, counted against the budget; past that, on disk.
func (s *store) hold(c chunk) (chunk, error) {
	size := int64(c.size + 4*len(c.recs.Lens))
	if s.used.Add(size) <= storeBudget {
		inner := c
		c.free = func() { s.used.Add(-size); inner.release() }
		return c, nil
	}
	s.used.Add(-size)
	defer c.release()
	file := s.disk.New()
	_, err := file.Write(c.recs.Data)
	if err == nil && c.recs.Lens != nil {
		lens, _ := binary.Append(nil, binary.LittleEndian, c.recs.Lens)
		_, err = file.Write(lens)
	}
	return chunk{recs: frame.Records{Count: c.recs.Count}, file: file, size: c.size, free: file.Close, provenance: c.provenance}, err
}

// pile is chunks in order.
type pile struct {
	chunks      []chunk
	count, size int
}

func (p *pile) add(c chunk) {
	p.chunks, p.count, p.size = append(p.chunks, c), p.count+c.recs.Count, p.size+c.size
}

// addHeld adds c by way of s.
func (p *pile) addHeld(s *store, c chunk) error {
	c, err := s.hold(c)
	p.add(c)
	return err
}

func (p *pile) release() {
	for i := range p.chunks {
		p.chunks[i].release()
	}
	*p = pile{}
}

// slice returns a view of records from to to-1.
func (p *pile) slice(from, to int) []chunk {
	if from == 0 && to == p.count {
		return p.chunks
	}
	var view []chunk
	for _, c := range p.chunks {
		n := c.recs.Count
		if from < n && to > 0 {
			c.free = nil
			if first, end := max(from, 0), min(to, n); c.file != nil {
				c.stored, c.skip, c.recs.Count = n, first, end-first
			} else if end-first < n {
				c.recs = c.recs.Slice(first, end)
				c.size = len(c.recs.Data)
			}
			view = append(view, c)
		}
		from, to = from-n, to-n
	}
	return view
}

// cut removes the first n records, or as many as fit in size bytes but at least one, and returns them.
func (p *pile) cut(n, size int) (head pile) {
	for len(p.chunks) > 0 && head.count < n && head.size < size {
		c := p.chunks[0]
		first, rest := c.recs.CutSize(size - head.size)
		if first.Count > n-head.count {
			first, rest = c.recs.Cut(n - head.count)
		}
		if rest.Count > 0 {
			c, p.chunks[0] = c.split(first, rest)
			head.add(c)
			break
		}
		head.add(c)
		p.chunks[0], p.chunks = chunk{}, p.chunks[1:]
	}
	p.count, p.size = p.count-head.count, p.size-head.size
	return head
}
