// Package route decides which output gets which records: by key, by number, to
// all, or to the next with room. It also puts merged inputs back in order.
package route

import (
	"fmt"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record/keys"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stream"
)

// All is the Router that gives every output every record.
type All struct{}

// Header implements stream.Router.
func (All) Header(*frame.Header) error { return nil }

// Route implements stream.Router.
func (All) Route(b *frame.Batch, parts []frame.Selection) error {
	for i := range parts {
		parts[i].AddAll(&b.Records)
	}
	return nil
}

// byFields is the Router that picks each record's output from its fields.
type byFields struct {
	stage stream.RowStage
	// bind asks a new reader for columns, and gives it the Chooser that picks a row's output.
	bind func() error
	rows *rows.Reader
	keys *keys.Binding // is nil for Direct
}

// ByKey returns the Router that sends equal keys to the same output, on every host and in every release.
func ByKey(s stream.RowStage, list *keys.List, outputs int) stream.Router {
	r := &byFields{stage: s}
	r.bind = func() (err error) {
		r.keys, err = list.Bind(r.rows)
		r.rows.Choose(func() (rows.Chooser, error) {
			hash := r.keys.NewHasher()
			return func(run rows.Run, parts []frame.Selection) (int, error) {
				for i := range run.Len() {
					run.Select(i, i+1, &parts[hash.Sum(run.Row(i))%uint64(outputs)])
				}
				return 0, nil
			}, nil
		})
		return err
	}
	return r
}

// Direct returns the Router that reads the output's number, from 0, in a field.
func Direct(s stream.RowStage, field string, outputs int) stream.Router {
	pick := func(run rows.Run, parts []frame.Selection) (int, error) {
		for i := range run.Len() {
			v := run.Row(i).Field(0)
			n, ok := v.Number()
			if !ok || !value.Equal(n, value.OfInt(n.Int())) || n.Int() < 0 || n.Int() >= int64(outputs) {
				return i, fmt.Errorf("%s: %.80s is not the number of an output, 0 to %d", field, v.AppendJSON(nil), outputs-1)
			}
			run.Select(i, i+1, &parts[n.Int()])
		}
		return 0, nil
	}
	r := &byFields{stage: s}
	r.bind = func() error {
		_, _, err := r.rows.Want(field)
		r.rows.Choose(func() (rows.Chooser, error) { return pick, nil })
		return err
	}
	return r
}

func (r *byFields) Header(h *frame.Header) error {
	if len(h.Format) == 0 {
		return nil
	}
	f, err := r.stage.Format(h)
	if err != nil {
		return err
	}
	r.rows, _ = rows.NewReader(f) // only a name can be refused
	return stream.Usage(r.bind())
}

func (r *byFields) Route(b *frame.Batch, parts []frame.Selection) error {
	if err := r.keys.Check(b); err != nil {
		return stream.Usage(err)
	}
	return r.rows.Part(b, parts, r.stage.RejectRow)
}
