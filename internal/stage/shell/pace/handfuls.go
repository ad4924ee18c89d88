// Package pace learns how fast a command is, and decides from that how large its handfuls are and how many jobs run.
// It reads no clock.
package pace

import (
	"math"
	"time"
)

// Unbounded is the record count of a handful that only its size in bytes limits.
const Unbounded = 1 << 24

// Runs paces a command that starts anew for each handful. A run should be long enough that starting it costs little,
// and otherwise short, so that answers are prompt and jobs end together.
type Runs struct {
	// quickest is the run that took the least time. Comparing it with a run of another size tells start-up from work.
	quickest struct {
		records int
		took    time.Duration
	}
	startup     time.Duration
	measured    bool
	runs        int
	most, least int
}

const (
	// ShortRun is how long a run should take if it starts quickly.
	ShortRun = 50 * time.Millisecond
	// runsPerStartup is how many times its start-up a run may take, unless that start-up is long.
	runsPerStartup = 20
)

// Handful returns the most records to give a job at once, and the least that are worth a handful of their own. The least
// is 0 while it is not known.
func (p *Runs) Handful() (most, least int) {
	if p.runs == 0 {
		return Unbounded, 0
	}
	return p.most, p.least
}

// Quickest returns how many records the quickest run had, or 0 if there has been none.
func (p *Runs) Quickest() int { return p.quickest.records }

// Observe takes note of how long some records took.
func (p *Runs) Observe(records int, took time.Duration) {
	q := &p.quickest
	p.runs++
	if p.runs > 1 && (records >= 2*q.records || 2*records <= q.records) {
		perRecord := max(0, float64(took-q.took)/float64(records-q.records))
		p.startup = max(0, min(q.took, took)-time.Duration(perRecord*float64(min(q.records, records))))
		p.measured = true
	}
	// The quickest time slowly grows, so that a command which has become slower to start is noticed.
	q.took += q.took / 128
	if p.runs == 1 || took < q.took {
		q.records, q.took = records, took
	}
	p.startup = min(p.startup, took)
	n := float64(records)
	switch work := float64(max(took-p.startup, 1)); {
	case p.measured:
		goal := max(ShortRun, min(runsPerStartup*p.startup, 3*p.startup+2*time.Second))
		// A small handful shows little, so it only lets the size grow by so much.
		n = min(n*float64(goal-p.startup)/work, max(8*n, float64(p.most)))
		p.least = int(max(1, min(n, float64(records)*float64(p.startup)/work)))
		if p.runs%8 == 0 {
			n *= 2 // runs of one size could never show that the estimate is wrong
		}
	case took > time.Second && records >= 64:
		n /= 4
	default:
		n *= max(8, float64(ShortRun)/work)
	}
	p.most = int(min(max(2, math.Ceil(n)), Unbounded))
}

// Steady paces work whose time is in proportion to its records.
type Steady struct {
	records, took float64
}

// daemonHandful is the work in one handful for a daemon, which has several in flight.
const daemonHandful = 20 * time.Millisecond

// Observe takes note of how long some records took.
func (p *Steady) Observe(records int, took time.Duration) {
	if p.took > float64(10*daemonHandful) {
		p.records, p.took = p.records/2, p.took/2
	}
	p.records, p.took = p.records+float64(records), p.took+float64(took)
}

// Within returns how many records take the time d.
func (p *Steady) Within(d time.Duration) int {
	// A few records prove little about many, so the result is at most 16 times the number measured.
	return int(min(p.records*float64(d)/max(p.took, 1), 16*p.records, Unbounded))
}

// Handful returns the most records to give a job at once, and the least that are worth a handful of their own.
func (p *Steady) Handful() (most, least int) {
	return max(1, p.Within(daemonHandful)), max(1, p.Within(time.Millisecond))
}
