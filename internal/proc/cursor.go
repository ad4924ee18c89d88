package proc

import (
	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/stream"
)

// cursor walks a task's input, to find the records that answers belong to. On its way it rejects those that were not sent.
type cursor struct {
	stage *stream.Stage
	task  *task
	// chunk is number loaded-1 of the input, and rest is what is left of it.
	chunk   chunk
	loaded  int
	rest    frame.Records
	scratch []byte
	// line is that of the record in hand, which has so many lines.
	line, lines int
	// passed counts the records so far; refused, those of them that were not sent.
	passed, refused int
}

// step returns the next record, and whether it was sent.
func (c *cursor) step() (rec []byte, sent bool, err error) {
	if c.rest.Count == 0 {
		c.chunk = c.task.in.chunks[c.loaded]
		c.loaded, c.line, c.lines = c.loaded+1, c.chunk.line, 0
		if c.rest, err = c.chunk.load(&c.scratch); err != nil {
			return nil, false, err
		}
	}
	var head frame.Records
	head, c.rest = c.rest.Cut(1)
	c.line, c.lines, c.passed = c.line+c.lines, linesIn(head), c.passed+1
	if refused := c.task.refused[c.refused:]; len(refused) > 0 && refused[0].index == c.passed-1 {
		c.refused++
		return nil, false, c.reject(head.Data, refused[0].why.Error(), nil)
	}
	return head.Data, true, nil
}

// seek returns the record that was sent as number i. It only goes forward.
func (c *cursor) seek(i int) ([]byte, error) {
	for {
		if rec, sent, err := c.step(); err != nil || sent && c.passed-c.refused > i {
			return rec, err
		}
	}
}

// finish rejects the records that are left of those not sent.
func (c *cursor) finish() error {
	for c.refused < len(c.task.refused) {
		if _, _, err := c.step(); err != nil {
			return err
		}
	}
	return nil
}

// reject rejects the record in hand.
func (c *cursor) reject(rec []byte, reason string, f *stream.CommandFailure) error {
	return c.stage.Reject(stream.Reject{Reason: reason, Where: stream.Where(c.chunk.meta, c.line), Record: c.task.shape.in.Trim(rec), Command: f})
}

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
