package shell

import "time"

// Load is a look at the jobs. Its counts run from the start.
type Load struct {
	// Arrived is the records that have come; Served of them took Busy to answer.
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
	// grown is when jobs last rose. Since calm, no more than peak, which is less than jobs, were wanted.
	grown, calm time.Time
	peak        int
}

type sample struct {
	at time.Time
	Load
}

const (
	// scaleEvery is how often a scaler should look.
	scaleEvery = 50 * time.Millisecond
	// The past that counts, and the time in which a backlog should clear, are
	// horizonServices times the time for a record, but at least these.
	leastHorizon    = 2 * time.Second
	leastClearing   = 500 * time.Millisecond
	horizonServices = 3
)

// newScaler returns a scaler that starts with the least jobs.
func newScaler(least, most int, now time.Time) *scaler {
	return &scaler{least: least, most: most, jobs: least, history: []sample{{at: now}}, grown: now, calm: now}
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
	// Jobs that only just keep up make records wait briefly, and a look may never catch one at it.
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
