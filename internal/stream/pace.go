package stream

import (
	"time"

	"shellstreaming/internal/frame"
)

const (
	// worthwhile is the bytes of records that justify the pages which a checkpoint writes.
	worthwhile = 16 << 10
	// Checkpoints for less than that come once in thriftyGap, but for a burst of a few.
	thriftyGap   = 400 * time.Millisecond
	thriftyBurst = 10
)

// Thrift spaces the checkpoints of a steady trickle. However little has changed, each one
// writes a page of every file that it syncs, which is far more than the records themselves.
type Thrift struct {
	// Out counts what the head sends, and sent is its bytes at the last checkpoint.
	Out  *frame.Traffic
	sent uint64
	// paid is when the checkpoints so far would have ended, had each kept the gap.
	paid time.Time
}

// Next returns when a checkpoint may follow the one that has returned at now, and whose cost calls for that gap.
func (t *Thrift) Next(now time.Time, gap time.Duration) time.Time {
	covered := t.Out.Bytes.Load() - t.sent
	t.sent += covered
	if covered >= worthwhile {
		return now.Add(gap)
	}
	if t.paid.Before(now) {
		t.paid = now
	}
	t.paid = t.paid.Add(thriftyGap)
	return now.Add(max(gap, t.paid.Sub(now)-thriftyBurst*thriftyGap))
}

// CheckpointGap is how long to wait after the checkpoint m, which took stored to
// store, so that checkpoints take under a tenth of the time.
func CheckpointGap(m *Mark, stored time.Duration) time.Duration {
	// What is new in a note is also copied through the pipeline, which costs about as much as writing it.
	return max(100*time.Millisecond, 10*(2*m.Cost+stored))
}
