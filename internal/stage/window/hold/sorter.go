package hold

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/stage/window/heap"
	"shellstreaming/internal/sys/spill"
)

// Sorter sorts any number of entries by Order, and equal ones by Seq.
// What passes its memory budget goes to disk in sorted runs, which are merged.
type Sorter struct {
	budget int
	disk   *spill.Pool

	arena []byte
	items []item
	spare []item
	// widest is the size of the longest entry in the arena.
	widest int
	runs   []run
	// touched keeps the compiler from dropping reads that only warm the cache.
	touched byte
	// ahead, if set, is shown entries shortly before they are drained from memory.
	ahead func(*engine.Record)
}

// item stands for an entry in the arena. Its words settle most comparisons.
type item struct {
	words    [3]uint64 // the first headLen bytes of the entry's order, and its seq
	at       uint32
	orderAt  uint32
	orderLen uint32
}

const headLen = 16

const smallArena = 512 << 10

// itemSize is the memory that an item takes, in items and in spare together.
const itemSize = 2 * 40

// run is sorted entries on disk.
type run struct {
	data *spill.Buffer
	// cost is the memory that reading it takes; level is how often its entries were merged.
	cost, level int
}

// Add copies e in. oneKey says that all entries have the same key, so that keys need not be compared.
func (s *Sorter) Add(e *engine.Record, oneKey bool) error {
	if len(s.items) > 0 && len(s.arena)+entryRoom(e)+len(s.items)*itemSize > s.budget {
		if err := s.writeRun(); err != nil {
			return err
		}
	}
	// A small arena grows as it fills. A large one gets its whole budget at once, so that it is never copied again.
	if len(s.arena) > smallArena && cap(s.arena) < s.budget {
		s.arena = append(make([]byte, 0, s.budget), s.arena...)
	}
	at := len(s.arena)
	s.arena = AppendEntry(s.arena, e)
	s.widest = max(s.widest, len(s.arena)-at)
	order := e.Order
	if oneKey {
		order = order[e.KeyLen:]
	}
	var head [headLen]byte
	copy(head[:], order)
	s.items = append(s.items, item{
		words:    [3]uint64{binary.BigEndian.Uint64(head[:]), binary.BigEndian.Uint64(head[8:]), e.Seq},
		at:       uint32(at),
		orderAt:  uint32(len(s.arena) - len(e.Data) - len(e.Label) - len(order)),
		orderLen: uint32(len(order)),
	})
	return nil
}

func (s *Sorter) compare(a, b item) int {
	if c := bytes.Compare(s.arena[a.orderAt:][:a.orderLen], s.arena[b.orderAt:][:b.orderLen]); c != 0 {
		return c
	}
	return cmp.Compare(a.words[2], b.words[2])
}

// sort is a radix sort that visits only the bytes in which the items' words differ.
// There are few such bytes if there are few keys, or if only Seq is out of order.
func (s *Sorter) sort() {
	const few = 16
	if len(s.items) < few {
		slices.SortFunc(s.items, s.compare)
		return
	}
	var differ [3]uint64
	bySeq := true
	for i := 1; i < len(s.items); i++ {
		a, b := &s.items[i-1].words, &s.items[i].words
		differ = [3]uint64{differ[0] | (a[0] ^ b[0]), differ[1] | (a[1] ^ b[1]), differ[2] | (a[2] ^ b[2])}
		bySeq = bySeq && a[2] < b[2]
	}
	if bySeq {
		differ[2] = 0
	}
	for word := 2; word >= 0; word-- {
		for shift := 0; shift < 64; shift += 8 {
			if byte(differ[word]>>shift) != 0 {
				s.sortByByte(word, shift)
			}
		}
	}
	// No Order is a prefix of another, so items with equal heads can differ only if their Order is longer than a head.
	for rest := s.items; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].words[0] == rest[0].words[0] && rest[n].words[1] == rest[0].words[1] {
			n++
		}
		if rest[0].orderLen > headLen {
			slices.SortFunc(rest[:n], s.compare)
		}
		rest = rest[n:]
	}
}

func (s *Sorter) sortByByte(word, shift int) {
	from := s.items
	to := slices.Grow(s.spare[:0], len(from))[:len(from)]
	var offsets [256]int32
	for i := range from {
		offsets[byte(from[i].words[word]>>shift)]++
	}
	var next int32
	for b, n := range offsets {
		offsets[b], next = next, next+n
	}
	for i := range from {
		b := byte(from[i].words[word] >> shift)
		to[offsets[b]] = from[i]
		offsets[b]++
	}
	s.items, s.spare = to, from
}

