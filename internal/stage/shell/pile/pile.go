// Package pile holds the records and answers that wait in ss-shell: in memory up to a budget, and on disk beyond it.
package pile

import (
	"encoding/binary"
	"io"
	"slices"
	"sync/atomic"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/sys/spill"
)

// storeBudget is how much of windows and answers is held in memory.
const storeBudget = 40 << 20

// Store accounts for the memory of all piles, and gives them room on disk.
type Store struct {
	used atomic.Int64
	disk *spill.Pool
}

// NewStore returns an empty Store.
func NewStore() *Store { return &Store{disk: spill.NewPool(0)} }

// Chunk is some records, or some of an answer's bytes, in memory or on disk.
type Chunk struct {
	// For a chunk on disk, Recs has only its Count. The file has Size bytes, and then the records' lengths, if any.
	Recs frame.Records
	file *spill.Buffer
	Size int
	// If stored is not 0, the file has that many records, and the chunk is the part of them that starts at skip.
	stored, skip int
	// Free gives the chunk's room back. It is nil if another chunk owns that.
	Free func()
	// owners counts the chunks that have been cut from the same room, once there are several.
	owners *atomic.Int32

	Provenance
}

// Provenance says where input came from: its batch, its format, and how many lines of the batch precede it.
type Provenance struct {
	Meta   *frame.Meta
	Format *record.Format
	Line   int
}

// LinesIn counts the lines of recs, which come from this input.
func (p *Provenance) LinesIn(recs frame.Records) int {
	if recs.Lens == nil {
		return recs.Count
	}
	return p.Format.CountLines(recs.Data)
}

// Records returns a chunk that holds recs in memory.
func Records(recs frame.Records) Chunk { return Chunk{Recs: recs, Size: len(recs.Data)} }

// Text returns a chunk of bytes that are not cut into records.
func Text(text []byte) Chunk { return Records(frame.Records{Data: text}) }

func (c *Chunk) release() {
	if c.Free != nil {
		c.Free()
	}
}

// share adds an owner of c's room, and returns its Free. The room is given back when all have freed it, in any order.
func (c *Chunk) share() func() {
	if c.owners == nil {
		whole, owners := Chunk{Free: c.Free}, new(atomic.Int32)
		owners.Store(1)
		c.owners, c.Free = owners, func() {
			if owners.Add(-1) == 0 {
				whole.release()
			}
		}
	}
	c.owners.Add(1)
	return c.Free
}

// Load returns the chunk's records. If they come from disk, they are valid until scratch is used again.
func (c *Chunk) Load(scratch *[]byte) (frame.Records, error) {
	if c.file == nil {
		return c.Recs, nil
	}
	*scratch = slices.Grow((*scratch)[:0], int(c.file.Len()))[:c.file.Len()]
	if _, err := c.file.ReadAt(*scratch, 0); err != nil {
		return frame.Records{}, err
	}
	recs := frame.Records{Data: (*scratch)[:c.Size], Count: max(c.Recs.Count, c.stored)}
	for lens := range slices.Chunk((*scratch)[c.Size:], 4) {
		recs.Lens = append(recs.Lens, binary.LittleEndian.Uint32(lens))
	}
	if c.stored > c.Recs.Count {
		recs = recs.Slice(c.skip, c.skip+c.Recs.Count)
	}
	return recs, nil
}

// Hold counts c against the budget, or moves it to disk if the budget is used up. Use the result in place of c.
func (s *Store) Hold(c Chunk) (Chunk, error) {
	size := int64(c.Size + 4*len(c.Recs.Lens) + 2*len(c.Recs.Offsets.Rows))
	if s.used.Add(size) <= storeBudget {
		inner := c
		c.Free = func() { s.used.Add(-size); inner.release() }
		return c, nil
	}
	s.used.Add(-size)
	defer c.release()
	file := s.disk.New()
	_, err := file.Write(c.Recs.Data)
	if err == nil && c.Recs.Lens != nil {
		lens, _ := binary.Append(nil, binary.LittleEndian, c.Recs.Lens)
		_, err = file.Write(lens)
	}
	return Chunk{Recs: frame.Records{Count: c.Recs.Count}, file: file, Size: c.Size, Free: file.Close, Provenance: c.Provenance}, err
}

