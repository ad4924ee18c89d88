package record

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// scanner takes one record after another apart. Its results last until the next.
type scanner struct {
	*Format
	times TimeParser
	table dialect
	// cells holds the text of each of Format.names; nil is null.
	cells [][]byte
	// short says that a row of a table has had fewer cells than columns.
	short bool
	// innerCRLF says that records hold line ends, which fields must show as newlines.
	innerCRLF bool
	// lines splits the lines of an access log.
	lines logScanner
	// members holds the fields of a record that names its own.
	members []member
	arena   arena
	// retained is how much of the arena belongs to earlier records.
	retained int
}

// member is a field with its name.
type member struct {
	name  []byte
	value Value
}

// init prepares s for the records of f. s must not be copied afterwards.
func (s *scanner) init(f *Format) {
	*s = scanner{Format: f, times: f.checkedTimes(), table: f.dialect(), cells: make([][]byte, len(f.names))}
	s.innerCRLF = f.grouped() && f.newlines() && !f.spec.Whole && f.spec.Syntax != SyntaxJSONL
	s.lines = f.log.NewScanner(s.cells, &s.arena)
}

// begin starts on a record and returns its text, which is never nil.
func (s *scanner) begin(rec []byte) []byte {
	s.arena = s.arena[:s.retained]
	if rec == nil {
		return []byte{}
	}
	if s.innerCRLF {
		return withoutCRs(&s.arena, s.Trim(rec))
	}
	return s.Trim(rec)
}

// withoutCRs makes each CRLF in text a newline.
func withoutCRs(a *arena, text []byte) []byte {
	start, crlf := len(*a), []byte("\r\n")
	for {
		i := bytes.Index(text, crlf)
		if i < 0 {
			break
		}
		*a, text = append(append(*a, text[:i]...), '\n'), text[i+len(crlf):]
	}
	if len(*a) == start {
		return text
	}
	*a = append(*a, text...)
	return a.since(start)
}

// split fills at least the first need cells.
func (s *scanner) split(text []byte, need int) error {
	if s.spec.Whole && s.spec.Syntax != SyntaxLines {
		text = bytes.TrimRight(text, "\r\n")
	}
	err := s.syntax.split(s, text, need)
	if s.spec.Nulls != nil && s.table.nulls == nil {
		for i, cell := range s.cells[:need] {
			if isNull(cell, s.spec.Nulls) {
				s.cells[i] = nil
			}
		}
	}
	return err
}

// splitPairs fills s.members from a record that names its own fields, but is not JSON.
func (s *scanner) splitPairs(text []byte) (err error) {
	s.members, err = s.syntax.pairs(text, s.members[:0], &s.arena)
	for i := 0; s.spec.Nulls != nil && i < len(s.members); i++ {
		if v := &s.members[i].value; v.IsUntyped() && isNull(v.Bytes(), s.spec.Nulls) {
			*v = Value{}
		}
	}
	return err
}

func (s *scanner) splitLine(text []byte, _ int) error {
	s.cells[0] = text
	return nil
}

func (s *scanner) splitRow(text []byte, need int) error {
	short, err := s.table.Split(text, s.cells[:need], s.names, &s.arena)
	s.short = s.short || short
	return err
}

func fieldError(name string, err error) error { return fmt.Errorf("%s: %w", name, err) }

// splitColumns parts text as the shell's read does: the last column takes the rest.
func (s *scanner) splitColumns(text []byte, need int) error {
	if len(s.sep) == 0 {
		text = trimBlanks(text)
		if len(text) == 0 {
			text = nil
		}
	}
	for i := range need {
		switch {
		case text == nil || i == len(s.cells)-1:
			s.cells[i] = text
		case len(s.sep) > 0:
			s.cells[i], text, _ = bytes.Cut(text, s.sep)
		default:
			s.cells[i], text = cutWord(text)
		}
	}
	return nil
}

// cutWord returns the word that starts text, and what follows the blanks after it: nil if nothing does.
func cutWord(text []byte) (word, rest []byte) {
	end := 0
	for end < len(text) && !isBlank(text[end]) {
		end++
	}
	if next := skipBlanks(text, end); next < len(text) {
		rest = text[next:]
	}
	return text[:end], rest
}

// nthWord returns a blank-separated word, counted from 1, or nil.
func nthWord(text []byte, n int) (word []byte) {
	for text = text[skipBlanks(text, 0):]; n > 0; n-- {
		if len(text) == 0 {
			return nil
		}
		word, text = cutWord(text)
	}
	return word
}

// wordNumber returns N for the name $N, or else -1.
func wordNumber(name string) int {
	if len(name) < 2 || len(name) > 10 || name[0] != '$' || !isDigit(name[1]) {
		return -1
	}
	if n, ok := parseInt(viewBytes(name[1:])); ok {
		return int(n)
	}
	return -1
}

var errNoMatch = errors.New("does not match --pattern")

func (s *scanner) splitPattern(text []byte, _ int) error {
	match := s.pattern.FindSubmatchIndex(text)
	if match == nil {
		return errNoMatch
	}
	clear(s.cells)
	for group, i := range s.groups {
		if start := match[2*group]; i >= 0 && start >= 0 && s.cells[i] == nil {
			s.cells[i] = text[start:match[2*group+1]]
		}
	}
	return nil
}

// member returns the member that a name means, or nil. A repeated name means the
// first, and the others are numbered as an [Encoder] writes them.
func (s *scanner) member(name string) *member {
	for i := range s.members {
		if string(s.members[i].name) == name {
			return &s.members[i]
		}
	}
	stem, numbered := strings.CutSuffix(strings.TrimRight(name, "0123456789"), "_")
	if !numbered || !slices.ContainsFunc(s.members, func(m member) bool { return string(m.name) == stem }) {
		return nil
	}
	if i := slices.Index(distinctNames(s.members), name); i >= 0 {
		return &s.members[i]
	}
	return nil
}

// distinctNames returns the names of members, with a number on each that repeats another.
func distinctNames(members []member) []string {
	names := make([]string, len(members))
	for i := range members {
		names[i] = viewString(members[i].name)
	}
	return distinct(names)
}

// splitObject appends the members of a JSON object to members. It reports false for any other value.
func splitObject(text []byte, members []member, a *arena) ([]member, bool, error) {
	i := skipBlanks(text, 0)
	if i == len(text) || text[i] != '{' {
		return members, false, checkJSON(text)
	}
	i, more := firstItem(text, i)
	for more {
		keyEnd, start := skipKey(text, i)
		if start < 0 {
			return members, false, jsonEnd(text, start)
		}
		end := skipJSON(text, start, 1)
		if end < 0 {
			return members, false, jsonEnd(text, end)
		}
		if len(members) == MaxFields {
			return members, false, errTooManyFields
		}
		members = append(members, member{name: unescape(a, text[i+1:keyEnd-1]), value: jsonValue(a, text[start:end])})
		i, more = nextItem(text, end, '}')
	}
	return members, true, jsonEnd(text, i)
}
