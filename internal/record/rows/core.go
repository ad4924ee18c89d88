package rows

import (
	"math"
	"slices"
	"time"

	"golang.org/x/sys/cpu"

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
	choose    Chooser    // may be nil
	columns   int
	rest      piece // is still to be read
	// way says where the offsets of the piece come from. If the core skims, own holds those of one tile.
	way way
	own frame.Offsets
	// rowCost is the least time that a row has taken on average, in any fill of some size since the piece began.
	rowCost time.Duration

	// These hold the rows that have been read, rejects included. The first of them has that index in the batch.
	index        int
	values       []value.Value // row by row, with a value for each column
	stride       int           // is the distance between two rows in values. Under a Deriver it is 0, and only the latest tile is kept.
	computedText lex.Arena     // of the computed values
	text         []byte
	starts       []start // has one more entry, for the end of the last row
	faults       []fault

	// These hold what the Chooser has made of a piece that is not the first.
	parts    []frame.Selection
	refusals []refusal

	// Cores that write to neighbouring memory slow each other down.
	_ cpu.CacheLinePad
}

// way says how a core gets from records to their fields.
type way uint8

const (
	oneByOne way = iota
	byCarriedOffsets
	bySkimming
)

// start says where a row's record starts in the batch, and its derived text in the core's.
type start struct{ record, text int }

// fault says why a row is a reject.
type fault struct {
	row    int
	reason error
}

// begin gives the core a piece to read.
func (c *core) begin(p piece) {
	c.rest, c.way, c.rowCost = p, oneByOne, math.MaxInt64
	switch {
	case len(c.reader.fields) == 0:
	case p.HasOffsets() && c.fields.Adopt(&p.Offsets):
		c.way = byCarriedOffsets
	case p.Count >= leastSkimmed && len(p.Data) <= p.Count*longestSkimmed && c.fields.CanSkim():
		c.way = bySkimming
		c.fields.Prepare(&c.own, p.Data)
	}
}

// start drops the rows, and makes room for so many values. It returns the first row, which is the next to be read.
func (c *core) start(size int) []value.Value {
	c.values, c.computedText = slices.Grow(c.values[:0], size)[:size], c.computedText[:0]
	c.fields.Release()
	c.fields.Retain(c.values[:len(c.reader.fields)])
	return c.values[:c.columns]
}

func (c *core) row(i int) Row { return Row{c, i, i * c.stride} }

// fill replaces the rows with up to most next ones of the piece, or as many as the limits on text allow.
func (c *core) fill(most int) {
	most = min(most, c.rest.Count)
	c.start(max(most*c.stride, min(most, c.reader.tileRows())*c.columns, c.columns))
	c.index, c.faults, c.text = c.rest.index, c.faults[:0], c.text[:0]
	c.starts = slices.Grow(c.starts[:0], most+1)[:most+1]
	c.starts[0] = start{record: c.rest.offset}
	n := 0
	for n < most && !c.isFull() {
		text := c.rest.Data[c.starts[n].record-c.rest.offset:]
		if c.derive != nil {
			c.fields.Release()
		}
		if rows, width := c.nextTile(n, text, min(most-n, c.reader.tileRows())); len(rows) > 0 && rows[0] != 0 {
			n = c.readTile(n, text, rows, width)
		} else {
			n = c.readRecord(n, text)
		}
	}
	end := c.starts[n].record
	c.starts = c.starts[:n+1]
	c.rest = piece{c.rest.After(n, end-c.rest.offset), c.index + n, end}
}

// noteCost notes the time that the rows of the last fill have taken.
func (c *core) noteCost(began time.Time) {
	if n := len(c.starts) - 1; n >= leastTimed {
		c.rowCost = min(c.rowCost, time.Since(began)/time.Duration(n))
	}
}

func (c *core) isFull() bool { return len(c.text) >= mostText || len(c.computedText) >= mostText }

