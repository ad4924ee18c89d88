// Package cut finds the records in text that arrives in parts of any size, and rejects those that do not fit their
// format.
//
// It also completes the format from the text: it finds a table's separator and header row, and the era of the times.
package cut

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/timeparse"
)

// Edge says what comes after the bytes that a [Cutter] is given.
type Edge uint8

const (
	// More says that more input is on its way.
	More Edge = iota
	// Pause says that the input has been silent for a while. A cutter then settles a table's columns, and a Hasty one
	// ends the pending record. Half a line always waits.
	Pause
	// EOF says that the input has ended.
	EOF
)

// Cutter parts text into records, and checks them. It leaves out what is no
// record: comments, a table's title and header, and most blank lines.
type Cutter struct {
	// Limit is the most records that a cut gives; 0 is any number.
	Limit int
	// Line is the number of the next line of input.
	Line int64
	// Hasty lets a Pause end a record that waits only for the next one to start.
	// That is a guess, for input whose end may never come.
	Hasty bool
	// InPlace makes a cut end where it has left a line out, so that the records need not be copied. The pieces of one input
	// then have the same runs between them as one piece would have.
	InPlace bool
	// Findings, if set, are a [Scout]'s for a text that ends just where the input of the next cuts ends.
	Findings *Findings

	// given is the format that the cutter was made from.
	given *record.Format
	// format is the format of the records. input is what else a new cutter would need to go on from here.
	format *record.Format
	input  record.Input
	// marked caches the result of [Cutter.Format], and markedFrom is the format that it was made from.
	marked, markedFrom *record.Format
	// first is the format that the records of each new input start in.
	first *record.Format

	checker     *record.Checker // nil if all records are good
	counted     bool            // records may have their length before them
	lined       bool            // records end at newlines, and no option joins lines
	verbatim    bool            // every line is a good record
	calendar    timeparse.Calendar
	places      map[string]int // of a table's names in lower case, once they are needed
	bounds      bounds
	extent      jsontext.Extent
	maxRecord   int
	skipping    bool // the pending record is too long, and has been rejected
	waiting     bool
	finished    bool // under --whole, the one record has been given or rejected
	unended     bool
	warnedShort bool
	warnedQuote int64 // the line whose open quote was last warned of

	// fault is why the input cannot be read past the pending record.
	fault error

	// spare is the checker of an earlier cutter. worked is how much input the two have used.
	spare  *record.Checker
	worked int64

	// brief is the last result of [Cutter.Brief].
	brief *Brief

	piece Piece
	out   gather
	text  []byte // a record that had to be changed
}

// NewCutter returns a cutter that rejects records of more than maxRecord bytes; 0 is 1 GiB.
// It leaves at most about twice that much input unused.
func NewCutter(f *record.Format, maxRecord int) *Cutter {
	if maxRecord <= 0 {
		maxRecord = 1 << 30
	}
	c := &Cutter{given: f, first: f.OfRecords().InEra(f.Era()), maxRecord: min(maxRecord, math.MaxInt32-1<<16)}
	c.calendar.Trails = slices.Clone(f.Spec().Trails)
	c.Reset()
	return c
}

// Reset makes c ready for new input, in the format that it was made from.
func (c *Cutter) Reset() {
	c.Line, c.skipping, c.waiting, c.finished, c.warnedShort = 1, false, false, false, false
	c.warnedQuote, c.unended, c.fault, c.extent, c.input = 0, false, nil, jsontext.Extent{}, c.given.Spec().Input
	c.setFormat(c.first)
}

func (c *Cutter) setFormat(f *record.Format) {
	if c.format != f {
		c.format, c.checker, c.places = f, c.checkerOf(f), nil
	}
	c.counted, c.lined = f.Counted(), f.EndsWithNewline() && !f.IsGrouped()
	c.verbatim = f.Spec().Syntax == record.SyntaxLines && c.checker == nil && f.OneLine() && c.input.Comment == ""
	c.bounds = bounds{delim: f.Delimiter(), isTable: f.IsTable(), table: f.Dialect(), comment: c.input.Comment, max: c.maxRecord}
	c.bounds.start, c.bounds.end = f.Bounds()
	c.bounds.recordLines = f.Spec().RecordLines
}

