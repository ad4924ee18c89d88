// Package words parts a plain line into the words $1, $2 and so on, or into the fields that --columns names.
package words

import (
	"bytes"

	"shellstreaming/internal/record/lex"
)

// Nth returns a blank-separated word, counted from 1, or nil.
func Nth(text []byte, n int) (word []byte) {
	for text = text[lex.SkipBlanks(text, 0):]; n > 0; n-- {
		if len(text) == 0 {
			return nil
		}
		word, text = lex.CutWord(text)
	}
	return word
}

// Split fills cells with the first of so many columns. It parts text as the shell's read does: the last column takes the
// rest. If sep is empty, blanks part the columns.
func Split(text, sep []byte, cells [][]byte, columns int) {
	if len(sep) == 0 {
		text = lex.TrimBlanks(text)
		if len(text) == 0 {
			text = nil
		}
	}
	for i := range cells {
		switch {
		case text == nil || i == columns-1:
			cells[i] = text
		case len(sep) > 0:
			cells[i], text, _ = bytes.Cut(text, sep)
		default:
			cells[i], text = lex.CutWord(text)
		}
	}
}
