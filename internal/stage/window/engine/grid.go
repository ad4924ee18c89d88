package engine

import (
	"time"

	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/eventtime"
)

const (
	hour = int64(time.Hour)
	day  = 24 * hour
)

func mod(a, b int64) int64 { return (a%b + b) % b }

// grid is the instants at which windows start: those at which a zone's clocks show a multiple of step.
// The time from one such instant to the next is a cell.
type grid struct {
	step int64
	zone *time.Location
	// civil is set if step is whole days, or a part of a day that is longer than an hour. Such cells stretch
	// and shrink when the clocks change. Other steps keep their length: an hour that repeats is two windows.
	civil bool
	// phase makes weeks start on Monday; the epoch was a Thursday.
	phase int64
	// period holds the time that the zone's offset was last asked for.
	period *period
}

// period is a stretch of time in which a zone's offset stays the same.
type period struct{ from, to, offset int64 }

func newGrid(step time.Duration, zone *time.Location) grid {
	g := grid{step: int64(step), zone: zone, period: &period{}}
	g.civil = g.step > hour && (day%g.step == 0 || g.step%day == 0)
	if g.step%(7*day) == 0 {
		g.phase = 4 * day
	}
	return g
}

func (g grid) offset(t int64) int64 {
	if p := g.period; t < p.from || t >= p.to {
		when := time.Unix(0, t).In(g.zone)
		_, seconds := when.Zone()
		from, to := when.ZoneBounds()
		*p = period{from: eventtime.Unknown, to: eventtime.Never, offset: int64(seconds) * int64(time.Second)}
		if !from.IsZero() {
			p.from = value.OfTime(from).UnixNano()
		}
		if !to.IsZero() {
			p.to = value.OfTime(to).UnixNano()
		}
	}
	return g.period.offset
}

// change returns the instant in (from, to] at which the zone's offset changes. There must be one.
func (g grid) change(from, to int64) int64 {
	for before := g.offset(from); to-from > 1; {
		if mid := from + (to-from)/2; g.offset(mid) == before {
			from = mid
		} else {
			to = mid
		}
	}
	return to
}

// instant returns the first instant at which the clocks show wall, or have passed it.
func (g grid) instant(wall int64) int64 {
	before, after := g.offset(wall-day), g.offset(wall+day)
	switch {
	case g.offset(wall-before) == before:
		return wall - before
	case g.offset(wall-after) == after:
		return wall - after
	}
	return g.change(wall-after, wall-before)
}

// wall returns what the clocks should show at the start of the civil cell that holds t.
func (g grid) wall(t int64) int64 {
	wall := t + g.offset(t)
	wall -= mod(wall-g.phase, g.step)
	for g.instant(wall+g.step) <= t {
		wall += g.step
	}
	return wall
}

// cell returns the grid's last instant up to t, and its first after t.
func (g grid) cell(t int64) (start, next int64) {
	if g.civil {
		wall := g.wall(t)
		return g.instant(wall), g.instant(wall + g.step)
	}
	offset := g.offset(t)
	start = t - mod(t+offset, g.step)
	next = start + g.step
	// A change of the clocks that shifts the grid cuts a cell short.
	if (g.offset(start)-offset)%g.step != 0 {
		start = g.change(start, t)
	}
	if (g.offset(next)-offset)%g.step != 0 {
		next = g.change(t, next)
	}
	return start, next
}

func (g grid) floor(t int64) int64 {
	start, _ := g.cell(t)
	return start
}

func (g grid) next(t int64) int64 {
	_, next := g.cell(t)
	return next
}

// end returns the end of the window of the given size that starts at start.
func (g grid) end(start, size int64) int64 {
	switch {
	case size == g.step:
		return g.next(start)
	case g.civil:
		return g.instant(g.wall(start) + size)
	}
	return start + size
}

// first returns the start of the first window of the given size that ends after t.
func (g grid) first(t, size int64) int64 {
	if size == g.step {
		return g.floor(t)
	}
	start := g.floor(t - size)
	for g.end(start, size) > t {
		start = g.floor(start - 1)
	}
	for g.end(start, size) <= t {
		start = g.next(start)
	}
	return start
}
