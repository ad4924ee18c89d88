package rows

import (
	"slices"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/lex"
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
	reader    *Reader
	fields    *record.Fields
	computers []Computer // one for each of the reader's computed columns
	derive    Deriver    // may be nil
	rest      piece      // is still to be read

	// These hold the rows that have been read, rejects included. The first of them has that index in the batch.
	index        int
	values       []value.Value // row by row, with a value for each column
	stride       int           // is the distance between two rows in values. Under a Deriver it is 0, and only the latest row is kept.
	computedText lex.Arena     // of the computed values
	text         []byte
	starts       []start // has one more entry, for the end of the last row
	faults       []fault
}

// start says where a row's record starts in the batch, and its derived text in the core's.
type start struct{ record, text int }

// fault says why a row is a reject.
type fault struct {
	row    int
	reason error
}

// start drops the rows, and makes room for so many values. It returns the first row, which is the next to be read.
func (c *core) start(size int) []value.Value {
	c.values, c.computedText = slices.Grow(c.values[:0], size)[:size], c.computedText[:0]
	c.fields.Release()
	c.fields.Retain(c.values[:len(c.reader.fields)])
	return c.values[:c.reader.columns()]
}

// fill replaces the rows with the next ones of the piece, as many as the limits allow.
func (c *core) fill() {
	most, columns, fields := min(c.rest.Count, c.reader.mostRows()), c.reader.columns(), len(c.reader.fields)
	c.start(max(most*c.stride, columns))
	c.index, c.faults = c.rest.index, c.faults[:0]
	c.starts = slices.Grow(c.starts[:0], most+1)[:most+1]
	c.starts[0] = start{record: c.rest.offset}
	// The loop keeps its state in variables, because cores that write to neighbouring memory slow each other down.
	n, end, text := 0, c.rest.offset, c.text[:0]
	for _, rec := range c.rest.All() {
		end += len(rec)
		c.starts[n+1].record = end
		var err error
		if c.stride > 0 {
			c.fields.Retain(c.values[n*c.stride:][:fields])
		}
		if fields > 0 {
			_, err = c.fields.Read(rec, &c.reader.context)
		}
		if columns > fields && err == nil {
			err = c.compute(c.values[n*c.stride:][:columns])
			if len(c.computedText) >= mostText {
				most = n + 1
			}
		}
		more := text
		if err == nil && c.derive != nil {
			more, err = c.derive(text, Row{c, n})
		}
		if err == nil {
			text = more
		} else {
			c.faults = append(c.faults, fault{n, err})
		}
		n++
		c.starts[n].text = len(text)
		if n == most || len(text) >= mostText {
			break
		}
	}
	c.starts, c.text = c.starts[:n+1], text
	c.rest = piece{c.rest.After(n, end-c.rest.offset), c.index + n, end}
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
