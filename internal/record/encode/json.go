package encode

import (
	"bytes"
	"unicode/utf8"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/lex"
)

// Fitness says how near some records are to the text that an encoder would make of them.
type Fitness uint8

// The degrees of fitness.
const (
	Unknown Fitness = iota
	// WellFormed records are valid JSON that needs no new values. See [Encoder.AppendWellFormed].
	WellFormed
	// Finished records are just what the encoder would write.
	Finished
)

// FitnessOf looks at a whole batch, which costs far less than to encode each of its records.
func (e *Encoder) FitnessOf(recs frame.Records, ctx *record.Context) Fitness {
	e.leadWithWindow(ctx)
	if e.options.To != JSON || e.chosen != nil || len(e.row) > 0 || !e.splitter.AreValidJSON(recs) {
		return Unknown
	}
	for _, rec := range recs.All() {
		if !isTight(rec[:len(rec)-len("\n")]) {
			return WellFormed
		}
	}
	if !isCleanText(recs.Data) {
		return WellFormed
	}
	return Finished
}

// appendValue is the short way from JSON to JSON.
func (e *Encoder) appendValue(dst, rec []byte) ([]byte, error) {
	text, err := e.splitter.JSON(rec)
	if err != nil {
		return dst, err
	}
	return e.appendValid(dst, text), nil
}

// AppendWellFormed is [Encoder.Append] for a record that [Encoder.FitnessOf] has found to be well formed.
func (e *Encoder) AppendWellFormed(dst, rec []byte) []byte {
	return e.appendValid(dst, e.splitter.Trim(rec))
}

func (e *Encoder) appendValid(dst, text []byte) []byte {
	if isTight(text) && bytes.IndexByte(text, '\n') < 0 && isCleanText(text) {
		return append(append(dst, text...), '\n')
	}
	if e.options.KeepBytes {
		return append(jsontext.AppendTokens(dst, text), '\n')
	}
	dst, replaced := jsontext.AppendCompact(dst, text)
	if replaced {
		e.replaced++
	}
	return append(dst, '\n')
}

// isCleanText reports whether text is UTF-8 with no carriage return.
func isCleanText(text []byte) bool { return bytes.IndexByte(text, '\r') < 0 && utf8.Valid(text) }

// isTight guesses from its first key that an object has no blanks between its
// tokens. A wrong guess only leaves some blanks in.
func isTight(text []byte) bool {
	if !lex.HasPrefix(text, `{"`) || text[len(text)-1] != '}' {
		return false
	}
	keyEnd, value := jsontext.SkipKey(text, 1)
	return value == keyEnd+1
}
