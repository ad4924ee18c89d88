package source

import "time"

// allowance waits until a record may go, and returns how many may.
func (s *run) allowance() (int, error) {
	credit, err := s.checkpointer.AwaitCredit()
	if err != nil {
		return 0, err
	}
	n := min(s.Max-s.out.Records, uint64(credit))
	if s.Batch > 0 {
		n = min(n, uint64(s.Batch-s.out.Held()))
	}
	if s.Rate > 0 {
		if next := s.pace.next(); time.Now().Before(next) {
			if next.After(s.out.LingerEnd()) { // the next record comes too late for this batch
				if err := s.out.Ship(); err != nil {
					return 0, err
				}
			}
			if _, err := s.wait(next, nil); err != nil {
				return 0, err
			}
		}
		n = min(n, s.pace.allowed(time.Now()))
	}
	return int(n), nil
}

// paceSlack is how much lost time is made up for: enough for a late timer, but not for a stalled reader.
const paceSlack = 20 * time.Millisecond

// pace spreads records evenly over time, for --rate.
type pace struct {
	rate  float64
	start time.Time
	sent  int // records since start
}

// next returns when the next record is due. For the first record that is long ago.
func (p *pace) next() time.Time {
	const century = 100 * 365 * 24 * time.Hour
	return p.start.Add(time.Duration(min(float64(p.sent)/p.rate*float64(time.Second), float64(century))))
}

// allowed returns how many records are due at now, which must not be before next().
func (p *pace) allowed(now time.Time) uint64 {
	if p.start.IsZero() {
		p.start = now
	} else if now.Sub(p.next()) > paceSlack {
		p.start, p.sent = now.Add(-paceSlack), 0
	}
	return 1 + uint64(min(max(0, now.Sub(p.next()).Seconds()*p.rate), 1<<30))
}
