package jetstream

import (
	"slices"

	"shellstreaming/internal/frame"
)

// announced is what a writer's last header had. Behind a queue that never ends, a header
// comes for each new source and names all that are remembered, so the log gets only what is new.
type announced struct {
	lanes []frame.Lane
	// skipped are the origins and branches of its Skip. The books heed only the first word on each.
	skipped map[strand]bool
}

type strand struct {
	origin frame.ID
	branch frame.Branch
}

// shorten takes out of a what the last announcement has said.
func (last *announced) shorten(a *announce) {
	h := &a.Header
	fresh := map[frame.Lane]bool{}
	for _, lane := range h.Lanes {
		fresh[lane] = true
	}
	for i, lane := range last.lanes {
		if fresh[lane] {
			delete(fresh, lane)
			a.Keep.Add(frame.Range{From: uint64(i), To: uint64(i) + 1})
		}
	}
	h.Lanes = slices.DeleteFunc(slices.Clone(h.Lanes), func(lane frame.Lane) bool { return !fresh[lane] })
	last.lanes = a.lanes(last.lanes)

	skipped := map[strand]bool{}
	h.Skip = slices.DeleteFunc(slices.Clone(h.Skip), func(p frame.Place) bool {
		s := strand{p.Origin.ID, p.Branch}
		skipped[s] = true
		return last.skipped[s]
	})
	last.skipped = skipped
}

// lanes returns all the lanes of a, given those of its writer's announcement before it.
func (a *announce) lanes(before []frame.Lane) (all []frame.Lane) {
	for i, lane := range before {
		if kept, _ := a.Keep.Has(frame.Range{From: uint64(i), To: uint64(i) + 1}); kept {
			all = append(all, lane)
		}
	}
	return append(all, a.Header.Lanes...)
}