// nextTile returns the offsets of up to most records from row n on, which start text. Some may be declined.
func (c *core) nextTile(n int, text []byte, most int) (rows []uint16, width int) {
	count := 0
	switch c.way {
	case oneByOne:
	case byCarriedOffsets:
		count, width = most, c.rest.Offsets.Width
		rows = c.rest.Offsets.Rows[n*width:]
	case bySkimming:
		c.own.Rows = c.own.Rows[:0]
		count, _ = c.fields.SkimTile(&c.own, text, most)
		rows, width = c.own.Rows, c.own.Width
		// Where records have a table of lengths, a line may be a part of one, or hold several.
		for i := 0; c.rest.Lens != nil && i < count; i++ {
			if uint32(rows[i*width]) != c.rest.Lens[n+i] {
				count = i
			}
		}
		c.fields.Learn(count > 0)
	}
	return rows[:count*width], width
}

// readTile reads the rows from first on, whose records start text and have these offsets, up to the first that is
// declined. It returns the number of the next row.
func (c *core) readTile(first int, text []byte, rows []uint16, width int) (next int) {
	starts := c.starts[first+1:][:len(rows)/width]
	end := c.starts[first].record
	for i := range starts {
		length := rows[i*width]
		if length == 0 {
			starts, rows = starts[:i], rows[:i*width]
			break
		}
		end += int(length)
		starts[i] = start{record: end}
	}
	at := first * c.stride
	declined := c.fields.ReadTile(text, rows, width, c.values[at:], c.columns)
	if len(declined) == 0 && len(c.computers) == 0 && c.derive == nil {
		return first + len(starts)
	}
	for i := range starts {
		row := Row{c, first + i, at + i*c.columns}
		var err error
		if len(declined) > 0 && declined[0] == i {
			declined, err = declined[1:], c.read(row)
		}
		c.complete(row, err)
		if c.isFull() {
			return row.i + 1
		}
	}
	return first + len(starts)
}

// readRecord reads row n, whose record starts text, the general way. It returns the number of the next row.
func (c *core) readRecord(n int, text []byte) (next int) {
	c.starts[n+1].record = c.starts[n].record + c.rest.LenAt(n, text)
	var err error
	if len(c.reader.fields) > 0 {
		err = c.read(c.row(n))
	}
	c.complete(c.row(n), err)
	return n + 1
}

// read reads the fields of one row the general way.
func (c *core) read(row Row) error {
	c.fields.Retain(c.values[row.at:][:len(c.reader.fields)])
	_, err := c.fields.Read(row.Record(), &c.reader.context)
	return err
}

// complete computes and derives what follows from a row's fields. err is the outcome of reading those.
func (c *core) complete(row Row, err error) {
	if err == nil && len(c.computers) > 0 {
		err = c.compute(row.Fields())
	}
	if err == nil && c.derive != nil {
		var text []byte
		text, err = c.derive(c.text, row)
		if err == nil {
			c.text = text
		}
	}
	if err != nil {
		c.faults = append(c.faults, fault{row.i, err})
	}
	c.starts[row.i+1].text = len(c.text)
}

// passOn reads the rest of the piece, and hands its rows over as soon as a few are read.
func (c *core) passOn(use func(Run) error) error {
	for c.rest.Count > 0 {
		began := time.Now()
		c.fill(c.reader.fewRows())
		c.noteCost(began)
		if err := c.handOver(use, c.reader.refuse); err != nil {
			return err
		}
	}
	return nil
}

// handOver gives the rows of the last fill to use, and the rejects among them to refuse.
func (c *core) handOver(use func(Run) error, refuse func(refusal) error) error {
	from := 0
	for _, f := range c.faults {
		if f.row > from {
			if err := use(Run{c, from, f.row}); err != nil {
				return err
			}
		}
		if err := refuse(c.row(f.row).refusal(f.reason)); err != nil {
			return err
		}
		from = f.row + 1
	}
	if to := len(c.starts) - 1; to > from {
		return use(Run{c, from, to})
	}
	return nil
}
