package record

import (
	"bytes"
	"errors"
	"regexp"
)

// Over TCP, syslog puts each message's length before it, and no line end after it (RFC 6587).

const maxCountDigits = 9

var (
	innerCount      = regexp.MustCompile(`[1-9]\d* <\d{1,3}>`)
	errShortMessage = errors.New("the input ends before the message has as many bytes as its count says")
	errWrongCount   = errors.New("the count before the message is not its length in bytes, so the messages of this line cannot be told apart")
)

// countedLength returns the length of the counted message that starts text, with its count, or 0 if none does.
func countedLength(text []byte) int {
	digits := skipDigits(text[:min(len(text), maxCountDigits)], 0)
	if digits == 0 || text[0] == '0' || !hasPrefix(text[digits:], " <") {
		return 0
	}
	n, _ := parseInt(text[:digits])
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
	digits := skipDigits(next, 0)
	unfinished := digits <= maxCountDigits && (digits == len(next) || len(next) == digits+1 && isBlank(next[digits]))
	switch {
	case hasPrefix(next, "\n"):
		n += len("\n")
	case hasPrefix(next, "\r\n"):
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

// holdsAnotherCount looks at a line whose count is wrong. That does no harm if it is only one message.
func holdsAnotherCount(line []byte) bool { return innerCount.Match(line[bytes.IndexByte(line, '<'):]) }
