package record

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/skim"
	"shellstreaming/internal/record/value"
)

// layoutVersion must change whenever the rows of any skimmer change their meaning, because tools of two releases may
// share memory.
const layoutVersion = 1

// TileRows is the most records that are skimmed or read in one step.
const TileRows = 256

// mostIdle is the most lines that are declined without a look, where the skimmer has had no luck.
const mostIdle = 64

// skims is what a [Fields] needs to read many records at a time.
type skims struct {
	// skimmer is nil if the format has none, or if one of the fields has no column.
	skimmer skim.Skimmer
	layout  uint64
	columns []column // one for each want
	refines bool     // some column is refined
	tile    skim.Tile
	starts  [TileRows]uint32
	// step is how many lines to skim next. It starts small after a declined line, since what follows such a line in the same
	// tile may have been read in vain.
	step int
	// idle is how many more lines to decline without a look. misses counts the looks in a row that gave nothing.
	idle, misses int
}

// column reads one field of a tile.
type column struct {
	fill skim.Column
	// refined says that the values which fill gives are still subject to --null-as or a type.
	refined bool
}

// skimming returns x.skims, which it makes at the first call. Many a Fields reads only single records, or none.
func (x *Fields) skimming() *skims {
	if x.skims == nil {
		x.skims = x.newSkims()
	}
	return x.skims
}

func (x *Fields) newSkims() *skims {
	s := &skims{step: TileRows}
	if x.syntax.skimmer == nil || !x.Known() || !x.EndsWithNewline() || x.IsGrouped() {
		return s
	}
	skimmer := x.syntax.skimmer(&x.scanner)
	if skimmer == nil {
		return s
	}
	for i := range x.wants {
		c := x.columnOf(skimmer, &x.wants[i])
		if c.fill == nil {
			return s
		}
		s.columns, s.refines = append(s.columns, c), s.refines || c.refined
	}
	s.skimmer, s.tile.Arena = skimmer, &x.arena
	s.layout = xxhash.Sum64(fmt.Appendf(nil, "%d %q %q %d %v %q", layoutVersion, x.spec.Syntax, x.spec.LogFormat, len(x.names), x.table, x.spec.Nulls))
	return s
}

// columnOf returns the reader of a field. It has no fill if only the general way can read the field.
func (x *Fields) columnOf(skimmer skim.Skimmer, w *want) column {
	switch {
	case w.word > 0 && x.spec.Syntax == SyntaxLines:
		return column{skimmer.Column(w.name, w.word), w.typ != Type{}}
	case w.context >= 0 || w.otherwise != nil || w.cell < 0 && (w.word >= 0 || x.names != nil):
		return column{}
	case w.cell < 0:
		return column{skimmer.Column(w.name, -1), w.typ != Type{}}
	}
	hasNulls := x.spec.Nulls != nil && x.table.Nulls == nil
	if given := x.givenType(w.cell); given != (Type{}) {
		if given != w.typ || hasNulls {
			return column{}
		}
		return column{skimmer.Column(w.name, w.cell), false}
	}
	return column{skimmer.Column(w.name, w.cell), w.typ != Type{} || hasNulls}
}

// givenType returns the type that a skimmer has already given to the values of a cell.
func (f *Format) givenType(cell int) Type {
	if f.log == nil || cell >= len(f.log.Types) || f.log.Types[cell].Loose {
		return Type{}
	}
	return Type{Kind: f.log.Types[cell].Kind, Layout: f.log.Types[cell].Layout}
}

// CanSkim reports whether x can read its fields from offsets.
func (x *Fields) CanSkim() bool { return x.skimming().skimmer != nil }

// Adopt reports whether x can read its fields from these offsets, and makes it ready to.
func (x *Fields) Adopt(o *frame.Offsets) bool {
	if !x.CanSkim() || o.Layout != x.skims.layout {
		return false
	}
	planner, plans := x.skims.skimmer.(skim.Planner)
	return !plans || planner.Adopt(o.Plan)
}

// Prepare empties o, and gives it the layout of x and a width for lines like those of text. x must be able to skim.
func (x *Fields) Prepare(o *frame.Offsets, text []byte) {
	s := x.skimming()
	*o = frame.Offsets{Rows: o.Rows[:0], Width: s.skimmer.Width(text), Layout: s.layout}
	if planner, plans := s.skimmer.(skim.Planner); plans {
		o.Plan = planner.Plan()
	}
}

// SkimTile adds to o a row for each of up to most lines at the start of text, and returns their number and size. It
// stops before a line that it declines, and may stop earlier. If it takes no line, the first is declined.
func (x *Fields) SkimTile(o *frame.Offsets, text []byte, most int) (count, size int) {
	s := x.skims
	if s.idle > 0 {
		s.idle--
		return 0, 0
	}
	// Another skimmer may have prepared o, or this one may have made a new plan since.
	if ready := x.Adopt(o); !ready {
		return 0, 0
	}
	had, room := len(o.Rows), min(most, TileRows)*o.Width
	o.Rows = slices.Grow(o.Rows, room)
	count, size = s.skimmer.Skim(text, o.Rows[had:had+room], o.Width)
	o.Rows = o.Rows[:had+count*o.Width]
	return count, size
}

