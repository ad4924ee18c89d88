package hold

import (
	"bufio"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/stage/window/eventtime"
	"shellstreaming/internal/sys/spill"
)

const (
	blockSize = 64 << 10
	// fewBags is how many bags may each start with a whole block. Further ones start small.
	fewBags = 64
	// severalFormats stands for the format of a bag whose entries differ in format.
	severalFormats = -1
)

// Bag holds the entries of one pane in the order in which they were added: the older ones on disk, the
// rest in memory. There may be very many bags, so the struct stays small however much it holds.
type Bag struct {
	spilled link
	blocks

	// endSeq is 1 more than the Seq of the last record, or 0 if the bag is empty.
	firstSeq, endSeq uint64
	// place is 1 more than its index in Store.resident, or 0 if it has no blocks in memory.
	place  int32
	format int16
	// chained says that it has several blocks on disk.
	chained bool
	// shuffled says that the entries are not in the order of arrival.
	shuffled bool
}

// blocks is the part of a bag that is in memory. tail is a block of entries that is still being filled.
type blocks struct {
	tail []byte
	full *[]block // is a pointer since most bags have none
}

// block holds either whole entries or a slab.
type block struct {
	entries []byte
	slab    *slab
}

// link locates a block on disk, where each block is preceded by the link to the bag's previous block.
type link struct {
	round, size uint32 // rounds count from 1
	offset      int64
}

const linkSize = 16

// round holds the blocks that were spilled together. Its disk space is given back when no block is live.
type round struct {
	data *spill.Buffer
	live int
}

// Store keeps all bags within one memory budget. It implements engine.Backlog.
type Store struct {
	Formats Formats
	// OpenWindows, if set, lets very many bags have the memory that further windows would take.
	OpenWindows *atomic.Int64
	// A window can close in the middle of a replay, so each of the two has its own sorter.
	sorter, replaySorter Sorter
	// upgrade, if set, is applied to each entry that is loaded from a note.
	upgrade func(*engine.Record)

	budget, used int
	resident     []*Bag
	spares       spares
	spareSlabs   []*slab
	slabs        int // counts those in use

	disk      *spill.Pool
	rounds    map[uint32]*round
	lastRound uint32

	// These cache the last result of chain, since a bag is usually freed right after it is read.
	walked  link
	chained []diskBlock
	small   []byte // the data of the small ones
	block   []byte
	// entry is the one that is being read.
	entry engine.Record
}

// NewStore returns a store that keeps budget bytes of records in memory, and sortBudget more while it sorts.
func NewStore(budget, sortBudget int) *Store {
	disk := spill.NewPool(0)
	return &Store{
		budget: budget, disk: disk, rounds: map[uint32]*round{},
		sorter: Sorter{budget: sortBudget, disk: disk}, replaySorter: Sorter{budget: sortBudget / 2, disk: disk},
	}
}

// NewSorter returns a sorter that keeps budget bytes in memory, and the rest in the store's file.
func (s *Store) NewSorter(budget int) *Sorter { return &Sorter{budget: budget, disk: s.disk} }

// Empty reports whether the store has no entry, in memory or on disk.
func (s *Store) Empty() bool { return s.used == 0 && len(s.rounds) == 0 }

// Add copies e into b.
func (s *Store) Add(b *Bag, e *engine.Record) error {
	if room := entryRoom(e); cap(b.tail)-len(b.tail) < room {
		if s.used > s.limit() {
			if err := s.freeMemory(); err != nil {
				return err
			}
		}
		s.grow(b, room)
	}
	b.tail = AppendEntry(b.tail, e)
	b.admit(e.Seq, e.Format)
	return nil
}

// limit returns the memory that the bags may take now. A small bag costs a system call to read back, so it is worth
// far more memory than the same bytes of a large one.
func (s *Store) limit() int {
	const perBag, mostWindows = 1 << 10, 500_000
	if s.OpenWindows == nil || len(s.resident) <= fewBags {
		return s.budget
	}
	unused := max(mostWindows-s.OpenWindows.Load(), 0)
	return s.budget + min(perBag*len(s.resident), int(4*int64(s.budget)*unused/mostWindows))
}

// admit takes note of a record that has been added.
func (b *Bag) admit(seq uint64, format int) {
	if b.endSeq == 0 {
		b.firstSeq, b.format = seq, int16(format)
	} else if seq < b.endSeq-1 {
		b.shuffled = true
	}
	if b.format != int16(format) {
		b.format = severalFormats
	}
	b.endSeq = seq + 1
}

// blocksCost is what a bag in memory takes beside its blocks.
const blocksCost = 16

