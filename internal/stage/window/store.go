package window

import (
	"bufio"
	"encoding/binary"
	"slices"

	"shellstreaming/internal/sys/spill"
)

const (
	blockSize = 64 << 10
	// fewBags is how many bags may each start with a whole block. Further ones start small.
	fewBags = 64
	// several is the format of a bag whose entries have more than one.
	several = -1
)

// bag is entries in the order in which they were added: the older ones on disk, the rest in
// memory. It is small, and stays so however much it holds, since there may be very many.
type bag struct {
	spilled link
	memory  *blocks

	count             int64
	firstSeq, lastSeq uint64
	format            int32
	// shuffled says that the entries are not in the order of arrival.
	shuffled bool
}

// blocks is the part of a bag that is in memory. A block holds whole entries.
type blocks struct {
	full  [][]byte
	tail  []byte
	index int // in store.resident
}

// link locates a block on disk. There it comes after the link to the bag's block before it.
type link struct {
	round, size uint32 // rounds count from 1
	offset      int64
}

const linkSize = 16

// round is the blocks that were spilled together. Its room is given back when the last is freed.
type round struct {
	data *spill.Buffer
	live int
}

// store keeps all bags within one memory budget.
type store struct {
	budget, used int
	resident     []*bag
	spare        [][]byte
	// records is how many entries the bags hold.
	records int64

	disk      *spill.Pool
	rounds    map[uint32]*round
	lastRound uint32
	writer    *bufio.Writer

	// The last chain that was followed, since a bag is mostly freed right after it is read.
	walked link
	pieces []piece
	small  []byte // the data of its pieces
	block  []byte
}

func newStore(budget int) *store {
	return &store{budget: budget, disk: spill.NewPool(0), rounds: map[uint32]*round{}}
}

// add copies e into b.
func (s *store) add(b *bag, e *entry) error {
	m := b.memory
	if room := e.room(); m == nil || cap(m.tail)-len(m.tail) < room {
		if s.used > s.budget {
			if err := s.relieve(); err != nil {
				return err
			}
		}
		m = s.grow(b, room)
	}
	m.tail = e.appendTo(m.tail)
	if b.count == 0 {
		b.firstSeq, b.format = e.seq, int32(e.format)
	} else if e.seq < b.lastSeq {
		b.shuffled = true
	}
	if b.format != int32(e.format) {
		b.format = several
	}
	b.lastSeq = e.seq
	b.count++
	s.records++
	return nil
}

// blocksCost is what a bag in memory takes beside its blocks.
const blocksCost = 72

// grow makes room for that many bytes at the end of b.
func (s *store) grow(b *bag, room int) *blocks {
	if b.memory == nil {
		b.memory = &blocks{index: len(s.resident)}
		s.resident = append(s.resident, b)
		s.used += blocksCost
	}
	m := b.memory
	if len(m.tail) > 0 && len(m.tail)+room > blockSize {
		m.full, m.tail = append(m.full, m.tail), nil
	}
	size := max(len(m.tail)+room, min(2*cap(m.tail), blockSize))
	if len(m.full) > 0 || len(s.resident) <= fewBags && s.budget > 2*fewBags*blockSize {
		size = max(size, blockSize)
	}
	var block []byte
	if n := len(s.spare); size == blockSize && n > 0 {
		block, s.spare = s.spare[n-1], s.spare[:n-1]
	} else {
		block = make([]byte, 0, size)
	}
	s.used += size - cap(m.tail)
	m.tail = append(block, m.tail...)
	return m
}

func (m *blocks) each(do func([]byte) error) error {
	if m == nil {
		return nil
	}
	for _, block := range m.full {
		if err := do(block); err != nil {
			return err
		}
	}
	return do(m.tail)
}

// detach takes b's blocks out of the budget and out of b, and returns them.
func (s *store) detach(b *bag) *blocks {
	m := b.memory
	if m == nil {
		return nil
	}
	last := len(s.resident) - 1
	s.resident[m.index] = s.resident[last]
	s.resident[m.index].memory.index = m.index
	s.resident[last], s.resident, b.memory = nil, s.resident[:last], nil
	s.used -= blocksCost + cap(m.tail)
	for _, block := range m.full {
		s.used -= cap(block)
	}
	return m
}

