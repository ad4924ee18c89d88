package pace

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestRunsFitTheCommand(t *testing.T) {
	for _, c := range []struct {
		name               string
		startup, perRecord time.Duration
		first              int
		shortest, longest  time.Duration
	}{
		{"a slow starter", 500 * time.Millisecond, 10 * time.Microsecond, 1, 2 * time.Second, 30 * time.Second},
		{"slow records", time.Millisecond, time.Second, 1, 0, 20 * time.Second},
		{"slow records in a flood", time.Millisecond, 100 * time.Millisecond, 4000, 0, 5 * time.Second},
		{"a filter", time.Millisecond, 20 * time.Microsecond, 4000, 20 * time.Millisecond, 500 * time.Millisecond},
	} {
		noise := rand.New(rand.NewPCG(1, 2))
		var p Runs
		for run, n := 0, c.first; run < 100; run++ {
			took := time.Duration(float64(c.startup+time.Duration(n)*c.perRecord) * (1 + noise.Float64()/20))
			if run > 20 && (took < c.shortest || took > c.longest) {
				t.Fatalf("%s: run %d had %d records, and took %v", c.name, run, n, took)
			}
			p.Observe(n, took)
			n, _ = p.Handful()
		}
	}
}

// simulation is jobs that serve records from one queue, on a clock of its own.
type simulation struct {
	scaler  *Scaler
	now     time.Time
	jobs    int
	load    Load
	running []time.Time // when each started
}

// run lets a record arrive every gap, and returns the fewest and the most jobs after the time to settle.
func (s *simulation) run(gap, service, settle, length time.Duration) (fewest, most int) {
	if s.scaler == nil {
		s.scaler, s.jobs = NewScaler(1, 16, s.now), 1
	}
	fewest = 16
	for at := time.Duration(0); at < length; at, s.now = at+time.Millisecond, s.now.Add(time.Millisecond) {
		for len(s.running) > 0 && s.now.Sub(s.running[0]) >= service {
			s.running, s.load.Served, s.load.Busy = s.running[1:], s.load.Served+1, s.load.Busy+service
		}
		if at%gap == 0 {
			s.load.Arrived, s.load.Waiting = s.load.Arrived+1, s.load.Waiting+1
		}
		for ; s.load.Waiting > 0 && len(s.running) < s.jobs; s.load.Waiting-- {
			s.running = append(s.running, s.now)
		}
		if at%ScaleEvery == time.Millisecond {
			s.load.Idle, s.load.Oldest = len(s.running) < s.jobs, 0
			if len(s.running) > 0 {
				s.load.Oldest = s.now.Sub(s.running[0])
			}
			s.jobs = s.scaler.Step(s.now, s.load)
		}
		if at >= settle {
			fewest, most = min(fewest, s.jobs), max(most, s.jobs)
		}
	}
	return fewest, most
}

func TestScalerSettlesOnTheFewestJobs(t *testing.T) {
	const gap = 100 * time.Millisecond
	for service, want := range map[time.Duration]int{50: 1, 100: 2, 200: 3, 1000: 11} {
		var s simulation
		fewest, most := s.run(gap, (service+2)*time.Millisecond, 10*time.Second, time.Minute)
		if fewest != want || most != want || s.load.Waiting > 1 {
			t.Errorf("%d ms a record: %d to %d jobs and %d waiting, want %d", service, fewest, most, s.load.Waiting, want)
		}
	}
}

func TestScalerFollowsALoadThatRisesAndFalls(t *testing.T) {
	const service = 205 * time.Millisecond
	var s simulation
	for _, phase := range []struct {
		gap, settle  time.Duration
		fewest, most int
	}{
		{500 * time.Millisecond, 0, 1, 1},
		{25 * time.Millisecond, 5 * service, 8, 16},
		{25 * time.Millisecond, 0, 9, 9},
		{100 * time.Millisecond, 6 * time.Second, 3, 3},
		{time.Hour, 6 * time.Second, 1, 1},
	} {
		if fewest, most := s.run(phase.gap, service, phase.settle, 20*time.Second); fewest < phase.fewest || most > phase.most {
			t.Errorf("a record every %v: %d to %d jobs, want %d to %d", phase.gap, fewest, most, phase.fewest, phase.most)
		}
	}
}

func TestScalerGrowsThoughNoLookSeesARecordWait(t *testing.T) {
	const service = 101 * time.Millisecond
	start := time.Unix(0, 0)
	s, jobs := NewScaler(1, 16, start), 0
	for look := 1; look <= 200; look++ {
		served := look / 2
		jobs = s.Step(start.Add(time.Duration(look)*ScaleEvery), Load{Arrived: served + 1, Served: served, Busy: time.Duration(served) * service})
	}
	if jobs != 2 {
		t.Errorf("%d jobs for a record every 100 ms that takes %v", jobs, service)
	}
}
