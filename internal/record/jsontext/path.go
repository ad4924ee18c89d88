package jsontext

import (
	"math"
	"strconv"

	"shellstreaming/internal/record/lex"
)

// span is where a path was found in a record.
type span struct {
	Start, End int
	depth      int // how many containers lie around the one that holds the value, or notFound
}

// Found reports whether the record has the path.
func (s span) Found() bool { return s.depth != notFound }

const notFound = math.MaxInt

// step is the rest of a path, which is to be looked for inside one container.
type step struct {
	path  string
	index int // of the path's place in Finder.Spans
}

// Finder looks for several dotted paths in one pass over a JSON value. A key may
// itself hold dots. Of several matches, the least deep and then the first wins.
type Finder struct {
	paths   []step
	All     bool // check each record to its end, even if the paths lie early; must be set if there are none
	Spans   []span
	stack   []step // the steps of each container that the pass is in
	pending int    // paths that a later key could still match better
	keys    lex.Arena
}

// Add adds a path to look for, and returns its index in x.Spans.
func (x *Finder) Add(path string) int {
	x.paths = append(x.paths, step{path, len(x.paths)})
	x.Spans = append(x.Spans, span{})
	return len(x.paths) - 1
}

// Find fills x.Spans from a record. Unless x.All is set, it stops reading as soon as no better match can follow.
func (x *Finder) Find(text []byte) error {
	for i := range x.Spans {
		x.Spans[i].depth = notFound
	}
	x.pending, x.keys = len(x.paths), x.keys[:0]
	if x.All {
		x.pending++
	}
	end := x.walk(text, lex.SkipBlanks(text, 0), 0, x.paths)
	if x.pending > 0 {
		return CheckEnd(text, end)
	}
	return nil
}

// walk passes over the value at i, and records in x.Spans where the steps lead inside it.
func (x *Finder) walk(text []byte, i, depth int, steps []step) int {
	if i >= len(text) || text[i] != '{' && text[i] != '[' || depth >= MaxDepth || len(steps) == 0 {
		return Skip(text, i, depth)
	}
	closer := text[i] + 2
	var number [20]byte
	i, more := FirstItem(text, i)
	for n := int64(0); more; n++ {
		var key []byte
		if closer == ']' {
			key = strconv.AppendInt(number[:0], n, 10)
		} else {
			keyEnd, value := SkipKey(text, i)
			if value < 0 {
				return value
			}
			key, i = x.unescapeKey(text[i+1:keyEnd-1]), value
		}
		i = x.item(text, i, depth, key, steps)
		if x.pending == 0 {
			return i
		}
		i, more = NextItem(text, i, closer)
	}
	return i
}

// unescapeKey decodes a key. It has its own loop to find a backslash, because on so short a text a call costs more.
func (x *Finder) unescapeKey(key []byte) []byte {
	for _, c := range key {
		if c == '\\' {
			return Unescape(&x.keys, key)
		}
	}
	return key
}

// item passes over the value of key, which starts at i.
func (x *Finder) item(text []byte, i, depth int, key []byte, steps []step) int {
	base, exact := len(x.stack), false
	for _, s := range steps {
		switch n := len(key); {
		case len(s.path) < n || len(s.path) > n && s.path[n] != '.' || s.path[:n] != string(key):
		case len(s.path) == n:
			exact = true
		default:
			x.stack = append(x.stack, step{s.path[n+1:], s.index})
		}
	}
	var end int
	if len(x.stack) == base {
		end = Skip(text, i, depth+1)
	} else {
		end = x.walk(text, i, depth+1, x.stack[base:])
		x.stack = x.stack[:base]
	}
	if !exact || end < 0 {
		return end
	}
	for _, s := range steps {
		if found := &x.Spans[s.index]; depth < found.depth && s.path == string(key) {
			*found = span{i, end, depth}
			if depth == 0 {
				x.pending--
			}
		}
	}
	return end
}