func (s *store) recycle(m *blocks) {
	_ = m.each(func(block []byte) error {
		if cap(block) == blockSize && s.used+len(s.spare)*blockSize < s.budget {
			s.spare = append(s.spare, block[:0])
		}
		return nil
	})
}

// relieve spills the large bags, and the small ones too if that is not enough. They go in
// separate rounds, so that a small window which stays open does not keep a large one's room.
func (s *store) relieve() error {
	err := s.spill(func(m *blocks) bool { return len(m.full) > 0 })
	if err == nil && s.used > s.budget/2 {
		s.spare = nil
		err = s.spill(func(*blocks) bool { return true })
	}
	return err
}

func (s *store) spill(chosen func(*blocks) bool) error {
	r := &round{data: s.disk.New()}
	s.lastRound++
	if s.writer == nil {
		s.writer = bufio.NewWriterSize(nil, 4*blockSize)
	}
	s.writer.Reset(r.data)
	var offset int64
	var head [linkSize]byte
	for i := len(s.resident) - 1; i >= 0; i-- {
		b := s.resident[i]
		if !chosen(b.memory) {
			continue
		}
		m := s.detach(b)
		_ = m.each(func(block []byte) error {
			binary.LittleEndian.PutUint32(head[0:], b.spilled.round)
			binary.LittleEndian.PutUint32(head[4:], b.spilled.size)
			binary.LittleEndian.PutUint64(head[8:], uint64(b.spilled.offset))
			// Flush reports a failed write.
			_, _ = s.writer.Write(head[:])
			_, _ = s.writer.Write(block)
			b.spilled = link{round: s.lastRound, size: uint32(len(block)), offset: offset}
			offset += int64(linkSize + len(block))
			r.live++
			return nil
		})
		s.recycle(m)
	}
	if r.live > 0 {
		s.rounds[s.lastRound] = r
	}
	return s.writer.Flush()
}

// piece is a block on disk. A small one comes with its data, which saves reading it again.
type piece struct {
	link
	data []byte
}

const smallBlock, smallBlocks = 4 << 10, 1 << 20

// chain returns b's blocks on disk, oldest first. They are good until it is called for another bag.
func (s *store) chain(b *bag) ([]piece, error) {
	if b.spilled == s.walked {
		return s.pieces, nil
	}
	s.walked, s.pieces, s.small = link{}, s.pieces[:0], s.small[:0]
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
		s.pieces, s.small = append(s.pieces, piece{l, head[linkSize:]}), buf
		if size == linkSize {
			s.small = buf[:at]
		}
		l = link{binary.LittleEndian.Uint32(head[0:]), binary.LittleEndian.Uint32(head[4:]), int64(binary.LittleEndian.Uint64(head[8:]))}
	}
	slices.Reverse(s.pieces)
	s.walked = b.spilled
	return s.pieces, nil
}

// eachBlock calls do with each block of b in turn. do must not read a bag, nor add to one while b is in the budget.
func (s *store) eachBlock(b *bag, do func([]byte) error) error {
	pieces, err := s.chain(b)
	if err != nil {
		return err
	}
	for _, p := range pieces {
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
	return b.memory.each(do)
}

// each is eachBlock for entries.
func (s *store) each(b *bag, do func(*entry) error) error {
	var e entry
	return s.eachBlock(b, func(block []byte) error { return eachEntry(block, &e, do) })
}

// move adds all of from to to, and frees from.
func (s *store) move(to, from *bag) error {
	// Detached blocks cannot be spilled while they are read.
	loose := bag{spilled: from.spilled, memory: s.detach(from)}
	if err := s.each(&loose, func(e *entry) error { return s.add(to, e) }); err != nil {
		return err
	}
	s.recycle(loose.memory)
	return s.free(from)
}

// free empties b.
func (s *store) free(b *bag) error {
	s.recycle(s.detach(b))
	pieces, err := s.chain(b)
	for _, l := range pieces {
		r := s.rounds[l.round]
		r.live--
		if r.live == 0 {
			r.data.Close()
			delete(s.rounds, l.round)
		}
	}
	s.records -= b.count
	*b = bag{}
	return err
}
