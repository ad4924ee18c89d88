package pool

import (
	"syscall"
	"testing"
	"time"
)

// unsignalled is a stage that has had no signal.
type unsignalled struct{ Stage }

func (unsignalled) Signal() syscall.Signal { return 0 }

func TestTheTimeLeftGoesByTheRunsThatAreToCome(t *testing.T) {
	now := time.Now()
	p := &pool{stage: unsignalled{}, busy: 2, records: 106, finished: finished{toSkip: 100, done: 3, failed: 1, took: 40 * time.Second}}
	// One run is 4 s into its usual 10 s, and the other is overdue.
	p.order = []*Task{{taken: now.Add(-time.Hour)}, {done: true}, {taken: now.Add(-4 * time.Second)}}
	want := Tally{Done: 3, Failed: 1, Running: 2}
	if got := p.tally(now); got != want {
		t.Errorf("before the end of the input: %+v", got)
	}
	p.ended, want.Total, want.Left = true, 12, 33*time.Second
	if got := p.tally(now); got != want {
		t.Errorf("after it: %+v", got)
	}
}
