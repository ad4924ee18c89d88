// Package backoff spaces out the tries of something that keeps failing, with pauses that double.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Pauses is a series of pauses that starts at First and doubles up to Longest.
type Pauses struct {
	First, Longest time.Duration
	// Jitter is the largest share of its length that is added to a pause at random, so that processes
	// which failed together do not all come back together.
	Jitter float64

	last time.Duration
}

// Next returns the length of the next pause.
func (p *Pauses) Next() time.Duration {
	p.last = min(max(2*p.last, p.First), p.Longest)
	return p.last + time.Duration(rand.Float64()*p.Jitter*float64(p.last))
}

// Nth returns the length of the nth pause, counted from 1, for a caller that counts its own tries.
func (p *Pauses) Nth(n int) time.Duration {
	p.Reset()
	for ; n > 1 && p.last < p.Longest; n-- {
		p.Next()
	}
	return p.Next()
}

// Reset starts the series again.
func (p *Pauses) Reset() { p.last = 0 }

// Wait sleeps for the next pause, as [Sleep] does.
func (p *Pauses) Wait(ctx context.Context) error { return Sleep(ctx, p.Next()) }

// Sleep waits for d. If ctx ends first, it returns the cause.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
