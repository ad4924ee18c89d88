package aggregate

import (
	"fmt"

	"shellstreaming/internal/record/keys"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/aggregate/exact"
	"shellstreaming/internal/stage/window/engine"
)

// TileRows is the most rows that are read at once. They are few enough to stay in the processor's nearest cache.
const TileRows = 256

// tile holds what the aggregates need of some rows, a column at a time.
type tile struct {
	gists []keys.Gist
	// inputs has a column for each of the plan's inputs.
	inputs [][]value.Value
	// terms has one too, for those that are summed. If nothing else is done with an input, and all its terms are small,
	// its values are not set.
	terms [][]exact.Small

	// The rows are those of run from first on. A record that has waited has only its label.
	run     rows.Run
	first   int
	binding *keys.Binding // is nil if there are no keys, or if label is given
	label   []byte

	text   lex.Arena // of the gists
	member []byte
	search search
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
		t.label = t.binding.AppendLabel(t.label[:0], t.run.Row(t.first+row))
	}
	return t.label
}

// ReadTile reads the keys and the arguments of some rows of a run, from first on. faults has an entry for each, which is set
// if the row is a reject, unless it is set already. times holds the time of each row whose field of Config.Time is text.
func (c *Contents) ReadTile(run rows.Run, first int, times []value.Value, faults []error) {
	t := c.tile
	t.run, t.first, t.text = run, first, t.text[:0]
	if t.binding != nil {
		t.binding.Gists(t.gists[:len(faults)], run, first, &t.text)
	}
	for i, column := range c.columns {
		in, values := &c.plan.inputs[i], t.inputs[i][:len(faults)]
		fields, stride := run.Slice(first, first+len(faults)).Column(column)
		if in.summed {
			allSmall := exact.SmallsOf(t.terms[i][:len(faults)], fields, stride)
			if allSmall && !in.looked && !c.Waits {
				continue
			}
		}
		for row := range values {
			values[row] = fields[row*stride]
		}
		// The text in the field of --time is a time, so that max(t) is the latest. A number stays a number.
		for row := 0; column == c.timeColumn && row < len(values); row++ {
			if values[row].Kind() == value.String && !values[row].Ordinal().IsNumber() {
				values[row] = times[row]
			}
		}
		in.use.convert(values, func(row int, err error) {
			if faults[row] == nil {
				faults[row] = fmt.Errorf("%s: %w", in.call.Source, err)
			}
		})
	}
}

// Read gives r the key of a row of the tile. If r is to wait, it gets the label and the arguments too.
func (c *Contents) Read(r *engine.Record, _ rows.Row) error {
	row := r.Row - c.tile.first
	r.Order = c.tile.gists[row].AppendKey(r.Order)
	r.KeyLen = len(r.Order)
	if c.Waits {
		r.Label, r.Data = c.tile.labelOf(row), r.Data[:0]
		for _, values := range c.tile.inputs {
			r.Data = values[row].AppendPacked(r.Data)
		}
	}
	return nil
}

// Add implements engine.Panes.
func (c *Contents) Add(to *Pane, r *engine.Record) error {
	times := []int64{r.Time}
	if !c.Waits {
		return c.add(to, c.tile, r.Row-c.tile.first, r.Seq, times)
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
	return c.add(to, c.tile, run.First-c.tile.first, run.Seq, run.Times)
}

// add takes a row of a tile for each of times, from first on. seq is the number of the first.
func (t *table) add(rows *tile, first int, seq uint64, times []int64) {
	p, offsets := t.plan, t.findAll(rows, first, len(times), seq)
	input := func(i int) []value.Value { return rows.inputs[i][first:][:len(offsets)] }
	if max(len(t.totals), len(t.picks), len(t.samples)) > cachedKeys {
		numbers := rows.search.scratch[:len(offsets)]
		for row, offset := range offsets {
			numbers[row] = uint32(t.keys.numberAt(offset))
		}
		t.prefetchAccumulators(numbers)
	}
	for i, in := range p.counts {
		counts := t.keys.words[i:]
		if in == everyRecord {
			for _, offset := range offsets {
				counts[offset]++
			}
			continue
		}
		for row, v := range input(in) {
			if !v.IsNull() {
				counts[offsets[row]]++
			}
		}
	}
	for i, of := range p.totals {
		if of.squares {
			t.addSquares(i, offsets, input(of.input))
		} else {
			t.addTerms(i, offsets, rows.terms[of.input][first:], input(of.input))
		}
	}
	for i, of := range p.picks {
		for row, v := range input(of.input) {
			if !v.IsNull() {
				t.groupAt(offsets[row]).offer(i, v, times[row], seq+uint64(row))
			}
		}
	}
	for i, in := range p.samples {
		for row, v := range input(in) {
			if !v.IsNull() {
				s := &t.samples[t.keys.numberAt(offsets[row])*len(p.samples)+i]
				before := s.Size()
				s.Add(v)
				t.grow(s.Size() - before)
			}
		}
	}
	for i, in := range p.distincts {
		for row, v := range input(in) {
			if !v.IsNull() {
				g := t.groupAt(offsets[row])
				rows.member = v.AppendKey(g.startMember(rows.member, i))
				g.addMember(i, rows.member)
			}
		}
	}
}

// addTerms adds a term to the total with index i of each group. Where that is not small, it adds the value.
func (t *table) addTerms(i int, offsets []uint32, terms []exact.Small, values []value.Value) {
	smalls := t.keys.words[len(t.plan.counts)+i:]
	for row, offset := range offsets {
		switch sum := exact.Small(smalls[offset]) + terms[row]; {
		case terms[row] != exact.NotSmall && !sum.IsFull():
			smalls[offset] = int64(sum)
		case terms[row] != exact.NotSmall:
			t.groupAt(offset).addSmall(i, terms[row])
		case !values[row].IsNull():
			t.groupAt(offset).changeTotal(i, func(t *total) {
				t.Add(values[row])
				t.count++
			})
		}
	}
}

func (t *table) addSquares(i int, offsets []uint32, values []value.Value) {
	for row, v := range values {
		if !v.IsNull() {
			t.groupAt(offsets[row]).changeTotal(i, func(t *total) {
				t.AddSquare(v)
				t.count++
			})
		}
	}
}

// fewRows is the most rows whose groups are found one by one.
const fewRows = 3

// findAll returns the offset of the key of each of n rows, from first on. A new group gets the label of its row.
func (t *table) findAll(rows *tile, first, n int, seq uint64) []uint32 {
	gists, s := rows.gists[first:][:n], &rows.search
	if n <= fewRows {
		for i, key := range gists {
			offset, added := t.keys.find(key)
			s.offsets[i] = offset
			if added {
				t.addGroup(offset).offerLabel(rows.labelOf(first+i), seq+uint64(i))
			}
		}
		return s.offsets[:n]
	}
	if len(t.keys.slots) == 0 {
		t.keys.makeSlots()
		t.grown = true
	}
	offsets := s.find(&t.keys, gists)
	for i, offset := range offsets {
		if offset != 0 {
			continue
		}
		offset, added := t.keys.findByHash(gists[i], s.hashes[i])
		offsets[i] = offset
		if added {
			t.addGroup(offset).offerLabel(rows.labelOf(first+i), seq+uint64(i))
		}
	}
	return offsets
}
