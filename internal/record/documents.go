package record

import (
	"bytes"
	"fmt"
)

// recordSeparator stands before each value of a JSON text sequence (RFC 7464).
const recordSeparator = 0x1e

// nesting follows the brackets and strings of JSON, through text that may come in parts.
// As JSON it is stored in state files, so its keys never change.
type nesting struct {
	Depth    int  `json:"depth,omitempty"`
	InString bool `json:"in_string,omitempty"`
	Escaped  bool `json:"escaped,omitempty"`
}

// passString goes on in a string. It returns the place after its closing quote,
// or the end of text, or else the place of a newline, which shows that the string is not closed.
func (n *nesting) passString(text []byte, i int) (end int, unclosed bool) {
	for ; i < len(text); i++ {
		if !n.Escaped {
			i += plainPrefix(text[i:])
			if i == len(text) {
				break
			}
		}
		switch c := text[i]; {
		case c == '\n':
			n.InString, n.Escaped = false, false
			return i, true
		case n.Escaped:
			n.Escaped = false
		case c == '\\':
			n.Escaped = true
		case c == '"':
			n.InString = false
			return i + 1, false
		}
	}
	return len(text), false
}

// pass goes on to the first comma or closing bracket that is outside all the brackets met, or else to the end of text.
func (n *nesting) pass(text []byte) int {
	for i := 0; i < len(text); {
		if n.InString {
			i, _ = n.passString(text, i)
			continue
		}
		switch c := text[i]; {
		case c == '"':
			n.InString = true
		case c == '{' || c == '[':
			n.Depth++
		case n.Depth == 0 && (c == ',' || c == '}' || c == ']'):
			return i
		case c == '}' || c == ']':
			n.Depth--
		}
		i++
	}
	return len(text)
}

// extent finds where the pending JSON value ends. It remembers how far it has looked, and leaves
// the syntax to the checker. So that a value which is cut short spoils no other, it ends where the next plainly starts.
type extent struct {
	nesting
	seen int
	// bracketed says that the value began as an object or an array.
	begun, bracketed bool
	// last is the latest byte that was outside a string and not blank.
	last byte
	// objects has a bit for each of the innermost open brackets, the lowest for the last. It is set for a brace.
	objects uint64
	// atLineStart says that the latest byte was a newline.
	atLineStart bool
	// broken says that the text is known not to be JSON.
	broken bool
}

// next returns the length of the value that starts text, or -1 if it is unfinished. inArray says that it is an item.
func (x *extent) next(text []byte, inArray bool) int {
	if !x.begun {
		x.begun, x.bracketed = true, text[0] == '{' || text[0] == '['
	}
	for i := x.seen; i < len(text); {
		if x.InString {
			end, unclosed := x.passString(text, i)
			i, x.broken = end, x.broken || unclosed
			continue
		}
		c, atLineStart := text[i], x.atLineStart
		x.atLineStart = c == '\n'
		switch c {
		case ' ', '\t', '\r', '\n':
			if x.Depth == 0 && x.endsBare(text[:i], c) {
				return i
			}
			i++
			continue
		case '"':
			x.InString = true
		case '{', '[':
			if atLineStart && (x.broken || !x.expectsValue()) {
				return i
			}
			x.Depth++
			x.objects <<= 1
			if c == '{' {
				x.objects |= 1
			}
		case '}', ']', ',':
			if x.Depth == 0 && inArray && x.last != 0 {
				return i
			}
			if c != ',' && x.Depth > 0 {
				x.Depth--
				x.objects >>= 1
			}
			if x.Depth == 0 && x.bracketed {
				return i + 1
			}
		}
		x.last = c
		i++
	}
	x.seen = len(text)
	return -1
}

func (x *extent) expectsValue() bool {
	return x.last == ':' || x.last == '[' || x.last == ',' && x.objects&1 == 0
}

// endsBare reports whether a blank ends text, which has no open bracket. What is not JSON takes the rest of its line.
func (x *extent) endsBare(text []byte, blank byte) bool {
	x.broken = x.broken || skipJSON(text, 0, 0) != len(text)
	return !x.broken || blank == '\n'
}

// isPartOfJSON reports whether a line that is no JSON value may be a piece of one, or several.
func isPartOfJSON(line []byte) bool {
	line = trimBlanks(line)
	switch end := skipJSON(line, 0, 0); {
	case end >= 0:
		return end < len(line)
	case end == tooDeep:
		return false
	default:
		return ^end >= len(line) || line[0] == '}' || line[0] == ']'
	}
}

