package aggregate

import (
	"bytes"
	"slices"

	"shellstreaming/internal/record/keys"
	"shellstreaming/internal/stage/window/codec"
	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/stage/window/eventtime"
)

// Emit writes a row for each key of w.
func (c *Contents) Emit(w *engine.Window[Pane]) error {
	c.plan.keepsOrder = w.Draft
	parts := append(c.parts[:0], w.Panes...)
	// Under --empty, the keys of the span before join this one as groups with no records. They do not join a draft, nor an
	// earlier span that further records have opened again after a drain.
	follows := c.Remembers && !w.Draft && w.Start > c.rememberedFrom
	before, next := c.remembered, c.spare
	if follows {
		parts = append(parts, before)
		c.remembered, c.spare, c.rememberedFrom = next, before, w.Start
	} else {
		next = nil
	}
	c.parts = parts
	p, err := c.sum(parts)
	if err == nil {
		err = c.write(w.Bounds, w.OneKey, p, next)
	}
	if err == nil && follows {
		err = c.Free(before)
	}
	if err != nil {
		return err
	}
	return c.Free(&c.merged)
}

// sum returns a pane that holds all of parts: the only one of them that is not empty, or else c.merged.
func (c *Contents) sum(parts []*Pane) (*Pane, error) {
	only := &c.merged
	for _, p := range parts {
		switch {
		case p.isEmpty():
		case only == &c.merged:
			only = p
		default:
			for _, p := range parts {
				if err := c.Include(&c.merged, p); err != nil {
					return nil, err
				}
			}
			return &c.merged, nil
		}
	}
	return only, nil
}

// write writes the rows of p, as one window. The keys that have records are added to remember, unless that is nil.
func (c *Contents) write(b engine.Bounds, oneKey bool, p, remember *Pane) error {
	if c.rows == nil {
		return c.Unbound
	}
	if p.isEmpty() && c.Keys == nil {
		c.open(p).find(keys.Gist{})
		defer c.dropTable(p)
	}
	c.rows.begin(b)
	b.Unbounded = !c.Bounded
	if err := c.Out.Begin(b, c.rows.format); err != nil {
		return err
	}
	c.best = c.best[:0]
	// Rows are sorted by the fields of --sort, and then by their keys.
	ranked := !oneKey && c.Keys != nil && (len(c.Sort) > 0 || p.spilled == nil)
	// Rejects must come before any row, so rows are made in their final order only if none can be a reject.
	inOrder := ranked && len(c.Sort) == 0 && c.rows.allBare && p.resident != nil
	t := p.table()
	if inOrder {
		// The table may spill while its keys are remembered.
		defer p.resident.pin()()
	}
	var err error
	if !inOrder || remember != nil {
		err = c.eachGroup(p, func(g group) error {
			if err := c.remember(remember, g); err != nil || inOrder {
				return err
			}
			return c.writeRow(g, oneKey, ranked)
		})
	}
	if err == nil && inOrder {
		err = c.writeByKey(t)
	} else if err == nil && ranked {
		err = c.ranker.Drain(c.Out.Write)
	}
	if err != nil {
		return err
	}
	return c.Out.Finish()
}

// writeByKey writes the rows of t in the order of their keys.
func (c *Contents) writeByKey(t *table) error {
	items := c.byKey.Sorted(&t.keys)
	defer c.byKey.Reset()
	if c.Top > 0 {
		items = items[:min(len(items), c.Top)]
	}
	for some := range slices.Chunk(items, fetchedGroups) {
		t.prefetchGroups(some)
		for _, it := range some {
			if err := c.writeRow(group{t, int(it.Number)}, false, false); err != nil {
				return err
			}
		}
	}
	return nil
}

// remember adds the key of g to p, if g has records. p may be nil.
func (c *Contents) remember(p *Pane, g group) error {
	if p == nil || g.seq() >= remembered {
		return nil
	}
	t := c.open(p)
	kept, _ := t.find(g.key())
	kept.offerLabelOf(g, remembered)
	return c.settle(t)
}

// writeRow writes the row of g to the output, or if the rows are ranked, to their sorter.
func (c *Contents) writeRow(g group, oneKey, ranked bool) error {
	// Most rows can be seen not to be among the top ones before their keys are read.
	keysLater := ranked && c.rows.allBare && !c.rows.sortsByKey
	if !keysLater {
		c.rows.readKeys(g)
	}
	fault, err := c.rows.evaluate(g)
	if err != nil {
		return err
	}
	r := &c.row
	r.Order, r.KeyLen, r.Label = r.Order[:0], 0, nil
	switch {
	case fault != nil:
		return c.Out.Reject(bytes.TrimSpace(c.rows.appendRow(nil)), fault)
	case oneKey:
		r.Order, r.Label = g.key().AppendKey(r.Order), c.rows.label
		r.KeyLen = len(r.Order)
	case ranked:
		r.Order = c.rows.appendOrder(r.Order)
		if c.isOutranked(r.Order) {
			return nil
		}
		r.Order = g.key().AppendKey(r.Order)
		if !c.contends(r.Order) {
			return nil
		}
	}
	if keysLater {
		c.rows.readKeys(g)
	}
	r.Data = c.rows.appendRow(r.Data[:0])
	if ranked {
		return c.ranker.Add(r, false)
	}
	return c.Out.Write(r)
}

// rank is the order of a row. A heap of ranks has the last one on top.
type rank []byte

func (r rank) Before(other rank) bool { return bytes.Compare(r, other) > 0 }

// The best ranks are kept in memory only if they are so few and so short.
const mostRanks, longestRank = 4096, 1024

// isOutranked reports whether all the top ranks come before any that starts with order.
func (c *Contents) isOutranked(order []byte) bool {
	return len(c.best) == c.Top && c.Top > 0 && rank(order).Before(c.best[0])
}

// contends reports whether a row may be among the top ones. That spares most rows the work of being written and sorted.
func (c *Contents) contends(order []byte) bool {
	switch full := len(c.best) == c.Top; {
	case c.Top == 0 || c.Top > mostRanks:
	case c.isOutranked(order):
		return false
	case len(order) > longestRank:
	case full:
		c.best[0] = append(c.best[0][:0], order...)
		c.best.Fix()
	default:
		c.best.Push(bytes.Clone(order))
	}
	return true
}

// memory holds, for --empty, the keys that the last span had records of.
type memory struct {
	// spare takes the keys of the span that is being written.
	remembered, spare *Pane
	// rememberedFrom is the start of that last span.
	rememberedFrom int64
}

func newMemory() memory {
	return memory{remembered: &Pane{}, spare: &Pane{}, rememberedFrom: eventtime.Unknown}
}

// SaveOwn writes the state that is in none of the engine's panes.
func (c *Contents) SaveOwn(n *codec.Writer) {
	n.Ints(c.rememberedFrom)
	c.Save(n, c.remembered)
}

// LoadOwn reads what SaveOwn wrote.
func (c *Contents) LoadOwn(n *codec.Reader) {
	n.Ints(&c.rememberedFrom)
	c.Load(n, func(_, _ int64) *Pane { return c.remembered })
}
