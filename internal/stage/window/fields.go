package window

import (
	"fmt"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/keys"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/engine"
)

// contents is what the operator needs of a kind of window contents. The engine needs the rest: see engine.Contents.
type contents interface {
	// Bind starts on a new format. It asks reader for the columns that it wants, and returns the format of its output.
	// key is nil without --key.
	Bind(reader *rows.Reader, key *keys.Binding) (*record.Format, error)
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
	rows         *rows.Reader
	times        *timeparse.Parser
	timeColumn   int
	keys         *keys.Binding // is nil without --key
	outputFormat *record.Format
	// missing says that the format lacks a field, which makes every record a reject.
	missing error
}

func (w *operator) newFieldReader(f *record.Format) *fieldReader {
	in := &fieldReader{times: f.TimeParser()}
	in.rows, _ = rows.NewReader(f) // only a name can be refused
	if w.config.Time != "" {
		in.timeColumn, _, in.missing = in.rows.Want(w.config.Time)
	}
	if in.missing == nil && w.config.Key != nil {
		in.keys, in.missing = w.config.Key.Bind(in.rows)
	}
	if in.missing == nil {
		in.outputFormat, in.missing = w.contents.Bind(in.rows, in.keys)
	}
	if in.missing != nil {
		in.rows, _ = rows.NewReader(f)
		in.keys = nil
	}
	return in
}

// read fills r in from a row, and reuses r's memory. An error makes the record a reject.
func (w *operator) read(r *engine.Record, row rows.Row) (err error) {
	in := w.input
	r.Order, r.KeyLen, r.Hash = r.Order[:0], 0, 0
	if in.missing != nil {
		return in.missing
	}
	var when value.Value
	if w.config.Time != "" {
		when = *row.Field(in.timeColumn)
		if when.Kind() != value.Time {
			when, err = in.times.TimeOn(w.progress.Trail(), when)
			if err != nil {
				return fmt.Errorf("%s: %w", w.config.Time, err)
			}
		}
		r.Time = when.UnixNano()
	}
	if in.keys != nil {
		r.Order, r.Label = in.keys.AppendKey(r.Order, row), in.keys.AppendLabel(r.Label[:0], row)
		r.KeyLen = len(r.Order)
	}
	// To aggregates, the text in the field of --time is a time, so that max(t) is the latest. A number stays a number.
	if w.answers != nil && w.config.Time != "" {
		if field := row.Field(in.timeColumn); field.Kind() == value.String && !field.Ordinal().IsNumber() {
			*field = when
		}
	}
	return w.contents.Read(r, row)
}
