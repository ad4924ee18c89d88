package cut

import (
	"bytes"
	"math"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
)

// Brief is what a [Scout] must know of a cutter. It never changes, so any goroutine may read it.
type Brief struct {
	format *record.Format
	// checker is only compared. While a cutter keeps its checker, a record that was good stays so.
	checker           *record.Checker
	input             record.Input
	maxRecord         int
	wary, warnedShort bool
}

// Brief returns the brief for text that follows what c has cut, or nil if no scout can help with that.
func (c *Cutter) Brief() *Brief {
	spec := c.format.Spec()
	// From the middle of these inputs, nobody can tell where a record starts, or what is left of it.
	blind := spec.Whole || spec.RecordLines > 1 || c.input.Items != "" || c.input.Comment != "" && c.format.IsGrouped()
	if blind || !c.format.Known() || c.input.Skip > 0 {
		return nil
	}
	wary := c.checker != nil && c.checker.Times().Wary
	if b := c.brief; b == nil || b.format != c.format || b.checker != c.checker || b.wary != wary || b.warnedShort != c.warnedShort {
		input := record.Input{Comment: c.input.Comment, Documents: c.input.Documents}
		c.brief = &Brief{c.format, c.checker, input, c.maxRecord, wary, c.warnedShort}
	}
	return c.brief
}

// Findings says where in a text a scout has found good records. A cutter takes them unchecked, but only if it comes to the
// start of one by its own way, and in the same format. So the findings save it work, and never change what it gives.
type Findings struct {
	format  *record.Format
	checker *record.Checker
	text    []byte
	// stretches is in the order of the text. The cutter has passed those before next.
	stretches []stretch
	next      int
	// offsets has a row for each record of each stretch, if it has a width.
	offsets frame.Offsets
	// guesses and values are what the calendar must see of the records, and guessed holds the text of the guesses.
	guesses []timeparse.Guess
	values  []value.Value
	guessed []byte
}

// stretch is good records that follow each other, and whose times are all the same if any had to be guessed.
type stretch struct {
	// left is the distance from its start to the end of the text.
	left, size, count int
	// areLines says that each record is one line. If not, there is one record, of so many lines.
	areLines bool
	lines    int
	// row is the first of its rows of offsets.
	row int
	// guesses and values are its ranges of those of the [Findings].
	guesses, values [2]int32
}

// pass leaves out the first records of s, which are lines of that size together.
func (s *stretch) pass(count, size int) {
	s.left, s.size, s.count, s.row = s.left-size, s.size-size, s.count-count, s.row+count
}

// startingAt passes over the records that start further than left from the end of the text. It returns the stretch that
// then starts there, or nil.
func (f *Findings) startingAt(left int) *stretch {
	for f.next < len(f.stretches) && f.stretches[f.next].left-f.stretches[f.next].size >= left {
		f.next++
	}
	if f.next == len(f.stretches) {
		return nil
	}
	s := &f.stretches[f.next]
	if s.left > left && s.areLines && f.text[len(f.text)-left-1] == '\n' {
		passed := f.text[len(f.text)-s.left : len(f.text)-left]
		s.pass(bytes.Count(passed, []byte{'\n'}), len(passed))
	}
	if s.left != left {
		return nil
	}
	return s
}

func (f *Findings) timesOf(s *stretch) ([]timeparse.Guess, []value.Value) {
	return f.guesses[s.guesses[0]:s.guesses[1]], f.values[s.values[0]:s.values[1]]
}

// add notes good records. guesses and values are those of each.
func (f *Findings) add(s *stretch, guesses []timeparse.Guess, values []value.Value) {
	if len(guesses) == 0 {
		values = nil
	}
	if n := len(f.stretches); n > 0 {
		last := &f.stretches[n-1]
		s.row = last.row + last.count
		if last.areLines && s.areLines && last.left-last.size == s.left && f.hasTimes(last, guesses, values) {
			last.size, last.count = last.size+s.size, last.count+s.count
			return
		}
	}
	s.guesses = [2]int32{int32(len(f.guesses)), int32(len(f.guesses) + len(guesses))}
	s.values = [2]int32{int32(len(f.values)), int32(len(f.values) + len(values))}
	f.guesses = append(f.guesses, guesses...)
	for i := int(s.guesses[0]); i < len(f.guesses); i++ {
		// The text may lie in the checker's own memory.
		g, at := &f.guesses[i], len(f.guessed)
		f.guessed = append(f.guessed, g.Text...)
		g.Text = f.guessed[at:]
	}
	f.stretches, f.values = append(f.stretches, *s), append(f.values, values...)
}

