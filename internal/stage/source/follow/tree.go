package follow

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"shellstreaming/internal/sys/glob"
)

const (
	// A tree is walked again after idleWalkFactor times what a walk takes, in case the watcher has missed a change.
	idleWalkFactor = 100
	// Changes bring a walk forward, but walks may take only 1/busyWalkFactor of any walkSpan.
	busyWalkFactor = 20
	walkSpan       = time.Minute
)

// tree caches the matches of a glob with **. A walk may take seconds, so most scans use the last one's result.
type tree struct {
	paths []string
	// stale says that names may have changed since the last walk.
	stale bool
	// The next walk is due at idleUntil or, if the tree is stale, already at spentUntil.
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

func (s *Set) markTreesStale() {
	for _, t := range s.trees {
		t.stale = true
	}
}

// expand returns the paths that name stands for now, and has their folders watched.
func (s *Set) expand(name string) []string {
	if !glob.Is(name) {
		s.watcher.watchDir(filepath.Dir(name), filepath.Base(name))
		return []string{name}
	}
	excepted := func(path string) bool { return slices.Contains(s.Except, path) }
	if !s.Follow {
		return slices.DeleteFunc(glob.Files(name), excepted)
	}
	find := func() []string { return slices.DeleteFunc(glob.Expand(name, s.watcher.watchDir), excepted) }
	if !slices.Contains(strings.Split(name, "/"), glob.AnyDepth) {
		return find()
	}
	if s.trees[name] == nil {
		s.trees[name] = &tree{}
	}
	t := s.trees[name]
	if began := time.Now(); t.due(began) {
		paths := find()
		t.walked(paths, began, time.Now())
	}
	return t.paths
}
