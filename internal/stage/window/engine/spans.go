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
}

// spanPane holds the records whose times are in [from, to).
type spanPane[P any] struct {
	pane[P]
	from, to int64
	// deadline is the end of its first window: from then on, its records are late.
	deadline int64
	// start and end are the bounds of its first window that is still open; lastStart is the start of its last window.
	start, end, lastStart int64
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
	i := sort.Search(len(s.panes), func(i int) bool { return s.panes[i].to > t })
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
	p := &spanPane[P]{from: max(lastStart, previousEnd), to: min(nextStart, end), deadline: end, start: start, end: end, lastStart: lastStart}
	s.panes = slices.Insert(s.panes, i, p)
	return p, s.reserve(1)
}

func (s *spans[P]) Due() int64 {
	if len(s.panes) == 0 {
		return eventtime.Never
	}
	return s.panes[0].end
}

func (s *spans[P]) Drain() error { return s.Advance(eventtime.Never) }

func (s *spans[P]) Advance(watermark int64) error {
	for len(s.panes) > 0 && s.panes[0].end <= watermark {
		w := s.newWindow(Bounds{Start: s.panes[0].start, End: s.panes[0].end}, false)
		nextStart := s.grid.next(w.Start)
		nextEnd := s.grid.end(nextStart, s.size)
		for _, p := range s.panes {
			if p.start > w.Start {
				break
			}
			w.Panes = append(w.Panes, &p.contents)
			p.start, p.end = nextStart, nextEnd
		}
		if err := s.contents.Emit(w); err != nil {
			return err
		}
		for len(s.panes) > 0 && s.panes[0].lastStart <= w.Start {
			if err := s.free(&s.panes[0].pane); err != nil {
				return err
			}
			s.panes[0], s.panes, s.recent = nil, s.panes[1:], nil
			s.release(1)
		}
	}
	return nil
}

func (s *spans[P]) Save(n *codec.Writer) {
	n.Ints(int64(len(s.panes)))
	for _, p := range s.panes {
		s.contents.Save(n, &p.contents)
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
	for _, p := range s.panes {
		n.Check(s.grid.end(p.lastStart, s.size) > watermark)
		if n.Err == nil && p.end <= watermark {
			p.start = s.grid.first(watermark, s.size)
			p.end = s.grid.end(p.start, s.size)
		}
	}
}
