package record

import (
	"errors"
	"fmt"
	"strconv"
)

var (
	errTooManyFields = errors.New("has more fields than the limit of " + strconv.Itoa(MaxFields))
	errNoPair        = errors.New("not logfmt: it has no key=value")
)

// splitLogfmt fills s.members. A key with no value is true.
func (s *scanner) splitLogfmt(text []byte) error {
	s.members = s.members[:0]
	paired := false
	for i := skipBlanks(text, 0); i < len(text); i = skipBlanks(text, i) {
		start := i
		for i < len(text) && text[i] != '=' && text[i] != '"' && !isBlank(text[i]) {
			i++
		}
		m := member{name: text[start:i], value: BoolValue(true)}
		if i == start || i < len(text) && text[i] == '"' {
			return fmt.Errorf("not logfmt: no key at %s", quote(text[start:]))
		}
		if i < len(text) && text[i] == '=' {
			value, size := s.logfmtValue(text[i+1:])
			if size < 0 {
				return fmt.Errorf("not logfmt: the quotes around the value of %s do not match", quote(m.name))
			}
			m.value, i, paired = UntypedValue(value), i+1+size, true
		}
		if len(s.members) == MaxFields {
			return errTooManyFields
		}
		s.members = append(s.members, m)
	}
	if !paired {
		return errNoPair
	}
	return nil
}

// logfmtValue returns the value that starts text, and its length there, or -1.
func (s *scanner) logfmtValue(text []byte) ([]byte, int) {
	if len(text) == 0 || text[0] != '"' {
		word, _ := cutWord(text)
		return word, len(word)
	}
	end := closingQuote(text, 1)
	if end < 0 || end+1 < len(text) && !isBlank(text[end+1]) {
		return nil, -1
	}
	return s.arena.unescape(text[1:end]), end + 1
}
