package follow

import "time"

const (
	// A tree is walked again after idleWalkFactor times what a walk takes, in case a change went untold.
	idleWalkFactor = 100
	// Changes bring a walk forward, but over any walkSpan they may fill only one part in busyWalkFactor.
	busyWalkFactor = 20
	walkSpan       = time.Minute
)

// tree is what a glob with ** was last found to match. It may take seconds to walk, so most scans do without.
type tree struct {
	paths []string
	// stale says that names may have changed since the last walk.
	stale bool
	// A walk is due at idleUntil; and if the tree is stale, at spentUntil.
	idleUntil, spentUntil time.Time
}

func (t *tree) due(now time.Time) bool {
	return !now.Before(t.idleUntil) || t.stale && !now.Before(t.spentUntil)
}

// walked takes the result of a walk, and puts off the next by what this one has cost.
func (t *tree) walked(paths []string, began, ended time.Time) {
	cost := ended.Sub(began)
	if oldest := began.Add(-walkSpan); t.spentUntil.Before(oldest) {
		t.spentUntil = oldest
	}
	t.paths, t.stale = paths, false
	t.idleUntil, t.spentUntil = ended.Add(idleWalkFactor*cost), t.spentUntil.Add(busyWalkFactor*cost)
}

// doubtTrees notes that names may have changed.
func (s *Set) doubtTrees() {
	for _, t := range s.trees {
		t.stale = true
	}
}
