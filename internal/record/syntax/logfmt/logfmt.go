// Package logfmt splits a record of key=value pairs.
package logfmt

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

var errNoPair = errors.New("not logfmt: it has no key=value")

// Split appends the pairs of a record to members. A key with no value is true.
func Split(text []byte, members []value.Member, a *lex.Arena) ([]value.Member, error) {
	paired := false
	for i := lex.SkipBlanks(text, 0); i < len(text); i = lex.SkipBlanks(text, i) {
		start := i
		for i < len(text) && text[i] != '=' && text[i] != '"' && !lex.IsBlank(text[i]) {
			i++
		}
		m := value.Member{Name: text[start:i], Value: value.OfBool(true)}
		if text[start] == '"' {
			if end := lex.ClosingQuote(text, start+1); end > 0 && lex.HasPrefix(text[end+1:], "=") {
				m.Name, i = decode(a, text[start+1:end]), end+1
			}
		}
		if i == start || i < len(text) && text[i] == '"' {
			return nil, fmt.Errorf("not logfmt: no key at %s; --pattern reads other layouts", lex.Quote(text[start:]))
		}
		if i < len(text) && text[i] == '=' {
			word, size := cutValue(a, text[i+1:])
			if size < 0 {
				return nil, fmt.Errorf("not logfmt: the quotes around the value of %s do not match", lex.Quote(m.Name))
			}
			m.Value, i, paired = value.OfUntyped(word), i+1+size, true
		}
		if len(members) == value.MaxFields {
			return nil, value.ErrTooManyFields
		}
		members = append(members, m)
	}
	if !paired {
		return nil, errNoPair
	}
	return members, nil
}

// cutValue returns the value that starts text, and its length there, or -1.
func cutValue(a *lex.Arena, text []byte) ([]byte, int) {
	if len(text) == 0 || text[0] != '"' {
		word, _ := lex.CutWord(text)
		return word, len(word)
	}
	closes := func(end int) bool { return end > 0 && (end+1 == len(text) || lex.IsBlank(text[end+1])) }
	if end := lex.ClosingQuote(text, 1); closes(end) {
		return decode(a, text[1:end]), end + 1
	}
	// In dir="C:\temp\", the last backslash ends a folder's name, and only seems to escape the quote.
	if end := 1 + bytes.IndexByte(text[1:], '"'); closes(end) && isVerbatim(text[1:end]) {
		return text[1:end], end + 1
	}
	return nil, -1
}

// decode returns what the text between two quotes stands for.
func decode(a *lex.Arena, text []byte) []byte {
	switch {
	case bytes.IndexByte(text, '\\') < 0:
		return text
	case isVerbatim(text):
		return bytes.ReplaceAll(text, []byte(`\"`), []byte(`"`))
	}
	return jsontext.Unescape(a, text)
}

// isVerbatim reports whether text shows that its writer does not escape backslashes. The sign is a backslash that starts
// no escape, or one in a Windows path such as C:\temp or \\nas\temp.
func isVerbatim(text []byte) bool {
	share := len(text) > 2 && lex.HasPrefix(text, `\\`) && lex.IsLetter(text[2]) && !bytes.Contains(text[2:], []byte(`\\`))
	for i := 0; i < len(text); i++ {
		if text[i] != '\\' {
			continue
		}
		switch rest := text[i:]; {
		case lex.HasPrefix(rest, `\\`) || lex.HasPrefix(rest, `\"`):
			i++
		case len(rest) > 2 && (rest[1] == 'b' || rest[1] == 'f') && lex.IsLetter(rest[2]):
			return true // CORP\bob is far more likely than a backspace
		case !isEscape(rest) || share || endsWithDrive(text[:i]) && len(rest) > 2 && lex.IsLetter(rest[2]):
			return true
		}
	}
	return false
}

// isEscape reports whether text starts with an escape of JSON, or with one of those that Go and Rust add for unprintable characters.
func isEscape(text []byte) bool {
	hex := func(lead string, digits int) bool {
		_, ok := lex.ParseHex(text[min(len(text), len(lead)):], digits)
		return ok && lex.HasPrefix(text, lead)
	}
	_, size := jsontext.DecodeEscape(text)
	return size > 0 || hex(`\x`, 2) || hex(`\U`, 8) || hex(`\u{`, 1)
}

// endsWithDrive reports whether text ends with a word from C: to Z:.
func endsWithDrive(text []byte) bool {
	n := len(text) - len("C:")
	return n >= 0 && text[n+1] == ':' && lex.IsLetter(text[n]) && text[n]|0x20 >= 'c' && (n == 0 || strings.IndexByte(` "'=(;`, text[n-1]) >= 0)
}
