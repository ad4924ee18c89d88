package aggregate

import (
	"errors"
	"sync/atomic"

	"shellstreaming/internal/stage/window/codec"
	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/stage/window/eventtime"
	"shellstreaming/internal/stage/window/hold"
)

// Pane holds the groups of one pane. A key can have a group in the table, and further ones among the spilled entries.
type Pane struct {
	resident *resident
	spilled  *spilled
	// records is the number of its records, and time is that of one of them.
	records, time int64
}

// resident is a pane's table.
type resident struct {
	table
	pane *Pane
	// place is its index in panes.residents, and counted is the size that it has in panes.used.
	place, counted int
	// pinned says that the table is being read. If it spills meanwhile, it must not be reused.
	pinned bool
}

// pin pins r until the function that it returns is called.
func (r *resident) pin() (unpin func()) {
	before := r.pinned
	r.pinned = true
	return func() { r.pinned = before }
}

// spilled is the entries that a pane's tables have become.
type spilled struct {
	hold.Bag
	// size is roughly their number of bytes. When it passes limit, the entries of equal keys are joined.
	size, limit int
}

// entryHead is about what a stored entry takes besides its key, label and data.
const entryHead = 16

// A few small tables are kept for reuse, since each window that closes frees some, and the next ones fill as many.
// Together they take at most one part in spareShare of the budget.
const mostSpares, largestSpare, spareShare = 64, 512 << 10, 12

// panes keeps all panes within one memory budget. Past it, it spills all their tables.
type panes struct {
	plan   *plan
	store  *hold.Store
	sorter *hold.Sorter

	budget, used int
	openWindows  *atomic.Int64
	residents    []*resident
	spares       []*resident
	spareSize    int

	writer  entryWriter
	joiner  joiner
	scratch []byte
}

func (p *Pane) table() *table {
	if p.resident == nil {
		return nil
	}
	return &p.resident.table
}

func (p *Pane) isEmpty() bool { return p.resident == nil && p.spilled == nil }

// open returns p's table, which it makes if need be. After changing the table, the caller must call settle.
func (s *panes) open(p *Pane) *resident {
	if p.resident != nil {
		return p.resident
	}
	if n := len(s.spares); n > 0 {
		p.resident, s.spares = s.spares[n-1], s.spares[:n-1]
		s.spareSize -= p.resident.counted
	} else {
		p.resident = &resident{table: newTable(s.plan)}
	}
	p.resident.pane, p.resident.place, p.resident.counted = p, len(s.residents), 0
	s.residents = append(s.residents, p.resident)
	return p.resident
}

// settle counts the memory that a table takes now, and spills if that passes the budget.
func (s *panes) settle(r *resident) error {
	if !r.grown {
		return nil
	}
	size := r.size()
	s.used, r.counted, r.grown = s.used+size-r.counted, size, false
	if s.used <= s.room() {
		return nil
	}
	return s.spillAll()
}

// room returns the memory that the tables may take. It is least when an engine has as many windows as it may by default.
func (s *panes) room() int {
	const mostWindows = 600_000
	return max(s.budget-s.budget/mostWindows*int(s.openWindows.Load()), s.budget/8)
}

func (s *panes) spillAll() error {
	for len(s.residents) > 0 {
		if err := s.spill(s.residents[len(s.residents)-1].pane); err != nil {
			return err
		}
	}
	return nil
}

// spill turns p's table, if it has one, into entries.
func (s *panes) spill(p *Pane) error {
	if p.spilled == nil {
		p.spilled = &spilled{limit: 2 * s.budget}
	}
	defer s.dropTable(p)
	return s.writer.each(p.table(), func(e *engine.Record) error {
		p.spilled.size += entryHead + len(e.Order) + len(e.Label) + len(e.Data)
		return s.store.Add(&p.spilled.Bag, e)
	})
}

func (s *panes) dropTable(p *Pane) {
	r := p.resident
	if r == nil {
		return
	}
	last := len(s.residents) - 1
	s.residents[r.place] = s.residents[last]
	s.residents[r.place].place = r.place
	s.residents[last], s.residents = nil, s.residents[:last]
	s.used -= r.counted
	p.resident, r.pane = nil, nil
	if !r.pinned && len(s.spares) < mostSpares && r.counted <= min(largestSpare, s.budget/spareShare-s.spareSize) {
		r.reset()
		s.spares, s.spareSize = append(s.spares, r), s.spareSize+r.counted
	}
}

