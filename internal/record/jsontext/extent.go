package jsontext

import "shellstreaming/internal/record/lex"

// Nesting follows the brackets and strings of JSON, through text that may come in parts.
// As JSON it is stored in state files, so its keys never change.
type Nesting struct {
	Depth    int  `json:"depth,omitempty"`
	InString bool `json:"in_string,omitempty"`
	Escaped  bool `json:"escaped,omitempty"`
}

// passString reads on inside a string, and returns the place after its closing quote, or else the length of text. If a
// newline comes first, it returns the newline's place and reports that the string is unclosed.
func (n *Nesting) passString(text []byte, i int) (end int, unclosed bool) {
	for ; i < len(text); i++ {
		if !n.Escaped {
			i += PlainPrefix(text[i:])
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

// Pass reads up to the first comma or closing bracket that lies outside all the brackets that n has met. It returns that
// place, or else the length of text.
func (n *Nesting) Pass(text []byte) int {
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

// Extent finds where a JSON value ends, in text that may come in parts. It remembers how far it has looked, and does not
// check the syntax. A broken value ends at a bracket that starts a line, so that it does not swallow the next value.
type Extent struct {
	Nesting
	Seen int
	// Begun says that the value's first byte has been read, and Bracketed that it opened an object or an array.
	Begun, Bracketed bool
	// last is the latest byte that was outside a string and not blank.
	last byte
	// objects is a stack of the open brackets, with the innermost in the lowest bit. A set bit stands for a brace.
	objects uint64
	// atLineStart says that the latest byte was a newline.
	atLineStart bool
	// broken says that the text is known not to be JSON.
	broken bool
}

// Next returns the length of the value that starts text, or -1 if it is unfinished. inArray says that the value is an
// item of an array, and so may end at a comma or at the array's bracket.
func (x *Extent) Next(text []byte, inArray bool) int {
	if !x.Begun {
		x.Begun, x.Bracketed = true, text[0] == '{' || text[0] == '['
	}
	for i := x.Seen; i < len(text); {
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
			if x.Depth == 0 && x.Bracketed {
				return i + 1
			}
		}
		x.last = c
		i++
	}
	x.Seen = len(text)
	return -1
}

func (x *Extent) expectsValue() bool {
	return x.last == ':' || x.last == '[' || x.last == ',' && x.objects&1 == 0
}

// endsBare reports whether a blank ends a value that has no open bracket. Text that is not JSON runs to the end of its
// line.
func (x *Extent) endsBare(text []byte, blank byte) bool {
	x.broken = x.broken || Skip(text, 0, 0) != len(text)
	return !x.broken || blank == '\n'
}

// IsFragment reports whether a line that is no JSON value may be a piece of one, or several.
func IsFragment(line []byte) bool {
	line = lex.TrimBlanks(line)
	switch end := Skip(line, 0, 0); {
	case end >= 0:
		return end < len(line)
	case end == tooDeep:
		return false
	default:
		return ^end >= len(line) || line[0] == '}' || line[0] == ']'
	}
}