// Format returns the format of the records so far, with a table's separator and
// columns. A cutter made from it can go on in the middle of the same input.
func (c *Cutter) Format() *record.Format {
	f := c.format.Bookmark(c.given, c.calendar.Trails)
	if f != c.markedFrom || c.marked.Spec().Input != c.input {
		c.marked, c.markedFrom = f.WithInput(c.input), f
	}
	return c.marked
}

// changeFormat makes f the format from the pending record on. That ends the cut, since a piece has one format.
func (c *Cutter) changeFormat(f *record.Format) {
	c.piece.Format, c.piece.Again = c.format, true
	c.setFormat(f)
}

// Resumable reports whether the input used so far ends between two records.
func (c *Cutter) Resumable() bool { return !c.skipping }

// InDocument reports whether the input used so far ends inside a JSON document.
func (c *Cutter) InDocument() bool { return c.input.Route.Leg != jsontext.BetweenDocuments }

// Unended reports whether the last record used has no end, so that more input would have continued it.
func (c *Cutter) Unended() bool { return c.unended && !c.skipping }

// Waiting reports whether a cut at a [Pause] could give what the last one held back.
func (c *Cutter) Waiting() bool { return c.waiting }

// Cut returns the records that are complete in buf. The next buf must start with
// what this cut left unused. After an error, the input cannot be read any further.
func (c *Cutter) Cut(buf []byte, edge Edge) (Piece, error) {
	c.piece = Piece{Rejects: c.piece.Rejects[:0]}
	c.out.begin(buf)
	c.waiting = false
	at, err := c.cut(buf, edge)
	c.piece.Records, c.piece.Runs, c.piece.Used = c.out.records(), c.out.runs, at
	c.worked += int64(at)
	if at > 0 || c.finished {
		c.unended = c.finished || edge == EOF && !c.input.Documents && !bytes.HasSuffix(buf[:at], c.bounds.delim) && !c.counts(buf)
	}
	c.piece.Format = cmp.Or(c.piece.Format, c.format)
	// One stray quote would hold back a live table without a word.
	openQuote := c.bounds.quoted && c.bounds.lines > 1 && c.warnedQuote != c.Line
	if openQuote && edge == Pause {
		c.warn("line %d: a quoted field is still open, and the lines after it wait for its closing quote", c.Line)
		c.warnedQuote, openQuote = c.Line, false
	}
	rowMayEnd := c.bounds.quoted && c.bounds.full
	groupMayEnd := c.Hasty && c.bounds.start != nil && c.bounds.lines > 0
	c.waiting = at < len(buf) && (c.waiting || openQuote || rowMayEnd || groupMayEnd || !c.format.Known())
	return c.piece, err
}

func (c *Cutter) cut(buf []byte, edge Edge) (at int, err error) {
	at, err = c.skipHead(buf, edge)
	if err != nil || c.input.Skip > 0 {
		return at, err
	}
	switch f := c.format; {
	case f.Spec().Whole:
		return c.cutWhole(buf, at, edge), nil
	case c.input.Documents:
		return c.cutDocuments(buf, at, edge)
	case !f.Known():
		n, err := c.discover(buf[at:], edge)
		at += n
		if err != nil || !c.format.Known() {
			return at, err
		}
	}
	return c.cutRecords(buf, at, edge)
}

func (c *Cutter) hasRoom() bool { return c.Limit == 0 || c.out.count < c.Limit }

// halted reports whether the cut must end before the pending record.
func (c *Cutter) halted() bool { return c.piece.Again || c.fault != nil }

// cutRecords cuts one record after another, from at on.
func (c *Cutter) cutRecords(buf []byte, at int, edge Edge) (int, error) {
	for at < len(buf) && c.hasRoom() && !c.halted() {
		if c.InPlace && c.out.isAtGap(c.Line) {
			c.piece.Again, c.out.goesOn = true, true
			return at, nil
		}
		if n := c.takeMany(buf, at); n > 0 {
			at += n
			continue
		}
		if n := c.plainLine(buf[at:]); n > 0 {
			at += c.take(buf, at, at+n, 1, true)
			continue
		}
		n, err := c.step(buf, at, edge)
		if err != nil {
			return at, err
		}
		if n == 0 {
			break
		}
		at += n
	}
	if c.fault != nil {
		return at, fmt.Errorf("line %d: %w", c.Line, c.fault)
	}
	if edge == EOF && at == len(buf) && c.skipping {
		c.skipping = false
		if c.bounds.quoted {
			return at, fmt.Errorf("line %d: %w", c.Line, errRunawayQuote)
		}
	}
	return at, nil
}

