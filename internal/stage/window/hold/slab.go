package hold

import (
	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/sys/shm"
)

const (
	// leastForSlab is how many bytes a bag must have had to be worth a slab.
	leastForSlab = 8 << 10
	// mostInSlab bounds the stamps of very short records.
	mostInSlab = 32 << 10
)

// slab holds lines that have no key just as a batch does, with their offsets, in memory that the next stage can borrow.
// So they are copied only once, and a window is written with no work for each record.
type slab struct {
	buffer  *shm.Buffer
	records frame.Records
	stamps  []stamp
	format  int
}

// stamp is what an entry would say of a record.
type stamp struct {
	seq  uint64
	time int64
}

// slabCost is about the most memory that a slab takes.
const slabCost = shm.BlockSize + stampSize*mostInSlab

const stampSize = 16

// sizeInSlab is what records count for in the budget. It is less than they would as entries, so that slabs do not make a
// store spill. The room that slabs leave unused is bounded by their number.
func sizeInSlab(r *frame.Records) int { return len(r.Data) + stampSize*r.Count }

// begin gives an empty slab its memory. It leaves room in the block for the offsets of records that are like these.
func (s *slab) begin(like *frame.Records, format int) {
	text, offsets := int64(len(like.Data)), 2*int64(len(like.Offsets.Rows))
	s.buffer, s.format = shm.Get(int(min(frame.PartSize, shm.BlockSize*text/(text+offsets)))), format
	s.records.Data = s.buffer.Bytes()[:0]
}

// fits reports whether s has room for more, and for their offsets.
func (s *slab) fits(more *frame.Records, format int) bool {
	r := &s.records
	return format == s.format && r.Count+more.Count <= mostInSlab && len(r.Data)+len(more.Data) <= cap(r.Data) &&
		cap(r.Data)+2*(len(r.Offsets.Rows)+len(more.Offsets.Rows)) <= shm.BlockSize
}

func (s *slab) add(more frame.Records, run *engine.Run) {
	s.records.AppendAll(more)
	for i, t := range run.Times {
		s.stamps = append(s.stamps, stamp{run.Seq + uint64(i), t})
	}
}

// each calls do with each record. The record is valid only during the call.
func (s *slab) each(do func(*engine.Record) error) error {
	var e engine.Record
	for i, data := range s.records.All() {
		e = engine.Record{Seq: s.stamps[i].seq, Time: s.stamps[i].time, Format: s.format, Data: data}
		if err := do(&e); err != nil {
			return err
		}
	}
	return nil
}

// asEntries returns a function that passes the records of a slab to do as blocks of entries.
func asEntries(do func(block []byte) error) func(*slab) error {
	return func(s *slab) error {
		block := make([]byte, 0, blockSize)
		err := s.each(func(e *engine.Record) (err error) {
			if len(block) > 0 && len(block)+entryRoom(e) > blockSize {
				block, err = block[:0], do(block)
			}
			block = AppendEntry(block, e)
			return err
		})
		if err != nil {
			return err
		}
		return do(block)
	}
}

// addLines copies the records of a run into a slab of b, if they are whole lines and that is worthwhile. It reports whether
// it has done so.
func (s *Store) addLines(b *Bag, run *engine.Run) bool {
	m, lines := &b.blocks, run.Rows.Slice(run.First, run.First+len(run.Times)).Records()
	// What goes to disk must become entries, so a bag that has had to spill gets no more slabs.
	if b.spilled.round != 0 || s.used > s.budget || m.full == nil && len(m.tail) < leastForSlab {
		return false
	}
	if !s.Formats[run.Format].EndsWithNewline() || lines.Lens != nil || lines.Data[len(lines.Data)-1] != '\n' {
		return false
	}
	var to *slab
	if len(m.tail) == 0 {
		to = m.closed()[len(m.closed())-1].slab
	}
	if to == nil || !to.fits(&lines, run.Format) {
		if (s.slabs+1)*slabCost > s.budget*3/4 || len(lines.Data)+2*len(lines.Offsets.Rows) > frame.PartSize/2 {
			return false
		}
		to = s.newSlab(m)
		to.begin(&lines, run.Format)
	}
	to.add(lines, run)
	s.used += sizeInSlab(&lines)
	b.admit(run.Seq, run.Format)
	b.endSeq += uint64(lines.Count - 1)
	return true
}

// newSlab adds an empty slab to the end of m.
func (s *Store) newSlab(m *blocks) *slab {
	added := &slab{}
	if n := len(s.spareSlabs); n > 0 {
		added, s.spareSlabs = s.spareSlabs[n-1], s.spareSlabs[:n-1]
	}
	m.closeTail()
	m.push(block{slab: added})
	s.slabs++
	return added
}

// recycleSlab lets go of a slab's buffer, which the next stage may still be reading, and keeps the rest for another slab.
func (s *Store) recycleSlab(old *slab) {
	const mostSpare = 4
	old.buffer.Release()
	s.slabs--
	if len(s.spareSlabs) < mostSpare {
		old.records.Reset()
		old.buffer, old.records.Data, old.stamps = nil, nil, old.stamps[:0]
		s.spareSlabs = append(s.spareSlabs, old)
	}
}
