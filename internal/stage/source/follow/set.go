package follow

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/glob"
	"shellstreaming/internal/sys/stat"
)

const (
	// grace is how long a rotated or deleted file must be quiet before half a line at its end counts as a record.
	grace = 5 * time.Second
	// keepOpen is how long a quiet file stays open after it has been renamed so that no name or glob matches it.
	keepOpen = 10 * time.Minute
	// lookInterval is how often a file is looked at, until it has been quiet for the time of grace.
	lookInterval = 250 * time.Millisecond
	// timeSlack allows for the compressors and file systems that keep only the whole seconds of a time.
	timeSlack = 2 * time.Second

	// The gap between two scans is gapFactor times what a scan takes. Its upper bound is lower without a watcher.
	gapFactor                       = 300
	minGap, maxGap, maxGapUnwatched = 50 * time.Millisecond, 2 * time.Second, 500 * time.Millisecond
)

// Config says which files a Set holds, and how to read them.
type Config struct {
	// Names are paths or globs.
	Names []string
	// Follow says that files are read as they grow. Otherwise each is read once, as far as it goes at the start.
	Follow bool
	// Except are paths that no glob matches.
	Except []string
	// Encoding is that of files with no byte-order mark; empty is UTF-8.
	Encoding string
	// MinHole is how many NUL bytes at the start of a file are taken for a hole that a truncation left.
	MinHole int
	// AnyBytes says that the files need not be text, so that archives and the like are read as they are.
	AnyBytes bool
	Log      stream.Log
}

// Set is the files that some names stand for, as time goes by. It belongs to one goroutine.
type Set struct {
	Config
	// files are in the order to read them in: a rotated file is before its successor.
	files []*File
	// orphans have lost their files, oldest first. ended are the new orphans, which Poll has yet to return.
	orphans, ended []*File
	nextInput      uint64

	// awaited holds the names that have no file, and since when.
	awaited  map[string]int64
	searches []search // for the next scan
	ignored  map[stat.Key]ignoredFile
	warned   map[string]bool
	watcher  watcher
	trees    map[string]*tree // the results of globs with **, by glob

	rescan          bool             // a name has changed, so the next scan comes early
	scanned, looked time.Time        // when the last scan ended, and the last round of looks at open files began
	costs           [2]time.Duration // how long the last two scans took
}

// Snapshot is all that a Set needs to go on in a later run.
type Snapshot struct {
	Files     []Position `json:"files,omitempty"`
	NextInput uint64     `json:"next_input"`
	// Awaited holds the names that have had no file since a time, in Unix nanoseconds.
	Awaited map[string]int64 `json:"awaited,omitempty"`
}

// NewSet finds the files, and goes on in each from where last left off. Close it.
func NewSet(cfg Config, last Snapshot) (*Set, error) { return newSet(cfg, last, cfg.Follow) }

