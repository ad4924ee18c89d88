package sink

import (
	"shellstreaming/internal/frame"
	"shellstreaming/internal/record/encode"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
)

// renderer writes records in one form, on one goroutine.
type renderer struct {
	encoder *encode.Encoder
	columns []string // the columns that the encoder was last given
	// chosen has the column of each of Config.Fields, and values has their values in one row.
	chosen []int
	values []value.Value
	// bare says that only one field is written, as plain text.
	bare bool
}

func (s *sink) newRenderer() (*renderer, error) {
	c := &s.Config
	o := encode.Options{To: encode.Tabs, Fields: c.Fields, Window: c.To != Text && c.Fields == nil}
	switch c.To {
	case JSON:
		o.To = encode.JSON
	case CSV:
		o.To, o.Guard, o.Unguarded = encode.CSV, !c.KeepFormulas, true
	case TSV:
		o.To = encode.TSV
	}
	r := &renderer{encoder: encode.New(o), bare: c.To == Text && len(c.Fields) == 1}
	s.renderers = append(s.renderers, r)
	if err := r.encoder.SetFormat(s.format); err != nil || s.grid != nil {
		return r, err
	}
	for _, name := range c.Fields {
		column, _, err := s.rows.Want(name)
		if err != nil {
			return r, err
		}
		r.chosen = append(r.chosen, column)
	}
	r.values = make([]value.Value, len(r.chosen))
	return r, nil
}

// newDeriver returns a function with which one more core can render rows for the only target.
func (s *sink) newDeriver() (rows.Deriver, error) {
	r, err := s.newRenderer()
	return func(dst []byte, row rows.Row) ([]byte, error) {
		if s.wellFormed {
			return r.encoder.AppendWellFormed(dst, row.Record()), nil
		}
		if s.readsOwn {
			return r.encoder.AppendOwn(dst, row.Record(), row.Fields(), row.Context())
		}
		r.use(s.only.columns)
		return r.append(dst, row)
	}, err
}

// use gives the encoder a table's columns if they have changed. Most targets share one slice, so it compares addresses.
func (r *renderer) use(columns []string) {
	if len(columns) != len(r.columns) || len(columns) > 0 && &columns[0] != &r.columns[0] {
		r.columns = columns
		r.encoder.SetColumns(columns)
	}
}

func (r *renderer) append(dst []byte, row rows.Row) ([]byte, error) {
	switch {
	case r.chosen == nil:
		return r.encoder.Append(dst, row.Record(), row.Context())
	case r.bare:
		return append(row.Field(r.chosen[0]).AppendText(dst), '\n'), nil
	}
	for i, column := range r.chosen {
		r.values[i] = *row.Field(column)
	}
	return r.encoder.AppendChosen(dst, r.values, row.Context())
}

// render writes a batch to the only target.
func (s *sink) render(b *frame.Batch) error {
	s.chooseColumns(b)
	if err := s.prepare(s.only); err != nil {
		return err
	}
	fitness := s.renderers[0].encoder.FitnessOf(b.Records, new(rows.ContextOf(&b.Meta)))
	if fitness == encode.Finished {
		return s.put(s.only, b.Records.Data)
	}
	s.wellFormed = fitness == encode.WellFormed
	return s.rows.Runs(b, s.reject, func(run rows.Run) error { return s.put(s.only, run.Text()) })
}

// distribute writes each record of a batch to the file that its fields name.
func (s *sink) distribute(b *frame.Batch) error {
	s.chooseColumns(b)
	return s.rows.Each(b, s.reject, func(row rows.Row) error {
		t, fault, err := s.targetOf(row)
		var text []byte
		if t != nil {
			text, fault = s.textOf(row, t)
		}
		switch {
		case err != nil:
			return err
		case fault != nil:
			return row.Reject(fault)
		}
		return s.put(t, text)
	})
}

// textOf returns a row as it is written to t. The text lasts until the next call. An error makes the row a reject.
func (s *sink) textOf(row rows.Row, t *target) (_ []byte, fault error) {
	if s.asIs() {
		return row.Record(), nil
	}
	r := s.renderers[0]
	r.use(t.columns)
	s.text, fault = r.append(s.text[:0], row)
	return s.text, fault
}
