package shell

import (
	"bytes"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/encode"
	"shellstreaming/internal/record/rows"
)

// prefixer puts fields of a record before those of its answer.
type prefixer struct {
	*Protocol
	// in is the format that rows reads. values are the kept fields of the last record read, whose batch has meta.
	in      *record.Format
	rows    *rows.Reader
	values  []record.Value
	meta    *frame.Meta
	context record.Context
	// out is the format that encoder reads.
	out     *record.Format
	typed   typeCache
	encoder *encode.Encoder
	text    []byte
	warned  bool
}

// read takes the fields from a record of the input.
func (k *prefixer) read(f *record.Format, rec []byte, meta *frame.Meta) (err error) {
	if k.in != f {
		k.rows, err = rows.NewReader(f, k.Keep...)
		if err != nil {
			return err
		}
		k.in = f
	}
	if k.meta != meta {
		k.meta, k.context = meta, rows.ContextOf(meta)
	}
	k.values, err = k.rows.One(rec, &k.context)
	return err
}

// join returns the records of an answer as JSON objects that start with those fields.
func (k *prefixer) join(recs frame.Records, f *record.Format, reject func([]byte, error) error) (frame.Records, error) {
	if k.encoder == nil {
		k.encoder = encode.New(encode.Options{To: encode.JSON})
	}
	typed, err := k.Typed(&k.typed, f)
	if err == nil && typed != k.out {
		k.out, err = typed, k.encoder.SetFormat(typed)
	}
	if err != nil {
		return frame.Records{}, err
	}
	k.text = k.text[:0]
	for _, rec := range recs.All() {
		k.text, err = k.encoder.AppendKept(k.text, k.Keep, k.values, rec)
		if err != nil {
			if err := reject(f.Trim(rec), err); err != nil {
				return frame.Records{}, err
			}
		}
	}
	if len(k.text) > 0 && k.encoder.Replaced() > 0 && !k.warned {
		k.warned = true
		k.stage.Warn("text that is not UTF-8 became U+FFFD under --keep; name its encoding with --encoding")
	}
	return frame.Lines(k.text), nil
}

// alone returns the record for a blank answer in format f: the kept fields, and a null for each of the answer's.
func (k *prefixer) alone(f *record.Format) frame.Records {
	k.text = encode.AppendKeptAlone(k.text[:0], k.Keep, k.values, f)
	return frame.Lines(k.text)
}

// isBlank reports whether an answer in format f has a line, and no value in it. Printing nothing is how a filter drops a record.
func isBlank(answer []chunk, f *record.Format) bool {
	if len(answer) != 1 || len(answer[0].recs.Data) == 0 {
		return false
	}
	empty := " \t\r\n" + string(f.End())
	if f.IsTable() {
		empty += `,"` + f.Spec().Sep
	}
	return len(bytes.Trim(answer[0].recs.Data, empty)) == 0
}
