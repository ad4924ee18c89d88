package record

import "slices"

// notNumbers are what Python and others write in JSON for floats that it cannot hold.
var notNumbers = []string{"NaN", "Infinity", "-Infinity"}

// isNull reports whether text, less the blanks around it, is one of the words.
func isNull(text []byte, words []string) bool {
	return words != nil && slices.Contains(words, viewString(trimBlanks(text)))
}

// withNulls returns JSON with null for each value that stands for it.
func withNulls(a *arena, text []byte, nulls []string) []byte {
	start, done := len(*a), 0
	for i := 0; i < len(text); {
		end, null := nullToken(text, i, nulls)
		if null {
			*a = append(append(*a, text[done:i]...), "null"...)
			done = end
		}
		i = end
	}
	if done == 0 {
		return text
	}
	*a = append(*a, text[done:]...)
	return a.since(start)
}

// nullToken returns where the token at i ends, and whether it is a value that stands for null.
func nullToken(text []byte, i int, nulls []string) (end int, null bool) {
	if text[i] == '"' {
		end = skipJSONString(text, i+1)
		if end < 0 {
			return len(text), false
		}
		isKey := hasPrefix(text[skipBlanks(text, end):], ":")
		return end, !isKey && nulls != nil && isNull(unescape(new(arena), text[i+1:end-1]), nulls)
	}
	end = i
	for end < len(text) && (isLetter(text[end]) || isDigit(text[end]) || text[end] == '-' || text[end] == '+' || text[end] == '.') {
		end++
	}
	if end == i {
		return i + 1, false
	}
	return end, slices.Contains(notNumbers, viewString(text[i:end])) || isNull(text[i:end], nulls)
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
	text = withNulls(&s.arena, text, s.spec.Nulls)
	return text, read(text)
}