// Drain calls do with each entry in order, and leaves s empty.
func (s *Sorter) Drain(do func(*engine.Record) error) error {
	if len(s.runs) == 0 {
		return s.drainArena(do)
	}
	if err := s.writeRun(); err != nil {
		return err
	}
	return s.merge(0, do)
}

func (s *Sorter) drainArena(do func(*engine.Record) error) error {
	// An engine fetches keys in groups of its own, so those of its last, unfinished group come too late.
	const together = 256
	s.sort()
	var e engine.Record
	for some := range slices.Chunk(s.items, together) {
		// The entries lie all over the arena. Touched in a row, they reach the processor's cache together.
		for i := range some {
			s.touched += s.arena[some[i].at] + s.arena[min(int(some[i].at)+64, len(s.arena)-1)]
		}
		for i := 0; s.ahead != nil && i < len(some); i++ {
			if _, err := DecodeEntry(&e, s.arena[some[i].at:]); err == nil {
				s.ahead(&e)
			}
		}
		for i := range some {
			if _, err := DecodeEntry(&e, s.arena[some[i].at:]); err != nil {
				return err
			}
			if err := do(&e); err != nil {
				return err
			}
		}
	}
	s.arena, s.items, s.widest = s.arena[:0], s.items[:0], 0
	return nil
}

// writeRun turns the arena into a run. It keeps the runs few enough to be read at once.
func (s *Sorter) writeRun() error {
	if err := s.newRun(run{cost: blockSize + s.widest}, s.drainArena); err != nil {
		return err
	}
	total := 0
	for _, r := range s.runs {
		total += r.cost
	}
	if total <= s.budget || len(s.runs) < 3 {
		return nil
	}
	// The newest runs are the shortest: merging only them keeps the work near n log n.
	from := len(s.runs) - 2
	for from > 0 && s.runs[from-1].level <= s.runs[from].level {
		from--
	}
	merged := run{level: s.runs[from].level + 1}
	for _, r := range s.runs[from:] {
		merged.cost = max(merged.cost, r.cost)
	}
	return s.newRun(merged, func(do func(*engine.Record) error) error { return s.merge(from, do) })
}

func (s *Sorter) newRun(r run, source func(do func(*engine.Record) error) error) error {
	r.data = s.disk.New()
	w := bufio.NewWriterSize(r.data, 4*blockSize)
	err := source(func(e *engine.Record) error {
		_, err := w.Write(AppendEntry(w.AvailableBuffer(), e))
		return err
	})
	s.runs = append(s.runs, r)
	return cmp.Or(err, w.Flush())
}

// runReader reads a run, and holds its next entry.
type runReader struct {
	r    *bufio.Reader
	body []byte
	engine.Record
}

func (r *runReader) Before(other *runReader) bool {
	c := bytes.Compare(r.Order, other.Order)
	return c < 0 || c == 0 && r.Seq < other.Seq
}

// advance reads the next entry, and reports whether there was one.
func (r *runReader) advance() (bool, error) {
	size, err := binary.ReadUvarint(r.r)
	if errors.Is(err, io.EOF) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	r.body = slices.Grow(r.body[:0], int(size))[:size]
	if _, err := io.ReadFull(r.r, r.body); err != nil {
		return false, err
	}
	return true, decodeBody(&r.Record, r.body)
}

// merge calls do with the entries of s.runs[from:] in order, and removes those runs.
func (s *Sorter) merge(from int, do func(*engine.Record) error) error {
	var readers heap.Heap[*runReader]
	for _, run := range s.runs[from:] {
		defer run.data.Close()
		r := &runReader{r: bufio.NewReaderSize(run.data.Reader(), blockSize)}
		if ok, err := r.advance(); err != nil {
			return err
		} else if ok {
			readers.Push(r)
		}
	}
	s.runs = s.runs[:from]
	for len(readers) > 0 {
		if err := do(&readers[0].Record); err != nil {
			return err
		}
		if ok, err := readers[0].advance(); err != nil {
			return err
		} else if ok {
			readers.Fix()
		} else {
			readers.Pop()
		}
	}
	return nil
}