// grow makes sure that b's last block has at least room bytes free.
func (s *Store) grow(b *Bag, room int) {
	if b.place == 0 {
		s.resident = append(s.resident, b)
		b.place = int32(len(s.resident))
		s.used += blocksCost
	}
	m := &b.blocks
	if len(m.tail)+room > blockSize {
		m.closeTail()
	}
	size := max(len(m.tail)+room, min(2*cap(m.tail), blockSize))
	if m.full != nil || len(s.resident) <= fewBags && s.budget > 2*fewBags*blockSize {
		size = max(size, blockSize)
	}
	old := m.tail
	m.tail = append(s.spares.get(size), old...)
	s.used += cap(m.tail) - cap(old)
	s.spares.put(old, s.limit()-s.used)
}

// closed returns the blocks before the tail.
func (m *blocks) closed() []block {
	if m.full == nil {
		return nil
	}
	return *m.full
}

func (m *blocks) push(b block) {
	if m.full == nil {
		m.full = new([]block)
	}
	*m.full = append(*m.full, b)
}

func (m *blocks) closeTail() {
	if len(m.tail) > 0 {
		m.push(block{entries: m.tail})
		m.tail = nil
	}
}

// each passes each block of m to the function for its kind.
func (m *blocks) each(entries func([]byte) error, lines func(*slab) error) (err error) {
	for _, b := range m.closed() {
		if b.slab != nil {
			err = lines(b.slab)
		} else {
			err = entries(b.entries)
		}
		if err != nil {
			return err
		}
	}
	if len(m.tail) == 0 {
		return nil
	}
	return entries(m.tail)
}

// detach takes b's blocks out of the budget and out of b, and returns them.
func (s *Store) detach(b *Bag) blocks {
	m := b.blocks
	if b.place == 0 {
		return m
	}
	last := len(s.resident) - 1
	s.resident[b.place-1], s.resident[last].place = s.resident[last], b.place
	s.resident[last], s.resident, b.place, b.blocks = nil, s.resident[:last], 0, blocks{}
	s.used -= blocksCost + cap(m.tail)
	for _, b := range m.closed() {
		s.used -= cap(b.entries)
		if b.slab != nil {
			s.used -= sizeInSlab(&b.slab.records)
		}
	}
	return m
}

func (s *Store) recycle(m blocks) {
	_ = m.each(func(block []byte) error {
		s.spares.put(block, s.limit()-s.used)
		return nil
	}, func(old *slab) error {
		s.recycleSlab(old)
		return nil
	})
}

// freeMemory spills the large bags, and the small ones too if that is not enough. They go in
// separate rounds, so that a small window which stays open does not keep the disk space of a large one.
func (s *Store) freeMemory() error {
	err := s.spill(func(m *blocks) bool { return m.full != nil })
	if err == nil && s.used > s.limit()-s.budget/2 {
		s.spares = spares{}
		err = s.spill(func(*blocks) bool { return true })
	}
	return err
}

func (s *Store) spill(chosen func(*blocks) bool) error {
	r := &round{data: s.disk.New()}
	s.lastRound++
	w := bufio.NewWriterSize(r.data, 4*blockSize)
	var offset int64
	var head [linkSize]byte
	for i := len(s.resident) - 1; i >= 0; i-- {
		b := s.resident[i]
		if !chosen(&b.blocks) {
			continue
		}
		m := s.detach(b)
		write := func(block []byte) error {
			binary.LittleEndian.PutUint32(head[0:], b.spilled.round)
			binary.LittleEndian.PutUint32(head[4:], b.spilled.size)
			binary.LittleEndian.PutUint64(head[8:], uint64(b.spilled.offset))
			// Flush reports a failed write.
			_, _ = w.Write(head[:])
			_, _ = w.Write(block)
			b.chained = b.spilled.round != 0
			b.spilled = link{round: s.lastRound, size: uint32(len(block)), offset: offset}
			offset += int64(linkSize + len(block))
			r.live++
			return nil
		}
		_ = m.each(write, asEntries(write))
		s.recycle(m)
	}
	if r.live > 0 {
		s.rounds[s.lastRound] = r
	}
	return w.Flush()
}

// diskBlock is a block on disk. A small one comes with its data, which saves reading it again.
type diskBlock struct {
	link
	data []byte
}

// chain keeps the data of blocks of up to smallBlock bytes, until it has smallBlocks bytes of them.
const smallBlock, smallBlocks = 4 << 10, 1 << 20

