package record

import (
	"bytes"
	"errors"
	"regexp"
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
	table       dialect
	comment     string
	max         int

	lines     int  // whole lines in the record so far
	comments  int  // how many of them are comments
	first     int  // length of the first of them
	lineStart int  // where the unfinished line starts
	seen      int  // no delimiter starts before this
	headless  bool // the start of the unfinished line was dropped
	quoted    bool // the unfinished line starts in a quoted field
	// firstFull says that the first line has an open quote, and yet is a full row of TSV. full says that the latest is one too.
	firstFull, full bool
	// alone counts the bytes ahead in which an open quote is known to find no end.
	alone int
}

func (b *bounds) restart() {
	b.lines, b.comments, b.first, b.lineStart, b.seen = 0, 0, 0, 0, 0
	b.headless, b.quoted, b.firstFull, b.full = false, false, false, false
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
		line, whole := trimEnd(text[b.lineStart:end], b.delim), !b.headless
		isComment := whole && b.comment != "" && !b.isTable && hasPrefix(line, b.comment)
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
			err := b.table.scanLine(line, b.quoted)
			open := errors.Is(err, errOpenQuote)
			if b.lines == 1 {
				b.firstFull = open && b.table.isFullLine(line)
			}
			b.full = b.firstFull && !skipping && b.table.isFullLine(line)
			switch {
			case err == nil && b.full:
				// Each of these lines is a row as it stands, so their quotes only happen to match.
				return b.breakUp(skipping)
			case err == nil && b.table.endsInEscape(line):
				b.quoted = false
				continue
			case err == nil, !open && !whole:
				return b.found(end, b.lines)
			case !open || end <= b.alone || !skipping && b.table.lenient && end > min(b.max, maxLenientQuote):
				return b.breakUp(skipping)
			}
			b.quoted = true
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
		return b.breakUp(skipping)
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

// finish is called when the next n bytes are dealt with.
func (b *bounds) finish(n int) {
	b.restart()
	b.alone = max(b.alone-n, 0)
}

func (b *bounds) found(n, lines int) (int, int, error) {
	b.finish(n)
	return n, lines, nil
}

// breakUp ends a row whose quotes do not match after its first line, so that one stray quote spoils one row.
func (b *bounds) breakUp(skipping bool) (int, int, error) {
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
			n = b.lineStart + b.table.plainPlace(text[b.lineStart:n], b.max/2)
			b.quoted = errors.Is(b.table.scanLine(text[b.lineStart:n], b.quoted), errOpenQuote)
		}
	}
	b.lineStart, b.seen, b.alone = 0, b.seen-n, 0
	return n
}
