package window

import (
	"cmp"
	"fmt"
	"strings"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/engine"
)

// contents is what the operator needs of a kind of window contents. The engine needs the rest: see engine.Contents.
type contents interface {
	// Bind starts on a new format. It asks reader for the columns that it wants, and returns the format of its output.
	Bind(reader *rows.Reader) (*record.Format, error)
	// Read puts into r.Data all that the contents need of the row, because r may wait in a backlog, or in a note,
	// before it is added to a pane. An error makes the row a reject, which no engine sees.
	Read(r *engine.Record, row rows.Row) error
}

// contentsOf is a kind of contents whose panes have the type P.
type contentsOf[P any] interface {
	contents
	engine.Contents[P]
}

// fieldReader reads the records of one format.
type fieldReader struct {
	rows                  *rows.Reader
	times                 *timeparse.Parser
	timeColumn, keyColumn int
	outputFormat          *record.Format
	// missing says that the format lacks a field, which makes every record a reject.
	missing error
}

func (w *operator) newFieldReader(f *record.Format) *fieldReader {
	in := &fieldReader{times: f.TimeParser()}
	in.rows, _ = rows.NewReader(f) // only a name can be refused
	var timeErr, keyErr, contentsErr error
	if w.config.Time != "" {
		in.timeColumn, _, timeErr = in.rows.Want(w.config.Time)
	}
	if w.config.Key != "" {
		in.keyColumn, _, keyErr = in.rows.Want(w.config.Key)
	}
	in.outputFormat, contentsErr = w.contents.Bind(in.rows)
	in.missing = cmp.Or(timeErr, keyErr, contentsErr)
	if in.missing != nil {
		in.rows, _ = rows.NewReader(f)
	}
	return in
}

// read fills r in from a row, and reuses r's memory. An error makes the record a reject.
func (w *operator) read(r *engine.Record, row rows.Row) (err error) {
	in := w.input
	if in.missing != nil {
		return in.missing
	}
	if w.config.Time != "" {
		when := *row.Field(in.timeColumn)
		if when.Kind() != value.Time {
			when, err = in.times.TimeOn(w.progress.Trail(), when)
			if err != nil {
				return fmt.Errorf("%s: %w", w.config.Time, err)
			}
		}
		r.Time = when.UnixNano()
	}
	r.Order = r.Order[:0]
	if w.config.Key != "" {
		key := *row.Field(in.keyColumn)
		r.Order, r.Label = key.AppendKey(r.Order), appendLabel(r.Label[:0], key)
		r.KeyLen = len(r.Order)
	}
	return w.contents.Read(r, row)
}

// appendLabel appends a key as it is stored for the output: 'u' and untyped text, 's' and a string, or 'j' and JSON.
func appendLabel(dst []byte, key value.Value) []byte {
	switch {
	case key.IsUntyped():
		return append(append(dst, 'u'), key.Bytes()...)
	case key.Kind() == value.String:
		return append(append(dst, 's'), key.Bytes()...)
	}
	return key.AppendJSON(append(dst, 'j'))
}

// setKey gives w the key that a label stands for.
func setKey(w *frame.Window, label []byte) {
	w.Keyed = len(label) > 0
	if !w.Keyed {
		return
	}
	text := string(label[1:])
	switch {
	case label[0] != 'j':
		w.Key, w.Untyped = text, label[0] == 'u'
	case text == "null":
		w.KeyJSON = text
	default:
		w.Key, w.KeyJSON = strings.Trim(text, `"`), text
	}
}