// chain returns b's blocks on disk, oldest first. They are valid until it is called for another bag.
func (s *Store) chain(b *Bag) ([]diskBlock, error) {
	if b.spilled == s.walked {
		return s.chained, nil
	}
	s.walked, s.chained, s.small = link{}, s.chained[:0], s.small[:0]
	for l := b.spilled; l.round != 0; {
		at, size := len(s.small), linkSize
		if l.size <= smallBlock && at < smallBlocks {
			size += int(l.size)
		}
		buf := slices.Grow(s.small, size)[:at+size]
		head := buf[at:]
		if _, err := s.rounds[l.round].data.ReadAt(head, l.offset); err != nil {
			return nil, err
		}
		s.chained, s.small = append(s.chained, diskBlock{l, head[linkSize:]}), buf
		if size == linkSize {
			s.small = buf[:at]
		}
		l = link{binary.LittleEndian.Uint32(head[0:]), binary.LittleEndian.Uint32(head[4:]), int64(binary.LittleEndian.Uint64(head[8:]))}
	}
	slices.Reverse(s.chained)
	s.walked = b.spilled
	return s.chained, nil
}

// eachBlock passes each block of b in turn to do, or to lines if it is a slab. They must not read any bag. They may add
// to a bag only if b is detached, since adding can spill the blocks that are being read.
func (s *Store) eachBlock(b *Bag, do func([]byte) error, lines func(*slab) error) error {
	onDisk, err := s.chain(b)
	if err != nil {
		return err
	}
	for _, p := range onDisk {
		if len(p.data) == 0 {
			s.block = slices.Grow(s.block[:0], int(p.size))[:p.size]
			if _, err := s.rounds[p.round].data.ReadAt(s.block, p.offset+linkSize); err != nil {
				return err
			}
			p.data = s.block
		}
		if err := do(p.data); err != nil {
			return err
		}
	}
	if cap(s.block) > blockSize*2 {
		s.block = nil
	}
	return b.each(do, lines)
}

// EachIn calls do with each entry of b, under the same rules as eachBlock.
func (s *Store) EachIn(b *Bag, do func(*engine.Record) error) error {
	return s.eachEntryOrSlab(b, do, func(lines *slab) error { return lines.each(do) })
}

func (s *Store) eachEntryOrSlab(b *Bag, do func(*engine.Record) error, lines func(*slab) error) error {
	return s.eachBlock(b, func(block []byte) error { return eachEntry(block, &s.entry, do) }, lines)
}

// Each calls do with each record that is in w, pane by pane.
func (s *Store) Each(w *engine.Window[Bag], do func(*engine.Record) error) error {
	if skip := w.Skip; skip > 0 || w.Since != eventtime.Unknown {
		chosen := do
		do = func(e *engine.Record) error {
			skip--
			if skip >= 0 || e.Time < w.Since {
				return nil
			}
			return chosen(e)
		}
	}
	for _, b := range w.Panes {
		if err := s.EachIn(b, do); err != nil {
			return err
		}
	}
	return nil
}

// Touch implements engine.Toucher.
func (s *Store) Touch(b *Bag) int {
	if len(b.tail) == 0 {
		return 0
	}
	room := b.tail[:cap(b.tail)]
	return int(room[0]) + int(room[len(b.tail)-1]) + int(room[min(len(b.tail)+64, len(room)-1)])
}

// Replay implements engine.Backlog. do may use other bags.
func (s *Store) Replay(b *Bag, expect func(key []byte), do func(*engine.Record) error) error {
	// While a record is sorted, its Time and Seq are put before its Order.
	const prefix = 16
	s.replaySorter.ahead = nil
	if expect != nil {
		s.replaySorter.ahead = func(e *engine.Record) { expect(e.Order[prefix:][:e.KeyLen]) }
	}
	var order []byte
	err := s.EachIn(b, func(e *engine.Record) error {
		order = binary.BigEndian.AppendUint64(order[:0], uint64(e.Time)^1<<63)
		order = append(binary.BigEndian.AppendUint64(order, e.Seq), e.Order...)
		e.Order = order
		return s.replaySorter.Add(e, false)
	})
	if err != nil {
		return err
	}
	return s.replaySorter.Drain(func(e *engine.Record) error {
		e.Order = e.Order[prefix:]
		return do(e)
	})
}

// Merge adds all of from to to, and frees from.
func (s *Store) Merge(to, from *Bag) error {
	// Detached blocks cannot be spilled while they are read.
	detached := Bag{spilled: from.spilled, blocks: s.detach(from)}
	if err := s.EachIn(&detached, func(e *engine.Record) error { return s.Add(to, e) }); err != nil {
		return err
	}
	s.recycle(detached.blocks)
	return s.Free(from)
}

// Free empties b.
func (s *Store) Free(b *Bag) error {
	s.recycle(s.detach(b))
	var err error
	if b.chained {
		var onDisk []diskBlock
		onDisk, err = s.chain(b)
		for _, l := range onDisk {
			s.freeBlock(l.link)
		}
	} else if b.spilled.round != 0 { // a lone block need not be read to find others
		s.freeBlock(b.spilled)
	}
	*b = Bag{}
	return err
}

func (s *Store) freeBlock(l link) {
	r := s.rounds[l.round]
	r.live--
	if r.live == 0 {
		r.data.Close()
		delete(s.rounds, l.round)
	}
}
