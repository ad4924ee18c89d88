package shell

import (
	"bytes"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/encode"
	"shellstreaming/internal/record/rows"
)

// keeper puts fields of a record before those of its answer.
type keeper struct {
	names  []string
	format *record.Format // of the result

	in, out  *record.Format
	rows     *rows.Reader
	values   []record.Value
	meta     *frame.Meta
	context  record.Context
	encoder  *encode.Encoder
	heritage *heritage
	text     []byte
	warned   bool
}

// read takes the fields from a record of the input.
func (k *keeper) read(f *record.Format, rec []byte, meta *frame.Meta) (err error) {
	if k.in != f {
		k.rows, err = rows.NewReader(f, k.names...)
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
func (k *keeper) join(recs frame.Records, f *record.Format, h *heritage, reject func([]byte, error) error) (frame.Records, error) {
	if k.encoder == nil {
		k.encoder = encode.New(encode.Options{To: encode.JSON})
	}
	if !f.Equal(k.out) || h != k.heritage {
		typed, err := f.WithHeritage(h.answer)
		if err == nil {
			err = k.encoder.SetFormat(typed)
		}
		if err != nil {
			return frame.Records{}, err
		}
		k.out, k.heritage = f, h
	}
	k.text = k.text[:0]
	for _, rec := range recs.All() {
		var err error
		k.text, err = k.encoder.AppendKept(k.text, k.names, k.values, rec)
		if err != nil {
			if err := reject(f.Trim(rec), err); err != nil {
				return frame.Records{}, err
			}
		}
	}
	return frame.Lines(k.text), nil
}

// alone returns the record for a blank answer in format f: the kept fields, and a null for each of the answer's.
func (k *keeper) alone(f *record.Format) frame.Records {
	k.text = encode.AppendKeptAlone(k.text[:0], k.names, k.values, f)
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
