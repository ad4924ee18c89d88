package engine

import "shellstreaming/internal/stage/window/eventtime"

// These are the rules by which a Sieve tells the first record of a window.
//
// For spans and sessions, that depends on the nearest times before and after a record's among the earlier records of
// its key. Time is cut into buckets that are no longer than a window, so that the least and the greatest time in each
// bucket tell all that matters: a record between the two is first in no window.

// firstOfCount counts records as they arrive, even under --time, since it cannot wait to put them in order.
func (s *Sieve) firstOfCount(r *Record) (verdict, error) {
	var count, deadline int64 = 0, eventtime.Never
	if s.Timeout > 0 {
		deadline = r.Time + int64(s.Timeout)
	}
	if deadline <= s.watermark {
		return verdict{}, ErrLate
	}
	name := s.named(kindCount, r.Key())
	spot, err := s.seen.Find(name)
	if err != nil {
		return verdict{}, err
	}
	if spot.Found && r.Time < intAt(spot.Value, 0) {
		deadline, count = intAt(spot.Value, 0), intAt(spot.Value, 1)
	}
	v := verdict{inWindow: count < s.Size.Count, first: count == 0, until: deadline}
	count++
	switch {
	case count >= s.Slide.Count:
		deadline = eventtime.Unknown // the next record starts a window, as that of a new key does
	case count >= s.Size.Count:
		deadline = eventtime.Never // the window is full, and the records up to the next one are left out
	}
	return v, s.remember(spot, name, deadline, count)
}

// firstOfSession calls a record late if a session of that record alone would have closed. A time is therefore
// remembered for two gaps: one in which a record could join it, and one by which that record may lag.
func (s *Sieve) firstOfSession(r *Record) (verdict, error) {
	gap := int64(s.Gap)
	if r.Time+gap <= s.watermark {
		return verdict{}, ErrLate
	}
	within := reach{start: r.Time - gap + 1, end: r.Time + gap, until: r.Time + 2*gap}
	within.bucket, within.nextBucket = s.bucket(r.Time)
	before, after, err := s.enter(r, &within, within.start)
	return verdict{inWindow: true, first: before < within.start && after >= within.end, until: within.until}, err
}

func (s *Sieve) firstOfSpan(r *Record) (verdict, error) {
	within := &s.recent
	if r.Time < within.from || r.Time >= within.to {
		*within = s.reachOf(r.Time)
	}
	switch {
	case within.start > r.Time:
		return verdict{}, nil
	case within.deadline <= s.watermark:
		return verdict{}, ErrLate
	}
	before, after, err := s.enter(r, within, within.lastStart)
	v := verdict{inWindow: true, first: before < within.lastStart, until: within.until}
	if v.first && after < within.end {
		// Of the windows that start after the one neighbour, the earliest is the likeliest to end before the other.
		start := within.start
		if before >= start {
			start = s.grid.next(before)
		}
		v.first = s.grid.end(start, int64(s.Size.Span)) <= after
	}
	return v, err
}

// reach says which times share a window with a given one.
type reach struct {
	// start is where its first window starts, and end is where its last one ends. until is as in a verdict.
	start, end, until int64
	// bucket and nextBucket are where its bucket starts and ends.
	bucket, nextBucket int64
	// The rest is for spans: deadline is the end of its first window, and lastStart the start of its last.
	// All times in [from, to) have the same reach.
	deadline, lastStart, from, to int64
}

func (s *Sieve) reachOf(t int64) reach {
	size := int64(s.Size.Span)
	r := reach{start: s.grid.first(t, size)}
	r.bucket, r.nextBucket = s.bucket(t)
	lastStart, nextStart := s.grid.cell(t)
	r.lastStart, r.deadline, r.end = lastStart, s.grid.end(r.start, size), s.grid.end(lastStart, size)
	previousEnd := s.grid.end(s.grid.floor(r.start-1), size)
	r.until, r.from, r.to = r.end, max(lastStart, previousEnd, r.bucket), min(nextStart, r.deadline, r.nextBucket)
	return r
}

// bucket returns the bounds of the bucket that holds t. Where windows vary in length or do not overlap, it is a cell.
func (s *Sieve) bucket(t int64) (start, next int64) {
	if s.Gap == 0 && (s.grid.civil || s.Size.Span <= s.Slide.Span) {
		return s.grid.cell(t)
	}
	length := int64(max(s.Gap, s.Size.Span))
	start = t - mod(t, length)
	return start, start + length
}

// enter adds the time of r to its bucket. It returns the nearest earlier times of r's key on either side of it, or
// Unknown and Never if there are none within reach. If before is enough or more, r is not first, and the search ends.
func (s *Sieve) enter(r *Record, within *reach, enough int64) (before, after int64, err error) {
	t := r.Time
	own, err := s.seen.Find(s.named(kindBucket, r.Key(), within.bucket))
	if err != nil {
		return 0, 0, err
	}
	before, after = eventtime.Unknown, eventtime.Never
	until, least, greatest := within.until, t, t
	if own.Found {
		until, least, greatest = max(until, intAt(own.Value, 0)), intAt(own.Value, 1), intAt(own.Value, 2)
		tumbling := s.Gap == 0 && s.Size == s.Slide
		switch {
		case tumbling || least <= t && t <= greatest:
			return t, t, nil
		case t < least:
			after, least = least, t
		default:
			before, greatest = greatest, t
		}
	}
	for edge := within.bucket; before == eventtime.Unknown && edge > within.start && err == nil; {
		edge, _ = s.bucket(edge - 1)
		_, before, err = s.timesIn(r, edge)
	}
	last := min(within.end-1, s.newest)
	for edge := within.nextBucket; before < enough && after == eventtime.Never && edge <= last && err == nil; {
		after, _, err = s.timesIn(r, edge)
		_, edge = s.bucket(edge)
	}
	if err != nil {
		return 0, 0, err
	}
	return before, after, s.remember(own, s.named(kindBucket, r.Key(), within.bucket), until, least, greatest)
}

// timesIn returns the least and the greatest time of r's key in a bucket, or Never and Unknown if it has none there.
func (s *Sieve) timesIn(r *Record, bucket int64) (least, greatest int64, err error) {
	spot, err := s.seen.Find(s.named(kindBucket, r.Key(), bucket))
	if !spot.Found {
		return eventtime.Never, eventtime.Unknown, err
	}
	return intAt(spot.Value, 1), intAt(spot.Value, 2), nil
}