// Pile is a sequence of chunks, with the count of their records and bytes.
type Pile struct {
	Chunks      []Chunk
	Count, Size int
}

// Add appends c.
func (p *Pile) Add(c Chunk) {
	p.Chunks, p.Count, p.Size = append(p.Chunks, c), p.Count+c.Recs.Count, p.Size+c.Size
}

// AddHeld appends c after passing it through s.Hold.
func (p *Pile) AddHeld(s *Store, c Chunk) error {
	c, err := s.Hold(c)
	p.Add(c)
	return err
}

// Release frees all the chunks, and empties the pile.
func (p *Pile) Release() {
	for i := range p.Chunks {
		p.Chunks[i].release()
	}
	*p = Pile{}
}

// Hollow frees all the chunks, but keeps their counts and provenance. They can no longer be loaded.
func (p *Pile) Hollow() {
	for i, c := range p.Chunks {
		c.release()
		p.Chunks[i] = Chunk{Provenance: c.Provenance}
	}
}

// Slice returns a view of records from to to-1.
func (p *Pile) Slice(from, to int) []Chunk {
	if from == 0 && to == p.Count {
		return p.Chunks
	}
	var view []Chunk
	for _, c := range p.Chunks {
		n := c.Recs.Count
		if from < n && to > 0 {
			c.Free = nil
			if first, end := max(from, 0), min(to, n); c.file != nil {
				c.stored, c.skip, c.Recs.Count = n, first, end-first
			} else if end-first < n {
				c.Recs = c.Recs.Slice(first, end)
				c.Size = len(c.Recs.Data)
			}
			view = append(view, c)
		}
		from, to = from-n, to-n
	}
	return view
}

// Cut removes the first n records, or as many as fit in size bytes but at least one, and returns them.
func (p *Pile) Cut(n, size int) (head Pile) {
	for len(p.Chunks) > 0 && head.Count < n && head.Size < size {
		c := p.Chunks[0]
		first, rest := c.Recs.CutSize(size - head.Size)
		if first.Count > n-head.Count {
			first, rest = c.Recs.Cut(n - head.Count)
		}
		if rest.Count > 0 {
			head.Add(Chunk{Recs: first, Size: len(first.Data), Free: c.share(), Provenance: c.Provenance})
			c.Recs, c.Size, c.Line = rest, len(rest.Data), c.Line+c.LinesIn(first)
			p.Chunks[0] = c
			break
		}
		head.Add(c)
		p.Chunks[0], p.Chunks = Chunk{}, p.Chunks[1:]
	}
	p.Count, p.Size = p.Count-head.Count, p.Size-head.Size
	return head
}

// Reader reads the bytes of its chunks in order. More chunks may be appended at any time.
type Reader struct {
	Chunks        []Chunk
	rest, scratch []byte
}

// Empty reports whether all has been read.
func (r *Reader) Empty() bool { return len(r.rest) == 0 && len(r.Chunks) == 0 }

// Peek returns the next bytes without copying them. It returns none only at the end.
func (r *Reader) Peek() ([]byte, error) {
	for len(r.rest) == 0 && len(r.Chunks) > 0 {
		recs, err := r.Chunks[0].Load(&r.scratch)
		if err != nil {
			return nil, err
		}
		r.rest, r.Chunks = recs.Data, r.Chunks[1:]
	}
	return r.rest, nil
}

// Skip passes over n of the bytes that Peek has returned.
func (r *Reader) Skip(n int) { r.rest = r.rest[n:] }

func (r *Reader) Read(p []byte) (int, error) {
	text, err := r.Peek()
	if err == nil && len(text) == 0 {
		err = io.EOF
	}
	n := copy(p, text)
	r.Skip(n)
	return n, err
}

// HoldAll counts the chunks that are in memory against the store's budget, and moves them to disk past that.
func (s *Store) HoldAll(p *Pile) (err error) {
	for i, c := range p.Chunks {
		if c.file != nil {
			continue
		}
		p.Chunks[i], err = s.Hold(c)
		if err != nil {
			return err
		}
	}
	return nil
}
