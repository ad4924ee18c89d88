package rows

import (
	"slices"

	"shellstreaming/internal/record/value"
)

// Computer makes a value from a row's columns: its fields, and the columns that were computed before this one. The value
// need last only until the next call. An error makes the row a reject.
type Computer func(fields []value.Value) (*value.Value, error)

// computed is a column whose values a Computer makes.
type computed struct {
	newComputer func() (Computer, error)
	column      int
}

// Compute adds a column whose values are computed on the core that reads the row, and last as long as its fields.
// newComputer is called once now, when it may ask the reader for columns, and then for each core.
func (r *Reader) Compute(newComputer func() (Computer, error)) (column int, err error) {
	if _, err := newComputer(); err != nil {
		return 0, err
	}
	column = r.columns()
	r.computed, r.cores = append(r.computed, computed{newComputer, column}), nil
	return column, nil
}

// compute completes a row whose fields have just been read into its first columns.
func (c *core) compute(row []value.Value) error {
	for i, f := range slices.Backward(c.reader.fields) {
		if f.column == i {
			break
		}
		row[f.column] = row[i]
	}
	if c.derive != nil {
		c.computedText = c.computedText[:0]
	}
	for i, compute := range c.computers {
		v, err := compute(row)
		if err != nil {
			return err
		}
		row[c.reader.computed[i].column] = v.CloneInto(&c.computedText)
	}
	return nil
}
