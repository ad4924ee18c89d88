package record

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/skim"
	"shellstreaming/internal/record/syntax/table"
	"shellstreaming/internal/record/syntax/weblog"
	"shellstreaming/internal/record/syntax/words"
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
	// short says that the latest row of a table has fewer cells than columns.
	short bool
	// innerCRLF says that a record may have several lines, whose CRLFs must be newlines in its fields.
	innerCRLF bool
	// access splits the lines of an access log.
	access weblog.Scanner
	// members holds the fields of a record that names its own.
	members []value.Member
	arena   lex.Arena
	// retained is how much of the arena belongs to earlier records; see [Fields.Retain].
	retained int
}

// init prepares s for the records of f. s must not be copied afterwards.
func (s *scanner) init(f *Format) {
	*s = scanner{Format: f, table: f.Dialect(), cells: make([][]byte, len(f.names))}
	// The parser is not wary of numbers that look like dates. A cutter has accepted them, and the record that proved
	// them to be epoch times may have been filtered out since.
	s.times = timeparse.NewParser(f.loc, f.spec.Era, f.IsTable())
	s.innerCRLF = f.IsGrouped() && f.EndsWithNewline() && !f.spec.Whole && f.spec.Syntax != SyntaxJSONL
	s.access = f.log.NewScanner(s.cells, &s.arena)
}

// begin starts on a record and returns its text, which is never nil.
func (s *scanner) begin(rec []byte) []byte {
	s.arena = s.arena[:s.retained]
	if rec == nil {
		return []byte{}
	}
	text := s.Trim(rec)
	if s.innerCRLF && bytes.IndexByte(text, '\r') >= 0 {
		return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	}
	return text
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

func (s *scanner) splitRow(text []byte, need int) (err error) {
	s.short, err = s.table.Split(text, s.cells[:need], s.names, &s.arena)
	return err
}

func (s *scanner) skimRows() skim.Skimmer { return s.table.NewSkimmer(len(s.names), s.header) }

func fieldError(name string, err error) error { return fmt.Errorf("%s: %w", name, err) }

func (s *scanner) splitColumns(text []byte, need int) error {
	words.Split(text, s.sep, s.cells[:need], len(s.cells))
	return nil
}

func (s *scanner) skimColumns() skim.Skimmer {
	if len(s.sep) > 0 {
		return nil
	}
	return &words.Skimmer{Columns: len(s.names)}
}

func (s *scanner) skimWords() skim.Skimmer { return &words.Skimmer{} }

// IsWord reports whether a name has the form $N. Unless a format has columns, that is a word of the record's text.
func IsWord(name string) bool { return wordNumber(name) >= 0 }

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

// member returns the member with that name, or nil. If a name is repeated, it means the first such member. The others
// are found by the numbered names that an encoder gives them, such as id_2.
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

// readJSON calls read with a JSON record, in which every value that stands for null has been replaced with null. It
// returns that text. Few records hold NaN, so without --null-as only a record that read refuses is rewritten.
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