// Learn tells x whether skimming has just been of any use. Where it seldom is, x tries less often.
func (x *Fields) Learn(useful bool) {
	const patience = 8
	switch s := x.skims; {
	case useful:
		s.misses = 0
	case s.idle == 0:
		s.misses++
		if s.misses%patience == 0 {
			s.idle = min(s.misses, mostIdle)
		}
	}
}

// ReadTile sets values[i*stride+j] to field j of each record i. The records start text, and have these rows, which are at
// most [TileRows] and of which none is declined. It returns, in order, the records that need [Fields.Read] after all.
// The values last until [Fields.Release], if [Fields.Retain] is called before each Read.
func (x *Fields) ReadTile(text []byte, rows []uint16, width int, values []value.Value, stride int) (declined []int) {
	s := x.skims
	t := &s.tile
	starts, at := s.starts[:len(rows)/width], uint32(0)
	for i := range starts {
		starts[i] = at
		at += uint32(rows[i*width])
	}
	t.Text, t.Starts, t.Rows, t.Width, t.Stride, t.Declined = text, starts, rows, width, stride, t.Declined[:0]
	for j, c := range s.columns {
		t.Lacked = false
		c.fill(t, values[j:])
		if x.watched != nil && !x.watched[j].Found() {
			x.declineSights(j, values[j:])
		}
		if t.Lacked && !x.wants[j].optional {
			for i := range starts {
				if v := &values[i*stride+j]; v.IsAbsent() {
					*v = value.Value{}
				}
			}
		}
		if c.refined {
			x.refine(&x.wants[j], values[j:])
		}
	}
	slices.Sort(t.Declined)
	return slices.Compact(t.Declined)
}

// declineSights leaves those records of the tile to the general way that would tell the [Sightings] something new of a field.
func (x *Fields) declineSights(field int, values []value.Value) {
	t := &x.skims.tile
	knowsLack := x.wants[field].optional || x.watched[field].Missed()
	for i := range t.Starts {
		if !knowsLack || !values[i*t.Stride].IsAbsent() {
			t.Decline(i)
		}
	}
}

// refine applies --null-as and a type to one column of the tile. It declines a record whose value does not fit, or whose time
// a checker had to guess.
func (x *Fields) refine(w *want, values []value.Value) {
	t := &x.skims.tile
	hasNulls := w.cell >= 0 && x.spec.Nulls != nil && x.table.Nulls == nil
	for _, i := range t.Declined {
		values[i*t.Stride] = value.Value{} // it may be left from an earlier tile
	}
	for i := range t.Starts {
		v := &values[i*t.Stride]
		var err error
		switch {
		case v.IsNull():
		case w.cell < 0:
			*v, err = w.typ.convert(*v, &x.times)
		case hasNulls && lex.IsOneOf(cellOf(v), x.spec.Nulls):
			*v = value.Value{}
		default:
			*v, err = w.typ.Parse(cellOf(v), &x.times)
		}
		if err != nil || len(x.times.Guesses) > 0 {
			x.times.Guesses = x.times.Guesses[:0]
			t.Decline(i)
		}
	}
}

// cellOf returns the text of a value that is not null, and so never nil.
func cellOf(v *value.Value) []byte {
	if text := v.Bytes(); text != nil {
		return text
	}
	return []byte{}
}

// Skim checks the lines at the start of text, up to most of them, and stops before the first that needs [Checker.Check]. It
// adds a row for each to o, which [Fields.Prepare] has prepared, and returns their number and size. Each of them is
// a good record whose times need no guess, and that is no short row.
//
// A checker that is wary of numbers which look like dates stays so: it leaves the proof to Check.
func (x *Checker) Skim(o *frame.Offsets, text []byte, most int) (count, size int) {
	for s := x.skims; count < most; {
		asked := min(most-count, s.step)
		n, used := x.SkimTile(o, text[size:], asked)
		if n > 0 && s.refines {
			n, used = x.checkTypes(o, text[size:], n, used)
		}
		count, size = count+n, size+used
		if n < asked {
			break
		}
		s.step = min(2*s.step, TileRows)
	}
	x.Learn(count > 0)
	if count > 0 && count < most && bytes.IndexByte(text[size:], '\n') >= 0 {
		x.skims.idle = 1 // the next line has been declined already
	}
	return count, size
}

// checkTypes checks the declared types of the records that have the last count rows of o. It drops the rows from the first
// record that fails, and returns the number and size of those that are left.
func (x *Checker) checkTypes(o *frame.Offsets, text []byte, count, size int) (goodCount, goodSize int) {
	const leastStep = 2
	s, first, wary := x.skims, len(o.Rows)-count*o.Width, x.times.Wary
	x.times.ResetGuesses()
	x.Release()
	x.tileValues = slices.Grow(x.tileValues[:0], count*len(s.columns))
	declined := x.ReadTile(text, o.Rows[first:], o.Width, x.tileValues[:count*len(s.columns)], len(s.columns))
	switch {
	case wary != x.times.Wary:
		x.times.Wary, count = wary, 0
	case len(declined) > 0:
		count = declined[0]
	default:
		return count, size
	}
	o.Rows, s.step = o.Rows[:first+count*o.Width], leastStep
	return count, int(s.starts[count])
}
