package keymap

import (
	"encoding/binary"
	"slices"

	"shellstreaming/internal/sys/spill"
)

// The index is many small hash tables, so that growing one needs little further memory, and so that some can be in a
// file. The low bits of a key's hash choose its table, and the high bits its first slot there.
//
// A slot has 64 bits: the hash, and then one more than the place of the entry in the log, in units. 0 is a free slot.
const (
	tables   = 256
	slotSize = 8
	// slotsAhead is how many slots are read from a file at once.
	slotsAhead = 64
)

type index struct {
	tables []table
	// memory is what the tables take of the budget. A table that would pass it goes to the pool's file.
	memory, budget int
	pool           *spill.Pool
	scratch        []byte
}

// table is a hash table with linear probing. Its slots are in memory, or else in file.
type table struct {
	slots      []byte
	file       *spill.Buffer
	size, used int
}

// slot is a place in the search for a hash.
type slot struct {
	hash   uint32
	number int
}

func newIndex(budget int) index {
	return index{tables: make([]table, tables), budget: budget, pool: spill.NewPool(0)}
}

func (x *index) close() {
	for _, t := range x.tables {
		if t.file != nil {
			t.file.Close()
		}
	}
}

func firstSlot(hash uint32, size int) int { return int(uint64(hash) * uint64(size) >> 32) }

// home returns the slot at which the search for a hash starts.
func (x *index) home(hash uint32) slot {
	return slot{hash, firstSlot(hash, x.tables[hash%tables].size)}
}

// probe moves s on to a slot that has its hash or is free. It returns the place of the entry, which is negative for none.
func (x *index) probe(s *slot) (int64, error) {
	t := &x.tables[s.hash%tables]
	for t.size > 0 {
		if s.number == t.size {
			s.number = 0
		}
		slots, err := x.view(t, s.number, slotsAhead)
		if err != nil {
			return -1, err
		}
		for ; len(slots) >= slotSize; slots = slots[slotSize:] {
			word := binary.LittleEndian.Uint64(slots)
			if word == 0 || uint32(word>>32) == s.hash {
				return (int64(uint32(word)) - 1) * unit, nil
			}
			s.number++
		}
	}
	return -1, nil
}

// view returns the slots of t from the given one on. From a file it reads no more than most.
func (x *index) view(t *table, from, most int) ([]byte, error) {
	if t.file == nil {
		return t.slots[from*slotSize:], nil
	}
	size := min(most, t.size-from) * slotSize
	x.scratch = slices.Grow(x.scratch[:0], size)[:size]
	_, err := t.file.ReadAt(x.scratch, int64(from)*slotSize)
	return x.scratch, err
}

// set points a slot, as probe left it, to a place in the log. isNew says that the slot was free.
func (x *index) set(s slot, at int64, isNew bool) error {
	t := &x.tables[s.hash%tables]
	word := uint64(s.hash)<<32 | uint64(at/unit+1)
	if isNew {
		t.used++
	}
	switch {
	case t.used > t.size*5/6:
		return x.grow(t, word)
	case t.file == nil:
		binary.LittleEndian.PutUint64(t.slots[s.number*slotSize:], word)
		return nil
	}
	x.scratch = binary.LittleEndian.AppendUint64(x.scratch[:0], word)
	return t.file.Overwrite(x.scratch, int64(s.number)*slotSize)
}

// grow makes t larger, and adds a slot to it. While memory is plentiful it takes large steps, which saves time.
func (x *index) grow(t *table, word uint64) error {
	old, err := x.view(t, 0, t.size)
	if err != nil {
		return err
	}
	size := max(2*t.size, 8)
	if t.file == nil && x.memory > x.budget/4 {
		size = t.size + t.size/4 + 8
	}
	slots := make([]byte, size*slotSize)
	insert(slots, word)
	for ; len(old) >= slotSize; old = old[slotSize:] {
		if word := binary.LittleEndian.Uint64(old); word != 0 {
			insert(slots, word)
		}
	}
	x.memory -= len(t.slots)
	if t.file != nil {
		t.file.Close()
	}
	*t = table{size: size, used: t.used}
	if x.memory+len(slots) <= x.budget {
		t.slots, x.memory = slots, x.memory+len(slots)
		return nil
	}
	t.file = x.pool.New()
	_, err = t.file.Write(slots)
	return err
}

func insert(slots []byte, word uint64) {
	at := firstSlot(uint32(word>>32), len(slots)/slotSize) * slotSize
	for binary.LittleEndian.Uint64(slots[at:]) != 0 {
		at += slotSize
		if at == len(slots) {
			at = 0
		}
	}
	binary.LittleEndian.PutUint64(slots[at:], word)
}
