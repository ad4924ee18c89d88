package grid

import (
	"shellstreaming/internal/stage/sink/screen"
)

// The codes of colours.
const (
	plain = ""
	bold  = "\x1b[1m"
	faint = "\x1b[2m"
	red   = "\x1b[31m"
	cyan  = "\x1b[36m"
	reset = "\x1b[0m"
)

const rescaled = "(new scale)"

// sendSize is how much text is gathered for one write.
const sendSize = 64 << 10

// pen writes lines in one layout.
type pen struct {
	*Grid
	*layout
	lines []byte
	// pad is the spaces that are owed. They are written only if something follows them on their line.
	pad int
	// values has the cells of the row in hand, by column, and bounds has those of its window, by role.
	values []cell
	bounds [partial + 1]cell
}

func (g *Grid) newPen(l *layout) *pen {
	return &pen{Grid: g, layout: l, values: make([]cell, len(g.columns))}
}

// write writes the rows that are held.
func (g *Grid) write(l *layout) error {
	p, drawable := g.newPen(l), g.drawable()
	changed := !l.equal(g.shown)
	g.shown = l
	for i, r := range g.rows {
		cells := g.cellsOf(i)
		clear(p.values)
		clear(p.bounds[:])
		for _, c := range cells {
			p.values[c.column], p.bounds[g.columns[c.column].role] = c, c
		}
		if i == 0 && changed || r.opens && l.captions {
			p.header()
		}
		p.row()
		if g.Chart {
			p.bar(lastNumber(cells, drawable))
		}
		if g.Chart && !l.captions && p.isOpen() {
			p.pad++
			p.styled(faint, []byte(openNote))
		}
		p.endLine()
		if len(p.lines) >= sendSize {
			if err := p.send(); err != nil {
				return err
			}
		}
	}
	return p.send()
}

func (p *pen) send() error {
	_, err := p.out.Write(p.lines)
	p.lines = p.lines[:0]
	return err
}

func (p *pen) isOpen() bool { return string(p.textOf(&p.bounds[partial])) == "true" }

func (p *pen) header() {
	if p.Follows {
		p.endLine()
	}
	p.Follows = true
	if p.captions {
		p.caption()
	}
	for _, s := range p.slots {
		title := p.ellipsis()
		if s.column != hidden {
			title = p.columns[s.column].title
		}
		p.field(s, bold, title, screen.Width(title))
		p.pad += gap
	}
	// The bars above this header cannot be drawn again, so the reader must be told not to compare them.
	if p.ruled.span != (span{}) && p.ruled != p.ruler {
		p.pad -= gap - 1
		p.styled(faint, []byte(rescaled[:min(len(rescaled), p.barWidth)]))
	}
	p.ruled = p.ruler
	p.endLine()
}

// caption writes a line about the window of the row in hand, if there is anything to say.
func (p *pen) caption() {
	var text []byte
	add := func(joint string, part []byte) {
		if len(text) > 0 {
			text = append(text, joint...)
		}
		text = append(text, part...)
	}
	for _, bound := range []*cell{&p.bounds[start], &p.bounds[end]} {
		if bound.kind > blank {
			add(" to ", p.textOf(bound))
		}
	}
	if p.isOpen() {
		add(", ", []byte(openNote))
	}
	if len(text) > 0 {
		p.styled(faint, text)
		p.endLine()
	}
}

func (p *pen) row() {
	for i, s := range p.slots {
		if i > 0 {
			p.pad += gap
		}
		if s.column == hidden {
			p.field(s, faint, p.ellipsis(), s.width)
			continue
		}
		c := &p.values[s.column]
		text := p.textOf(c)
		switch {
		case c.kind == number, c.kind == blank && s.right:
			p.number(s, text)
		case c.width > s.width && c.width == len(text) && p.Width != nil && p.columns[s.column].isTime():
			// Times that follow each other differ at their end.
			p.styled(plain, p.ellipsis())
			p.styled(plain, text[len(text)-max(0, s.width-screen.Width(p.ellipsis())):])
		default:
			p.field(s, plain, text, c.width)
		}
	}
}

// number writes all of a number, even if that pushes the rest of the line aside.
func (p *pen) number(s slot, text []byte) {
	spare := max(0, s.width-len(text))
	after := spare
	if s.right {
		after = min(spare, max(0, s.fraction-(len(text)-wholeWidth(text))))
	}
	p.pad += spare - after
	p.styled(plain, text)
	p.pad += after
}

// field writes text, which is so many columns wide, in a slot.
func (p *pen) field(s slot, style string, text []byte, width int) {
	if width > s.width && p.Width != nil {
		mark := screen.Width(p.ellipsis())
		kept := screen.Prefix(text, max(0, s.width-mark))
		p.scratch = append(append(p.scratch[:0], kept...), p.ellipsis()...)
		text, width = p.scratch, screen.Width(kept)+mark
	}
	spare := max(0, s.width-width)
	if s.right {
		p.pad, spare = p.pad+spare, 0
	}
	p.styled(style, text)
	p.pad += spare
}

func (p *pen) styled(style string, text []byte) {
	if len(text) == 0 {
		return
	}
	for p.pad > 0 {
		n := min(p.pad, len(spaces))
		p.lines, p.pad = append(p.lines, spaces[:n]...), p.pad-n
	}
	if style == plain || !p.Color {
		p.lines = append(p.lines, text...)
		return
	}
	p.lines = append(append(append(p.lines, style...), text...), reset...)
}

func (p *pen) endLine() { p.lines, p.pad = append(p.lines, '\n'), 0 }
