// Package rows is the only way from a batch to the fields of its records.
//
// A [Reader] makes a table with a column for each wanted field or computed value, and hands the rows and the rejects to its
// caller in the order of the batch. It fills the columns a tile at a time from the records' offsets, which it skims if none
// came with them, and reads the other records one by one. It uses several cores if the batch is large and its rows are costly.
package rows

import (
	"math"
	"runtime"
	"slices"
	"sync"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/value"
)

const (
	// leastPiece is the fewest bytes of a batch that are worth another core.
	leastPiece = 96 << 10
	// leastCost is the least time for a row that is worth another core. Handing a row over costs a good part of that.
	leastCost = 40 * time.Nanosecond
	// leastTimed is the fewest rows whose time says what a row costs.
	leastTimed = 16
	// leastSkimmed is the fewest records that are worth skimming.
	leastSkimmed = 4
	// longestSkimmed is the greatest mean size of records that are worth skimming. A skimmer reads all of a record, and the
	// general way stops at the last wanted field.
	longestSkimmed = 512
	// cachedValues is how many values stay in the cache beside their records.
	cachedValues = 1 << 10
	// mostValues and mostText bound what one core holds: the values in its columns, and the bytes that it has computed or derived.
	mostValues = 128 << 10
	mostText   = 4 << 20
)

// Reader reads batches of one format. It belongs to one goroutine.
type Reader struct {
	format     *record.Format
	fields     []field
	computed   []computed
	newDeriver func() (Deriver, error)
	newChooser func() (Chooser, error)
	cores      []*core
	// cheap says that the rows of late were not worth another core.
	cheap bool

	// These describe the batch that is being read.
	batch   *frame.Batch
	context record.Context
	reject  func(Reject) error
	// The batch has so many lines before the byte at counted. Each reject counts on from the last.
	counted, lines int
}

// field is a column that is read from the records.
type field struct {
	name     string
	column   int
	optional bool
}

// Deriver appends to dst what a tool makes of one row, such as its JSON. It is for the work that needs no
// order, since it runs on the core that read the row, and perhaps while the reader's caller handles earlier rows.
// An error makes the row a reject.
type Deriver func(dst []byte, row Row) ([]byte, error)

// Reject is a record whose fields cannot be read or used.
type Reject struct {
	// Index is its number in the batch, from 0, and Where names its file and line or its window.
	Index int
	Where string
	// Record is its text, without its end.
	Record []byte
	Reason error
}

// NewReader returns a reader with a column for each name, in that order. The error says that records
// of f cannot have one of the fields.
func NewReader(f *record.Format, names ...string) (*Reader, error) {
	r := &Reader{format: f}
	for column, name := range names {
		r.fields = append(r.fields, field{name: name, column: column})
	}
	return r, r.hire(1)
}

// Format returns the format of the records.
func (r *Reader) Format() *record.Format { return r.format }

// Want returns the number of a field's column, which it adds if need be, and the kind that the field
// has whenever it is not null. The kind is Null if it varies.
func (r *Reader) Want(name string) (column int, kind value.Kind, err error) {
	alone, err := r.format.Fields(name)
	if err != nil {
		return 0, value.Null, err
	}
	i := slices.IndexFunc(r.fields, func(f field) bool { return f.name == name && !f.optional })
	if i < 0 {
		i = len(r.fields)
		r.fields, r.cores = append(r.fields, field{name: name, column: r.columns()}), nil
	}
	return r.fields[i].column, alone.Kind(0), nil
}

// WantOptional adds a column for a field that records may well lack, as in [record.Fields.Optional]. The format must not
// list its fields.
func (r *Reader) WantOptional(name string) (column int) {
	column = r.columns()
	r.fields, r.cores = append(r.fields, field{name: name, column: column, optional: true}), nil
	return column
}

func (r *Reader) columns() int { return len(r.fields) + len(r.computed) }

// Derive gives each core a Deriver of its own, which newDeriver makes. Later users of a row see the result
// in [Run.Text], and must not ask for its fields. All columns must have been asked for by now.
func (r *Reader) Derive(newDeriver func() (Deriver, error)) { r.newDeriver, r.cores = newDeriver, nil }

// hire makes sure that n cores are ready.
func (r *Reader) hire(n int) error {
	for len(r.cores) < n {
		c, err := r.newCore()
		if err != nil {
			return err
		}
		r.cores = append(r.cores, c)
	}
	return nil
}

