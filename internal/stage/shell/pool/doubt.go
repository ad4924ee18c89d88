package pool

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"shellstreaming/internal/stage/shell/child"
)

// A host on which every run fails at once would take nearly all the work, since its jobs are always free. So a host is
// doubted from its first failure until its first success, for as long as another host may do better. A doubted host rests
// after each failure, and leaves the tasks that have come back to the others.

// ErrPassed is the Err of a task that a doubted host leaves to another.
var ErrPassed = errors.New("passed to another host")

const (
	// A rest is as long as the host has been failing, within these bounds.
	shortestRest, longestRest = 100 * time.Millisecond, 30 * time.Second
	// fewFailures may well be the fault of their records, so they are not reported as the host's.
	fewFailures = 3
)

// standing is what its runs have shown of a host.
type standing struct {
	// proven says that a run has succeeded. The rest describes the failures before that.
	proven           bool
	failures         int
	last             error
	since, restUntil time.Time
}

// Doubt takes the error of a run, and reports whether the host may be to blame, so that another should get the work.
func (j *Job) Doubt(err error) bool {
	if err == nil || errors.Is(err, child.ErrLost) || errors.Is(err, child.ErrClosed) {
		return false
	}
	p, s := j.pool, j.site
	p.mu.Lock()
	defer p.mu.Unlock()
	// Any error but a Failure, such as a full disk, casts doubt even on a host that has done well so far.
	if _, failed := errors.AsType[*child.Failure](err); failed && s.proven {
		return false
	}
	if s.failures == 0 {
		s.since = time.Now()
	}
	s.proven, s.failures, s.last = false, s.failures+1, err
	rest := max(shortestRest, min(time.Since(s.since), longestRest))
	s.restUntil = time.Now().Add(rest)
	p.tellOfDoubts()
	p.advance() // the host that was the last hope may have failed, which ends the rest of the others
	if !p.doubts(s) {
		return false
	}
	time.AfterFunc(rest, func() { p.locked(p.advance) })
	return true
}

// credit ends the doubt of s if it has answered t.
func (p *pool) credit(s *site, t *Task) {
	if !s.proven && !t.AlreadyDone && slices.ContainsFunc(t.Answers, func(a *Answer) bool { return a.Failure == nil }) {
		s.standing = standing{proven: true}
		p.tellOfDoubts()
	}
}

func (p *pool) doubts(s *site) bool {
	return s.failures > 0 && (p.expected > 0 || slices.ContainsFunc(p.sites, func(other *site) bool { return other.failures == 0 }))
}

// rests reports whether s is to get no task for now.
func (p *pool) rests(s *site) bool {
	return p.doubts(s) && (len(p.returned) > 0 || time.Now().Before(s.restUntil))
}

// tellOfDoubts names the hosts that fail while another succeeds, each of them once.
func (p *pool) tellOfDoubts() {
	if !slices.ContainsFunc(p.sites, func(s *site) bool { return s.proven }) {
		return
	}
	for _, s := range p.sites {
		if !s.toldOfDoubt && s.failures > 0 && (s.failures > fewFailures || child.Unstarted(s.last)) {
			s.toldOfDoubt = true
			p.stage.Warn(fmt.Sprintf("%s gets little work until a run succeeds there: %v", s.Name, s.last))
		}
	}
}