// add is [table.add] for the table of a pane.
func (s *panes) add(to *Pane, rows *tile, first int, seq uint64, times []int64) error {
	to.records, to.time = to.records+int64(len(times)), times[len(times)-1]
	t := s.open(to)
	t.add(rows, first, seq, times)
	if err := s.settle(t); err != nil {
		return err
	}
	if to.spilled != nil && to.spilled.size > to.spilled.limit {
		return s.join(to)
	}
	return nil
}

// join leaves p with about one entry for each key, so that the disk and the notes follow the keys and not the records.
func (s *panes) join(p *Pane) error {
	before := p.spilled.size
	if err := s.sort(p); err != nil {
		return err
	}
	if err := s.dropEntries(p); err != nil {
		return err
	}
	if err := s.absorbSorted(p); err != nil {
		return err
	}
	if err := s.spill(p); err != nil {
		return err
	}
	// Where keys seldom repeat, joining gains little, so it is put off for longer.
	patience := 3
	if p.spilled.size > before*3/4 {
		patience = 12
	}
	p.spilled.limit = max(p.spilled.limit, patience*p.spilled.size)
	return nil
}

// sort puts all the entries of p, which must have spilled, into the sorter.
func (s *panes) sort(p *Pane) error {
	if err := s.spill(p); err != nil {
		return err
	}
	return s.store.EachIn(&p.spilled.Bag, func(e *engine.Record) error { return s.sorter.Add(e, false) })
}

// absorbSorted empties the sorter into p. Entries go by way of the sorter because no bag may grow while one is read.
func (s *panes) absorbSorted(p *Pane) error {
	return s.sorter.Drain(func(e *engine.Record) error { return s.absorb(p, e) })
}

func (s *panes) absorb(to *Pane, e *engine.Record) error {
	t := s.open(to)
	if err := t.absorb(e); err != nil {
		return err
	}
	return s.settle(t)
}

// Include implements engine.Summaries.
func (s *panes) Include(to, from *Pane) error {
	if from.isEmpty() {
		return nil
	}
	to.records, to.time = to.records+from.records, from.time
	// Nothing spills in the middle of a merge of tables, so there must be room before it.
	if from.spilled == nil && s.used+from.resident.counted > s.room() {
		if err := s.spillAll(); err != nil {
			return err
		}
	}
	if from.spilled == nil {
		t := s.open(to)
		t.merge(from.table())
		return s.settle(t)
	}
	if err := s.sort(from); err != nil {
		return err
	}
	return s.absorbSorted(to)
}

// IsSmall implements engine.Summaries.
func (s *panes) IsSmall(p *Pane) bool {
	const small = 4 << 10
	return p.spilled == nil && (p.resident == nil || p.resident.counted <= small)
}

// Merge implements engine.Panes.
func (s *panes) Merge(to, from *Pane) error {
	if err := s.Include(to, from); err != nil {
		return err
	}
	return s.Free(from)
}

// Free implements engine.Panes.
func (s *panes) Free(p *Pane) error {
	s.dropTable(p)
	p.records = 0
	return s.dropEntries(p)
}

func (s *panes) dropEntries(p *Pane) error {
	entries := p.spilled
	if entries == nil {
		return nil
	}
	p.spilled = nil
	return s.store.Free(&entries.Bag)
}

// Save writes the number of p's records and the time of one. Then it writes each entry as bytes, and then empty bytes.
func (s *panes) Save(n *codec.Writer, p *Pane) {
	n.Ints(p.records, p.time)
	write := func(e *engine.Record) error {
		s.scratch = hold.AppendEntry(s.scratch[:0], e)
		n.Bytes(s.scratch)
		return n.Err
	}
	if p.spilled != nil && n.Err == nil {
		n.Err = s.store.EachIn(&p.spilled.Bag, write)
	}
	_ = s.writer.each(p.table(), write) // n has the error
	n.Bytes(nil)
}

// Load implements engine.Panes.
func (s *panes) Load(n *codec.Reader, into func(count, time int64) *Pane) {
	var records, time int64
	n.Ints(&records, &time)
	n.Check(records >= 0 && eventtime.Possible(time))
	if n.Err != nil {
		return
	}
	p := into(records, time)
	n.Check(p != nil)
	var e engine.Record
	for data := n.Bytes(); len(data) > 0 && n.Err == nil; data = n.Bytes() {
		_, err := hold.DecodeEntry(&e, data)
		n.Check(err == nil)
		if err == nil {
			err = s.absorb(p, &e)
			n.Check(!errors.Is(err, errEntry))
			n.Fail(err)
		}
	}
	if n.Err == nil {
		p.records, p.time = p.records+records, time
	}
}
