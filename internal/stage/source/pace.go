package source

import "time"

// paceSlack is how much lost time is made up for: a late timer, but not a stalled reader.
const paceSlack = 20 * time.Millisecond

// pace spreads records evenly over time.
type pace struct {
	rate  float64
	start time.Time
	sent  int // since start
}

// next returns when the next record is due.
func (p *pace) next() time.Time {
	if p.start.IsZero() {
		return p.start
	}
	const century = 100 * 365 * 24 * time.Hour
	return p.start.Add(time.Duration(min(float64(p.sent)/p.rate*float64(time.Second), float64(century))))
}

// allowed returns how many records are due at now, which is not before next.
func (p *pace) allowed(now time.Time) uint64 {
	if p.start.IsZero() {
		p.start = now
	} else if now.Sub(p.next()) > paceSlack {
		p.start, p.sent = now.Add(-paceSlack), 0
	}
	return 1 + uint64(min(max(0, now.Sub(p.next()).Seconds()*p.rate), 1<<30))
}
