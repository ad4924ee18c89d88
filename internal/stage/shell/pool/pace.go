package pool

import (
	"math"
	"time"
)

// unbounded is the record count of a handful that only its size in bytes limits.
const unbounded = 1 << 24

// runPace paces a command that starts anew for each handful. A run should be long enough that starting it costs little,
// and otherwise short, so that answers are prompt and jobs end together.
type runPace struct {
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
	shortRun = 50 * time.Millisecond
	// runsPerStartup is how many times its start-up a run may take, unless that start-up is long.
	runsPerStartup = 20
)

func (p *runPace) handful() (most, least int) {
	if p.runs == 0 {
		return unbounded, 0
	}
	return p.most, p.least
}

func (p *runPace) observe(records int, took time.Duration) {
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
		goal := max(shortRun, min(runsPerStartup*p.startup, 3*p.startup+2*time.Second))
		// A small handful shows little, so it only lets the size grow by so much.
		n = min(n*float64(goal-p.startup)/work, max(8*n, float64(p.most)))
		p.least = int(max(1, min(n, float64(records)*float64(p.startup)/work)))
		if p.runs%8 == 0 {
			n *= 2 // runs of one size could never show that the estimate is wrong
		}
	case took > time.Second && records >= 64:
		n /= 4
	default:
		n *= max(8, float64(shortRun)/work)
	}
	p.most = int(min(max(2, math.Ceil(n)), unbounded))
}

// steadyPace paces work whose time is in proportion to its records.
type steadyPace struct {
	records, took float64
}

// daemonHandful is the work in one handful for a daemon, which has several in flight.
const daemonHandful = 20 * time.Millisecond

func (p *steadyPace) observe(records int, took time.Duration) {
	if p.took > float64(10*daemonHandful) {
		p.records, p.took = p.records/2, p.took/2
	}
	p.records, p.took = p.records+float64(records), p.took+float64(took)
}

// within returns how many records take the time d.
func (p *steadyPace) within(d time.Duration) int {
	// A few records prove little about many, so the result is at most 16 times the number measured.
	return int(min(p.records*float64(d)/max(p.took, 1), 16*p.records, unbounded))
}

func (p *steadyPace) handful() (most, least int) {
	return max(1, p.within(daemonHandful)), max(1, p.within(time.Millisecond))
}

// Load is a snapshot of the jobs. Its counts run from the start of the stage.
type Load struct {
	// Arrived counts the records that have come. Served counts those that were answered, which took Busy in all.
	Arrived, Served int
	Busy            time.Duration
	// Waiting is the records that no job has taken.
	Waiting int
	// Oldest is how long a record has taken so far in the run that started first.
	Oldest time.Duration
	// Idle says that a job has no work. Full says that input is held back, so that arrivals show too little.
	Idle, Full bool
}

// scaler finds the fewest jobs that keep up: just more than the rate of arrival
// times the time for a record. It reads no clock; give it a Load every scaleEvery.
type scaler struct {
	least, most, jobs int

	history []sample
	service time.Duration
	// grown is when jobs last rose. Since the time calm, fewer than jobs have been wanted, and peak at most.
	grown, calm time.Time
	peak        int
}

type sample struct {
	at time.Time
	Load
}

const (
	scaleEvery = 50 * time.Millisecond
	// The scaler looks back over a horizon, and aims to clear the waiting records within a clearing time. Both are
	// horizonServices times the time for a record, but no less than these.
	leastHorizon    = 2 * time.Second
	leastClearing   = 500 * time.Millisecond
	horizonServices = 3
)

func newScaler(least, most int, now time.Time) *scaler {
	return &scaler{least: least, most: most, jobs: least, history: []sample{{at: now}}, grown: now, calm: now}
}

// bound sets the least and the most jobs, and returns how many to run from now on.
func (s *scaler) bound(least, most int) int {
	s.least, s.most, s.jobs = least, most, max(least, min(s.jobs, most))
	s.peak = min(s.peak, most)
	return s.jobs
}

// step returns how many jobs to run from now on.
func (s *scaler) step(now time.Time, load Load) int {
	horizon := max(leastHorizon, horizonServices*s.service)
	for len(s.history) > 1 && now.Sub(s.history[1].at) >= horizon {
		s.history = s.history[1:]
	}
	then, last := s.history[0], s.history[len(s.history)-1]
	s.history = append(s.history, sample{now, load})
	if served := load.Served - then.Served; served > 0 {
		s.service = (load.Busy - then.Busy) / time.Duration(served)
	} else {
		s.service = max(s.service, load.Oldest)
	}
	rate := float64(load.Arrived-then.Arrived) / max(now.Sub(then.at), scaleEvery).Seconds()
	clearing := max(leastClearing, horizonServices*s.service)
	want := int(min(s.service.Seconds()*(rate+float64(load.Waiting)/clearing.Seconds()), float64(s.most))) + 1
	if load.Full && last.Full && !load.Idle && !last.Idle && s.service > 0 {
		want = max(want, s.jobs)
		if now.Sub(s.grown) >= max(s.service, 2*scaleEvery) {
			want = max(want, 2*s.jobs)
		}
	}
	want = max(s.least, min(want, s.most))
	// When the jobs only just keep up, records wait so briefly that no snapshot may show one waiting.
	pressed := !load.Idle && (load.Waiting > 0 || !last.Idle && load.Arrived > last.Arrived)
	switch {
	case want > s.jobs && pressed:
		s.jobs, s.grown = want, now
		fallthrough
	case want >= s.jobs:
		s.calm, s.peak = now, 0
	case now.Sub(s.calm) >= horizon:
		s.jobs, s.calm, s.peak = max(s.peak, want), now, 0
	default:
		s.peak = max(s.peak, want)
	}
	return s.jobs
}
