package window

import (
	"slices"
	"sort"
)

// spans is the engine of windows whose size and slide are both durations.
//
// Time is cut into panes at each start and end of a window, so that a record is held once
// however many windows it is in. A pane holds all keys: the output parts them as it sorts.
type spans struct {
	*shared
	grid  grid
	size  int64
	close func(*selection) error

	panes  []*pane // by time
	recent *pane
	sel    selection
}

type pane struct {
	bag
	from, to int64
	// deadline is the end of its first window: from then on, its records are late.
	deadline int64
	// start and end are those of its first window that is still open; last is the start of its last.
	start, end, last int64
}

func (s *spans) add(e *entry, watermark int64) error {
	p := s.recent
	if p == nil || e.time < p.from || e.time >= p.to {
		var err error
		p, err = s.paneAt(e.time, watermark)
		if p == nil {
			return err
		}
		s.recent = p
	}
	if p.deadline <= watermark {
		return errLate
	}
	return s.store.add(&p.bag, e)
}

// paneAt finds or makes the pane of t. There is none between windows that do not touch.
func (s *spans) paneAt(t, watermark int64) (*pane, error) {
	i := sort.Search(len(s.panes), func(i int) bool { return s.panes[i].to > t })
	if i < len(s.panes) && s.panes[i].from <= t {
		return s.panes[i], nil
	}
	start := s.grid.first(t, s.size)
	if start > t {
		s.skipped.Add(1)
		return nil, nil
	}
	end := s.grid.end(start, s.size)
	if end <= watermark {
		return nil, errLate
	}
	last, next := s.grid.cell(t)
	before := s.grid.end(s.grid.floor(start-1), s.size)
	p := &pane{from: max(last, before), to: min(next, end), deadline: end, start: start, end: end, last: last}
	s.panes = slices.Insert(s.panes, i, p)
	return p, s.reserve(1)
}

func (s *spans) due() int64 {
	if len(s.panes) == 0 {
		return never
	}
	return s.panes[0].end
}

func (s *spans) drain() error { return s.advance(never) }

func (s *spans) advance(watermark int64) error {
	for len(s.panes) > 0 && s.panes[0].end <= watermark {
		start, end := s.panes[0].start, s.panes[0].end
		nextStart := s.grid.next(start)
		nextEnd := s.grid.end(nextStart, s.size)
		s.sel = selection{bags: s.sel.bags[:0], since: unknown, start: start, end: end}
		for _, p := range s.panes {
			if p.start > start {
				break
			}
			s.sel.bags = append(s.sel.bags, &p.bag)
			p.start, p.end = nextStart, nextEnd
		}
		if err := s.close(&s.sel); err != nil {
			return err
		}
		for len(s.panes) > 0 && s.panes[0].last <= start {
			if err := s.free(&s.panes[0].bag); err != nil {
				return err
			}
			s.panes[0], s.panes, s.recent = nil, s.panes[1:], nil
			s.release(1)
		}
	}
	return nil
}

func (s *spans) save(n *noteWriter) {
	n.ints(int64(len(s.panes)))
	for _, p := range s.panes {
		n.bag(&p.bag)
	}
}

// load finds the panes again from the times of their entries.
func (s *spans) load(n *noteReader, watermark int64) {
	for range n.count() {
		n.entries(func(e *entry) error { return s.add(e, unknown) })
	}
	for _, p := range s.panes {
		if p.end <= watermark {
			n.check(s.grid.end(p.last, s.size) > watermark)
			if n.err != nil {
				return
			}
			p.start = s.grid.first(watermark, s.size)
			p.end = s.grid.end(p.start, s.size)
		}
	}
}
