// Package keymap is an exact map of bytes to bytes that stays within a budget of memory, however many keys it has.
//
// The entries lie back to back in a log, in the order in which they were added, and a hash index says where each
// starts. The index has the first claim on memory, so that a new key is known to be new without reading a file.
// What does not fit goes to temporary files: first the oldest part of the log, and then parts of the index.
package keymap

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/maphash"
)

// An entry is a byte that says whether it is in use, the lengths of its key and its value as uvarints, the key,
// the value, and zeros up to a multiple of unit.
const (
	unit = 8
	// glance is how much is read of an entry before its size is known.
	glance = 256
	// mostBytes is how far the 32 bits of a slot reach into the log.
	mostBytes = (1<<32 - 1) * unit
)

var errFull = errors.New("the keys to remember take more than 32 GiB; use shorter keys, or share them out with ss-route --partitions")

// Map maps keys to values. It belongs to one goroutine. After an error it can only be cleared.
type Map struct {
	budget int
	stale  func(value []byte) bool
	seed   maphash.Seed
	index  index
	log    log
	// sweepAt is the size of the log at which it is next swept, and replaced says that it has entries out of use.
	sweepAt  int64
	replaced bool
	scratch  []byte
}

// New returns an empty map that takes about budget bytes of memory. An entry is as good as deleted once stale is true
// of its value, and stale must then stay true. If stale is nil, entries are kept for good.
func New(budget int, stale func(value []byte) bool) *Map {
	m := &Map{budget: budget, stale: stale, seed: maphash.MakeSeed()}
	m.Clear()
	return m
}

// Clear deletes all entries, and gives back their memory and their files.
func (m *Map) Clear() {
	m.index.close()
	m.log.close()
	m.index, m.log = newIndex(m.budget*7/8), newLog(m.budget)
	m.sweepAt, m.replaced = int64(m.budget/64), false
}

// Spot is the result of a search for a key. It is valid until the map changes.
type Spot struct {
	// Value is the key's value, if Found. It must not be changed, and lasts only until the next call on the map.
	Value []byte
	Found bool

	slot slot
	// at and size give the key's entry in the log. size is 0 if it has none, not even a stale one.
	at   int64
	size int
}

func (m *Map) hash(key []byte) uint32 { return uint32(maphash.Bytes(m.seed, key)) }

// Find looks for a key.
func (m *Map) Find(key []byte) (Spot, error) {
	s := m.index.home(m.hash(key))
	for {
		at, err := m.index.probe(&s)
		if at < 0 || err != nil {
			return Spot{slot: s}, err
		}
		e, err := read(&m.log, at, glance)
		if err != nil {
			return Spot{}, err
		}
		if bytes.Equal(e.key, key) {
			return Spot{Value: e.value, Found: m.stale == nil || !m.stale(e.value), slot: s, at: at, size: e.size}, nil
		}
		s.number++
	}
}

// Set gives a value to the key that spot was found for. Its entry keeps its place in the order, unless its size changes.
func (m *Map) Set(spot Spot, key, value []byte) error {
	m.scratch = appendEntry(m.scratch[:0], key, value)
	if len(m.scratch) == spot.size {
		return m.log.overwrite(spot.at, m.scratch)
	}
	if spot.size > 0 {
		m.replaced = true
		if err := m.log.overwrite(spot.at, []byte{0}); err != nil {
			return err
		}
	}
	if err := m.add(spot.slot, spot.size == 0); err != nil {
		return err
	}
	if m.log.size < m.sweepAt || !m.replaced && m.stale == nil {
		return nil
	}
	return m.sweep()
}

// add appends the entry in scratch to the log, and points a slot to it.
func (m *Map) add(s slot, isNew bool) error {
	at := m.log.size
	if at >= mostBytes {
		return errFull
	}
	if err := m.index.set(s, at, isNew); err != nil {
		return err
	}
	m.log.append(m.scratch)
	return m.log.shrink(m.budget - m.index.memory)
}

// sweep builds the map again without the entries that are stale or out of use, if they make up a quarter of it.
// The log doubles between two sweeps, so their cost is a constant for each entry.
func (m *Map) sweep() error {
	var live int64
	err := m.each(&m.log, func(e entry) error {
		live += int64(e.size)
		return nil
	})
	if err != nil || live > m.log.size*3/4 {
		m.sweepAt = 2 * m.log.size
		return err
	}
	old := m.log
	defer old.close()
	m.log = log{}
	m.Clear()
	m.sweepAt = max(m.sweepAt, 2*live)
	if err := old.shrink(m.budget / 8); err != nil {
		return err
	}
	return m.each(&old, func(e entry) error {
		spot, err := m.Find(e.key)
		if err != nil {
			return err
		}
		m.scratch = appendEntry(m.scratch[:0], e.key, e.value)
		return m.add(spot.slot, true)
	})
}

// Each calls do with each key and its value, oldest first. do must not use the map.
func (m *Map) Each(do func(key, value []byte) error) error {
	return m.each(&m.log, func(e entry) error { return do(e.key, e.value) })
}

func (m *Map) each(l *log, do func(entry) error) error {
	for at := int64(0); at < l.size; {
		e, err := read(l, at, max(l.chunkSize, glance))
		if err == nil && e.inUse && (m.stale == nil || !m.stale(e.value)) {
			err = do(e)
		}
		if err != nil {
			return err
		}
		at += int64(e.size)
	}
	return nil
}

type entry struct {
	inUse      bool
	key, value []byte
	size       int
}

func padded(size int) int { return (size + unit - 1) / unit * unit }

func appendEntry(dst, key, value []byte) []byte {
	dst = binary.AppendUvarint(append(dst, 1), uint64(len(key)))
	dst = binary.AppendUvarint(dst, uint64(len(value)))
	dst = append(append(dst, key...), value...)
	var zeros [unit]byte
	return append(dst, zeros[:padded(len(dst))-len(dst)]...)
}

// read returns the entry that starts at a place in l. If it must go to the file, it reads at least ahead bytes.
func read(l *log, at int64, ahead int) (entry, error) {
	const longestHead = 1 + 2*binary.MaxVarintLen32
	text, err := l.view(at, longestHead, ahead)
	if err != nil {
		return entry{}, err
	}
	keyLen, n := binary.Uvarint(text[1:])
	valueLen, more := binary.Uvarint(text[1+n:])
	keyAt := 1 + n + more
	valueAt := keyAt + int(keyLen)
	end := valueAt + int(valueLen)
	if end > len(text) {
		text, err = l.view(at, end, ahead)
		if err != nil {
			return entry{}, err
		}
	}
	return entry{inUse: text[0] == 1, key: text[keyAt:valueAt], value: text[valueAt:end], size: padded(end)}, nil
}
