package pattern

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"

	"shellstreaming/internal/record/lex"
)

// tracker finds matches in ASCII text by plain backtracking, which is several times faster than package regexp
// and allocates nothing. It takes patterns in which only single characters repeat without a bound. It gives up on a
// text that costs too many steps, so that the time stays linear.
type tracker struct {
	start  step
	prefix []byte // starts every match
	// anchored says that a match can start only where the text does.
	anchored bool
	size     int // counts the steps that were built

	text   []byte
	bounds []int // of the match, and of each group
	budget int
}

// step is the rest of a pattern from some point on.
type step struct {
	// match reports whether it matches from that offset in the text.
	match func(at int) bool
	// first has the bytes that a match can start with. It is nil if the match can be empty.
	first *lex.ByteSet
}

const (
	maxSteps     = 500 // in a pattern
	stepsForByte = 32  // in a search, on average
)

// newTracker returns nil if the pattern is not of the kind that a tracker takes.
func newTracker(pattern *regexp.Regexp) *tracker {
	tree := syntaxOf(pattern)
	t := &tracker{bounds: make([]int, 2+2*pattern.NumSubexp())}
	t.start = t.build(tree, step{match: func(at int) bool {
		t.bounds[1] = at
		return true
	}})
	if t.size > maxSteps {
		return nil
	}
	prefix, _ := pattern.LiteralPrefix()
	t.prefix, t.anchored = []byte(prefix), tree.Op == syntax.OpConcat && tree.Sub[0].Op == syntax.OpBeginText
	return t
}

// appendMatches appends what FindAllSubmatchIndex would give. ok is false if t is nil or has given up.
func (t *tracker) appendMatches(found []int, text []byte, most int) (_ []int, ok bool) {
	if t == nil || !isASCII(text) {
		return found, false
	}
	t.text, t.budget = text, stepsForByte*(len(text)+8)
	for at, lastEnd := 0, -1; most > 0 && t.findFrom(at) && t.budget >= 0; {
		// An empty match straight after another does not count.
		if t.bounds[1] != lastEnd {
			found, most = append(found, t.bounds...), most-1
		}
		at, lastEnd = max(t.bounds[1], t.bounds[0]+1), t.bounds[1]
	}
	return found, t.budget >= 0
}

func isASCII(text []byte) bool {
	var bits uint64
	for ; len(text) >= 8; text = text[8:] {
		bits |= binary.LittleEndian.Uint64(text)
	}
	for _, c := range text {
		bits |= uint64(c)
	}
	return bits&(utf8.RuneSelf*lex.Ones) == 0
}

// findFrom looks for the first match that starts at or after an offset, and leaves it in t.bounds.
func (t *tracker) findFrom(at int) bool {
	for i := range t.bounds {
		t.bounds[i] = -1
	}
	text, first := t.text, t.start.first
	if t.anchored {
		t.bounds[0] = 0
		return at == 0 && t.start.match(0)
	}
	for ; at <= len(text) && t.budget >= 0; at++ {
		if len(t.prefix) > 0 {
			skip := bytes.Index(text[at:], t.prefix)
			if skip < 0 {
				return false
			}
			at += skip
		}
		for first != nil && at < len(text) && !first[text[at]] {
			at++
		}
		if t.start.match(at) {
			t.bounds[0] = at
			return true
		}
	}
	return false
}

// build returns the step that matches re, and then next. It counts what it cannot build as too many steps.
func (t *tracker) build(re *syntax.Regexp, next step) step {
	t.size++
	if t.size > maxSteps {
		return next
	}
	if set := characterSet(re); set != nil {
		return t.run(set, 1, 1, next)
	}
	switch re.Op {
	case syntax.OpEmptyMatch:
		return next
	case syntax.OpLiteral:
		return t.literal(re, next)
	case syntax.OpConcat:
		for _, sub := range slices.Backward(re.Sub) {
			next = t.build(sub, next)
		}
		return next
	case syntax.OpCapture:
		return t.mark(2*re.Cap, t.build(re.Sub[0], t.mark(2*re.Cap+1, next)))
	case syntax.OpAlternate:
		rest := t.build(re.Sub[len(re.Sub)-1], next)
		for _, sub := range slices.Backward(re.Sub[:len(re.Sub)-1]) {
			rest = t.either(t.build(sub, next), rest)
		}
		return rest
	case syntax.OpQuest, syntax.OpStar, syntax.OpPlus, syntax.OpRepeat:
		return t.repeat(re, next)
	}
	if want, ok := assertions[re.Op]; ok {
		return step{func(at int) bool { return t.context(at)&want != 0 && next.match(at) }, next.first}
	}
	t.size += maxSteps
	return next
}

var assertions = map[syntax.Op]syntax.EmptyOp{
	syntax.OpBeginText: syntax.EmptyBeginText, syntax.OpEndText: syntax.EmptyEndText,
	syntax.OpBeginLine: syntax.EmptyBeginLine, syntax.OpEndLine: syntax.EmptyEndLine,
	syntax.OpWordBoundary: syntax.EmptyWordBoundary, syntax.OpNoWordBoundary: syntax.EmptyNoWordBoundary,
}

