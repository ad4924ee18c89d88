// Package grid lays rows out for people: as a table with aligned columns, or as a chart, which is a table with bars.
//
// A Grid holds rows until it is flushed or full, and then writes them in one layout. Later rows keep that layout if they
// fit it. Otherwise they get a new one, under a new header.
package grid

import (
	"bytes"
	"io"
	"math"
	"slices"
	"strconv"

	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/sink/screen"
)

const (
	// maxCells and maxText are the most values, and bytes of their text, that are held to be aligned together.
	maxCells = 500_000
	maxText  = 16 << 20
	// maxColumns is how many columns a table may have before a row that needs yet another starts a new table.
	maxColumns = 200
	// On a screen, a number with more than maxDecimals is rounded to roundedDigits. Nanoseconds stay as they are.
	maxDecimals, roundedDigits = 9, 5
)

// Style says what a Grid looks like.
type Style struct {
	Chart bool
	// ASCII draws with no other characters. Color allows the codes of colours.
	ASCII, Color bool
	// Width returns the columns that lines must fit in. If it is nil, nothing is cut or rounded.
	Width func() int
}

// Grid writes rows as a table or a chart.
type Grid struct {
	Style
	// Aggregates says that the rows come from aggregates, where a column with only nulls stands for numbers.
	Aggregates bool
	// Live says that more rows are expected after a flush, so that the scale should leave room for them.
	Live bool
	// Follows says that the output holds text already, so that a header needs an empty line before it.
	Follows bool

	out     io.Writer
	columns []column
	places  map[string]int // of columns, by name

	// These are the rows that are held.
	rows  []row
	cells []cell
	text  []byte

	// A group is the rows that follow each other with the same bounds, from the same refresh.
	group, nextGroup     []byte
	refresh              uint64
	rowCount, groupCount int

	scale   scale
	ruled   ruler   // that of the last bars
	shown   *layout // the layout under the last header, or nil
	hasBars bool
	scratch []byte
}

type row struct {
	end   int // where its cells end in Grid.cells
	opens bool
}

type kind uint8

const (
	absent kind = iota
	blank       // null, or text that is empty
	words
	number
	instant
)

// cell is one value of a row, as it is shown.
type cell struct {
	from, to int // in Grid.text
	number   float64
	width    int
	column   int32
	kind     kind
}

// New returns a grid that writes to out, always in whole lines.
func New(out io.Writer, s Style) *Grid { return &Grid{Style: s, out: out, places: map[string]int{}} }

// Fork returns a grid that starts with the columns and the scale of g, and with a header. Its rows leave g as it is.
func (g *Grid) Fork(out io.Writer) *Grid {
	f := New(out, g.Style)
	f.Aggregates, f.scale, f.columns = g.Aggregates, g.scale, slices.Clone(g.columns)
	f.ruled, f.rowCount, f.groupCount = g.ruled, g.rowCount, g.groupCount
	for i, c := range f.columns {
		f.places[c.name] = i
	}
	return f
}

// Holding reports whether rows wait for Flush.
func (g *Grid) Holding() bool { return len(g.rows) > 0 }

// LacksNumbers reports whether g is a chart that has written rows, and has found no column to draw.
func (g *Grid) LacksNumbers() bool { return g.Chart && g.shown != nil && g.rowCount > 0 && !g.hasBars }

// Add takes a row, whose fields must have different names. refresh is the number of the refresh that sent it, or 0.
func (g *Grid) Add(fields []value.Member, refresh uint64) error {
	isNew := func(m value.Member) bool {
		_, known := g.places[string(m.Name)]
		return !known
	}
	if len(g.columns) >= maxColumns && slices.ContainsFunc(fields, isNew) {
		if err := g.Flush(); err != nil {
			return err
		}
		g.columns, g.shown = nil, nil
		clear(g.places)
	}
	g.nextGroup = g.nextGroup[:0]
	for i := range fields {
		place := g.place(fields[i].Name, i)
		c := g.newCell(&fields[i].Value, place)
		g.cells = append(g.cells, c)
		if g.columns[place].role != ordinary {
			g.nextGroup = append(append(g.nextGroup, g.textOf(&c)...), '\n')
		}
	}
	opens := g.rowCount == 0 || refresh != g.refresh || !bytes.Equal(g.nextGroup, g.group)
	if opens {
		g.group, g.nextGroup, g.refresh = g.nextGroup, g.group, refresh
		g.groupCount++
	}
	g.rowCount++
	g.rows = append(g.rows, row{end: len(g.cells), opens: opens})
	if max(len(g.cells), len(g.rows)) >= maxCells || len(g.text) >= maxText {
		return g.Flush()
	}
	return nil
}

