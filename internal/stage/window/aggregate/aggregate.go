// Package aggregate is the kind of window contents that keeps no records, only what the aggregates of --agg need of them.
//
// A pane has a table in memory, with a group for each key. When the tables pass their budget, they are spilled as entries
// into the bags of package hold. Those are sorted by key and joined when the window closes. Every accumulator is exact, so
// the results depend neither on when that happens, nor on how panes are merged.
package aggregate

import (
	"fmt"
	"sync/atomic"
	"time"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/expr"
	"shellstreaming/internal/record/keys"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/stage/window/aggregate/keyindex"
	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/stage/window/heap"
	"shellstreaming/internal/stage/window/hold"
)

// Config says which rows to make.
type Config struct {
	Columns []expr.Named
	Keys    *keys.List // is nil if there are none
	Sort    []hold.SortField
	// Top is how many rows of each window the output keeps, or 0 for all.
	Top int
	// Time names the field that the records' times are read from, if any.
	Time string
	Zone *time.Location

	// Bounded says that a row shows its window's bounds, and Counted that those are numbers. Refreshed says that it shows
	// window_partial.
	Bounded, Counted, Refreshed bool
	// Remembers says that a span also has a row for each key that the span before had records of.
	Remembers bool
	// Waits says that records are stored before they are added to a pane.
	Waits bool

	// Budget is the memory for the tables. The sorters and the percentiles of spilled groups take about as much again.
	Budget int
	// Open counts the engine's open windows. What it keeps for many of them is taken from the budget.
	Open  *atomic.Int64
	Store *hold.Store
	Out   hold.Output
}

// Contents implements engine.Contents and engine.Summaries.
type Contents struct {
	Config
	panes
	memory

	// These are for the current format. columns has one entry for each of the plan's inputs.
	columns    []int
	timeColumn int // is -1 if there is none
	rows       *rowMaker
	// Unbound says why no row can be written, for as long as Bind has not succeeded.
	Unbound error

	// tile holds the rows that are being placed, and waited holds one record that has waited.
	tile, waited *tile

	// These serve the window that is being written.
	parts  []*Pane
	merged Pane
	row    engine.Record
	byKey  keyindex.Order
	ranker *hold.Sorter
	best   heap.Heap[rank]
}

// New returns the contents that c asks for. They must be bound to a format before they are used.
func New(c Config) (*Contents, error) {
	p, err := newPlan(c.Columns)
	if err != nil {
		return nil, err
	}
	if len(p.results) >= maxAccumulators {
		return nil, fmt.Errorf("--agg has %d aggregates, and the limit is %d", len(p.results), maxAccumulators-1)
	}
	return &Contents{
		Config: c, memory: newMemory(), tile: newTile(p, TileRows), waited: newTile(p, 1), ranker: c.Store.NewSorter(c.Budget * 3 / 8),
		panes: panes{
			plan: p, store: c.Store, budget: c.Budget, openWindows: c.Open,
			sorter: c.Store.NewSorter(c.Budget * 3 / 8), joiner: newJoiner(p, c.Budget/4),
		},
	}, nil
}

// Bind asks reader for the arguments of the aggregates, and returns the format of the rows. key may be nil.
func (c *Contents) Bind(reader *rows.Reader, key *keys.Binding) (*record.Format, error) {
	maker, err := newRowMaker(&c.Config, c.plan, reader, key)
	if err != nil {
		return nil, err
	}
	c.rows, c.columns, c.timeColumn, c.tile.binding = maker, c.columns[:0], -1, key
	if c.Time != "" {
		c.timeColumn, _, _ = reader.Want(c.Time) // the caller has asked for it already
	}
	for _, in := range c.plan.inputs {
		column, err := in.bind(reader)
		if err != nil {
			return nil, err
		}
		c.columns = append(c.columns, column)
	}
	return maker.format, nil
}

func (in input) bind(reader *rows.Reader) (column int, err error) {
	if name, ok := in.call.Argument.Field(); ok && in.use != asCondition {
		column, _, err = reader.Want(name)
		return column, err
	}
	return reader.Compute(func() (rows.Computer, error) {
		p, err := expr.CompileArgument(reader, in.call)
		return p.Value, err
	})
}

// Held is the contents of windows that can start inside a pane, as when the size is a count and the slide a duration.
// Nobody can tell yet which records will leave together, so it holds each record's arguments. Config.Waits must be set.
type Held struct {
	*hold.Store
	Rows *Contents
}

// Bind is [Contents.Bind].
func (h Held) Bind(reader *rows.Reader, key *keys.Binding) (*record.Format, error) {
	return h.Rows.Bind(reader, key)
}

// Read is [Contents.Read].
func (h Held) Read(r *engine.Record, row rows.Row) error { return h.Rows.Read(r, row) }

// Emit aggregates the records of w, which have one key.
func (h Held) Emit(w *engine.Window[hold.Bag]) error {
	c := h.Rows
	// The records go by way of a sorter, because the pane may spill, and no bag may grow while one is read.
	err := h.Each(w, func(r *engine.Record) error { return c.ranker.Add(r, true) })
	if err == nil {
		err = c.ranker.Drain(func(r *engine.Record) error { return c.Add(&c.merged, r) })
	}
	if err == nil {
		err = c.write(w.Bounds, true, &c.merged, nil)
	}
	if err != nil {
		return err
	}
	return c.Free(&c.merged)
}
