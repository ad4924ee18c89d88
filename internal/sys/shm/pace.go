package shm

import "time"

const (
	// usualLoans is how many loans may wait in a pipe. Without a limit, the pipe would hold enough of them to take every block.
	usualLoans = 4
	// quickLoans may wait while so many take less than quickSpan. Waking the reader then costs more than its work, so it is
	// woken for half of them at once.
	quickLoans = 16
	quickSpan  = 2 * time.Millisecond
)

// pace tells how far a lender may be ahead of its borrower.
type pace struct {
	// loans counts those that have been made after since.
	loans int
	since time.Time
	quick bool
}

// count records a loan.
func (p *pace) count(now time.Time) {
	p.loans++
	slow := now.Sub(p.since) > quickSpan
	if slow || p.loans == quickLoans {
		*p = pace{since: now, quick: !slow}
	}
}

func (p *pace) mostLoans() int {
	if p.quick {
		return quickLoans
	}
	return usualLoans
}

func (p *pace) gathering() bool { return p.quick && p.loans%(quickLoans/2) != 0 }
