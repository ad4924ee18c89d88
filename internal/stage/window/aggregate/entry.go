package aggregate

import (
	"encoding/binary"
	"errors"

	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/aggregate/exact"
	"shellstreaming/internal/stage/window/engine"
)

// Outside a table, on disk and in notes, a group is some entries. An entry is an engine.Record whose Order is the group's
// key and a tag, so that sorting brings the entries of a key together, and its equal values too.
//
//	stateTag                    Seq and Label are the group's. Data has each count; each total's count and sum; and for each
//	                            pick its packed value, and unless that is null, its time and seq.
//	samplesTag, index           Data is a chunk of the samples of the accumulator with that index.
//	memberTag, index, a key     a value that the distinct count with that index has counted
//
// An index takes two bytes, big-endian. Other numbers are varints.
const (
	stateTag = iota
	samplesTag
	memberTag
)

// maxAccumulators is how many accumulators of one sort an index can tell apart.
const maxAccumulators = 1 << 16

// chunkRoom is a little more than the largest chunk of samples.
const chunkRoom = 33 << 10

var errEntry = errors.New("a stored aggregate is damaged")

// entryWriter turns tables into entries.
type entryWriter struct {
	entry               engine.Record
	state, label, chunk []byte
}

func (w *entryWriter) start(g group, tag byte, i int) {
	e := &w.entry
	key := g.key().AppendKey(e.Order[:0])
	*e = engine.Record{Order: append(key, tag), KeyLen: len(key)}
	if tag != stateTag {
		e.Order = binary.BigEndian.AppendUint16(e.Order, uint16(i))
	}
}

// each calls do with each entry of t, which may be nil.
func (w *entryWriter) each(t *table, do func(*engine.Record) error) error {
	if t == nil {
		return nil
	}
	if w.chunk == nil {
		w.chunk = make([]byte, 0, chunkRoom)
	}
	e := &w.entry
	writeChunk := func(chunk []byte) error {
		e.Data = chunk
		return do(e)
	}
	for g := range t.all {
		w.start(g, stateTag, 0)
		w.state, w.label = g.appendState(w.state[:0]), g.appendLabel(w.label[:0])
		e.Seq, e.Label, e.Data = g.seq(), w.label, w.state
		if err := do(e); err != nil {
			return err
		}
		for i := range t.plan.samples {
			w.start(g, samplesTag, i)
			if err := g.samples()[i].Chunks(w.chunk[:0], writeChunk); err != nil {
				return err
			}
		}
	}
	return t.eachMember(func(g group, i int, key []byte) error {
		w.start(g, memberTag, i)
		e.Order = append(e.Order, key...)
		return do(e)
	})
}

func (g group) appendState(dst []byte) []byte {
	for _, n := range g.counts() {
		dst = binary.AppendVarint(dst, n)
	}
	for i := range g.plan.totals {
		t := g.total(i)
		dst = t.Sum.Append(binary.AppendVarint(dst, t.Count))
	}
	for _, p := range g.picks() {
		v := p.Value()
		dst = v.AppendPacked(dst)
		if !v.IsNull() {
			dst = binary.AppendVarint(binary.AppendVarint(dst, p.Time), int64(p.Seq))
		}
	}
	return dst
}

// tagOf returns an entry's tag, and for all but stateTag its index and what follows that.
func (p *plan) tagOf(e *engine.Record) (tag byte, i int, rest []byte, err error) {
	rest = e.Order[e.KeyLen:]
	if len(rest) == 1 && rest[0] == stateTag {
		return stateTag, 0, nil, nil
	}
	if len(rest) >= 3 {
		tag, i = rest[0], int(binary.BigEndian.Uint16(rest[1:]))
		if tag == samplesTag && i < len(p.samples) || tag == memberTag && i < len(p.distincts) {
			return tag, i, rest[3:], nil
		}
	}
	return 0, 0, nil, errEntry
}

// absorb adds an entry to t.
func (t *table) absorb(e *engine.Record) error {
	tag, i, key, err := t.plan.tagOf(e)
	if err != nil {
		return err
	}
	g := t.findStored(e.Key())
	ok := true
	switch tag {
	case stateTag:
		g.offerLabel(e.Label, e.Seq)
		ok = g.absorbState(e.Data)
	case samplesTag:
		s := &g.samples()[i]
		before := s.Size()
		ok = s.ReadChunk(e.Data)
		t.grow(s.Size() - before)
	case memberTag:
		var buf [64]byte
		g.addMember(i, append(g.startMember(buf[:0], i), key...))
	}
	if !ok {
		return errEntry
	}
	return nil
}

// absorbState adds what appendState wrote, and reports whether that was whole.
func (g group) absorbState(data []byte) bool {
	ok := true
	number := func() int64 {
		n, size := binary.Varint(data)
		data, ok = data[max(size, 0):], ok && size > 0
		return n
	}
	for i := range g.plan.counts {
		g.counts()[i] += number()
	}
	for i := range g.plan.totals {
		from := exact.Total{Count: number()}
		rest, whole := from.Sum.Read(data)
		if !whole || from.Count < 0 {
			return false
		}
		data = rest
		g.changeTotal(i, func(t *exact.Total) { t.Merge(&from) })
	}
	for i := range g.plan.picks {
		v, rest, whole := value.Unpack(data)
		data, ok = rest, ok && whole
		if !v.IsNull() {
			time := number()
			g.offer(i, v, time, uint64(number()))
		}
	}
	return ok && len(data) == 0
}
