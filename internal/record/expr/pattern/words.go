package pattern

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"shellstreaming/internal/record/lex"
)

// maxWords is the most words that are worth looking for one by one.
const maxWords = 32

// Matcher returns a function that does what pattern.Match does. Many patterns are
// just one of a few words, and to look for those is many times faster.
func Matcher(pattern *regexp.Regexp) func(text []byte) bool {
	var x expander
	if find, inner := anchored(partsOf(pattern)); len(inner) > 0 {
		if words := x.sequence(inner); words != nil && !x.folded {
			return anyWord(words, find)
		}
	}
	return NewSearch(pattern).matches
}

func syntaxOf(pattern *regexp.Regexp) *syntax.Regexp {
	tree, _ := syntax.Parse(pattern.String(), syntax.Perl) // package regexp has parsed it in the same way
	return tree
}

// partsOf returns the parts of a pattern that must match one after the other.
func partsOf(pattern *regexp.Regexp) []*syntax.Regexp {
	tree := syntaxOf(pattern)
	if tree.Op == syntax.OpConcat {
		return tree.Sub
	}
	return []*syntax.Regexp{tree}
}

// filter returns a quick test that every text with a match passes. Most matches must hold one of a few words.
func filter(pattern *regexp.Regexp) func(text []byte) bool {
	var x expander
	words := x.needed(partsOf(pattern))
	if words == nil {
		return func([]byte) bool { return true }
	}
	if !x.folded {
		return anyWord(words, bytes.Contains)
	}
	for i, word := range words {
		words[i] = string(lower(nil, []byte(word)))
	}
	might := anyWord(words, bytes.Contains)
	var buf []byte
	return func(text []byte) bool {
		buf = lower(buf, text)
		// Letters beyond ASCII can fold to ASCII ones, as the Kelvin sign does to k, so such text needs the pattern.
		return might(buf) || !isASCII(buf)
	}
}

// lower copies text into buf, with its ASCII letters in lower case.
func lower(buf, text []byte) []byte {
	buf = append(buf[:0], text...)
	for i, c := range buf {
		if c-'A' < 26 {
			buf[i] = c + 'a' - 'A'
		}
	}
	return buf
}

// anchored takes ^ and $ off parts, and returns the search that stands for them.
func anchored(parts []*syntax.Regexp) (find func(text, word []byte) bool, inner []*syntax.Regexp) {
	switch last := len(parts) - 1; {
	case parts[0].Op == syntax.OpBeginText && parts[last].Op == syntax.OpEndText:
		return bytes.Equal, parts[1:last]
	case parts[0].Op == syntax.OpBeginText:
		return bytes.HasPrefix, parts[1:]
	case parts[last].Op == syntax.OpEndText:
		return bytes.HasSuffix, parts[:last]
	}
	return bytes.Contains, parts
}

func anyWord(words []string, find func(text, word []byte) bool) func([]byte) bool {
	return func(text []byte) bool {
		for _, word := range words {
			if find(text, lex.Bytes(word)) {
				return true
			}
		}
		return false
	}
}

// expander lists the words that a pattern matches. Its methods return nil if those are too many.
type expander struct {
	folded bool // says that some word is to match in any case
}

// needed returns a list of words such that every match of parts contains one of them. It prefers long words.
func (x *expander) needed(parts []*syntax.Regexp) (best []string) {
	length := 0
	for i := range parts {
		for j := i + 1; j <= min(len(parts), i+4); j++ {
			words := x.sequence(parts[i:j])
			if words == nil {
				break
			}
			if shortest := len(slices.MinFunc(words, func(a, b string) int { return len(a) - len(b) })); shortest > length {
				best, length = words, shortest
			}
		}
	}
	return best
}

func (x *expander) sequence(parts []*syntax.Regexp) []string {
	words := []string{""}
	for _, part := range parts {
		ends := x.words(part)
		if ends == nil || len(words)*len(ends) > maxWords {
			return nil
		}
		var longer []string
		for _, word := range words {
			for _, end := range ends {
				longer = append(longer, word+end)
			}
		}
		words = longer
	}
	return words
}

func (x *expander) words(re *syntax.Regexp) (words []string) {
	switch re.Op {
	case syntax.OpLiteral:
		if re.Flags&syntax.FoldCase != 0 {
			x.folded = true
			if slices.Max(re.Rune) >= utf8.RuneSelf {
				return nil
			}
		}
		words = []string{string(re.Rune)}
	case syntax.OpCharClass:
		for span := range slices.Chunk(re.Rune, 2) {
			for r := span[0]; r <= span[1] && len(words) <= maxWords; r++ {
				words = append(words, string(r))
			}
		}
	case syntax.OpEmptyMatch:
		return []string{""}
	case syntax.OpCapture, syntax.OpConcat:
		return x.sequence(re.Sub)
	case syntax.OpQuest, syntax.OpAlternate:
		if re.Op == syntax.OpQuest {
			words = []string{""}
		}
		for _, sub := range re.Sub {
			more := x.words(sub)
			if more == nil {
				return nil
			}
			words = append(words, more...)
		}
	}
	// U+FFFD also matches every byte that is not UTF-8.
	if len(words) > maxWords || slices.ContainsFunc(words, func(word string) bool { return strings.ContainsRune(word, utf8.RuneError) }) {
		return nil
	}
	return words
}
