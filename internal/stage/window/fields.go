package window

import (
	"fmt"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/keys"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/aggregate"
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

// tile holds what has been read of some rows, a column at a time.
type tile struct {
	run rows.Run
	// faults says of each row why it is a reject, if it is one.
	faults [aggregate.TileRows]error
	times  [aggregate.TileRows]int64
	// parsed holds the time of each row whose field is not a time itself.
	parsed [aggregate.TileRows]value.Value
}

// readTile reads some rows. If they have no time of their own, they keep those in the tile.
func (w *operator) readTile(run rows.Run) {
	in, t, n := w.input, &w.tile, run.Len()
	t.run = run
	clear(t.faults[:n])
	if in.missing != nil {
		for i := range n {
			t.faults[i] = in.missing
		}
		return
	}
	if w.config.Time != "" {
		fields, stride := run.Column(in.timeColumn)
		for i := range t.times[:n] {
			when := &fields[i*stride]
			if when.Kind() != value.Time {
				t.parsed[i], t.faults[i] = w.parseTime(*when)
				when = &t.parsed[i]
			}
			t.times[i] = when.UnixNano()
		}
	}
	if w.answers != nil {
		w.answers.ReadTile(run, t.parsed[:], t.faults[:])
	}
}

func (w *operator) parseTime(field value.Value) (value.Value, error) {
	when, err := w.input.times.TimeOn(w.progress.Trail(), field)
	if err != nil {
		return value.Value{}, fmt.Errorf("%s: %w", w.config.Time, err)
	}
	return when, nil
}

// read fills r in from a row of the tile, and reuses r's memory. An error makes the record a reject.
func (w *operator) read(r *engine.Record, i int) error {
	t := &w.tile
	if t.faults[i] != nil {
		return t.faults[i]
	}
	r.Order, r.KeyLen, r.Time, r.Row = r.Order[:0], 0, t.times[i], i
	row := t.run.Row(i)
	// Aggregates have read the keys already.
	if key := w.input.keys; key != nil && w.answers == nil {
		r.Order, r.Label = key.AppendKey(r.Order, row), key.AppendLabel(r.Label[:0], row)
		r.KeyLen = len(r.Order)
	}
	return w.contents.Read(r, row)
}
