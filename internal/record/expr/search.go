package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

// Limits on searches.
const (
	maxMatches  = 1_000_000 // that replace takes in one text
	maxSearches = 64        // that a call keeps, if its regular expression varies
)

// search finds the matches of a regular expression, by the quickest means that gives the same answer.
type search struct {
	pattern *regexp.Regexp
	might   func(text []byte) bool // rules out most texts that have no match
	tracker *tracker               // is nil if the pattern is beyond it
	found   []int

	// replacement was made from the text in with.
	replacement []piece
	with        string
}

func newSearch(pattern *regexp.Regexp) *search {
	return &search{pattern: pattern, might: filter(pattern), tracker: newTracker(pattern)}
}

func (s *search) matches(text []byte) bool {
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
func (s *search) find(text []byte, most int) []int {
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

func (c *call) readRegex(v value.Value) (value.Value, error) {
	c.search = c.searches[string(v.Bytes())]
	if c.search != nil {
		return v, nil
	}
	if len(v.Bytes()) > MaxLength {
		return v, errors.New("the regular expression is longer than an expression may be")
	}
	pattern, err := regexp.Compile(v.String())
	if err != nil {
		return v, err
	}
	if c.searches == nil || len(c.searches) == maxSearches {
		c.searches = map[string]*search{}
	}
	c.search = newSearch(pattern)
	c.searches[pattern.String()] = c.search
	return v, nil
}

func extract(c *call) (value.Value, error) {
	text := c.args[0].Bytes()
	found := c.search.find(text, 1)
	if len(found) > 2 {
		found = found[2:]
	}
	if len(found) == 0 || found[0] < 0 {
		return value.Value{}, nil
	}
	return c.text(text[found[0]:found[1]])
}

// piece is some text of a replacement, and then a group of the match, unless that is -1.
type piece struct {
	text  string
	group int
}

// reference matches what may stand for a group in a replacement. Unlike in package regexp, $1x is group 1 and an x.
var reference = regexp.MustCompile(`\$(?:\$|\d+|\{\w+\}|[A-Za-z_]\w*)|\\[1-9]`)

// readReplacement checks a replacement at the start, if the regular expression is known by then.
func (c *call) readReplacement(v value.Value) (value.Value, error) {
	if c.search == nil {
		return v, nil
	}
	return v, c.search.setReplacement(v.Bytes())
}

func (s *search) setReplacement(text []byte) error {
	if s.replacement != nil && s.with == string(text) {
		return nil
	}
	var pieces []piece
	with, from := string(text), 0
	for _, at := range reference.FindAllStringIndex(with, maxMatches) {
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
func (s *search) group(ref string) (int, error) {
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

func replace(c *call) (value.Value, error) {
	s, text := c.search, c.args[0].Bytes()
	if err := s.setReplacement(c.args[2].Bytes()); err != nil {
		return value.Value{}, err
	}
	found, stride := s.find(text, maxMatches+1), 2+2*s.pattern.NumSubexp()
	switch {
	case len(found) == 0:
		return c.text(text)
	case len(found) > maxMatches*stride:
		return value.Value{}, fmt.Errorf("there are more matches than the limit of %d", maxMatches)
	}
	c.buf = c.buf[:0]
	done, limit := 0, max(maxText, len(text))
	for ; len(found) > 0; found = found[stride:] {
		c.buf, done = append(c.buf, text[done:found[0]]...), found[1]
		for _, p := range s.replacement {
			c.buf = append(c.buf, p.text...)
			if p.group >= 0 && found[2*p.group] >= 0 {
				c.buf = append(c.buf, text[found[2*p.group]:found[2*p.group+1]]...)
			}
			if len(c.buf) > limit {
				return value.Value{}, errTooLong
			}
		}
	}
	c.buf = append(c.buf, text[done:]...)
	if len(c.buf) > limit {
		return value.Value{}, errTooLong
	}
	return c.text(c.buf)
}
