package source

import "time"

// allowance waits until a record may go, and returns how many may.
func (s *run) allowance() (int, error) {
	if err := s.emptyOutboxes(); err != nil {
		return 0, err
	}
	credit, err := s.awaitCredit()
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

// next returns when the next record is due.
func (p *pace) next() time.Time {
	if p.start.IsZero() {
		return p.start
	}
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

const (
	// portionTime is about how long a job should work on a portion.
	portionTime = 500 * time.Millisecond
	maxPortion  = 1 << 28
	maxWidth    = 1000
	// maxMarks is how many marks may be under way before idle jobs get no more work.
	maxMarks = maxWidth * 3 / 2
)

// credit keeps a source from running far ahead of slow commands. A checkpoint
// returns only behind all that was sent before it, so a list of jobs that went
// in one batch would be saved whole or not at all. Records therefore go in
// portions, each with a mark behind it, and only enough at once to keep all jobs busy.
type credit struct {
	// width is how many portions can be worked on at once, or 0 if no stage runs commands.
	width int
	// portion is the number of records between two marks. out is the number of portions that are under way.
	portion, out int
	// quickest is the least time that a portion has taken: about what a command needs to start.
	quickest time.Duration
	// step is the time from one portion's return to the next one's.
	step time.Duration
}

func (c *credit) spent() bool { return c.width > 0 && c.out > c.width }

// size returns the number of records in the next portion. Portions beyond the credit, which idle jobs have asked for, grow
// with their number: each needs a mark, and no mark has returned to show how fast the jobs are.
func (c *credit) size() int { return max(c.portion, (c.out-c.width)/4) }

// returned adjusts the size of portions when one of n records returns, which was sent behind that many others.
func (c *credit) returned(n, behind int, took time.Duration) {
	c.out--
	if behind > c.width { // it was sent beyond the credit, and has waited for a slow record
		return
	}
	if behind >= c.width { // some of the time went on waiting for a job
		took = took * time.Duration(max(c.width, 1)) / time.Duration(behind+1)
	}
	c.step = took / time.Duration(max(c.width, 1))
	if c.quickest == 0 || took < c.quickest {
		c.quickest = took
	}
	grow := func(factor int) { c.portion = max(c.portion, min(n, maxPortion/factor)*factor) }
	switch {
	case n > 1 && took < c.quickest*3/2: // the time is all start-up
		grow(16)
	case took < portionTime/4:
		grow(int(portionTime / max(took, portionTime/8)))
	case n == 1 && took < 2*c.quickest: // to learn whether the time is all start-up
		grow(4)
	case took < max(portionTime, 3*c.quickest):
		grow(2)
	case took > max(4*portionTime, 10*c.quickest):
		c.portion = min(c.portion, max(1, n/2))
	}
}

// awaitCredit waits until records may go, and returns how many at most.
func (s *run) awaitCredit() (int, error) {
	c := s.checkpointer
	if c == nil || !c.running || c.credit.width == 0 {
		return maxPortion, nil
	}
	// A batch whose size the user chose is not cut.
	if s.unmarked() >= c.credit.size() && (s.Batch == 0 || s.out.Held() == 0) {
		// A mark becomes a checkpoint even before one is due if the work is slow enough to leave time for storing it.
		worthwhile := 4*c.credit.step >= c.gap || !time.Now().Before(c.due)
		// Their number is limited, since behind a slow record many would return together.
		if err := s.sendMark(worthwhile && c.checkpoints <= 2*c.credit.width); err != nil {
			return 0, err
		}
	}
	for c.credit.spent() && (c.marks >= maxMarks || !c.head.Starved()) {
		if _, err := s.wait(time.Now().Add(time.Hour), c.credited); err != nil {
			return 0, err
		}
	}
	if s.Batch > 0 {
		return maxPortion, nil
	}
	return max(1, c.credit.size()-s.unmarked()), nil
}

// unmarked counts the records since the last mark.
func (s *run) unmarked() int { return int(s.out.Records - s.checkpointer.marked) }
