package sink

import (
	"shellstreaming/internal/frame"
	"shellstreaming/internal/record/encode"
	"shellstreaming/internal/record/rows"
)

// renderer writes records in one form, on one goroutine.
type renderer struct {
	encoder *encode.Encoder
	columns []string // the columns that the encoder was last given
	// single is the column to write if only one field is written, as plain text. Otherwise it is -1.
	single int
}

func (s *sink) newRenderer() (r *renderer, err error) {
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
	r = &renderer{encoder: encode.New(o), single: -1}
	s.renderers = append(s.renderers, r)
	if err = r.encoder.SetFormat(s.format); err == nil && c.To == Text && len(c.Fields) == 1 {
		r.single, _, err = s.rows.Want(c.Fields[0])
	}
	return r, err
}

// newDeriver returns a function with which one more core can render rows for the only target.
func (s *sink) newDeriver() (rows.Deriver, error) {
	r, err := s.newRenderer()
	return func(dst []byte, row rows.Row) ([]byte, error) {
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
	if r.single < 0 {
		return r.encoder.Append(dst, row.Record(), row.Context())
	}
	return append(row.Field(r.single).AppendText(dst), '\n'), nil
}

// render writes a batch to the only target.
func (s *sink) render(b *frame.Batch) error {
	s.chooseColumns(b)
	if err := s.prepare(s.only); err != nil {
		return err
	}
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
