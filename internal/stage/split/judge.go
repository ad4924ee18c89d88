package split

import (
	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/expr"
)

// position is a place in a batch: before the record with that index, which is at that byte.
type position struct{ index, offset int }

// span is a run of a batch's records.
type span struct{ from, to position }

func (s span) of(all frame.Records) frame.Records {
	run := frame.Records{Data: all.Data[s.from.offset:s.to.offset], Count: s.to.index - s.from.index}
	if all.Lens != nil {
		run.Lens = all.Lens[s.from.index:s.to.index]
	}
	return run
}

// fault is a record that could not be judged. No output gets it.
type fault struct {
	span
	reason error
}

// judge finds which outputs take the records of one piece of a batch.
type judge struct {
	conditions *expr.Conditions
	copies     bool

	runs   [][]span // for each output
	faults []fault
	takers []int // of the record in hand
}

func (j *judge) judge(piece frame.Records, at position, ctx *record.Context) {
	j.faults = j.faults[:0]
	for i := range j.runs {
		j.runs[i] = j.runs[i][:0]
	}
	for _, rec := range piece.All() {
		here := span{at, position{at.index + 1, at.offset + len(rec)}}
		at = here.to
		if err := j.findTakers(rec, ctx); err != nil {
			j.faults = append(j.faults, fault{here, err})
			continue
		}
		for _, i := range j.takers {
			if runs := j.runs[i]; len(runs) > 0 && runs[len(runs)-1].to == here.from {
				runs[len(runs)-1].to = here.to
			} else {
				j.runs[i] = append(runs, here)
			}
		}
	}
}

func (j *judge) findTakers(rec []byte, ctx *record.Context) error {
	j.takers = j.takers[:0]
	if err := j.conditions.Read(rec, ctx); err != nil {
		return err
	}
	for i := 0; i < len(j.runs) && (j.copies || len(j.takers) == 0); i++ {
		if holds, err := j.conditions.Holds(i); err != nil {
			return err
		} else if holds {
			j.takers = append(j.takers, i)
		}
	}
	return nil
}
