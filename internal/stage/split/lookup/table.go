// Package lookup holds a table from a file in memory, finds its rows by key, and reads the file again when it changes.
package lookup

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"iter"
	"math/bits"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

// Table is one version of a file. It is immutable.
type Table struct {
	// Columns names all columns but the key.
	Columns []string
	// format is that of the file's records.
	format *record.Format

	// rows holds the rows back to back, so that the garbage collector has no pointers to follow. A row is:
	//
	//	its key, as a length and text
	//	the number of its line
	//	for each value that is not null, its column's number from 1, and its packed form
	//	0
	//
	// The numbers are unsigned varints.
	rows  []byte
	count int
	// slots is a hash table with open addressing. A slot has a row's offset plus 1, or else 0.
	slots []uint32
	seed  maphash.Seed
}

// MeaningOf returns the meaning of a column.
func (t *Table) MeaningOf(column string) record.Meaning { return t.format.MeaningOf(column) }

// Find reports whether a row has a key, as [value.Value.AppendKeyText] spells it. If so, it puts the row into values,
// which must hold a null for each column.
func (t *Table) Find(key []byte, values []value.Value) bool {
	offset := *t.slot(key)
	if offset == 0 {
		return false
	}
	_, _, rest := t.head(offset)
	unpack(rest, values)
	return true
}

// slot returns the slot of a key, or the free one where it belongs.
func (t *Table) slot(key []byte) *uint32 {
	mask := uint64(len(t.slots) - 1)
	for i := maphash.Bytes(t.seed, key); ; i++ {
		slot := &t.slots[i&mask]
		if *slot == 0 {
			return slot
		}
		if have, _, _ := t.head(*slot); bytes.Equal(have, key) {
			return slot
		}
	}
}

// head reads a row up to its values.
func (t *Table) head(slot uint32) (key []byte, line uint64, rest []byte) {
	rest = t.rows[slot-1:]
	size, n := binary.Uvarint(rest)
	key, rest = rest[n:n+int(size)], rest[n+int(size):]
	line, n = binary.Uvarint(rest)
	return key, line, rest[n:]
}

// unpack reads the values of a row into values, unless that is nil. It returns what follows the row.
func unpack(row []byte, values []value.Value) []byte {
	for {
		column, n := binary.Uvarint(row)
		if column == 0 {
			return row[n:]
		}
		var v value.Value
		v, row, _ = value.Unpack(row[n:])
		if values != nil {
			values[column-1] = v
		}
	}
}

func (t *Table) beginRow(key []byte, line int64) {
	t.rows = append(binary.AppendUvarint(t.rows, uint64(len(key))), key...)
	t.rows = binary.AppendUvarint(t.rows, uint64(line))
}

func (t *Table) addValue(column int, v value.Value) {
	if !v.IsNull() {
		t.rows = v.AppendPacked(binary.AppendUvarint(t.rows, uint64(column+1)))
	}
}

func (t *Table) endRow() { t.rows, t.count = append(t.rows, 0), t.count+1 }

// keys yields what each row's slot holds, and its key.
func (t *Table) keys() iter.Seq2[uint32, []byte] {
	return func(yield func(uint32, []byte) bool) {
		for rest := t.rows; len(rest) > 0; rest = unpack(rest, nil) {
			offset := uint32(len(t.rows) - len(rest) + 1)
			var key []byte
			key, _, rest = t.head(offset)
			if !yield(offset, key) {
				return
			}
		}
	}
}

// index fills the slots, of which at least a third stay free. column is the key's name, for the error.
func (t *Table) index(column string) error {
	t.slots, t.seed = make([]uint32, 1<<bits.Len(uint(t.count+t.count/2))), maphash.MakeSeed()
	for offset, key := range t.keys() {
		slot := t.slot(key)
		if *slot != 0 {
			_, first, _ := t.head(*slot)
			_, second, _ := t.head(offset)
			return fmt.Errorf("lines %d and %d both have the %s %s; keep one row for each key", first, second, column, lex.Quote(key))
		}
		*slot = offset
	}
	return nil
}

// covers reports whether t has a row for every key of old.
func (t *Table) covers(old *Table) bool {
	for _, key := range old.keys() {
		if *t.slot(key) == 0 {
			return false
		}
	}
	return true
}
