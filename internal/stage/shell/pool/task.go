package pool

import (
	"slices"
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
	// loaded counts the chunks read. chunk is the last of them, and rest is its records that are yet to come.
	chunk   pile.Chunk
	loaded  int
	rest    frame.Records
	scratch []byte
	// The record in hand starts at line of its batch, and is lines long.
	line, lines int
	// passed counts the records so far, and refused counts those of them that were not sent.
	passed, refused int
}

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

// finish rejects the refused records that the cursor has not reached.
func (c *cursor) finish() error {
	for c.refused < len(c.task.refused) {
		if _, _, err := c.step(); err != nil {
			return err
		}
	}
	return nil
}

func (c *cursor) reject(rec []byte, reason string, f *stream.CommandFailure) error {
	return c.stage.Reject(stream.Reject{Reason: reason, Where: c.chunk.Meta.Where(c.line), Record: c.task.Formats.In.Trim(rec), Command: f})
}

// entry is an item of the input that no job has taken: a header, a mark, or what is left of a batch.
type entry struct {
	Formats *protocol.Formats
	mark    *stream.Mark
	// Meta is nil unless the entry is a batch.
	Meta *frame.Meta
	In   pile.Pile
	// Whole says that the batch goes to the command in one piece, as a window does. open says that more parts are coming,
	// and begun that a job has taken some of its records.
	Whole, open, begun bool
	// tied says that the records are the lines of an earlier command's uncut answer.
	tied bool
	// lines counts the lines of the parts that have come so far.
	lines int
}

// Task is an entry that has its place in the order of the output. A batch gives one task for each handful.
type Task struct {
	entry
	// closes says that this is the last task of its batch.
	closes bool

	// Sent has the text to send for each record of In, except for those in refused. Answers refer to its numbering.
	Sent    pile.Pile
	refused []refusal
	// endsOpen is what lacksNewline has said. hollow says that the records of In and Sent have been freed.
	endsOpen, hollow bool
	Answers          []*Answer
	// Err stops the stage, once the task's answers are out.
	Err  error
	done bool
	// Skipped says that a signal has kept the task from being run.
	Skipped bool
	// AlreadyDone says that the task was not run because the job log shows its record as done.
	AlreadyDone bool
	// LogLine is the task's line of the job log, if that must wait until the answer has reached the sink.
	LogLine []byte
	taken   time.Time
	// Tries counts the runs that have failed on hosts which then passed the task on.
	Tries int
	// losses counts the hosts that were lost while they had the task.
	losses int
	// before counts the records of all earlier tasks.
	before uint64
}

// refusal is why record index of a task could not be sent.
type refusal struct {
	index int
	why   error
}

// Answer is the result for the sent records From to To-1: output, or a failure that makes them rejects.
type Answer struct {
	From, To int
	Out      pile.Pile
	Failure  *child.Failure
	// PerRecord says that Out has one record for each record sent, which is its answer. Otherwise Out is plain text.
	PerRecord bool
	// HeaderRow is the first line of a daemon's output, if that output is a table.
	HeaderRow []byte
	Effort
}

// weight returns the bytes that a finished task holds.
func (t *Task) weight() int {
	if t.hollow {
		return t.answerSize() + len(t.LogLine)
	}
	return t.In.Size + t.answerSize()
}

func (t *Task) answerSize() (n int) {
	for _, a := range t.Answers {
		n += a.Out.Size
	}
	return n
}

// hasRejects reports whether a record of the task could not be sent, or made the command fail.
func (t *Task) hasRejects() bool {
	return len(t.refused) > 0 || slices.ContainsFunc(t.Answers, func(a *Answer) bool { return a.Failure != nil })
}

// dropInput frees the records of a task that is done, unless they may yet become rejects, go into the backlog or run again.
func (t *Task) dropInput() {
	failed := slices.ContainsFunc(t.Answers, func(a *Answer) bool { return a.Failure != nil })
	if failed || t.Err != nil || t.Skipped || len(t.refused) > 0 {
		return
	}
	t.hollow = true
	t.In.Hollow()
	t.Sent.Hollow()
}

func (t *Task) release() {
	t.In.Release()
	t.forget()
}

// forget drops all that a job has made of the task.
func (t *Task) forget() {
	t.Sent.Release()
	for _, a := range t.Answers {
		a.Out.Release()
	}
	t.refused, t.Answers, t.Err, t.LogLine = nil, nil, nil, nil
}

// lacksNewline reports whether the last line to be sent lacks its newline, as that of a file may.
func (t *Task) lacksNewline() bool {
	if t.Sent.Count == 0 {
		return false
	}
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
