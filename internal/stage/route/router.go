// Package route decides which output gets which records: by key, by number, to
// all, or to the next with room. It also puts merged inputs back in order.
package route

import (
	"fmt"

	"github.com/cespare/xxhash/v2"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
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

// ByField is the Router that picks each record's output from one of its fields.
type ByField struct {
	stage *stream.Stage
	name  string
	pick  func(v record.Value, outputs int) (int, error)

	format *record.Format
	fields *record.Fields
}

// ByKey returns the Router that sends equal values to the same output, on every host and in every release.
func ByKey(s *stream.Stage, field string) *ByField {
	var text []byte
	return &ByField{stage: s, name: field, pick: func(v record.Value, outputs int) (int, error) {
		key := v.Bytes()
		if v.Kind() != record.String {
			text = v.AppendKeyText(text[:0])
			key = text
		}
		return int(xxhash.Sum64(key) % uint64(outputs)), nil
	}}
}

// Direct returns the Router that reads the output's number, from 0, in a field.
func Direct(s *stream.Stage, field string) *ByField {
	return &ByField{stage: s, name: field, pick: func(v record.Value, outputs int) (int, error) {
		n, ok := v.Number()
		if !ok || !record.Equal(n, record.IntValue(n.Int())) || n.Int() < 0 || n.Int() >= int64(outputs) {
			return 0, fmt.Errorf("%s: %.80s is not the number of an output, 0 to %d", field, v.AppendJSON(nil), outputs-1)
		}
		return int(n.Int()), nil
	}}
}

// Header implements stream.Router.
func (r *ByField) Header(h *frame.Header) (err error) {
	if len(h.Format) == 0 {
		return nil
	}
	r.format, err = r.stage.Format(h)
	if err != nil {
		return err
	}
	r.fields, err = r.format.Fields(r.name)
	return stream.Usage(err)
}

// Route implements stream.Router.
func (r *ByField) Route(b *frame.Batch, parts []frame.Records) error {
	context := stream.FieldContext(&b.Meta)
	at, rejecter := 0, r.stage.Rejecter(b, r.format)
	for _, rec := range b.Records.All() {
		var i int
		values, err := r.fields.Read(rec, &context)
		if err == nil {
			i, err = r.pick(values[0], len(parts))
		}
		switch {
		case err != nil:
			if err := rejecter.Reject(at, rec, err); err != nil {
				return err
			}
		case b.Records.Lens == nil:
			// Lines stay lines, so there is no need to look into them again.
			parts[i].Data = append(parts[i].Data, rec...)
			parts[i].Count++
		default:
			parts[i].Append(rec)
		}
		at += len(rec)
	}
	return nil
}
