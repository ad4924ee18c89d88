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