func newSet(cfg Config, last Snapshot, watch bool) (*Set, error) {
	s := &Set{Config: cfg, nextInput: last.NextInput, ignored: map[stat.Key]ignoredFile{}, warned: map[string]bool{}}
	s.awaited, s.trees = map[string]int64{}, map[string]*tree{}
	maps.Copy(s.awaited, last.Awaited)
	orders := make(map[string]int, len(s.Names))
	for order, name := range slices.Backward(s.Names) {
		orders[name] = order
	}
	for _, p := range last.Files {
		order, named := orders[p.Name]
		if !named {
			order = max(0, slices.IndexFunc(s.Names, func(pattern string) bool { return glob.MatchPath(pattern, p.Name) }))
		}
		s.orphans = append(s.orphans, &File{Position: p, set: s, order: order})
	}
	if watch {
		s.watcher.start()
	}
	if err := s.scan(time.Now()); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close closes all files.
func (s *Set) Close() {
	s.watcher.close()
	for _, f := range s.files {
		f.close()
	}
}

// Files returns all the files, in the order to read them in.
func (s *Set) Files() []*File { return s.files }

// Snapshot returns the positions as they are now.
func (s *Set) Snapshot() Snapshot {
	snap := Snapshot{NextInput: s.nextInput, Awaited: maps.Clone(s.awaited), Files: make([]Position, 0, len(s.files)+len(s.orphans))}
	for _, f := range slices.Concat(s.files, s.orphans) {
		p := f.Position
		p.Drained = f.atEnd && f.ahead == 0 && f.cutShort == nil
		snap.Files = append(snap.Files, p)
	}
	return snap
}

// Wake returns a channel that gets a value when a change makes it worthwhile to Poll before Due. It may be nil.
func (s *Set) Wake() <-chan struct{} { return s.watcher.ready }

// Due returns when to Poll again.
func (s *Set) Due() time.Time {
	due := s.scanDue()
	lookAgain := s.looked.Add(lookInterval)
	for _, f := range s.files {
		if f.written {
			return s.looked
		}
		if f.Quiet < grace && lookAgain.Before(due) {
			due = lookAgain
		}
	}
	return due
}

func (s *Set) scanDue() time.Time {
	cost := min(s.costs[0], s.costs[1]) // either scan may have been held up by chance
	switch {
	case s.rescan:
		return s.scanned.Add(min(2*cost, minGap))
	case s.watcher.missesChanges():
		return s.scanned.Add(min(max(gapFactor*cost, minGap), maxGapUnwatched))
	}
	return s.scanned.Add(min(max(gapFactor*cost, minGap), maxGap))
}

// Poll looks for changes. It returns the files that have ended, and then, in
// order, those that have more text or are going quiet. Read each to its io.EOF.
func (s *Set) Poll() (ended, news []*File, err error) {
	now := time.Now()
	if s.watcher.collect() {
		s.rescan = true
		s.markTreesStale()
	}
	scan := !now.Before(s.scanDue())
	if !scan {
		lookAgain := now.Sub(s.looked) >= lookInterval
		if lookAgain {
			s.looked = now
		}
		for _, f := range s.files {
			if f.written || lookAgain && f.Quiet < grace {
				if err := s.lookAtOpen(f, now); err != nil {
					return nil, nil, err
				}
			}
		}
		// A search cannot wait for the next scan, or a rotated file might be gone by then.
		scan = len(s.searches) > 0
	}
	if scan {
		if err := s.scan(now); err != nil {
			return nil, nil, err
		}
	}
	for _, f := range s.files {
		if f.news {
			news, f.news = append(news, f), false
		}
	}
	ended, s.ended = s.ended, nil
	return ended, news, nil
}

func (s *Set) lookAtOpen(f *File, now time.Time) error {
	st, err := stat.File(f.file)
	if err != nil {
		return fmt.Errorf("%s: %w", f.Path, err)
	}
	return s.look(f, st, now)
}

// look brings f up to date. It makes an orphan of f if f was truncated, or is out of sight and long idle.
func (s *Set) look(f *File, st stat.Status, now time.Time) error {
	switch err := f.look(st, now); {
	case errors.Is(err, ErrChanged):
		s.orphan(f)
		return nil
	case err != nil:
		return fmt.Errorf("%s: %w", f.Path, err)
	case f.cutShort != nil && f.atEnd && f.Quiet >= grace:
		s.warnOnce(f.Path, fmt.Sprintf("%v; waiting for the rest", f.cutShort))
	}
	if idle := min(f.Quiet, now.Sub(f.opened)); f.unmatched && f.atEnd && (f.unlinked && idle >= grace || idle >= keepOpen) {
		f.Gone = true
		s.orphan(f)
	}
	return nil
}

// orphan closes the file of f. The next scan looks for an heir to its position, and drops f from s.files.
func (s *Set) orphan(f *File) {
	f.close()
	s.orphans, s.ended, s.rescan = append(s.orphans, f), append(s.ended, f), true
	s.startSearch(f)
}

func (s *Set) warnOnce(path, msg string) {
	msg = path + ": " + msg
	if !s.warned[msg] {
		if len(s.warned) > 10000 {
			clear(s.warned)
		}
		s.warned[msg] = true
		s.Log.Warn(msg)
	}
}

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
