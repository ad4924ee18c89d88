package engine

import (
	"fmt"

	"shellstreaming/internal/stage/window/eventtime"
)

// Empty says which windows are emitted though they have no records.
type Empty uint8

// The choices. EmptyAfterRecords is for just the span that follows one with records.
const (
	NoEmpty Empty = iota
	EmptyAfterRecords
	EveryEmpty
)

// maxGap is the most empty spans in a row. More are nearly always the work of one wrong time, and would fill a disk.
const maxGap = 10_000_000

// gaps says which span of time must be emitted next even if it is empty.
type gaps struct {
	// start is the start of that span. It is Never if there is none, and Unknown until the stream has a time.
	start int64
	// reached is the start of the span after the last one that was emitted, or Unknown.
	reached int64
}

func newGaps(c *Config) gaps {
	if c.Empty == EveryEmpty {
		return gaps{start: eventtime.Unknown, reached: eventtime.Unknown}
	}
	return gaps{start: eventtime.Never, reached: eventtime.Unknown}
}

func (g *gaps) valid() bool {
	return g.start == eventtime.Never || g.start == eventtime.Unknown || eventtime.Possible(g.start)
}

// passed notes that the span before next has been emitted.
func (g *gaps) passed(c *Config, next int64, hadRecords bool) {
	// After a drain, further records can open an earlier span again. The empty spans after it must not be repeated.
	if next <= g.reached {
		return
	}
	g.start, g.reached = eventtime.Never, next
	if next <= c.Until && eventtime.Possible(next) && (c.Empty == EveryEmpty || c.Empty == EmptyAfterRecords && hadRecords) {
		g.start = next
	}
}

// beginGaps chooses the first span, if that is still to do: where the range starts, or else where the stream does.
func (s *spans[P]) beginGaps(watermark int64) {
	if s.gaps.start != eventtime.Unknown {
		return
	}
	t := s.Since
	switch {
	case t != eventtime.Unknown && s.ByEvent:
	case s.panes.Len() > 0:
		t = s.panes.At(0).from
	case watermark != eventtime.Unknown:
		t = max(t, s.present(watermark))
	default:
		return
	}
	s.gaps.start = s.grid.first(t, s.size)
	if s.gaps.start > s.Until {
		s.gaps.start = eventtime.Never
	}
	s.aim()
}

// checkGap refuses to start on an endless row of empty spans.
func (s *spans[P]) checkGap(watermark int64) error {
	to := min(watermark, s.Until)
	if s.panes.Len() > 0 {
		to = min(to, s.panes.At(0).from)
	}
	if to/s.grid.step-s.next.Start/s.grid.step <= maxGap {
		return nil
	}
	return fmt.Errorf("--empty: no record lies between %s and %s, which is more than %d spans; leave out stray times with --since and --until",
		eventtime.FormatTime(s.next.Start, s.Zone), eventtime.FormatTime(to, s.Zone), maxGap)
}