func (r *Reader) newCore() (c *core, err error) {
	names := make([]string, len(r.fields))
	for i, f := range r.fields {
		names[i] = f.name
	}
	c = &core{reader: r, columns: r.columns(), stride: r.stride()}
	c.fields, err = r.format.Fields(names...)
	if err != nil {
		return nil, err
	}
	for i, f := range r.fields {
		if f.optional {
			c.fields.Optional(i)
		}
	}
	for _, column := range r.computed {
		compute, err := column.newComputer()
		if err != nil {
			return nil, err
		}
		c.computers = append(c.computers, compute)
	}
	switch {
	case r.newDeriver != nil:
		c.derive, err = r.newDeriver()
	case r.newChooser != nil:
		c.choose, err = r.newChooser()
	}
	return c, err
}

// One returns the fields of a single record, which last until the reader's next call. ctx may be nil.
func (r *Reader) One(rec []byte, ctx *record.Context) ([]value.Value, error) {
	if err := r.hire(1); err != nil {
		return nil, err
	}
	c := r.cores[0]
	row := c.start(r.columns())
	_, err := c.fields.Read(rec, ctx)
	if err == nil && len(c.computers) > 0 {
		err = c.compute(row)
	}
	if err != nil {
		return nil, err
	}
	return row, nil
}

// Each calls use for each good row of b and reject for each other, in their order. It stops at the first error from either.
func (r *Reader) Each(b *frame.Batch, reject func(Reject) error, use func(Row) error) error {
	return r.Runs(b, reject, func(run Run) error {
		for i := run.from; i < run.to; i++ {
			if err := use(run.core.row(i)); err != nil {
				return err
			}
		}
		return nil
	})
}

// Runs is like Each, but passes on many good rows at once.
func (r *Reader) Runs(b *frame.Batch, reject func(Reject) error, use func(Run) error) error {
	return r.share(b, reject, func(cores []*core) error { return r.readPieces(cores, use) })
}

// share gives each core that is worth using a piece of b, and calls read, until no records are left.
func (r *Reader) share(b *frame.Batch, reject func(Reject) error, read func([]*core) error) error {
	r.batch, r.context, r.reject, r.counted, r.lines = b, ContextOf(&b.Meta), reject, 0, 0
	for rest := (piece{Records: b.Records}); rest.Count > 0; {
		n := r.coresFor(len(rest.Data))
		if err := r.hire(n); err != nil {
			return err
		}
		// The guess leaves a margin, because a piece with more rows than a core can hold is finished on one core.
		fits := max(len(rest.Data)/rest.Count*r.mostRows()*3/4, 1)
		if n == 1 {
			fits = len(rest.Data)
		}
		for i, c := range r.cores[:n] {
			c.begin(rest.take(min(len(rest.Data)/(n-i), fits)))
		}
		if err := read(r.cores[:n]); err != nil {
			return err
		}
		if cost := r.cores[0].rowCost; cost != math.MaxInt64 {
			r.cheap = cost < leastCost
		}
	}
	return nil
}

// coresFor returns how many cores are worth using for records of that size.
func (r *Reader) coresFor(size int) int {
	if r.cheap || size < 2*leastPiece || r.columns() == 0 && r.newDeriver == nil {
		return 1
	}
	return min(runtime.GOMAXPROCS(0), runtime.NumCPU(), size/leastPiece)
}

func (r *Reader) stride() int {
	if r.newDeriver != nil {
		return 0
	}
	return r.columns()
}

// mostRows returns how many rows a core can hold. A row counts as one value more, for what is known of its record.
func (r *Reader) mostRows() int { return max(mostValues/(r.stride()+1), 1) }

// tileRows returns how many rows are read in one step.
func (r *Reader) tileRows() int {
	return min(max(cachedValues/max(r.columns(), 1), 1), record.TileRows)
}

// fewRows returns how many rows to read before they are used on the same core. A Deriver's rows keep no values, and its text
// is best handed over in large runs.
func (r *Reader) fewRows() int {
	if r.newDeriver != nil {
		return 8 * record.TileRows
	}
	return max(r.tileRows(), leastTimed)
}

// readPieces has all cores read at once, and passes their rows on in order. The others may still be reading while use
// gets the rows of the first.
func (r *Reader) readPieces(cores []*core, use func(Run) error) error {
	var others sync.WaitGroup
	defer others.Wait()
	for _, c := range cores[1:] {
		others.Go(func() { c.fill(r.mostRows()) })
	}
	if err := cores[0].passOn(use); err != nil {
		return err
	}
	others.Wait()
	for _, c := range cores[1:] {
		if err := c.handOver(use, r.refuse); err != nil {
			return err
		}
		if err := c.passOn(use); err != nil {
			return err
		}
	}
	return nil
}
