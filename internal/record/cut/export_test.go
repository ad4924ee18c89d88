package cut

import "testing"

// The tests' texts are short, and must be skimmed all the same.
func init() { leastSkimmed = 0 }

// SkimOnlyFrom undoes that for one test.
func SkimOnlyFrom(t *testing.T, size int64) {
	leastSkimmed = size
	t.Cleanup(func() { leastSkimmed = 0 })
}

const MaxRuns = maxRuns

var ErrCarriageReturns, ErrRunawayQuote = errCarriageReturns, errRunawayQuote

// Untaken counts the records of f that no cutter has taken.
func (f *Findings) Untaken() (n int) {
	for _, s := range f.stretches {
		n += s.count
	}
	return n
}
