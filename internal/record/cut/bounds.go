package cut

import (
	"bytes"
	"errors"
	"regexp"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/syntax/table"
)

// maxLenientQuote is how far a quote at the start of a TSV field may lie from
// its closing quote. Beyond that it is taken for text.
const maxLenientQuote = 1 << 20

var errRunawayQuote = errors.New("a quoted field runs past --max-record and is not closed; mend the quote on this line")

// bounds finds where the pending record ends, line by line. It remembers how
// far it has looked, so a record that arrives in many parts is read once.
type bounds struct {
	delim       []byte
	start, end  *regexp.Regexp // of --record-start and --record-end
	recordLines int
	isTable     bool
	table       table.Dialect
	comment     string
	max         int

	lines     int  // whole lines in the record so far
	comments  int  // how many of them are comments
	first     int  // length of the first of them
	lineStart int  // where the unfinished line starts
	seen      int  // no delimiter starts before this
	headless  bool // the start of the unfinished line was dropped
	quoted    bool // the unfinished line starts in a quoted field
	// In TSV, firstFull says that the first line has an open quote, and yet has as many cells as a whole row. full says
	// that the latest line has that many too.
	firstFull, full bool
	// alone is how many bytes ahead are known to hold no end for an open quote. It saves searching them again for each
	// row.
	alone int
}

// next returns the length and the lines of the record that starts text, or -1
// if it is unfinished. skipping says that its start has been dropped.
func (b *bounds) next(text []byte, edge Edge, skipping bool) (n, lines int, err error) {
	for b.lineStart < len(text) {
		end := len(text)
		if i := bytes.Index(text[b.seen:], b.delim); i >= 0 {
			end = b.seen + i + len(b.delim)
		} else if edge != EOF {
			b.seen = max(b.seen, len(text)-len(b.delim)+1)
			break
		}
		line, whole := lex.TrimEnd(text[b.lineStart:end], b.delim), !b.headless
		isComment := whole && b.comment != "" && !b.isTable && lex.HasPrefix(line, b.comment)
		if whole && !isComment && b.startsNext(line) {
			return b.found(b.lineStart, b.lines)
		}
		b.lines++
		if b.lines == 1 {
			b.first = end
		}
		b.lineStart, b.seen, b.headless = end, end, false
		switch {
		case isComment:
			b.comments++
		case b.isTable:
			err := b.table.ScanLine(line, b.quoted)
			open := errors.Is(err, table.ErrOpenQuote)
			if b.lines == 1 {
				b.firstFull = open && b.table.IsFullLine(line)
			}
			b.full = b.firstFull && !skipping && b.table.IsFullLine(line)
			switch {
			case err == nil && b.full:
				// Each of these lines is a row as it stands, so their quotes only happen to match.
				return b.endAtFirstLine(skipping)
			case err == nil && b.table.EndsInEscape(line):
			case err == nil, !open && !whole:
				return b.found(end, b.lines)
			case !open || end <= b.alone || !skipping && b.table.Lenient && end > min(b.max, maxLenientQuote):
				return b.endAtFirstLine(skipping)
			}
			b.quoted = open
		case b.start != nil:
		case b.end != nil:
			if whole && b.end.Match(line) {
				return b.found(end, b.lines)
			}
		case b.lines-b.comments >= b.recordLines:
			return b.found(end, b.lines)
		}
	}
	switch partial := text[b.lineStart:]; {
	case b.quoted && (edge == EOF || edge == Pause && b.full):
		return b.endAtFirstLine(skipping)
	case edge == EOF:
		return b.found(len(text), b.lines)
	case b.start == nil || b.lines == 0 || b.headless:
	case edge == Pause && (len(partial) == 0 || b.startsNext(partial)), len(partial) > b.max && b.startsNext(partial):
		return b.found(b.lineStart, b.lines)
	}
	return -1, 0, nil
}

func (b *bounds) startsNext(line []byte) bool {
	return b.start != nil && b.lines > 0 && b.start.Match(line)
}

// finish starts on the record that follows the next n bytes.
func (b *bounds) finish(n int) {
	b.lines, b.comments, b.first, b.lineStart, b.seen = 0, 0, 0, 0, 0
	b.headless, b.quoted, b.firstFull, b.full = false, false, false, false
	b.alone = max(b.alone-n, 0)
}

func (b *bounds) found(n, lines int) (int, int, error) {
	b.finish(n)
	return n, lines, nil
}

// endAtFirstLine ends a row whose quotes do not match at the end of its first line, so that one stray quote spoils only
// one row.
func (b *bounds) endAtFirstLine(skipping bool) (int, int, error) {
	if skipping {
		return 0, 0, errRunawayQuote
	}
	b.alone = max(b.alone, b.lineStart-1)
	return b.found(b.first, 1)
}

// tooLong reports whether the unfinished record is sure to be over the limit.
func (b *bounds) tooLong() bool {
	limit := b.max + len(b.delim) + 1 // and a carriage return
	return b.lineStart > limit || b.seen-b.lineStart > limit
}

// drop forgets as much of the unfinished record as it can, and returns how much.
func (b *bounds) drop(text []byte) int {
	n := b.lineStart
	if b.seen-b.lineStart > b.max {
		n, b.headless = b.seen, true
		if b.isTable {
			n = b.lineStart + b.table.SafeCut(text[b.lineStart:n], b.max/2)
			b.quoted = errors.Is(b.table.ScanLine(text[b.lineStart:n], b.quoted), table.ErrOpenQuote)
		}
	}
	b.lineStart, b.seen, b.alone = 0, b.seen-n, 0
	return n
}

// Joiner tells which lines make one record, for text whose records must be counted as each line arrives. A [Cutter]
// cannot do that, because it waits for a table's first rows.
type Joiner struct {
	lines  int
	quoted bool
	json   jsontext.Nesting
}

// GoesOn takes the next line, and reports whether the record in format f goes on after it.
func (j *Joiner) GoesOn(line []byte, f *record.Format) bool {
	spec := f.Spec()
	switch {
	case spec.Documents:
		for len(line) > 0 {
			line = line[min(j.json.Pass(line)+1, len(line)):]
		}
		return j.json.Depth > 0
	case spec.Syntax == record.SyntaxCSV:
		j.followQuotes(line, &spec)
		return j.quoted
	case spec.IsComment(line):
		return true
	}
	j.lines++
	return j.lines < spec.RecordLines
}

// followQuotes tracks whether a quoted field is open, though the separator may not be known. Only a quote at the start
// of a field opens one. A doubled quote closes the field and opens it again.
func (j *Joiner) followQuotes(line []byte, spec *record.Spec) {
	escape, justClosed := spec.Dialect().Escape, false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == escape && escape != 0:
			i++
			justClosed = false
		case c == '"' && (j.quoted || justClosed || i == 0 || bytes.IndexByte([]byte(table.Separators+spec.Sep), line[i-1]) >= 0):
			justClosed, j.quoted = j.quoted, !j.quoted
		default:
			justClosed = false
		}
	}
}