// hasTimes reports whether the records of s have these guesses and values, as far as a calendar can tell.
func (f *Findings) hasTimes(s *stretch, guesses []timeparse.Guess, values []value.Value) bool {
	itsGuesses, itsValues := f.timesOf(s)
	if len(itsGuesses) != len(guesses) {
		return false
	}
	for i := range guesses {
		if a, b := &itsGuesses[i], &guesses[i]; a.At != b.At || !bytes.Equal(a.Text, b.Text) {
			return false
		}
	}
	for i := range values {
		if a, b := &itsValues[i], &values[i]; a.Kind() != b.Kind() || a.Kind() == value.Time && a.Unix() != b.Unix() {
			return false
		}
	}
	return true
}

// Scout checks text ahead of a cutter, on another core. It belongs to one goroutine at a time.
type Scout struct {
	brief *Brief
	// cutter lends the scout its steps, and never cuts.
	cutter Cutter
}

// mostStretches bounds the memory of findings.
const mostStretches = 16 << 10

// Look goes through a text that probably starts with a record, and puts what it finds in f.
func (s *Scout) Look(b *Brief, text []byte, f *Findings) {
	c := &s.cutter
	s.brief, c.input, c.maxRecord = b, b.input, b.maxRecord
	c.setFormat(b.format)
	*f = Findings{
		format: b.format, checker: b.checker, text: text, offsets: frame.Offsets{Rows: f.offsets.Rows[:0]},
		stretches: f.stretches[:0], guesses: f.guesses[:0], values: f.values[:0], guessed: f.guessed[:0],
	}
	if c.checker != nil {
		c.checker.Times().Wary = b.wary
	}
	if c.skims() {
		c.prepare(&f.offsets, text, math.MaxInt32)
	}
	// The cutter must check again what the scout declines, so the scout gives up where that is much.
	const patience = 64
	for good, declined := 0, 0; len(text) > 0 && declined < patience+good/4 && len(f.stretches) < mostStretches; {
		count, size := s.step(text, f)
		if size == 0 {
			return
		}
		if count == 0 {
			declined++
		}
		good, text = good+count, text[size:]
	}
}

// step passes over good records at the start of text, or else over one other. It returns the number of good ones, and the
// size of what it has passed, which is 0 if text holds no whole record.
func (s *Scout) step(text []byte, f *Findings) (count, size int) {
	c := &s.cutter
	fresh := c.bounds.alone == 0
	if fresh {
		count, size = c.skim(&f.offsets, text, math.MaxInt32)
	}
	if count > 0 {
		f.add(&stretch{left: len(text), size: size, count: count, areLines: true}, nil, nil)
		return count, size
	}
	size, lines := c.plainLine(text), 1
	if size == 0 {
		size, lines, _ = c.bounds.next(text, More, false) // only a cutter that is skipping gets an error
	}
	if size <= 0 {
		return 0, 0
	}
	if !fresh || c.bounds.alone > 0 || c.counts(text) || c.input.IsComment(text) || !s.isOrdinary(text[:size]) {
		return 0, size
	}
	if f.offsets.Width > 0 {
		f.offsets.Decline(1)
	}
	found := &stretch{left: len(text), size: size, count: 1, lines: lines, areLines: lines == 1 && c.format.EndsWithNewline()}
	if c.checker == nil {
		f.add(found, nil, nil)
	} else {
		f.add(found, c.checker.Times().Guesses, c.checker.Values())
	}
	return 1, size
}

// isOrdinary reports whether [Cutter.admit] would take rec, and do no more than show its times to the calendar.
func (s *Scout) isOrdinary(rec []byte) bool {
	c := &s.cutter
	text, d := c.format.Trim(rec), &c.bounds.table
	switch {
	case len(text) > c.maxRecord, c.input.Documents && !isBareObject(rec):
		return false
	case c.bounds.isTable && (d.IsEmpty(text) || d.HasCellsOf(text, c.format.HeaderText(), d.Width)):
		return false
	case !c.bounds.isTable && !c.format.IsRecord(text):
		return false
	case c.checker == nil:
		return true
	}
	err := c.checker.Check(rec)
	short, times := c.checker.IsShort(), c.checker.Times()
	// The record that ends the doubt about epoch times must do so for the cutter, and in its turn.
	proves := times.Wary != s.brief.wary
	times.Wary = s.brief.wary
	return err == nil && !proves && (!short || s.brief.warnedShort)
}
