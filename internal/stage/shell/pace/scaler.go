package pace

import "time"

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

// Scaler finds the fewest jobs that keep up: just more than the rate of arrival
// times the time for a record. It reads no clock; give it a Load every ScaleEvery.
type Scaler struct {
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
	// ScaleEvery is the time between two steps.
	ScaleEvery = 50 * time.Millisecond
	// The scaler looks back over a horizon, and aims to clear the waiting records within a clearing time. Both are
	// horizonServices times the time for a record, but no less than these.
	leastHorizon    = 2 * time.Second
	leastClearing   = 500 * time.Millisecond
	horizonServices = 3
)

// NewScaler returns a Scaler that starts with the least jobs.
func NewScaler(least, most int, now time.Time) *Scaler {
	return &Scaler{least: least, most: most, jobs: least, history: []sample{{at: now}}, grown: now, calm: now}
}

// Bound sets the least and the most jobs, and returns how many to run from now on.
func (s *Scaler) Bound(least, most int) int {
	s.least, s.most, s.jobs = least, most, max(least, min(s.jobs, most))
	s.peak = min(s.peak, most)
	return s.jobs
}

// Step returns how many jobs to run from now on.
func (s *Scaler) Step(now time.Time, load Load) int {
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
	rate := float64(load.Arrived-then.Arrived) / max(now.Sub(then.at), ScaleEvery).Seconds()
	clearing := max(leastClearing, horizonServices*s.service)
	want := int(min(s.service.Seconds()*(rate+float64(load.Waiting)/clearing.Seconds()), float64(s.most))) + 1
	if load.Full && last.Full && !load.Idle && !last.Idle && s.service > 0 {
		want = max(want, s.jobs)
		if now.Sub(s.grown) >= max(s.service, 2*ScaleEvery) {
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

// Bounds returns the least and the most jobs.
func (s *Scaler) Bounds() (least, most int) { return s.least, s.most }
