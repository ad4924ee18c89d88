package remote

import (
	"math"
	"sync"
	"time"
)

// clock keeps the time that a run has left. It stands still while the run waits for the link, so that a link which is
// slow, or is cut for a moment, does not make a command time out.
type clock struct {
	mu    sync.Mutex
	timer *time.Timer
	// due is zero if there is no limit.
	due     time.Time
	stopped bool
	// excused is all the time that has not counted. Only the caller of excuse may read it.
	excused time.Duration
}

func newClock(expire func()) *clock { return &clock{timer: time.AfterFunc(math.MaxInt64, expire)} }

// set gives the run so much time from now, or takes the limit away if that is 0.
func (c *clock) set(timeout time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.due = time.Time{}
	if timeout > 0 {
		c.due = time.Now().Add(timeout)
	}
	c.wind()
}

func (c *clock) wind() {
	if c.stopped || c.due.IsZero() {
		c.timer.Stop()
	} else {
		c.timer.Reset(time.Until(c.due))
	}
}

// excuse calls wait, and counts no more than usual of the time that this takes.
func (c *clock) excuse(usual time.Duration, wait func()) {
	began := time.Now()
	c.mu.Lock()
	c.stopped = true
	c.wind()
	c.mu.Unlock()

	wait()

	c.mu.Lock()
	defer c.mu.Unlock()
	extra := max(time.Since(began)-usual, 0)
	c.excused += extra
	if !c.due.IsZero() {
		c.due = c.due.Add(extra)
	}
	c.stopped = false
	c.wind()
}