// context returns the assertions that hold at an offset.
func (t *tracker) context(at int) syntax.EmptyOp {
	before, after := rune(-1), rune(-1)
	if at > 0 {
		before = rune(t.text[at-1])
	}
	if at < len(t.text) {
		after = rune(t.text[at])
	}
	return syntax.EmptyOpContext(before, after)
}

// characterSet returns the ASCII characters that re matches, or nil unless it matches exactly one character.
func characterSet(re *syntax.Regexp) *lex.ByteSet {
	var set lex.ByteSet
	add := func(from, to rune) {
		for r := from; r <= min(to, unicode.MaxASCII); r++ {
			set[r] = true
		}
	}
	switch {
	case re.Op == syntax.OpAnyChar, re.Op == syntax.OpAnyCharNotNL:
		add(0, unicode.MaxASCII)
		set['\n'] = re.Op == syntax.OpAnyChar
	case re.Op == syntax.OpCharClass:
		for span := range slices.Chunk(re.Rune, 2) {
			add(span[0], span[1])
		}
	case re.Op == syntax.OpLiteral && len(re.Rune) == 1:
		add(re.Rune[0], re.Rune[0])
		for r := unicode.SimpleFold(re.Rune[0]); re.Flags&syntax.FoldCase != 0 && r != re.Rune[0]; r = unicode.SimpleFold(r) {
			add(r, r)
		}
	default:
		return nil
	}
	return &set
}

func (t *tracker) literal(re *syntax.Regexp, next step) step {
	if re.Flags&syntax.FoldCase != 0 {
		for _, r := range slices.Backward(re.Rune) {
			next = t.build(&syntax.Regexp{Op: syntax.OpLiteral, Flags: re.Flags, Rune: []rune{r}}, next)
		}
		return next
	}
	word := string(re.Rune)
	first := new(lex.ByteSet)
	first[word[0]] = true
	return step{func(at int) bool { return lex.HasPrefix(t.text[at:], word) && next.match(at+len(word)) }, first}
}

// mark notes the offset as one of a group's bounds.
func (t *tracker) mark(bound int, next step) step {
	return step{func(at int) bool {
		old := t.bounds[bound]
		t.bounds[bound] = at
		if next.match(at) {
			return true
		}
		t.bounds[bound] = old
		return false
	}, next.first}
}

// either tries a, and then b.
func (t *tracker) either(a, b step) step {
	var first *lex.ByteSet
	if a.first != nil && b.first != nil {
		first = lex.NewByteSet(func(c byte) bool { return a.first[c] || b.first[c] })
	}
	return step{func(at int) bool {
		t.budget--
		return t.budget >= 0 && (a.match(at) || b.match(at))
	}, first}
}

func (t *tracker) repeat(re *syntax.Regexp, next step) step {
	least, most := re.Min, re.Max
	switch re.Op {
	case syntax.OpQuest:
		least, most = 0, 1
	case syntax.OpStar:
		least, most = 0, -1
	case syntax.OpPlus:
		least, most = 1, -1
	}
	set, lazy := characterSet(re.Sub[0]), re.Flags&syntax.NonGreedy != 0
	switch {
	case set != nil && lazy:
		return t.run(set, least, least, t.lazyRun(set, max(most-least, -1), next))
	case set != nil:
		return t.run(set, least, most, next)
	case re.Op == syntax.OpQuest && lazy:
		return t.either(next, t.build(re.Sub[0], next))
	case re.Op == syntax.OpQuest:
		return t.either(t.build(re.Sub[0], next), next)
	case most >= 0:
		return t.build(re.Simplify(), next)
	}
	t.size += maxSteps
	return next
}

// run matches from least to most bytes of a set, as many as it can. A most of -1 is no bound.
func (t *tracker) run(set *lex.ByteSet, least, most int, next step) step {
	first := set
	if least == 0 {
		first = nil
	}
	return step{func(at int) bool {
		text, end := t.text, at
		limited := text
		if most >= 0 {
			limited = text[:min(at+most, len(text))]
		}
		for end < len(limited) && set[limited[end]] {
			end++
		}
		t.budget -= end - at
		for ; end >= at+least && t.budget >= 0; end-- {
			if next.mayStart(text, end) && next.match(end) {
				return true
			}
		}
		return false
	}, first}
}

// lazyRun matches up to most bytes of a set, as few as it can.
func (t *tracker) lazyRun(set *lex.ByteSet, most int, next step) step {
	return step{match: func(at int) bool {
		for end := at; t.budget >= 0; end++ {
			if next.mayStart(t.text, end) && next.match(end) {
				return true
			}
			if end == len(t.text) || end-at == most || !set[t.text[end]] {
				break
			}
			t.budget--
		}
		return false
	}}
}

func (s step) mayStart(text []byte, at int) bool {
	return s.first == nil || at < len(text) && s.first[text[at]]
}
