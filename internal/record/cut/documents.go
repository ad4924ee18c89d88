package cut

import (
	"bytes"
	"fmt"

	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/lex"
)

// recordSeparator stands before each value of a JSON text sequence (RFC 7464).
const recordSeparator = 0x1e

// cutDocuments cuts JSON that is spread over lines in any way. Each record becomes one line.
func (c *Cutter) cutDocuments(buf []byte, at int, edge Edge) (int, error) {
	for at < len(buf) && c.hasRoom() {
		if n := c.takeMany(buf, at); n > 0 {
			at += n
			continue
		}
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
			c.reject(nil, jsontext.ErrCutShort)
		}
		c.skipping, c.extent, c.input.Route = false, jsontext.Extent{}, jsontext.Route{}
	}
	return at, nil
}

// documentStep deals with the value, token or blanks that start text, and returns their length, or -1 if it needs more.
func (c *Cutter) documentStep(text []byte, edge Edge) (int, error) {
	r := &c.input.Route
	if c.extent.Begun {
		return c.takeValue(text, edge)
	}
	if r.Leg == jsontext.InOtherValue || r.Leg == jsontext.PastItems {
		return r.PassOver(text), nil
	}
	n := 0
	for n < len(text) && (lex.IsBlank(text[n]) || text[n] == recordSeparator || text[n] == ',' && r.Leg != jsontext.BetweenDocuments) {
		r.AfterItem = r.AfterItem && text[n] != ','
		n++
	}
	comment := lex.Bytes(c.input.Comment)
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
		return 0, fmt.Errorf("not JSON: %s follows an item with no comma; the document may have been cut short", lex.Quote(text))
	case c.input.Items == "" || r.Leg == jsontext.AmongItems && text[0] != ']':
		return c.takeValue(text, edge)
	}
	n, err := r.Step(text, c.input.Items)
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
	n := c.extent.Next(text, isItem)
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
	case isItem && n == len(text) && !c.extent.Bracketed:
		// The input ends in a number, which may have had more digits.
		c.reject(text, jsontext.ErrCutShort)
		c.input.Route = jsontext.Route{}
	case c.admit(text[:n]):
		c.addLine(text[:n])
		c.input.Route.AfterItem = isItem
	}
	c.extent.Seen = 0
	if ended {
		c.extent, c.skipping = jsontext.Extent{}, false
	}
	return n, nil
}

// addLine adds a valid JSON value as a line.
func (c *Cutter) addLine(value []byte) {
	if bytes.IndexByte(value, '\n') >= 0 || bytes.IndexByte(value, '\r') >= 0 {
		c.text = jsontext.AppendTokens(c.text[:0], value)
	} else {
		c.text = append(c.text[:0], value...)
	}
	c.text = append(c.text, '\n')
	c.out.addCopy(c.text, true)
	c.out.place(1, c.Line, 1)
}

// isBareObject reports whether a line of valid JSON is an object with nothing around it, which addLine would leave as it is.
func isBareObject(line []byte) bool {
	return line[0] == '{' && bytes.HasSuffix(line, []byte("}\n")) && bytes.IndexByte(line, '\r') < 0
}
