// Package pattern searches text by regular expressions. It gives the answers of package regexp, but mostly sooner.
package pattern

import (
	"fmt"
	"regexp"
	"strconv"

	"shellstreaming/internal/record/lex"
)

// MaxMatches is the most matches that are replaced in one text.
const MaxMatches = 1_000_000

// Search finds the matches of one regular expression. It belongs to one goroutine.
type Search struct {
	pattern *regexp.Regexp
	might   func(text []byte) bool // rules out most texts that have no match
	tracker *tracker               // is nil if the pattern is beyond it
	found   []int

	// replacement was made from the text in with.
	replacement []piece
	with        string
}

// NewSearch returns the search for a pattern.
func NewSearch(pattern *regexp.Regexp) *Search {
	return &Search{pattern: pattern, might: filter(pattern), tracker: newTracker(pattern)}
}

func (s *Search) matches(text []byte) bool {
	if !s.might(text) {
		return false
	}
	if found, ok := s.tracker.appendMatches(s.found[:0], text, 1); ok {
		s.found = found
		return len(found) > 0
	}
	return s.pattern.Match(text)
}

// find returns the bounds of the first so many matches. Each has two for itself, and then two for each group.
func (s *Search) find(text []byte, most int) []int {
	if !s.might(text) {
		return nil
	}
	found, ok := s.tracker.appendMatches(s.found[:0], text, most)
	if !ok {
		found = s.found[:0]
		for _, match := range s.pattern.FindAllSubmatchIndex(text, most) {
			found = append(found, match...)
		}
	}
	s.found = found
	return found
}

// Extract returns the first group of the first match, or the match if the pattern has no group.
func (s *Search) Extract(text []byte) (part []byte, ok bool) {
	found := s.find(text, 1)
	if len(found) > 2 {
		found = found[2:]
	}
	if len(found) == 0 || found[0] < 0 {
		return nil, false
	}
	return text[found[0]:found[1]], true
}

// piece is some text of a replacement, and then a group of the match, unless that is -1.
type piece struct {
	text  string
	group int
}

// reference matches what may stand for a group in a replacement. Unlike in package regexp, $1x is group 1 and an x.
var reference = regexp.MustCompile(`\$(?:\$|\d+|\{\w+\}|[A-Za-z_]\w*)|\\[1-9]`)

// SetReplacement says what AppendReplaced puts in the place of a match. In text, $1, ${1} and ${name} are groups, and $$ is a dollar sign.
func (s *Search) SetReplacement(text []byte) error {
	if s.replacement != nil && s.with == string(text) {
		return nil
	}
	var pieces []piece
	with, from := string(text), 0
	for _, at := range reference.FindAllStringIndex(with, MaxMatches) {
		next := piece{with[from:at[1]], -1}
		switch group, err := s.group(with[at[0]:at[1]]); {
		case err != nil:
			return err
		case group >= 0:
			next = piece{with[from:at[0]], group}
		case with[at[0]:at[1]] == "$$":
			next.text = with[from : at[1]-1]
		}
		pieces, from = append(pieces, next), at[1]
	}
	s.replacement, s.with = append(pieces, piece{with[from:], -1}), with
	return nil
}

// group returns the number of the group that a reference stands for, or -1 if it is plain text.
func (s *Search) group(ref string) (int, error) {
	name, braced := ref[1:], ref[1] == '{'
	if braced {
		name = ref[2 : len(ref)-1]
	}
	group := s.pattern.SubexpIndex(name)
	if n, err := strconv.Atoi(name); err == nil && n <= s.pattern.NumSubexp() {
		group = n
	}
	switch {
	case ref[0] == '\\' && group >= 0:
		return 0, fmt.Errorf("a group is written as $%s, and not as %s", name, ref)
	case ref[0] == '$' && group < 0 && (braced || lex.IsDigit(name[0])):
		return 0, fmt.Errorf("the regular expression has no group %s; write $$ for a dollar sign, and ${1}0 for a digit after a group", name)
	}
	return group, nil
}

// AppendReplaced appends text with each match replaced. Once dst is longer than limit it stops early, and the caller must check for that.
func (s *Search) AppendReplaced(dst, text []byte, limit int) ([]byte, error) {
	found, stride := s.find(text, MaxMatches+1), 2+2*s.pattern.NumSubexp()
	if len(found) > MaxMatches*stride {
		return dst, fmt.Errorf("there are more matches than the limit of %d", MaxMatches)
	}
	done := 0
	for ; len(found) > 0; found = found[stride:] {
		dst, done = append(dst, text[done:found[0]]...), found[1]
		for _, p := range s.replacement {
			dst = append(dst, p.text...)
			if p.group >= 0 && found[2*p.group] >= 0 {
				dst = append(dst, text[found[2*p.group]:found[2*p.group+1]]...)
			}
			if len(dst) > limit {
				return dst, nil
			}
		}
	}
	return append(dst, text[done:]...), nil
}
