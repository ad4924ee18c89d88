package grid

import (
	"math"
	"slices"
)

// span is a range of numbers that holds zero.
type span struct{ low, high float64 }

func (s span) with(n float64) span { return span{min(s.low, n), max(s.high, n)} }

func (s span) reach() float64 { return max(-s.low, s.high) }

// ruler says how long the bar of a number is.
type ruler struct {
	span     span
	barWidth int
}

// scale is the span that the bars of a chart cover. It changes seldom, so that rows can be compared with those above them.
type scale struct {
	span
	// recent is the span of the last rows, and rows their count.
	recent span
	rows   int
}

const (
	// headroom is how far a scale reaches beyond what is needed, where more rows may have to fit it.
	headroom = 1.5
	// forgetAfter is the number of rows after which a peak has left the screen, and need not keep all bars short.
	forgetAfter = 100
)

// cover makes the scale fit so many more rows, whose numbers lie in needed. more says that others may follow.
func (s *scale) cover(needed span, rows int, more bool) {
	if s.rows >= forgetAfter {
		if s.recent.reach() < s.reach()/4 {
			s.span = span{s.recent.low * headroom, s.recent.high * headroom}
		}
		s.recent, s.rows = span{}, 0
	}
	s.recent, s.rows = s.recent.with(needed.low).with(needed.high), s.rows+rows
	spare := headroom
	if s.span == (span{}) && !more {
		spare = 1
	}
	if needed.high > s.high {
		s.high = min(needed.high*spare, math.MaxFloat64)
	}
	if needed.low < s.low {
		s.low = max(needed.low*spare, -math.MaxFloat64)
	}
}

// drawable reports for each column whether its numbers get bars. Those of a column that is mostly text do only if there
// are no others.
func (g *Grid) drawable() []bool {
	drawn := make([]bool, len(g.columns))
	for i := range g.columns {
		c := &g.columns[i]
		onlyNulls := c.counts[number]+c.counts[words]+c.counts[instant] == 0
		drawn[i] = c.role == ordinary && (c.isNumeric() || g.Aggregates && onlyNulls)
	}
	if !slices.Contains(drawn, true) {
		for i := range g.columns {
			drawn[i] = g.columns[i].role == ordinary && g.columns[i].counts[number] > 0
		}
	}
	return drawn
}

// lastNumber returns the number that a row's bar stands for. Where that is missing it returns 0, and not the number
// before it, which would be another quantity on the same scale.
func lastNumber(cells []cell, drawable []bool) float64 {
	for i := len(cells) - 1; i >= 0; i-- {
		if drawable[cells[i].column] {
			return cells[i].number
		}
	}
	return 0
}

// planBars puts the last column of numbers next to the bars, and shares the room between the bars and their labels.
func (g *Grid) planBars(l *layout, room int) {
	drawable := g.drawable()
	var needed span
	for i := range g.rows {
		needed = needed.with(lastNumber(g.cellsOf(i), drawable))
	}
	g.scale.cover(needed, len(g.rows), g.Live)
	l.span = g.scale.span
	leastBar := 0
	for i, s := range slices.Backward(l.slots) {
		if drawable[s.column] {
			l.slots = append(slices.Delete(l.slots, i, i+1), s)
			g.hasBars, leastBar = true, room/4+1
			break
		}
	}
	if g.Width == nil {
		note := math.MaxInt - room
		l.barWidth = max(plainBar, plainWidth-note-total(l.slots, math.MaxInt)-1)
		return
	}
	l.slots = g.fit(l.slots, room-leastBar)
	l.barWidth = max(0, room-total(l.slots, math.MaxInt)-1)
}

// eighths are the blocks that end a bar, by their width.
var eighths = [...]string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}

// bar draws n. If the scale has negative numbers, their bars grow leftwards from an axis. No number but zero has an empty bar.
func (p *pen) bar(n float64) {
	reach := p.span.reach()
	if reach == 0 || p.barWidth < 3 {
		return
	}
	// All is counted in parts of reach, since the difference of two huge numbers would overflow.
	below, above, size := -p.span.low/reach, p.span.high/reach, math.Abs(n)/reach
	p.pad++
	if p.span.low == 0 {
		p.blocks(n, size*float64(p.barWidth))
		return
	}
	both := p.barWidth - 1
	left := max(1, int(math.Ceil(float64(both)*below/(below+above))))
	unit := float64(both)
	if p.span.high > 0 {
		left = min(left, both-1)
		unit = min(float64(left)/below, float64(both-left)/above)
	}
	p.pad += left
	if n < 0 {
		p.blocks(n, size*unit)
	}
	if p.ASCII {
		p.styled(faint, []byte("|"))
	} else {
		p.styled(faint, []byte("│"))
	}
	if n > 0 {
		p.blocks(n, size*unit)
	}
}

// blocks draws the bar of n, which is so many columns long. That of a negative number ends where the padding would.
func (p *pen) blocks(n, length float64) {
	if n == 0 {
		return
	}
	block, steps, color := "█", len(eighths), cyan
	if n < 0 {
		steps, color = 2, red // no finer blocks start at the right
	}
	if p.ASCII {
		block, steps = "#", 1
	}
	count := max(1, int(math.Round(length*float64(steps))))
	bar := p.scratch[:0]
	if n < 0 {
		p.pad -= (count + steps - 1) / steps
		if count%steps > 0 {
			bar = append(bar, "▐"...)
		}
	}
	for range count / steps {
		bar = append(bar, block...)
	}
	if n > 0 {
		bar = append(bar, eighths[count%steps]...)
	}
	p.styled(color, bar)
	p.scratch = bar
}
