package resume

import "time"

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

// AwaitCredit waits until records may go, and returns how many at most.
func (c *Checkpointer) AwaitCredit() (int, error) {
	if !c.running {
		return maxPortion, nil
	}
	if err := c.emptyOutboxes(); err != nil || c.credit.width == 0 {
		return maxPortion, err
	}
	// A batch whose size the user chose is not cut.
	if c.recordsSinceMark() >= c.credit.size() && (c.Out.Batch == 0 || c.Out.Held() == 0) {
		// A mark becomes a checkpoint even before one is due if the work is slow enough to leave time for storing it.
		worthwhile := 4*c.credit.step >= c.gap || !time.Now().Before(c.due)
		// Their number is limited, since behind a slow record many would return together.
		if err := c.sendMark(worthwhile && c.checkpoints <= 2*c.credit.width); err != nil {
			return 0, err
		}
	}
	for c.credit.spent() && (c.marks >= maxMarks || !c.head.Starved()) {
		if _, err := c.Wait(time.Now().Add(time.Hour), c.credited); err != nil {
			return 0, err
		}
	}
	if c.Out.Batch > 0 {
		return maxPortion, nil
	}
	return max(1, c.credit.size()-c.recordsSinceMark()), nil
}

func (c *Checkpointer) recordsSinceMark() int { return int(c.Out.Records - c.marked) }

// emptyOutboxes keeps a flood from piling up in outboxes, which hold all that comes between two checkpoints. When they
// hold enough, it sends a checkpoint early, once the one before is stored.
func (c *Checkpointer) emptyOutboxes() error {
	// The limit keeps the other notes a small part of a checkpoint.
	full := func() bool { return c.Out.Bytes-c.bytes >= max(6<<20, 4*c.noteBytes) }
	for c.outbox && !c.declined && full() && c.Out.Held() == 0 {
		if c.checkpoints == 0 {
			return c.sendMark(true)
		}
		if _, err := c.Wait(time.Now().Add(time.Hour), c.credited); err != nil {
			return err
		}
	}
	return nil
}
