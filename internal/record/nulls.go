package record

import "slices"

// notNumbers are what Python and others write in JSON for floats that it cannot hold.
var notNumbers = []string{"NaN", "Infinity", "-Infinity"}

// isNull reports whether text is one of [Spec.Nulls].
func (f *Format) isNull(text []byte) bool {
	return slices.Contains(f.spec.Nulls, viewString(trimBlanks(text)))
}

// withNulls returns JSON with null for each value that stands for it.
func (s *scanner) withNulls(text []byte) []byte {
	start, done := len(s.arena), 0
	for i := 0; i < len(text); {
		end, isNull := s.nullToken(text, i)
		if isNull {
			s.arena = append(append(s.arena, text[done:i]...), "null"...)
			done = end
		}
		i = end
	}
	if done == 0 {
		return text
	}
	s.arena = append(s.arena, text[done:]...)
	return s.arena.since(start)
}

// nullToken returns where the token at i ends, and whether it is a value that stands for null.
func (s *scanner) nullToken(text []byte, i int) (end int, isNull bool) {
	if text[i] == '"' {
		end = skipJSONString(text, i+1)
		if end < 0 {
			return len(text), false
		}
		isKey := hasPrefix(text[skipBlanks(text, end):], ":")
		return end, !isKey && s.spec.Nulls != nil && s.isNull(new(arena).unescape(text[i+1:end-1]))
	}
	end = i
	for end < len(text) && (isLetter(text[end]) || isDigit(text[end]) || text[end] == '-' || text[end] == '+' || text[end] == '.') {
		end++
	}
	if end == i {
		return i + 1, false
	}
	return end, slices.Contains(notNumbers, viewString(text[i:end])) || s.isNull(text[i:end])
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
	text = s.withNulls(text)
	return text, read(text)
}
