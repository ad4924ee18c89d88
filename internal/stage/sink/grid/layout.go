package grid

import (
	"bytes"
	"math"
	"slices"

	"shellstreaming/internal/stage/sink/screen"
)

const (
	gap = 2 // between two columns
	// maxPadded is the widest value that widens its column where nothing is cut. Otherwise one huge value would pad
	// every row.
	maxPadded = 200
	// plainWidth is the width of a chart where nothing is cut, if its labels leave room for bars of plainBar.
	plainWidth, plainBar = 80, 20
	// readable is the width of text that matters more than the end of its window.
	readable = 20
	// openNote marks the rows of a window that has not closed.
	openNote = "so far"
)

// role is what a column says of a row's window.
type role uint8

const (
	ordinary role = iota
	start
	end
	partial
)

var roles = map[string]role{"window_start": start, "window_end": end, "window_partial": partial}

// column is what is known of a field from all its values so far.
type column struct {
	name  string
	title []byte
	role  role
	// counts has the number of values of each kind.
	counts [instant + 1]int
	// whole and fraction are the most columns that numbers take before their decimal point, and from there on.
	whole, fraction int
	// textWidth is that of the widest other value, and laidOut what it was at the last layout.
	textWidth, laidOut int
}

func newColumn(name string) column {
	return column{name: name, title: screen.InCell.Append(nil, []byte(name)), role: roles[name]}
}

// isNumeric reports whether most of the column's values are numbers.
func (c *column) isNumeric() bool {
	return c.counts[number] > 0 && c.counts[number] >= c.counts[words]+c.counts[instant]
}

// wholeWidth returns how much of a number's text comes before its decimal point or exponent.
func wholeWidth(text []byte) int {
	for i, c := range text {
		if c == '.' || c == 'e' || c == 'E' {
			return i
		}
	}
	return len(text)
}

// layout says where the values of a row go.
type layout struct {
	slots []slot
	// captions says that each group has its bounds in a line above it, and not in columns.
	captions bool
	ruler
}

// slot is a column in a layout.
type slot struct {
	column int // or hidden
	width  int
	// right says that values end at the right edge, but for the fraction that numbers leave free.
	right    bool
	fraction int
	// least is the width below which the column is of no use.
	least int
}

// hidden stands for the columns that the screen has no room for.
const hidden = -1

func (l *layout) equal(other *layout) bool {
	sameSlot := func(a, b slot) bool {
		a.least = b.least
		return a == b
	}
	return other != nil && l.captions == other.captions && l.ruler == other.ruler &&
		slices.EqualFunc(l.slots, other.slots, sameSlot)
}

// plan returns the layout for the rows that are held.
func (g *Grid) plan() *layout {
	width := math.MaxInt
	if g.Width != nil {
		width = g.Width()
	}
	g.measure(width)
	l := &layout{slots: g.wishes(width)}
	has := func(roles ...role) func(slot) bool {
		return func(s slot) bool { return slices.Contains(roles, g.columns[s.column].role) }
	}
	hasOrdinary := slices.ContainsFunc(l.slots, has(ordinary))
	// Captions pay where most windows have several rows.
	if 2*g.rowCount >= 3*g.groupCount && hasOrdinary && slices.ContainsFunc(l.slots, has(start, end, partial)) {
		l.captions = g.Chart || total(l.slots, width) > width
	}
	room := width
	switch {
	case l.captions:
		l.slots = slices.DeleteFunc(l.slots, has(start, end, partial))
	case g.Chart && hasOrdinary:
		if slices.ContainsFunc(l.slots, has(partial)) {
			room -= len(openNote) + 1
		}
		l.slots = slices.DeleteFunc(l.slots, has(end, partial))
	case total(l.slots, readable) > width && slices.ContainsFunc(l.slots, has(start)):
		l.slots = slices.DeleteFunc(l.slots, has(end))
	}
	if g.Chart {
		g.planBars(l, room)
	} else if g.Width != nil {
		l.slots = g.fit(l.slots, room)
	}
	return l
}

// measure adds the held rows to what is known of the columns.
func (g *Grid) measure(width int) {
	widest := width
	if g.Width == nil {
		widest = maxPadded
	}
	for i := range g.cells {
		v := &g.cells[i]
		c := &g.columns[v.column]
		c.counts[v.kind]++
		switch {
		case v.kind == number && v.width <= widest:
			whole := wholeWidth(g.textOf(v))
			c.whole, c.fraction = max(c.whole, whole), max(c.fraction, v.width-whole)
		case v.kind != number && (v.width <= widest || g.Width != nil):
			c.textWidth = max(c.textWidth, v.width)
		}
	}
	for i := range g.columns {
		c := &g.columns[i]
		// Text that has outgrown its column is likely to do so again, and each time costs a header.
		if c.laidOut > 0 && c.textWidth > c.laidOut && !c.isTime() {
			c.textWidth += c.textWidth / 4
		}
		c.laidOut = c.textWidth
	}
}

func (c *column) isTime() bool {
	return c.role == start || c.role == end || c.counts[instant] > c.counts[words]
}

// wishes returns a slot for each column, as wide as it would like to be.
func (g *Grid) wishes(width int) []slot {
	slots := make([]slot, len(g.columns))
	for i := range g.columns {
		c := &g.columns[i]
		title := screen.Width(c.title)
		if title > maxPadded && g.Width == nil {
			title = 0
		}
		s := slot{column: i, right: c.isNumeric(), width: max(title, c.textWidth, c.whole+c.fraction, 1)}
		if s.right {
			s.fraction = c.fraction
		}
		useful := min(max(width/6, 4), 8)
		if c.isTime() {
			useful = max(useful, min(c.textWidth, width/3))
		}
		s.least = max(min(s.width, useful), c.whole+c.fraction)
		slots[i] = s
	}
	return slots
}

// total returns the width of a line in which every column that can be cut is cut to limit.
func total(slots []slot, limit int) int {
	sum := gap * max(len(slots)-1, 0)
	for _, s := range slots {
		sum += s.cutTo(limit)
	}
	return sum
}

func (s slot) cutTo(limit int) int { return max(s.least, min(s.width, limit)) }

// fit cuts the widest columns of text until a line fits. If that is not enough it hides columns.
func (g *Grid) fit(slots []slot, room int) []slot {
	if total(slots, 0) > room && len(slots) > 1 {
		slots = g.hideMiddle(slots, room)
	}
	limit := max(room, 0)
	for limit > 0 && total(slots, limit) > room {
		limit--
	}
	for i := range slots {
		slots[i].width = slots[i].cutTo(limit)
	}
	return slots
}

// hideMiddle keeps the last column, which tends to be the result, and as many of the first as fit.
func (g *Grid) hideMiddle(slots []slot, room int) []slot {
	mark := screen.Width(g.ellipsis())
	first, last := 0, len(slots)-1 // slots[first:last] are hidden
	room -= mark + gap + slots[last].least
	for first < last && slots[first].least+gap <= room {
		room -= slots[first].least + gap
		first++
	}
	return slices.Replace(slots, first, last, slot{column: hidden, width: mark, least: mark})
}

func (g *Grid) ellipsis() []byte {
	if g.ASCII {
		return dots
	}
	return ellipsis
}

var (
	dots, ellipsis = []byte("..."), []byte("…")
	spaces         = bytes.Repeat([]byte{' '}, 256)
)