// plainLine returns the length of the record that starts text, if that simply ends at the next newline, and otherwise 0.
// Most records do, unless they are rows of a table and hold a quote.
func (c *Cutter) plainLine(text []byte) int {
	if !c.lined || c.bounds.seen > 0 || c.bounds.alone > 0 || c.skipping || c.counts(text) || c.input.IsComment(text) {
		return 0
	}
	n := bytes.IndexByte(text, '\n') + 1
	if c.bounds.isTable && (c.bounds.table.Escape != 0 || len(c.format.Names()) == 1 || bytes.IndexByte(text[:n], '"') >= 0) {
		return 0
	}
	return n
}

// step deals with the record, comment or blank lines at buf[at:]. It returns how many bytes it has used, or 0 if it must
// wait.
func (c *Cutter) step(buf []byte, at int, edge Edge) (int, error) {
	rest := buf[at:]
	between := !c.skipping && c.bounds.lines == 0
	counted := between && c.counts(rest)
	switch {
	case !between:
	case c.input.IsComment(rest):
		return c.passLine(rest, edge)
	case c.mayEndTable(rest) && edge == EOF:
		return len(rest), nil
	case c.mayEndTable(rest):
		return 0, nil
	case counted:
		if n, countFits := c.takeCounted(buf, at, edge); countFits {
			return n, nil
		}
	}
	if edge == Pause && !c.Hasty && !c.format.IsTable() {
		edge = More
	}
	n, lines, err := c.bounds.next(rest, edge, c.skipping)
	switch {
	case err != nil:
		return 0, fmt.Errorf("line %d: %w", c.Line, err)
	case n < 0:
		return c.dropExcess(rest), nil
	case c.skipping:
		c.skipping = false
	case counted && rest[n-1] != '\n' && countedLength(rest) > n+1:
		c.reject(rest[:n], errShortMessage)
	case counted && holdsAnotherCount(rest[:n]):
		c.reject(c.format.Trim(rest[:n]), errWrongCount)
	default:
		return c.take(buf, at, at+n, lines, lines == 1 && c.format.EndsWithNewline()), nil
	}
	c.Line += int64(lines)
	return n, nil
}

func (c *Cutter) cutWhole(buf []byte, at int, edge Edge) int {
	switch {
	case c.finished:
	case len(buf)-at > c.maxRecord:
		c.rejectLong(buf[at:])
		c.finished, c.skipping = true, true
	case edge == EOF:
		c.take(buf, at, len(buf), 0, false)
		if c.piece.Again {
			return at
		}
		c.finished = true
	default:
		return at
	}
	c.skipping = c.skipping && edge != EOF
	return len(buf)
}

// take adds or rejects the record buf[start:end], which has so many lines. It returns the record's length, or 0 if the
// format changes there and the record must be cut again. isLine says that it is one line, ended by a newline if at all.
func (c *Cutter) take(buf []byte, start, end, lines int, isLine bool) int {
	rec, own := buf[start:end], lines
	if c.input.Comment != "" && c.format.IsGrouped() {
		rec = c.withoutComments(rec)
		own -= bytes.Count(buf[start:end], c.bounds.delim) - bytes.Count(rec, c.bounds.delim)
	}
	if want := c.bounds.recordLines; own < want && lex.SkipBlanks(rec, 0) < len(rec) {
		c.warn("line %d: the last record has %d of %d lines", c.Line, own, want)
	}
	if c.admit(rec) {
		if len(rec) == end-start {
			c.out.add(start, end, isLine)
		} else {
			c.out.addCopy(rec, false)
		}
		c.out.place(1, c.Line, max(own, 1))
	} else if c.halted() {
		return 0
	}
	c.Line += int64(lines)
	return end - start
}

