package window

import (
	"bytes"
	"slices"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/rows"
)

// resorter returns the function that brings an entry of a note of version 1 up to date.
// There, untyped text sorts by its bytes even if it is a number.
func resorter(c *Config, formats []*record.Format) func(*entry) {
	var names []string
	for _, s := range c.Sort {
		names = append(names, s.Name)
	}
	readers := make([]*rows.Reader, len(formats))
	for i, f := range formats {
		readers[i], _ = rows.NewReader(f, names...) // no record is held of a format that lacks one
	}
	return func(e *entry) {
		values, _ := readers[e.format].One(e.record, nil) // it has been read before
		order, rest := slices.Clone(e.key()), e.order[e.keyLen:]
		for i, v := range values {
			if v.Kind() != record.String {
				continue
			}
			old, now := v.AppendKey(nil), v.AppendSortKey(nil)
			c.Sort[i].direct(old)
			c.Sort[i].direct(now)
			// What lies before it are keys that stay: those of other kinds, and of a batch's fields.
			if before, after, found := bytes.Cut(rest, old); found {
				order, rest = append(append(order, before...), now...), after
			}
		}
		e.order = append(order, rest...)
	}
}
