package proc

import (
	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/stream"
)

// keeper puts fields of a record before those of its answer.
type keeper struct {
	names  []string
	format *record.Format // of the result

	in, out *record.Format
	fields  *record.Fields
	values  []record.Value
	meta    *frame.Meta
	context record.Context
	encoder *record.Encoder
	text    []byte
	warned  bool
}

// read takes the fields from a record of the input.
func (k *keeper) read(f *record.Format, rec []byte, meta *frame.Meta) (err error) {
	if k.in != f {
		if k.fields, err = f.Fields(k.names...); err != nil {
			return err
		}
		k.in = f
	}
	if k.meta != meta {
		k.meta, k.context = meta, stream.FieldContext(meta)
	}
	k.values, err = k.fields.Read(rec, &k.context)
	return err
}

// join returns the records of an answer as JSON objects that start with those fields.
func (k *keeper) join(recs frame.Records, f *record.Format, reject func([]byte, error) error) (frame.Records, error) {
	if k.encoder == nil {
		k.encoder = record.NewEncoder(record.EncoderOptions{To: record.ToJSON})
	}
	if !f.Equal(k.out) {
		if err := k.encoder.SetFormat(f); err != nil {
			return frame.Records{}, err
		}
		k.out = f
	}
	k.text = k.text[:0]
	for _, rec := range recs.All() {
		var err error
		if k.text, err = k.encoder.AppendKept(k.text, k.names, k.values, rec); err != nil {
			if err := reject(f.Trim(rec), err); err != nil {
				return frame.Records{}, err
			}
		}
	}
	return frame.Lines(k.text), nil
}
