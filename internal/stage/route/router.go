// Package route decides which output gets which records: by key, by number, to
// all, or to the next with room. It also puts merged inputs back in order.
package route

import (
	"fmt"

	"github.com/cespare/xxhash/v2"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stream"
)

// All is the Router that gives every output every record.
type All struct{}

// Header implements stream.Router.
func (All) Header(*frame.Header) error { return nil }

// Route implements stream.Router.
func (All) Route(b *frame.Batch, parts []frame.Records) error {
	for i := range parts {
		parts[i] = b.Records
	}
	return nil
}

// byField is the Router that picks each record's output from one of its fields.
type byField struct {
	stage stream.RowStage
	name  string
	// pick is the Deriver that names a row's output. It must be safe to call on several cores at once.
	pick rows.Deriver
	rows *rows.Reader
}

// ByKey returns the Router that sends equal values to the same output, on every host and in every release.
func ByKey(s stream.RowStage, field string, outputs int) stream.Router {
	return &byField{stage: s, name: field, pick: func(dst []byte, row rows.Row) ([]byte, error) {
		v := row.Field(0)
		key := v.Bytes()
		if v.Kind() != value.String {
			// The room behind dst serves as scratch memory.
			key = v.AppendKeyText(dst[len(dst):])
		}
		return rows.AppendPart(dst, int(xxhash.Sum64(key)%uint64(outputs))), nil
	}}
}

// Direct returns the Router that reads the output's number, from 0, in a field.
func Direct(s stream.RowStage, field string, outputs int) stream.Router {
	return &byField{stage: s, name: field, pick: func(dst []byte, row rows.Row) ([]byte, error) {
		v := row.Field(0)
		n, ok := v.Number()
		if !ok || !value.Equal(n, value.OfInt(n.Int())) || n.Int() < 0 || n.Int() >= int64(outputs) {
			return nil, fmt.Errorf("%s: %.80s is not the number of an output, 0 to %d", field, v.AppendJSON(nil), outputs-1)
		}
		return rows.AppendPart(dst, int(n.Int())), nil
	}}
}

func (r *byField) Header(h *frame.Header) error {
	if len(h.Format) == 0 {
		return nil
	}
	f, err := r.stage.Format(h)
	if err != nil {
		return err
	}
	r.rows, err = rows.NewReader(f, r.name)
	r.rows.Derive(func() (rows.Deriver, error) { return r.pick, nil })
	return stream.Usage(err)
}

func (r *byField) Route(b *frame.Batch, parts []frame.Records) error {
	return r.rows.Part(b, parts, r.stage.RejectRow)
}
