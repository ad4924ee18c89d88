package jsontext

import "shellstreaming/internal/record/lex"

// Nesting follows the brackets and strings of JSON, through text that may come in parts.
// As JSON it is stored in state files, so its keys never change.
type Nesting struct {
	Depth    int  `json:"depth,omitempty"`
	InString bool `json:"in_string,omitempty"`
	Escaped  bool `json:"escaped,omitempty"`
}

// passString goes on in a string. It returns the place after its closing quote,
// or the end of text, or else the place of a newline, which shows that the string is not closed.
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

// Pass goes on to the first comma or closing bracket that is outside all the brackets met, or else to the end of text.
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

// Extent finds where the pending JSON value ends. It remembers how far it has looked, and leaves
// the syntax to the checker. So that a value which is cut short spoils no other, it ends where the next plainly starts.
type Extent struct {
	Nesting
	Seen int
	// Bracketed says that the value began as an object or an array.
	Begun, Bracketed bool
	// last is the latest byte that was outside a string and not blank.
	last byte
	// objects has a bit for each of the innermost open brackets, the lowest for the last. It is set for a brace.
	objects uint64
	// atLineStart says that the latest byte was a newline.
	atLineStart bool
	// broken says that the text is known not to be JSON.
	broken bool
}

// Next returns the length of the value that starts text, or -1 if it is unfinished. inArray says that it is an item.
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

// endsBare reports whether a blank ends text, which has no open bracket. What is not JSON takes the rest of its line.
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
