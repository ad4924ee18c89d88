package record

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/syntax/table"
	"shellstreaming/internal/record/syntax/weblog"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
)

// scanner takes one record after another apart. Its results last until the next.
type scanner struct {
	*Format
	times timeparse.Parser
	table table.Dialect
	// cells holds the text of each of Format.names; nil is null.
	cells [][]byte
	// short says that a row of a table has had fewer cells than columns.
	short bool
	// innerCRLF says that records hold line ends, which fields must show as newlines.
	innerCRLF bool
	// access splits the lines of an access log.
	access weblog.Scanner
	// members holds the fields of a record that names its own.
	members []value.Member
	arena   lex.Arena
	// retained is how much of the arena belongs to earlier records.
	retained int
}

// init prepares s for the records of f. s must not be copied afterwards.
func (s *scanner) init(f *Format) {
	*s = scanner{Format: f, times: f.checkedTimes(), table: f.Dialect(), cells: make([][]byte, len(f.names))}
	s.innerCRLF = f.IsGrouped() && f.EndsWithNewline() && !f.spec.Whole && f.spec.Syntax != SyntaxJSONL
	s.access = f.log.NewScanner(s.cells, &s.arena)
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
func withoutCRs(a *lex.Arena, text []byte) []byte {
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
	return a.Since(start)
}

// split fills at least the first need cells.
func (s *scanner) split(text []byte, need int) error {
	if s.spec.Whole && s.spec.Syntax != SyntaxLines {
		text = bytes.TrimRight(text, "\r\n")
	}
	err := s.syntax.split(s, text, need)
	if s.spec.Nulls != nil && s.table.Nulls == nil {
		for i, cell := range s.cells[:need] {
			if lex.IsOneOf(cell, s.spec.Nulls) {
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
		if v := &s.members[i].Value; v.IsUntyped() && lex.IsOneOf(v.Bytes(), s.spec.Nulls) {
			*v = value.Value{}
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
		text = lex.TrimBlanks(text)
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
			s.cells[i], text = lex.CutWord(text)
		}
	}
	return nil
}

// nthWord returns a blank-separated word, counted from 1, or nil.
func nthWord(text []byte, n int) (word []byte) {
	for text = text[lex.SkipBlanks(text, 0):]; n > 0; n-- {
		if len(text) == 0 {
			return nil
		}
		word, text = lex.CutWord(text)
	}
	return word
}

// wordNumber returns N for the name $N, or else -1.
func wordNumber(name string) int {
	if len(name) < 2 || len(name) > 10 || name[0] != '$' || !lex.IsDigit(name[1]) {
		return -1
	}
	if n, ok := lex.ParseInt(lex.Bytes(name[1:])); ok {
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
// first, and the others are numbered as an [encode.Encoder] writes them.
func (s *scanner) member(name string) *value.Member {
	for i := range s.members {
		if string(s.members[i].Name) == name {
			return &s.members[i]
		}
	}
	stem, numbered := strings.CutSuffix(strings.TrimRight(name, "0123456789"), "_")
	if !numbered || !slices.ContainsFunc(s.members, func(m value.Member) bool { return string(m.Name) == stem }) {
		return nil
	}
	if i := slices.Index(value.DistinctNames(s.members), name); i >= 0 {
		return &s.members[i]
	}
	return nil
}

// readJSON calls read with a JSON record, in which null stands for all that means it, and returns that text.
// Few records hold NaN, so it is looked for only in those that fail.
func (s *scanner) readJSON(text []byte, read func(text []byte) error) ([]byte, error) {
	if s.spec.Nulls == nil {
		err := read(text)
		if err == nil {
			return text, nil
		}
	}
	text = jsontext.WithNulls(&s.arena, text, s.spec.Nulls)
	return text, read(text)
}
