package engine

// fewPanes is the most panes that a window is emitted with as they are.
const fewPanes = 4

// slider sums up the panes of successive sliding windows, so that a window costs a few merges however many panes it has.
//
// It parts the panes into older and newer ones. One summary holds all the newer ones, and grows as panes enter. Panes leave
// from the older ones, so those need a summary for each number of them that is left. Only some of these exist at a
// time, and each is made from the next shorter one. When no older pane is left, the newer ones become the older ones.
type slider[P any] struct {
	older, newer int // are numbers of panes
	tails        []*tail[P]
	head         P // sums up the newer panes
}

// tail sums up the last length panes among the older ones.
type tail[P any] struct {
	summary P
	length  int
}

// appendPanes appends panes that together stand for the n panes which at gives, oldest first. Since the last call,
// panes may only have been added at the end, or dropped from the front. Only the last pane may have changed.
func (s *slider[P]) appendPanes(dst []*P, c Summaries[P], n int, at func(int) *P) ([]*P, error) {
	settled := n - 1
	if s.older+s.newer == 0 {
		s.older = settled
	}
	if err := s.extendTails(c, at); err != nil {
		return nil, err
	}
	for ; s.older+s.newer < settled; s.newer++ {
		if err := c.Include(&s.head, at(s.older+s.newer)); err != nil {
			return nil, err
		}
	}
	if s.older > 0 {
		dst = append(dst, &s.tails[len(s.tails)-1].summary)
	}
	return append(dst, &s.head, at(settled)), nil
}

// extendTails adds tails until one holds all the older panes. A large tail is followed by one that reaches halfway to the
// oldest pane, so that there are only log n of them. Small ones take shorter steps, so that a pane is merged fewer times.
func (s *slider[P]) extendTails(c Summaries[P], at func(int) *P) error {
	for {
		last := &tail[P]{}
		if len(s.tails) > 0 {
			last = s.tails[len(s.tails)-1]
		}
		if last.length == s.older {
			return nil
		}
		steps := 2
		if c.IsSmall(&last.summary) {
			steps = 48
		}
		next := &tail[P]{length: last.length + (s.older-last.length+steps-1)/steps}
		s.tails = append(s.tails, next)
		if err := c.Include(&next.summary, &last.summary); err != nil {
			return err
		}
		for i := s.older - next.length; i < s.older-last.length; i++ {
			if err := c.Include(&next.summary, at(i)); err != nil {
				return err
			}
		}
	}
}

// dropOldest must be called for each pane that leaves. s may be nil.
func (s *slider[P]) dropOldest(c Panes[P]) error {
	if s == nil {
		return nil
	}
	if s.older == 0 {
		s.newer = 0
		return c.Free(&s.head)
	}
	s.older--
	if n := len(s.tails); n > 0 && s.tails[n-1].length > s.older {
		last := s.tails[n-1]
		s.tails = s.tails[:n-1]
		return c.Free(&last.summary)
	}
	return nil
}

// gather gives w the n panes that at returns, or fewer that stand for them. It makes *s if it needs a slider.
func (b *base[P]) gather(w *Window[P], s **slider[P], n int, at func(int) *P) (err error) {
	if b.summaries == nil || n <= fewPanes {
		for i := range n {
			w.Panes = append(w.Panes, at(i))
		}
		return nil
	}
	if *s == nil {
		*s = &slider[P]{}
	}
	w.Panes, err = (*s).appendPanes(w.Panes, b.summaries, n, at)
	return err
}