// admit reports whether rec is a good record of the present format. If not, it has been rejected, or is no record at
// all, or has changed the format.
func (c *Cutter) admit(rec []byte) bool {
	text := c.format.Trim(rec)
	if len(text) > c.maxRecord {
		c.rejectLong(text)
		return false
	}
	if c.bounds.isTable && !c.isDataRow(text) || !c.bounds.isTable && !c.format.IsRecord(text) {
		return false
	}
	if c.checker == nil {
		return true
	}
	err := c.checker.Check(rec)
	short := c.checker.IsShort()
	if err != nil || c.Line == 1 {
		err = c.explain(rec, err)
	}
	if err != nil {
		if !c.widen(err) {
			c.reject(text, err)
		}
		return false
	}
	if short && !c.warnedShort {
		c.warn("line %d: the row has fewer fields than there are columns; in such rows the rest are null", c.Line)
		c.warnedShort = true
	}
	if times := c.checker.Times(); len(times.Guesses) > 0 && !c.given.IsEcho() {
		if era, turns := c.calendar.Follow(times, c.checker.Values(), c.given.Era()); turns {
			c.changeFormat(c.format.InEra(era))
			return false
		}
	}
	return true
}

var errCarriageReturns = errors.New(`its lines end with carriage returns; give --delimiter '\r'`)

// explain takes the checker's verdict on rec, which may be nil. If rec shows that the whole input is being misread,
// explain returns an error that names the cure.
func (c *Cutter) explain(rec []byte, err error) error {
	f := c.format
	lines := f.OneLine() && !c.input.Documents
	switch {
	case c.Line == 1 && lines && f.Spec().Syntax != record.SyntaxLines && bytes.IndexByte(rec, '\n') < 0 && bytes.IndexByte(f.Trim(rec), '\r') >= 0:
		return errCarriageReturns
	case err == nil:
	case c.Line == 1 && looksUTF16(rec):
		return errUTF16
	case lines && f.Spec().Syntax == record.SyntaxJSONL && jsontext.IsFragment(f.Trim(rec)):
		return fmt.Errorf("%w; --format json reads values that are not one to a line, and --items the items of an array", err)
	case f.IsTable() && f.Spec().Escape == "" && bytes.Contains(rec, []byte(`\"`)):
		return fmt.Errorf(`%w; if a backslash escapes the quotes, give --escape '\'`, err)
	}
	return err
}

// dropExcess returns how much of an unfinished record to let go, because it is too long.
func (c *Cutter) dropExcess(rest []byte) int {
	if !c.skipping {
		if !c.bounds.tooLong() {
			return 0
		}
		c.rejectLong(rest)
		c.skipping = true
	}
	return c.bounds.drop(rest)
}

func (c *Cutter) rejectLong(text []byte) {
	const shown = 1024
	cure := "raise --max-record"
	if c.format.Spec().Syntax == record.SyntaxJSONL && c.input.Items == "" {
		cure += ", or read the items of an array with --items"
	}
	c.reject(text[:min(len(text), shown, c.maxRecord)],
		fmt.Errorf("the record is longer than %s (only its start is kept); %s", sizeText(c.maxRecord), cure))
}

func sizeText(n int) string {
	switch {
	case n%(1<<20) == 0:
		return fmt.Sprintf("%dM", n>>20)
	case n%(1<<10) == 0:
		return fmt.Sprintf("%dK", n>>10)
	}
	return fmt.Sprintf("%d bytes", n)
}

func (c *Cutter) reject(text []byte, err error) {
	c.piece.Rejects = append(c.piece.Rejects, Reject{Line: c.Line, Index: c.out.count, Text: text, Err: err})
}

func (c *Cutter) warn(format string, args ...any) {
	c.piece.Warnings = append(c.piece.Warnings, fmt.Sprintf(format, args...))
}

// Shrink lets go of c's scratch memory. It must be between two records.
func (c *Cutter) Shrink() {
	small := NewCutter(c.Format(), c.maxRecord)
	small.setFormat(small.format.InEra(c.format.Era()))
	small.Line, small.calendar, small.unended = c.Line, c.calendar, c.unended
	*c = *small
}
