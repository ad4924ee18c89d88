package aggregate

import (
	"fmt"

	"shellstreaming/internal/record/keys"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/aggregate/exact"
	"shellstreaming/internal/stage/window/aggregate/keyindex"
	"shellstreaming/internal/stage/window/engine"
)

// TileRows is the most rows that are read at once. They are few enough to stay in the processor's nearest cache.
const TileRows = keyindex.MostKeys

// tile holds what the aggregates need of some rows, a column at a time.
type tile struct {
	gists []keys.Gist
	// inputs has a column for each of the plan's inputs.
	inputs [][]value.Value
	// terms has one too, for those that are summed. If nothing else is done with an input, and all its terms are small,
	// its values are not set.
	terms [][]exact.Small

	// The rows are those of run. A record that has waited has only its label.
	run     rows.Run
	binding *keys.Binding // is nil if there are no keys, or if label is given
	label   []byte

	text    lex.Arena // of the gists
	members memberTile
	search  keyindex.Search
	numbers [TileRows]uint32 // of the groups
}

func newTile(p *plan, rows int) *tile {
	t := &tile{gists: make([]keys.Gist, rows)}
	for range p.inputs {
		t.inputs = append(t.inputs, make([]value.Value, rows))
		t.terms = append(t.terms, make([]exact.Small, rows))
	}
	return t
}

// labelOf returns the label of a row, which lasts until the next call.
func (t *tile) labelOf(row int) []byte {
	if t.binding != nil {
		t.label = t.binding.AppendLabel(t.label[:0], t.run.Row(row))
	}
	return t.label
}

// ReadTile reads the keys and the arguments of some rows. faults has an entry for each, which is set if the row is a reject,
// unless it is set already. times holds the time of each row whose field of Config.Time is text.
func (c *Contents) ReadTile(run rows.Run, times []value.Value, faults []error) {
	t, n := c.tile, run.Len()
	t.run, t.text = run, t.text[:0]
	if t.binding != nil {
		t.binding.Gists(t.gists[:n], run, &t.text)
	}
	for i, column := range c.columns {
		in, values := &c.plan.inputs[i], t.inputs[i][:n]
		fields, stride := run.Column(column)
		if in.summed {
			allSmall := exact.SmallsOf(t.terms[i][:n], fields, stride)
			if allSmall && !in.looked && !c.Waits {
				continue
			}
		}
		for row := range values {
			v := fields[row*stride]
			// The text in the field of --time is a time, so that max(t) is the latest. A number stays a number.
			if column == c.timeColumn && v.Kind() == value.String && !v.Ordinal().IsNumber() {
				v = times[row]
			}
			var err error
			values[row], err = in.use.convert(v)
			if err != nil && faults[row] == nil {
				faults[row] = fmt.Errorf("%s: %w", in.call.Source, err)
			}
		}
	}
}

// Read gives r the key of a row of the tile. If r is to wait, it gets the label and the arguments too.
func (c *Contents) Read(r *engine.Record, _ rows.Row) error {
	r.Order = c.tile.gists[r.Row].AppendKey(r.Order)
	r.KeyLen = len(r.Order)
	if c.Waits {
		r.Label, r.Data = c.tile.labelOf(r.Row), r.Data[:0]
		for _, values := range c.tile.inputs {
			r.Data = values[r.Row].AppendPacked(r.Data)
		}
	}
	return nil
}

// Add implements engine.Panes.
func (c *Contents) Add(to *Pane, r *engine.Record) error {
	times := []int64{r.Time}
	if !c.Waits {
		return c.add(to, c.tile, r.Row, r.Seq, times)
	}
	t, data := c.waited, r.Data
	t.text, t.label = t.text[:0], r.Label
	t.gists[0] = keys.GistOf(r.Key(), &t.text)
	for i, values := range t.inputs {
		var ok bool
		values[0], data, ok = value.Unpack(data)
		if !ok {
			return errEntry
		}
		if c.plan.inputs[i].summed {
			exact.SmallsOf(t.terms[i], values, 1)
		}
	}
	return c.add(to, t, 0, r.Seq, times)
}

// TakesRuns implements engine.RunTaker.
func (c *Contents) TakesRuns() bool { return !c.Waits }

// AddRun implements engine.RunTaker. The rows must be in the tile.
func (c *Contents) AddRun(to *Pane, run *engine.Run) error {
	return c.add(to, c.tile, run.First, run.Seq, run.Times)
}
