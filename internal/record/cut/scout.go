package cut

import (
	"bytes"
	"math"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/timeparse"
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
	// times has those of the stretches that are undated.
	times []timeparse.Undated
}

// stretch is good records that follow each other.
type stretch struct {
	// left is the distance from its start to the end of the text.
	left, size, count int
	// lines is 0 if each record is one line. If not, there is one record, of so many lines.
	lines int
	// row is the first of its rows of offsets, and time the first of its times.
	row, time int
	// undated says that each record has a time with no year, which the cutter's calendar must see.
	undated bool
}

// pass leaves out the first records of s, which are lines of that size together.
func (s *stretch) pass(count, size int) {
	s.left, s.size, s.count, s.row, s.time = s.left-size, s.size-size, s.count-count, s.row+count, s.time+count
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
	if s.left > left && s.lines == 0 && f.text[len(f.text)-left-1] == '\n' {
		passed := f.text[len(f.text)-s.left : len(f.text)-left]
		s.pass(bytes.Count(passed, []byte{'\n'}), len(passed))
	}
	if s.left != left {
		return nil
	}
	return s
}

// add notes good records, whose times and offsets have been added.
func (f *Findings) add(s stretch) {
	if n := len(f.stretches); n > 0 {
		last := &f.stretches[n-1]
		if last.left-last.size == s.left && last.lines == 0 && s.lines == 0 && last.undated == s.undated {
			last.size, last.count = last.size+s.size, last.count+s.count
			return
		}
		s.row = last.row + last.count
	}
	s.time = len(f.times) - s.count
	f.stretches = append(f.stretches, s)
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
		stretches: f.stretches[:0], times: f.times[:0],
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
		f.add(stretch{left: len(text), size: size, count: count})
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
	found := stretch{left: len(text), size: size, count: 1}
	if lines > 1 || !c.format.EndsWithNewline() {
		found.lines = lines
	}
	if c.checker != nil && len(c.checker.Times().Guesses) > 0 {
		// Times near a change of the clocks are left to the cutter.
		time, ok := c.checker.Times().Undated()
		if !ok {
			return 0, size
		}
		found.undated, f.times = true, append(f.times, time)
	}
	if f.offsets.Width > 0 {
		f.offsets.Decline(1)
	}
	f.add(found)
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