// place returns the number of a field's column, which it adds if need be. Most rows have it at the place that is guessed.
func (g *Grid) place(name []byte, guess int) int {
	if guess < len(g.columns) && g.columns[guess].name == string(name) {
		return guess
	}
	place, known := g.places[string(name)]
	if !known {
		place = len(g.columns)
		g.columns = append(g.columns, newColumn(string(name)))
		g.places[string(name)] = place
	}
	return place
}

func (g *Grid) newCell(v *value.Value, place int) cell {
	c := cell{from: len(g.text), column: int32(place), kind: words}
	ordinal := v.Ordinal()
	switch {
	case v.IsNull():
		c.kind, g.text = blank, append(g.text, '-')
	case ordinal.IsNumber():
		c.kind, c.number = number, min(max(ordinal.Float(), -math.MaxFloat64), math.MaxFloat64)
		g.scratch = v.AppendText(g.scratch[:0])
		text := lex.TrimBlanks(g.scratch)
		if g.Width != nil && v.Kind() == value.Float && isLongFraction(text) {
			g.text = appendRounded(g.text, c.number)
		} else {
			g.text = append(g.text, text...)
		}
	case v.Kind() == value.String:
		g.text = screen.InCell.Append(g.text, v.Bytes())
		if len(v.Bytes()) == 0 {
			c.kind = blank
		}
	case v.Kind() == value.Raw:
		g.scratch, _ = jsontext.AppendCompact(g.scratch[:0], v.Bytes())
		g.text = screen.InCell.Append(g.text, g.scratch)
	case v.Kind() == value.Time:
		c.kind, g.text = instant, v.AppendText(g.text)
	default:
		g.text = v.AppendText(g.text)
	}
	c.to = len(g.text)
	c.width = screen.Width(g.textOf(&c))
	return c
}

// isLongFraction reports whether a number has more decimals than anything is measured with, as a mean tends to.
// On a screen, those would take the room of the labels and the bars.
func isLongFraction(text []byte) bool {
	_, decimals, _ := bytes.Cut(text, []byte{'.'})
	return len(decimals) > maxDecimals && !bytes.ContainsAny(decimals, "eE")
}

// appendRounded appends n with roundedDigits significant digits, and with at least two decimals.
func appendRounded(dst []byte, n float64) []byte {
	wholeDigits := 1
	if n != 0 {
		wholeDigits += int(math.Floor(math.Log10(math.Abs(n))))
	}
	return strconv.AppendFloat(dst, n, 'f', max(2, roundedDigits-wholeDigits), 64)
}

func (g *Grid) textOf(c *cell) []byte { return g.text[c.from:c.to] }

// cellsOf returns the cells of a row that is held.
func (g *Grid) cellsOf(row int) []cell {
	if row == 0 {
		return g.cells[:g.rows[0].end]
	}
	return g.cells[g.rows[row-1].end:g.rows[row].end]
}

// Flush writes the rows that are held.
func (g *Grid) Flush() error {
	if len(g.rows) == 0 {
		return nil
	}
	err := g.write(g.plan())
	g.rows, g.cells, g.text = g.rows[:0], g.cells[:0], g.text[:0]
	return err
}

// WriteEmpty writes the header of a table that has had no rows. An empty chart is nothing at all.
func (g *Grid) WriteEmpty(names []string) error {
	if g.Chart || g.rowCount > 0 || len(names) == 0 {
		return nil
	}
	for i, name := range names {
		g.place([]byte(name), i)
	}
	p := g.newPen(g.plan())
	p.header()
	return p.send()
}
