package pool

import (
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stage/shell/pile"
	"shellstreaming/internal/stage/shell/protocol"
	"shellstreaming/internal/stream"
)

// cursor walks a task's input, to find the records that answers belong to. On its way it rejects those that were not sent.
type cursor struct {
	stage Stage
	task  *Task
	// chunk is number loaded-1 of the input, and rest is what is left of it.
	chunk   pile.Chunk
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
		c.chunk = c.task.In.Chunks[c.loaded]
		c.loaded, c.line, c.lines = c.loaded+1, c.chunk.Line, 0
		c.rest, err = c.chunk.Load(&c.scratch)
		if err != nil {
			return nil, false, err
		}
	}
	var head frame.Records
	head, c.rest = c.rest.Cut(1)
	c.line, c.lines, c.passed = c.line+c.lines, c.chunk.LinesIn(head), c.passed+1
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
	return c.stage.Reject(stream.Reject{Reason: reason, Where: c.chunk.Meta.Where(c.line), Record: c.task.Formats.In.Trim(rec), Command: f})
}

// entry is something of the input that no job has taken: a header, a mark, or what is left of a batch.
type entry struct {
	Formats *protocol.Formats
	mark    *stream.Mark
	// Meta is nil unless it is a batch.
	Meta *frame.Meta
	In   pile.Pile
	// Whole says that it goes to the command in one piece, as a window does; open, that
	// more parts are coming; begun, that a piece has been taken.
	Whole, open, begun bool
	// tied says that its records are the lines of an earlier command's uncut answer.
	tied  bool
	lines int
}

// Task is an entry's place in the order of the output. For a batch it is one handful.
type Task struct {
	entry
	// closes says that the batch ends with it.
	closes bool

	// Sent has a record for each of in, but for those refused. Answers count by it.
	Sent    pile.Pile
	refused []refusal
	Answers []*Answer
	// Err stops the stage once the answers before it are out.
	Err  error
	done bool
	// Skipped says that a signal has kept it from being run.
	Skipped bool
	// taken is when a job took it.
	taken time.Time
	// before counts the records of this run that came before it.
	before uint64
}

// refusal is why record index of a task could not be sent.
type refusal struct {
	index int
	why   error
}

// Answer is what came of the sent records from to to-1: output, or a failure that makes them rejects.
type Answer struct {
	From, To int
	Out      pile.Pile
	Failure  *child.Failure
	// PerRecord says that out has a record for each one sent, which is its answer. Else it is just text.
	PerRecord bool
	// HeaderRow is how the daemon's output began, if it is a table.
	HeaderRow []byte
}

// weight is the room that a finished task takes.
func (t *Task) weight() int {
	n := t.In.Size
	for _, a := range t.Answers {
		n += a.Out.Size
	}
	return n
}

func (t *Task) release() {
	t.In.Release()
	t.Sent.Release()
	for _, a := range t.Answers {
		a.Out.Release()
	}
}

// endsOpen reports whether the task's last line lacks its newline, as that of a file may.
func (t *Task) endsOpen() bool {
	last := t.Sent.Chunks[len(t.Sent.Chunks)-1].Recs
	return last.Lens == nil && len(last.Data) > 0 && last.Data[len(last.Data)-1] != '\n' &&
		string(t.Formats.In.End()) == "\n" && t.In.Size == t.Sent.Size
}

// Where says where a task's records came from.
func (t *Task) Where() string {
	c := t.In.Chunks[0]
	meta := *c.Meta
	if meta.Exact && t.In.Count > 1 {
		meta.Line, meta.Exact = meta.Line+uint64(c.Line), false
	}
	return meta.Where(c.Line)
}
