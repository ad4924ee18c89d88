package shm

import (
	"testing"
	"time"
)

func TestLoansAreGatheredOnlyWhileTheyAreQuick(t *testing.T) {
	var p pace
	now := time.Unix(1, 0)
	writes := func(loans int, gap time.Duration) (n int) {
		for range loans {
			now = now.Add(gap)
			p.count(now)
			if !p.gathering() {
				n++
			}
		}
		return n
	}
	if n := writes(100, time.Millisecond); n != 100 || p.mostLoans() != usualLoans {
		t.Errorf("100 slow loans took %d writes, and %d may wait", n, p.mostLoans())
	}
	writes(2*quickLoans, time.Microsecond)
	if n := writes(160, time.Microsecond); n != 20 || p.mostLoans() != quickLoans {
		t.Errorf("160 quick loans took %d writes, and %d may wait", n, p.mostLoans())
	}
	if n := writes(1, time.Second); n != 1 || p.mostLoans() != usualLoans {
		t.Errorf("a loan after a pause took %d writes, and %d may wait", n, p.mostLoans())
	}
}
