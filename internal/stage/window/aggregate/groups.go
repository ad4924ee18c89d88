package aggregate

import (
	"bytes"

	"shellstreaming/internal/stage/window/aggregate/quantile"
	"shellstreaming/internal/stage/window/engine"
)

// eachGroup calls do with the whole group of each key in p. If p has spilled, they come in the order of their keys.
// do may add to other panes, and so make p spill.
func (s *panes) eachGroup(p *Pane, do func(group) error) error {
	if p.spilled != nil {
		return s.eachSpilledGroup(p, do)
	}
	r := p.resident
	if r == nil {
		return nil
	}
	defer r.pin()()
	for g := range r.all {
		if err := do(g); err != nil {
			return err
		}
	}
	return nil
}

func (s *panes) eachSpilledGroup(p *Pane, do func(group) error) error {
	if err := s.sort(p); err != nil {
		return err
	}
	j := &s.joiner
	err := s.sorter.Drain(func(e *engine.Record) error {
		if len(j.heads) > 0 && !bytes.Equal(e.Key(), j.key) {
			if err := j.finish(do); err != nil {
				return err
			}
		}
		return j.take(e)
	})
	if err != nil || len(j.heads) == 0 {
		return err
	}
	return j.finish(do)
}

// joiner makes one group of the sorted entries of a key. It keeps neither samples nor distinct values in its table, since
// those of a single key can outgrow memory.
type joiner struct {
	table
	// key is that of the last entry, and member is the Order of the last one that was a distinct value.
	key, member []byte
}

func newJoiner(p *plan, budget int) joiner {
	j := joiner{table: newTable(p)}
	for range p.samples {
		j.piles = append(j.piles, quantile.NewPile(budget/len(p.samples)))
	}
	return j
}

func (j *joiner) group() group { return group{table: &j.table} }

func (j *joiner) take(e *engine.Record) error {
	j.key = append(j.key[:0], e.Key()...)
	tag, i, _, err := j.plan.tagOf(e)
	if err != nil || tag == stateTag {
		return j.absorb(e)
	}
	g := j.findStored(e.Key())
	if tag == samplesTag {
		return j.piles[i].ReadChunk(e.Data)
	}
	if !bytes.Equal(e.Order, j.member) {
		j.member = append(j.member[:0], e.Order...)
		g.distincts()[i]++
	}
	return nil
}

// finish calls do with the group, and makes j ready for the next.
func (j *joiner) finish(do func(group) error) error {
	err := do(j.group())
	j.reset()
	j.member = j.member[:0]
	for _, pile := range j.piles {
		pile.Reset()
	}
	return err
}
