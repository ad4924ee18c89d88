package rows

import (
	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/value"
)

// piece is some consecutive records of a batch. The first has that index, and starts at that offset.
type piece struct {
	frame.Records
	index, offset int
}

// take removes as many records from the start of p as fit in size bytes, and at least one.
func (p *piece) take(size int) piece {
	head, tail := p.CutSize(size)
	taken := piece{head, p.index, p.offset}
	*p = piece{tail, p.index + head.Count, p.offset + len(head.Data)}
	return taken
}

// core reads a piece of a batch on one goroutine.
type core struct {
	reader *Reader
	fields *record.Fields
	derive Deriver // may be nil
	rest   piece   // is still to be read

	// These hold the rows that have been read, rejects included. The first of them has that index in the batch.
	index   int
	columns [][]value.Value
	text    []byte
	starts  []start // has one more entry, for the end of the last row
	faults  []fault
}

// start says where a row's record starts in the batch, and its derived text in the core's.
type start struct{ record, text int }

// fault says why a row is a reject.
type fault struct {
	row    int
	reason error
}

// fill replaces the rows with the next ones of the piece, as many as the limits allow.
func (c *core) fill() {
	c.fields.Release()
	c.index, c.text, c.faults = c.rest.index, c.text[:0], c.faults[:0]
	c.starts = append(c.starts[:0], start{record: c.rest.offset})
	most := min(c.rest.Count, c.reader.mostRows())
	for i, column := range c.columns {
		if len(column) < most {
			c.columns[i] = make([]value.Value, most+most/4)
		}
	}
	end := c.rest.offset
	for i, rec := range c.rest.All() {
		end += len(rec)
		c.starts = append(c.starts, start{end, len(c.text)})
		if err := c.read(i, rec); err != nil {
			c.faults = append(c.faults, fault{i, err})
		}
		if i+1 == most || len(c.text) >= mostText {
			break
		}
	}
	c.rest = piece{c.rest.After(len(c.starts)-1, end-c.rest.offset), c.index + len(c.starts) - 1, end}
}

// read fills in row i.
func (c *core) read(i int, rec []byte) error {
	if len(c.columns) > 0 {
		values, err := c.fields.Read(rec, &c.reader.context)
		if err != nil {
			return err
		}
		c.fields.Retain()
		for j, v := range values {
			c.columns[j][i] = v
		}
	}
	if c.derive == nil {
		return nil
	}
	text, err := c.derive(c.text, Row{c, i})
	if err == nil {
		c.text, c.starts[i+1].text = text, len(text)
	}
	return err
}

// passOn hands over the rows that fill has read, and then the rest of the piece.
func (c *core) passOn(use func(Run) error) error {
	for {
		from := 0
		// The fault that is added has no reason, and only ends the last run.
		for _, f := range append(c.faults, fault{row: len(c.starts) - 1}) {
			if f.row > from {
				if err := use(Run{c, from, f.row}); err != nil {
					return err
				}
			}
			if f.reason == nil {
				break
			}
			if err := (Row{c, f.row}).Reject(f.reason); err != nil {
				return err
			}
			from = f.row + 1
		}
		if c.rest.Count == 0 {
			return nil
		}
		c.fill()
	}
}
