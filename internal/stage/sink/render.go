package sink

import (
	"runtime"
	"sync"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
)

const (
	// pieceSize is the least of a batch that is worth a goroutine of its own.
	pieceSize = 96 << 10
	// textSize is how much a renderer writes before that is passed on: a short record can make a long row.
	textSize = 4 << 20
)

// renderer writes records in one form, on one goroutine.
type renderer struct {
	encoder *record.Encoder
	columns []string       // that encoder has
	single  *record.Fields // the one field that is written as text

	// The piece in hand: what is left of it, where that starts in its batch, and what has come of the rest.
	rest   frame.Records
	at     int
	text   []byte
	faults []fault
}

// fault is a record that could not be rendered.
type fault struct {
	rec       []byte
	at, after int // where it is in its batch, and how much text came before it
	reason    error
}

func newRenderer(c *Config, f *record.Format) (r *renderer, err error) {
	o := record.EncoderOptions{To: record.ToTabs, Fields: c.Fields, Window: c.To != Text && c.Fields == nil}
	switch c.To {
	case JSON:
		o.To = record.ToJSON
	case CSV:
		o.To, o.Guard, o.Unguarded = record.ToCSV, !c.KeepFormulas, true
	case TSV:
		o.To = record.ToTSV
	}
	r = &renderer{encoder: record.NewEncoder(o)}
	if err = r.encoder.SetFormat(f); err == nil && c.To == Text && len(c.Fields) == 1 {
		r.single, err = f.Fields(c.Fields...)
	}
	return r, err
}

// use sets the columns of a table. Most targets share one slice of them.
func (r *renderer) use(columns []string) {
	if len(columns) != len(r.columns) || len(columns) > 0 && &columns[0] != &r.columns[0] {
		r.columns = columns
		r.encoder.SetColumns(columns)
	}
}

func (r *renderer) append(dst, rec []byte, ctx *record.Context) ([]byte, error) {
	if r.single == nil {
		return r.encoder.Append(dst, rec, ctx)
	}
	values, err := r.single.Read(rec, ctx)
	if err != nil {
		return dst, err
	}
	return append(values[0].AppendText(dst), '\n'), nil
}

// run renders records from r.rest, until there are none or r.text is full.
func (r *renderer) run(ctx *record.Context) {
	text, used, count := r.text[:0], 0, 0
	r.faults = r.faults[:0]
	for _, rec := range r.rest.All() {
		var err error
		text, err = r.append(text, rec, ctx)
		if err != nil {
			r.faults = append(r.faults, fault{rec, r.at + used, len(text), err})
		}
		used, count = used+len(rec), count+1
		if len(text) >= textSize {
			break
		}
	}
	r.text, r.at = text, r.at+used
	r.rest.Data, r.rest.Count = r.rest.Data[used:], r.rest.Count-count
	if r.rest.Lens != nil {
		r.rest.Lens = r.rest.Lens[count:]
	}
}

// render writes a batch to the only target. A large one is rendered in pieces, on several cores.
func (s *sink) render(recs frame.Records, ctx *record.Context) error {
	s.settle(recs, ctx)
	if err := s.prepare(s.only); err != nil {
		return err
	}
	pieces := max(1, min(runtime.GOMAXPROCS(0), len(recs.Data)/pieceSize))
	for len(s.renderers) < pieces {
		r, err := newRenderer(&s.Config, s.format)
		if err != nil {
			return err
		}
		s.renderers = append(s.renderers, r)
	}
	var others sync.WaitGroup
	defer others.Wait()
	at := 0
	for i, r := range s.renderers[:pieces] {
		r.use(s.only.columns)
		r.rest, recs = recs.CutSize(len(recs.Data) / (pieces - i))
		r.at, at = at, at+len(r.rest.Data)
		if i > 0 {
			others.Go(func() { r.run(ctx) })
		}
	}
	s.renderers[0].run(ctx)
	for _, r := range s.renderers[:pieces] {
		for {
			if err := s.collect(r); err != nil {
				return err
			}
			if r.rest.Count == 0 {
				break
			}
			r.run(ctx)
		}
		others.Wait()
	}
	return nil
}

// collect passes on what r has made, text and rejects in their order.
func (s *sink) collect(r *renderer) error {
	from := 0
	upTo := func(to int) error {
		text := r.text[from:to]
		from = to
		if len(text) == 0 {
			return nil
		}
		return s.put(s.only, text)
	}
	for _, f := range r.faults {
		if err := upTo(f.after); err != nil {
			return err
		}
		if err := s.reject(f.rec, f.at, f.reason); err != nil {
			return err
		}
	}
	return upTo(len(r.text))
}
