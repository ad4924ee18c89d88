package hold

import (
	"bytes"
	"errors"
	"slices"

	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/codec"
	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/stage/window/eventtime"
)

// Save writes each block of b as bytes, and then empty bytes.
func (s *Store) Save(n *codec.Writer, b *Bag) {
	write := func(block []byte) error {
		n.Bytes(block)
		return n.Err
	}
	if n.Err == nil {
		n.Err = s.eachBlock(b, write, asEntries(write))
	}
	n.Bytes(nil)
}

// Load reads what Save wrote, one entry at a time. The note's formats must be in s.Formats.
func (s *Store) Load(n *codec.Reader, into func(count, time int64) *Bag) {
	var e engine.Record
	for block := n.Bytes(); len(block) > 0 && n.Err == nil; block = n.Bytes() {
		err := eachEntry(block, &e, func(e *engine.Record) error {
			if e.Format >= len(s.Formats) || !eventtime.Possible(e.Time) {
				return errEntry
			}
			if s.upgrade != nil {
				s.upgrade(e)
			}
			if b := into(1, e.Time); b != nil {
				return s.Add(b, e)
			}
			return nil
		})
		n.Check(!errors.Is(err, errEntry))
		n.Fail(err)
	}
}

// UpgradeVersion1 makes Load rewrite the sort keys of a note of version 1,
// in which untyped text sorts by its bytes even if it is a number.
func (s *Store) UpgradeVersion1(sort []SortField) {
	var names []string
	for _, field := range sort {
		names = append(names, field.Name)
	}
	readers := make([]*rows.Reader, len(s.Formats))
	for i, f := range s.Formats {
		readers[i], _ = rows.NewReader(f, names...) // if a format lacks a field, none of its records is held
	}
	s.upgrade = func(e *engine.Record) {
		values, _ := readers[e.Format].One(e.Data, nil) // the run that saved the record could read it
		order, rest := slices.Clone(e.Key()), e.Order[e.KeyLen:]
		for i, v := range values {
			if v.Kind() != value.String {
				continue
			}
			old, now := v.AppendKey(nil), sort[i].AppendKey(nil, v)
			sort[i].direct(old)
			// The keys before the old one stay as they are: they belong to other kinds of value, or to a batch's fields.
			if before, after, found := bytes.Cut(rest, old); found {
				order, rest = append(append(order, before...), now...), after
			}
		}
		e.Order = append(order, rest...)
	}
}
