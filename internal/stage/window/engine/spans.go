package engine

import (
	"shellstreaming/internal/stage/window/codec"
	"shellstreaming/internal/stage/window/eventtime"
	"shellstreaming/internal/stage/window/tree"
)

// spans is the engine of windows whose size and slide are both durations.
//
// Time is cut into panes at each start and end of a window. A pane holds the records of all keys.
type spans[P any] struct {
	base[P]
	grid grid
	size int64

	panes  tree.List[spanPane[P]] // by time
	recent *spanPane[P]           // the pane of the last record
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
	p, i := s.paneAfter(t)
	if p != nil && p.from <= t {
		return p, nil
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
	p = s.panes.Insert(i, spanPane[P]{from: max(lastStart, previousEnd), to: min(nextStart, end), deadline: end, firstStart: start, lastStart: lastStart})
	if i == 0 {
		s.aim()
	}
	return p, s.reserve(1)
}

// paneAfter returns the first pane that ends after t, if there is one, and the number of panes before that.
func (s *spans[P]) paneAfter(t int64) (*spanPane[P], int) {
	return s.panes.Search(func(p *spanPane[P]) bool { return p.to > t })
}

// aim finds the window that closes next.
func (s *spans[P]) aim() {
	start := s.gaps.start
	if s.panes.Len() > 0 {
		start = min(start, max(s.panes.At(0).firstStart, s.floor))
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
	for s.panes.Len() > 0 || fills && s.next.End != eventtime.Never && s.next.End != eventtime.Unknown {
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
	if s.panes.Len() > 0 && s.panes.At(0).firstStart <= w.Start {
		_, n = s.paneAfter(w.End)
	} else if err := s.checkGap(watermark); err != nil {
		return err
	}
	if err := s.gather(w, &s.slider, n, func(i int) *P { return &s.panes.At(i).contents }); err != nil {
		return err
	}
	if err := s.emit(w); err != nil {
		return err
	}
	for p := s.panes.At(0); p != nil && p.lastStart <= w.Start; p = s.panes.At(0) {
		if err := s.dropOldest(&p.pane, s.slider); err != nil {
			return err
		}
		s.panes.Delete(0)
		s.recent = nil
		s.release(1)
	}
	s.floor = s.grid.next(w.Start)
	s.gaps.passed(&s.Config, s.floor, n > 0)
	s.aim()
	return nil
}

// Draft emits each open window. Where windows overlap, it emits only the one that reaches back furthest from the present.
func (s *spans[P]) Draft(watermark int64) error {
	if s.panes.Len() == 0 {
		return nil
	}
	var starts []int64
	switch {
	case s.size <= s.grid.step:
		for p := range s.panes.All {
			starts = append(starts, p.firstStart)
		}
	case watermark == eventtime.Unknown:
		starts = append(starts, s.panes.At(s.panes.Len()-1).firstStart)
	default:
		starts = append(starts, s.grid.first(s.present(watermark), s.size))
	}
	for _, start := range starts {
		w := s.newWindow(Bounds{Start: start, End: s.grid.end(start, s.size)}, false)
		_, from := s.paneAfter(w.Start)
		_, to := s.paneAfter(w.End)
		for i := from; i < to; i++ {
			w.Panes = append(w.Panes, &s.panes.At(i).contents)
		}
		if err := s.emitDraft(w); err != nil {
			return err
		}
	}
	return nil
}

func (s *spans[P]) Save(n *codec.Writer) {
	n.Ints(int64(s.panes.Len()))
	for p := range s.panes.All {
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
	for p := range s.panes.All {
		n.Check(s.grid.end(p.lastStart, s.size) > watermark)
		if n.Err == nil && p.deadline <= watermark {
			s.floor = s.grid.first(watermark, s.size)
		}
	}
	if n.Err == nil {
		s.aim()
	}
}
