package cut

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"

	"shellstreaming/internal/record/lex"
)

// passLine returns the length of the line that starts text, which is left out, or 0 if it has no end yet.
func (c *Cutter) passLine(text []byte, edge Edge) (int, error) {
	n := bytes.Index(text, c.bounds.delim) + len(c.bounds.delim)
	switch {
	case n >= len(c.bounds.delim):
	case len(text) > c.maxRecord:
		return 0, fmt.Errorf("line %d: it is longer than %s; check the line ends, or raise --max-record", c.Line, sizeText(c.maxRecord))
	case edge != EOF:
		return 0, nil
	case c.Line == 1 && c.format.EndsWithNewline() && bytes.IndexByte(c.format.Trim(text), '\r') >= 0:
		return 0, errCarriageReturns
	default:
		n = len(text)
	}
	c.Line++
	c.bounds.finish(n)
	return n, nil
}

// skipHead passes over the lines that --skip names, and returns how much of buf they take.
func (c *Cutter) skipHead(buf []byte, edge Edge) (at int, err error) {
	for c.input.Skip > 0 && at < len(buf) {
		n, err := c.passLine(buf[at:], edge)
		if n == 0 {
			return at, err
		}
		at += n
		c.input.Skip--
	}
	return at, nil
}

// withoutComments returns a record of several lines less the comments among them.
func (c *Cutter) withoutComments(rec []byte) []byte {
	if !bytes.Contains(rec, lex.Bytes(c.input.Comment)) {
		return rec
	}
	c.text = c.text[:0]
	for line := range bytes.SplitAfterSeq(rec, c.bounds.delim) {
		if !c.input.IsComment(line) {
			c.text = append(c.text, line...)
		}
	}
	return c.text
}

// Over TCP, syslog puts each message's length before it, and no line end after it (RFC 6587).

const maxCountDigits = 9

var (
	innerCount      = regexp.MustCompile(`[1-9]\d* <\d{1,3}>`)
	errShortMessage = errors.New("the input ends before the message has as many bytes as its count says")
	errWrongCount   = errors.New("the count before the message is not its length in bytes, so the messages of this line cannot be told apart")
)

// countedLength returns the length of the counted message that starts text, with its count, or 0 if none does.
func countedLength(text []byte) int {
	digits := lex.SkipDigits(text[:min(len(text), maxCountDigits)], 0)
	if digits == 0 || text[0] == '0' || !lex.HasPrefix(text[digits:], " <") {
		return 0
	}
	n, _ := lex.ParseInt(text[:digits])
	return digits + len(" ") + int(n)
}

// counts reports whether text starts with a message that has its length before it.
func (c *Cutter) counts(text []byte) bool { return c.counted && countedLength(text) > 0 }

// takeCounted takes the counted message at buf[at:], with any newline after it, and returns how much it has used: nothing
// while it waits for more. It reports false if the count does not lead to the end of a message.
func (c *Cutter) takeCounted(buf []byte, at int, edge Edge) (used int, countFits bool) {
	text := buf[at:]
	n := countedLength(text)
	if n > c.maxRecord || n > len(text) {
		return 0, n <= c.maxRecord && edge != EOF
	}
	next := text[n:]
	digits := lex.SkipDigits(next, 0)
	unfinished := digits <= maxCountDigits && (digits == len(next) || len(next) == digits+1 && lex.IsBlank(next[digits]))
	switch {
	case lex.HasPrefix(next, "\n"):
		n += len("\n")
	case lex.HasPrefix(next, "\r\n"):
		n += len("\r\n")
	case text[n-1] == '\n', countedLength(next) > 0, unfinished && edge != More:
	case unfinished:
		c.waiting = true
		return 0, true
	default:
		return 0, false
	}
	lines := bytes.Count(text[:n], c.bounds.delim)
	c.bounds.finish(n)
	return c.take(buf, at, at+n, lines, lines == 1 && text[n-1] == '\n'), true
}

// holdsAnotherCount reports whether a line holds the start of a second counted message. If it does not, a wrong count is
// harmless.
func holdsAnotherCount(line []byte) bool { return innerCount.Match(line[bytes.IndexByte(line, '<'):]) }
