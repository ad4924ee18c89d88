package follow

import (
	"testing"
	"time"
)

func TestALargeTreeIsSeldomWalked(t *testing.T) {
	const cost, span = 500 * time.Millisecond, time.Hour
	for busy, most := range map[bool]time.Duration{false: span / 90, true: span / 18} {
		var tr tree
		var spent time.Duration
		start := time.Unix(1e9, 0)
		for now := start; now.Sub(start) < span; now = now.Add(minGap) {
			tr.stale = busy
			if tr.due(now) {
				tr.walked(nil, now, now.Add(cost))
				now, spent = now.Add(cost), spent+cost
			}
		}
		if spent > most || spent < most/2 {
			t.Errorf("busy is %v: walks took %v", busy, spent)
		}
	}
}

func TestAFewChangesInALargeTreeAreSeenAtOnce(t *testing.T) {
	var tr tree
	now := time.Unix(1e9, 0)
	for walk := range 5 {
		tr.stale = true
		if !tr.due(now) {
			t.Fatalf("walk %d has to wait", walk)
		}
		tr.walked(nil, now, now.Add(500*time.Millisecond))
		now = now.Add(500 * time.Millisecond)
	}
}
