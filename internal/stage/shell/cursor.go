package shell

import (
	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
)

// cursor walks a task's input, to find the records that answers belong to. On its way it rejects those that were not sent.
type cursor struct {
	stage PoolStage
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
		c.rest, err = c.chunk.load(&c.scratch)
		if err != nil {
			return nil, false, err
		}
	}
	var head frame.Records
	head, c.rest = c.rest.Cut(1)
	c.line, c.lines, c.passed = c.line+c.lines, c.chunk.linesIn(head), c.passed+1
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
	return c.stage.Reject(stream.Reject{Reason: reason, Where: c.chunk.meta.Where(c.line), Record: c.task.formats.in.Trim(rec), Command: f})
}
