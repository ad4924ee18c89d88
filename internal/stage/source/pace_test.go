package source

import (
	"testing"
	"time"
)

func TestPaceKeepsItsRateAndSavesNothingUp(t *testing.T) {
	for _, rate := range []float64{0.5, 7, 1e6} {
		p, start := pace{rate: rate}, time.Unix(1e9, 0)
		run := func(from time.Time) (sent int) {
			for now := from; now.Before(from.Add(10 * time.Second)); now = now.Add(3 * time.Millisecond) {
				if !now.Before(p.next()) {
					n := int(p.allowed(now))
					p.sent, sent = p.sent+n, sent+n
				}
			}
			return sent
		}
		if got := float64(run(start)); got > 10*rate || got < 9.99*rate {
			t.Errorf("%v a second gave %v in 10 s", rate, got)
		}
		if got := float64(run(start.Add(time.Hour))); got > (10+paceSlack.Seconds())*rate+1 {
			t.Errorf("%v a second gave %v in the 10 s after a stall", rate, got)
		}
	}
}

func TestPortionsSuitTheWork(t *testing.T) {
	for _, c := range []struct {
		name        string
		start, each time.Duration
		least, most int
	}{
		{"a filter", time.Millisecond, time.Microsecond, 100_000, 2_000_000},
		{"a filter that is slow to start", 500 * time.Millisecond, time.Microsecond, 250_000, 5_000_000},
		{"short jobs", 0, 50 * time.Millisecond, 4, 40},
		{"long jobs", 0, time.Minute, 1, 4},
	} {
		credit := credit{width: 1, portion: 1}
		for range 8 {
			credit.returned(credit.portion, 0, c.start+time.Duration(credit.portion)*c.each)
		}
		if credit.portion < c.least || credit.portion > c.most {
			t.Errorf("%s: portions of %d", c.name, credit.portion)
		}
	}
}
