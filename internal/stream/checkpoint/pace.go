package checkpoint

import (
	"time"

	"shellstreaming/internal/frame"
)

const (
	// worthwhile is the number of bytes of records that justifies the pages which a checkpoint writes.
	worthwhile = 16 << 10
	// Checkpoints that cover less come once in trickleGap, after a first burst of trickleBurst.
	trickleGap   = 400 * time.Millisecond
	trickleBurst = 10
)

// Pacer spaces the checkpoints of a steady trickle. However little has changed, each checkpoint writes a page of
// every file that it syncs, which is far more than the records themselves.
type Pacer struct {
	// Out counts what the head sends, and sent is its count of bytes at the last checkpoint.
	Out  *frame.Traffic
	sent uint64
	// paid is the time at which the small checkpoints so far would have ended, had they come trickleGap apart.
	paid time.Time
}

// Next returns the earliest time for the next checkpoint. The last has returned at now, and gap is its [Gap].
func (p *Pacer) Next(now time.Time, gap time.Duration) time.Time {
	covered := p.Out.Bytes.Load() - p.sent
	p.sent += covered
	if covered >= worthwhile {
		return now.Add(gap)
	}
	if p.paid.Before(now) {
		p.paid = now
	}
	p.paid = p.paid.Add(trickleGap)
	return now.Add(max(gap, p.paid.Sub(now)-trickleBurst*trickleGap))
}

// Gap returns how long to wait after the checkpoint m, so that checkpoints take under a tenth of the time.
// storing is how long the head took to store m.
func Gap(m *Mark, storing time.Duration) time.Duration {
	// What is new in a note is also copied through the pipeline, which costs about as much as writing it.
	return max(100*time.Millisecond, 10*(2*m.Cost+storing))
}