// cutDocuments cuts JSON that is spread over lines in any way. Each record becomes one line.
func (c *Cutter) cutDocuments(buf []byte, at int, edge Edge) (int, error) {
	for at < len(buf) && c.hasRoom() {
		n, err := c.documentStep(buf[at:], edge)
		if err != nil {
			return at, fmt.Errorf("line %d: %w", c.Line, err)
		}
		if n < 0 || c.piece.Again {
			return at, nil
		}
		c.Line += int64(bytes.Count(buf[at:at+n], c.bounds.delim))
		at += n
	}
	if edge == EOF && at == len(buf) {
		if c.InDocument() {
			c.reject(nil, errCutShort)
		}
		c.skipping, c.extent, c.input.Route = false, extent{}, route{}
	}
	return at, nil
}

// documentStep deals with the next thing in text, and returns its length, or -1 if it needs more.
func (c *Cutter) documentStep(text []byte, edge Edge) (int, error) {
	r := &c.input.Route
	if c.extent.begun {
		return c.takeValue(text, edge)
	}
	if r.Leg == inOtherValue || r.Leg == pastItems {
		return r.passOver(text), nil
	}
	n := 0
	for n < len(text) && (isBlank(text[n]) || text[n] == recordSeparator || text[n] == ',' && r.Leg != betweenDocuments) {
		r.AfterItem = r.AfterItem && text[n] != ','
		n++
	}
	comment := viewBytes(c.input.Comment)
	switch {
	case n > 0:
		return n, nil
	case len(text) < len(comment) && bytes.HasPrefix(comment, text) && edge != EOF:
		return -1, nil
	case c.input.IsComment(text):
		n = bytes.IndexByte(text, '\n')
		if n >= 0 {
			return n + 1, nil
		}
		return c.awaitMore(text, edge)
	case r.AfterItem && text[0] != ']':
		return 0, fmt.Errorf("not JSON: %s follows an item with no comma; the document may have been cut short", quote(text))
	case c.input.Items == "" || r.Leg == amongItems && text[0] != ']':
		return c.takeValue(text, edge)
	}
	n, err := r.step(text, c.input.Items)
	if n < 0 && err == nil {
		return c.awaitMore(text, edge)
	}
	return n, err
}

// awaitMore is the step for unfinished text that is no record.
func (c *Cutter) awaitMore(text []byte, edge Edge) (int, error) {
	switch {
	case edge == EOF:
		return len(text), nil
	case len(text) > c.maxRecord:
		return 0, fmt.Errorf("a key or comment is longer than %s; raise --max-record", sizeText(c.maxRecord))
	}
	return -1, nil
}

// takeValue is the step for a document or an item.
func (c *Cutter) takeValue(text []byte, edge Edge) (int, error) {
	isItem := c.input.Items != ""
	n := c.extent.next(text, isItem)
	ended := n >= 0 || edge == EOF
	if n < 0 {
		n = len(text)
	}
	switch {
	case c.skipping:
	case n > c.maxRecord && !isItem && c.Line == 1:
		return 0, fmt.Errorf("the document is longer than %s; read the items of its array with --items, or raise --max-record", sizeText(c.maxRecord))
	case n > c.maxRecord:
		c.rejectLong(text)
		c.skipping = true
	case !ended:
		return -1, nil
	case isItem && n == len(text) && !c.extent.bracketed:
		// The input ends in a number, which may have had more digits.
		c.reject(text, errCutShort)
		c.input.Route = route{}
	case c.admit(text[:n]):
		c.addLine(text[:n])
		c.input.Route.AfterItem = isItem
	}
	c.extent.seen = 0
	if ended {
		c.extent, c.skipping = extent{}, false
	}
	return n, nil
}

// addLine adds a valid JSON value as a line.
func (c *Cutter) addLine(value []byte) {
	if bytes.IndexByte(value, '\n') >= 0 || bytes.IndexByte(value, '\r') >= 0 {
		c.text = appendTokens(c.text[:0], value)
	} else {
		c.text = append(c.text[:0], value...)
	}
	c.text = append(c.text, '\n')
	c.out.addCopy(c.text, true)
	c.out.place(1, c.Line, 1)
}
