package ahead

import "time"

// load tells how many cores the reading needs, from how busy it has kept them. Where a later stage is the slower one, a
// further core would only take time and cache from that stage.
type load struct {
	// The present span began at since, and has had so many blocks.
	since  time.Time
	blocks int
	// helped is for how long helpers have worked in it. heldUp is the caller's total at its start.
	helped, heldUp time.Duration
}

// count takes one more block. heldUp is for how long in all the caller has waited for its output. At the end of a span, count
// returns the cores for the next, and otherwise 0.
func (l *load) count(now time.Time, heldUp time.Duration) (cores int) {
	const spanBlocks = 16
	// fullCore is the share of its time from which a core is taken to be too busy.
	const fullCore = 0.8
	if l.blocks == 0 {
		*l = load{since: now, heldUp: heldUp}
	}
	l.blocks++
	if l.blocks <= spanBlocks {
		return 0
	}
	elapsed := max(now.Sub(l.since), 1)
	busy := max(l.helped+elapsed-(heldUp-l.heldUp), 0)
	*l = load{since: now, heldUp: heldUp, blocks: 1}
	return 1 + int(float64(busy)/float64(elapsed)/fullCore)
}
