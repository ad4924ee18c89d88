package rows

import (
	"sync"
	"time"

	"shellstreaming/internal/frame"
)

// Chooser adds each row of a run to the parts that take it, by [Run.Select]. It stops at a row that is a reject, and returns
// the number of that row in the run and the reason. It runs on the core that has read the rows.
type Chooser func(run Run, parts []frame.Selection) (bad int, err error)

// Choose gives each core a Chooser of its own, which newChooser makes. All columns must have been asked for by now.
func (r *Reader) Choose(newChooser func() (Chooser, error)) { r.newChooser, r.cores = newChooser, nil }

// Select adds rows from to to-1 of the run to a part.
func (r Run) Select(from, to int, part *frame.Selection) {
	c := r.core
	from, to = r.from+from, r.from+to
	part.Add(c.index+from, c.index+to, c.starts[from].record, c.starts[to].record)
}

// Part adds each good record of b to the parts that the reader's Chooser picks, and calls reject for each other, in their order.
func (r *Reader) Part(b *frame.Batch, parts []frame.Selection, reject func(Reject) error) error {
	return r.share(b, reject, func(cores []*core) error {
		var others sync.WaitGroup
		for _, c := range cores[1:] {
			others.Go(func() { c.chooseAhead(len(parts)) })
		}
		err := cores[0].choosePiece(parts, r.refuse)
		others.Wait()
		for _, c := range cores[1:] {
			for i := range parts {
				parts[i].Join(&c.parts[i])
			}
			for i := 0; i < len(c.refusals) && err == nil; i++ {
				err = r.refuse(c.refusals[i])
			}
		}
		return err
	})
}

// chooseAhead parts the core's piece while earlier ones are still being read, and so keeps the outcome to itself.
func (c *core) chooseAhead(parts int) {
	if len(c.parts) != parts {
		c.parts = make([]frame.Selection, parts)
	}
	for i := range c.parts {
		c.parts[i].Reset()
	}
	c.refusals = nil
	_ = c.choosePiece(c.parts, func(r refusal) error {
		c.refusals = append(c.refusals, r)
		return nil
	})
}

// choosePiece parts the core's piece, a tile at a time. Only refuse can make it fail.
func (c *core) choosePiece(parts []frame.Selection, refuse func(refusal) error) error {
	choose := func(run Run) error {
		for run.Len() > 0 {
			bad, reason := c.choose(run, parts)
			if reason == nil {
				break
			}
			if err := refuse(run.Row(bad).refusal(reason)); err != nil {
				return err
			}
			run = run.Slice(bad+1, run.Len())
		}
		return nil
	}
	for c.rest.Count > 0 {
		began := time.Now()
		c.fill(c.reader.fewRows())
		if err := c.handOver(choose, refuse); err != nil {
			return err
		}
		c.noteCost(began)
	}
	return nil
}
