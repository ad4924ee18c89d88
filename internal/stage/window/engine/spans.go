package engine

import (
	"slices"
	"sort"

	"shellstreaming/internal/stage/window/codec"
	"shellstreaming/internal/stage/window/eventtime"
)

// spans is the engine of windows whose size and slide are both durations.
//
// Time is cut into panes at each start and end of a window. A pane holds the records of all keys.
type spans[P any] struct {
	base[P]
	grid grid
	size int64

	panes  []*spanPane[P] // by time
	recent *spanPane[P]   // the pane of the last record
	slider *slider[P]
	// floor is the start of the first window that the panes have not been emitted in.
	floor int64
	// next is the window that closes next. Its end is Never if there is none.
	next Bounds
	gaps gaps
}

// spanPane holds the records whose times are in [from, to).
type spanPane[P any] struct {
	pane[P]
	from, to int64
	// deadline is the end of its first window: from then on, its records are late.
	deadline int64
	// firstStart and lastStart are the starts of its first and its last window.
	firstStart, lastStart int64
}

func newSpans[P any](b base[P], g grid, size int64) *spans[P] {
	s := &spans[P]{base: b, grid: g, size: size, floor: eventtime.Unknown, gaps: newGaps(&b.Config)}
	s.aim()
	return s
}

func (s *spans[P]) Add(r *Record, watermark int64) error {
	p := s.recent
	if p == nil || r.Time < p.from || r.Time >= p.to {
		var err error
		p, err = s.paneAt(r.Time, watermark)
		if p == nil {
			return err
		}
		s.recent = p
	}
	if p.deadline <= watermark {
		return ErrLate
	}
	return s.contents.Add(s.fill(&p.pane, 1), r)
}

// paneAt finds or makes the pane of t. It returns nil if t falls between two windows, or is late.
func (s *spans[P]) paneAt(t, watermark int64) (*spanPane[P], error) {
	i := s.panesBefore(t)
	if i < len(s.panes) && s.panes[i].from <= t {
		return s.panes[i], nil
	}
	start := s.grid.first(t, s.size)
	if start > t {
		s.Skipped.Add(1)
		return nil, nil
	}
	end := s.grid.end(start, s.size)
	if end <= watermark {
		return nil, ErrLate
	}
	lastStart, nextStart := s.grid.cell(t)
	previousEnd := s.grid.end(s.grid.floor(start-1), s.size)
	p := &spanPane[P]{from: max(lastStart, previousEnd), to: min(nextStart, end), deadline: end, firstStart: start, lastStart: lastStart}
	s.panes = slices.Insert(s.panes, i, p)
	if i == 0 {
		s.aim()
	}
	return p, s.reserve(1)
}

// panesBefore returns the number of panes that end by t.
func (s *spans[P]) panesBefore(t int64) int {
	// Nearly always t is among the last few panes. The search starts there, in steps that double.
	low, high := len(s.panes)-1, len(s.panes)
	for low > 0 && s.panes[low].to > t {
		low, high = low-2*(high-low), low
	}
	some := s.panes[max(low, 0):high]
	return max(low, 0) + sort.Search(len(some), func(i int) bool { return some[i].to > t })
}

// aim finds the window that closes next.
func (s *spans[P]) aim() {
	start := s.gaps.start
	if len(s.panes) > 0 {
		start = min(start, max(s.panes[0].firstStart, s.floor))
	}
	s.next = Bounds{Start: start, End: start}
	if start != eventtime.Never && start != eventtime.Unknown {
		s.next.End = s.grid.end(start, s.size)
	}
}

func (s *spans[P]) Due() int64 { return s.next.End }

func (s *spans[P]) Drain(ended bool) error {
	s.cutShort = true
	defer func() { s.cutShort = false }()
	s.beginGaps(eventtime.Unknown)
	// A range is filled to its end, but nothing else says how far the empty spans go after the last record.
	fills := ended && s.Until != eventtime.Never
	for len(s.panes) > 0 || fills && s.next.End != eventtime.Never && s.next.End != eventtime.Unknown {
		if err := s.closeNext(eventtime.Never); err != nil {
			return err
		}
	}
	s.floor = eventtime.Unknown
	return nil
}

func (s *spans[P]) Advance(watermark int64) error {
	s.beginGaps(watermark)
	for s.next.End <= watermark && s.next.End != eventtime.Never {
		if err := s.closeNext(watermark); err != nil {
			return err
		}
	}
	return nil
}

// closeNext emits the next window, and frees the panes that no later one needs.
func (s *spans[P]) closeNext(watermark int64) error {
	w := s.newWindow(s.next, false)
	n := 0
	if len(s.panes) > 0 && s.panes[0].firstStart <= w.Start {
		n = s.panesBefore(w.End)
	} else if err := s.checkGap(watermark); err != nil {
		return err
	}
	if err := s.gather(w, &s.slider, n, func(i int) *P { return &s.panes[i].contents }); err != nil {
		return err
	}
	if err := s.emit(w); err != nil {
		return err
	}
	for len(s.panes) > 0 && s.panes[0].lastStart <= w.Start {
		if err := s.dropOldest(&s.panes[0].pane, s.slider); err != nil {
			return err
		}
		s.panes[0], s.panes, s.recent = nil, s.panes[1:], nil
		s.release(1)
	}
	s.floor = s.grid.next(w.Start)
	s.gaps.passed(&s.Config, s.floor, n > 0)
	s.aim()
	return nil
}

// Draft emits each open window. Where windows overlap, it emits only the one that reaches back furthest from the present.
func (s *spans[P]) Draft(watermark int64) error {
	if len(s.panes) == 0 {
		return nil
	}
	var starts []int64
	switch {
	case s.size <= s.grid.step:
		for _, p := range s.panes {
			starts = append(starts, p.firstStart)
		}
	case watermark == eventtime.Unknown:
		starts = append(starts, s.panes[len(s.panes)-1].firstStart)
	default:
		starts = append(starts, s.grid.first(s.present(watermark), s.size))
	}
	for _, start := range starts {
		w := s.newWindow(Bounds{Start: start, End: s.grid.end(start, s.size)}, false)
		for _, p := range s.panes[s.panesBefore(w.Start):s.panesBefore(w.End)] {
			w.Panes = append(w.Panes, &p.contents)
		}
		if err := s.emitDraft(w); err != nil {
			return err
		}
	}
	return nil
}

func (s *spans[P]) Save(n *codec.Writer) {
	n.Ints(int64(len(s.panes)))
	for _, p := range s.panes {
		s.contents.Save(n, &p.contents)
	}
	if s.Empty != NoEmpty {
		n.Ints(s.gaps.start, s.gaps.reached)
	}
}

// Load finds the panes again from the times of their records, since a note does not hold their bounds.
func (s *spans[P]) Load(n *codec.Reader, watermark int64) {
	for range n.List {
		s.contents.Load(n, func(count, t int64) *P {
			p, err := s.paneAt(t, eventtime.Unknown)
			if p == nil {
				return nil
			}
			n.Fail(err)
			return s.fill(&p.pane, count)
		})
	}
	if s.Empty != NoEmpty {
		n.Ints(&s.gaps.start, &s.gaps.reached)
		n.Check(s.gaps.valid())
	}
	for _, p := range s.panes {
		n.Check(s.grid.end(p.lastStart, s.size) > watermark)
		if n.Err == nil && p.deadline <= watermark {
			s.floor = s.grid.first(watermark, s.size)
		}
	}
	if n.Err == nil {
		s.aim()
	}
}
