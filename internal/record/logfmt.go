package record

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// errTooManyFields refuses a record with more than [MaxFields] members.
var errTooManyFields = errors.New("has more fields than the limit of " + strconv.Itoa(MaxFields))

var errNoPair = errors.New("not logfmt: it has no key=value")

// splitLogfmt appends the pairs of a record to members. A key with no value is true.
func splitLogfmt(text []byte, members []member, a *arena) ([]member, error) {
	paired := false
	for i := skipBlanks(text, 0); i < len(text); i = skipBlanks(text, i) {
		start := i
		for i < len(text) && text[i] != '=' && text[i] != '"' && !isBlank(text[i]) {
			i++
		}
		m := member{name: text[start:i], value: BoolValue(true)}
		if text[start] == '"' {
			if end := closingQuote(text, start+1); end > 0 && hasPrefix(text[end+1:], "=") {
				m.name, i = logfmtText(a, text[start+1:end]), end+1
			}
		}
		if i == start || i < len(text) && text[i] == '"' {
			return nil, fmt.Errorf("not logfmt: no key at %s; --pattern reads other layouts", quote(text[start:]))
		}
		if i < len(text) && text[i] == '=' {
			word, size := logfmtValue(a, text[i+1:])
			if size < 0 {
				return nil, fmt.Errorf("not logfmt: the quotes around the value of %s do not match", quote(m.name))
			}
			m.value, i, paired = UntypedValue(word), i+1+size, true
		}
		if len(members) == MaxFields {
			return nil, errTooManyFields
		}
		members = append(members, m)
	}
	if !paired {
		return nil, errNoPair
	}
	return members, nil
}

// logfmtValue returns the value that starts text, and its length there, or -1.
func logfmtValue(a *arena, text []byte) ([]byte, int) {
	if len(text) == 0 || text[0] != '"' {
		word, _ := cutWord(text)
		return word, len(word)
	}
	closes := func(end int) bool { return end > 0 && (end+1 == len(text) || isBlank(text[end+1])) }
	if end := closingQuote(text, 1); closes(end) {
		return logfmtText(a, text[1:end]), end + 1
	}
	// The backslash that ends a folder's name only seems to escape the quote.
	if end := 1 + bytes.IndexByte(text[1:], '"'); closes(end) && isVerbatim(text[1:end]) {
		return text[1:end], end + 1
	}
	return nil, -1
}

// logfmtText returns what the text between two quotes stands for.
func logfmtText(a *arena, text []byte) []byte {
	switch {
	case bytes.IndexByte(text, '\\') < 0:
		return text
	case isVerbatim(text):
		return bytes.ReplaceAll(text, []byte(`\"`), []byte(`"`))
	}
	return unescape(a, text)
}

// isVerbatim reports whether text shows that its writer does not escape backslashes.
// One then starts no escape, or it is part of a Windows path such as C:\temp or \\nas\temp.
func isVerbatim(text []byte) bool {
	share := len(text) > 2 && hasPrefix(text, `\\`) && isLetter(text[2]) && !bytes.Contains(text[2:], []byte(`\\`))
	for i := 0; i < len(text); i++ {
		if text[i] != '\\' {
			continue
		}
		switch rest := text[i:]; {
		case hasPrefix(rest, `\\`) || hasPrefix(rest, `\"`):
			i++
		case len(rest) > 2 && (rest[1] == 'b' || rest[1] == 'f') && isLetter(rest[2]):
			return true // CORP\bob is far more likely than a backspace
		case !isEscape(rest) || share || endsWithDrive(text[:i]) && len(rest) > 2 && isLetter(rest[2]):
			return true
		}
	}
	return false
}

// isEscape reports whether text starts with an escape of JSON, or with one of those that Go and Rust add for unprintable characters.
func isEscape(text []byte) bool {
	hex := func(lead string, digits int) bool {
		_, ok := parseHex(text[min(len(text), len(lead)):], digits)
		return ok && hasPrefix(text, lead)
	}
	_, size := jsonEscape(text)
	return size > 0 || hex(`\x`, 2) || hex(`\U`, 8) || hex(`\u{`, 1)
}

// endsWithDrive reports whether text ends with a word from C: to Z:.
func endsWithDrive(text []byte) bool {
	n := len(text) - len("C:")
	return n >= 0 && text[n+1] == ':' && isLetter(text[n]) && text[n]|0x20 >= 'c' && (n == 0 || strings.IndexByte(` "'=(;`, text[n-1]) >= 0)
}
