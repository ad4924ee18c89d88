// Package dryrun is the pool's worker that runs nothing. It answers each record with a line of shell that would run its
// command.
package dryrun

import (
	"errors"
	"strings"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stage/shell/pile"
	"shellstreaming/internal/stage/shell/pool"
	"shellstreaming/internal/stage/shell/protocol"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/chans"
)

// Options returns o without all that describes the command's output, since the answers are lines of shell.
func Options(o protocol.Options) protocol.Options {
	o.Output, o.OutputNamed, o.Encoding, o.Keep = record.Lines(), true, "", nil
	return o
}

// Host is the host of a dry run, which is never asked to start anything.
type Host struct{ child.Host }

// Finish does nothing.
func (Host) Finish() {}

// Close does nothing.
func (Host) Close() {}

// worker is the Worker of one job.
type worker struct {
	*pool.Job
	bell chan struct{}
}

// New returns the worker for a job.
func New(j *pool.Job) (pool.Worker, error) {
	return &worker{Job: j, bell: make(chan struct{}, 1)}, nil
}

func (w *worker) Ring() { chans.Notify(w.bell) }

func (w *worker) Run() error {
	var t *pool.Task
	for {
		var over bool
		t, over = w.Next(t, 0)
		switch {
		case t != nil:
			t.Err = w.answer(t)
		case over:
			return nil
		default:
			<-w.bell
		}
	}
}

func (w *worker) answer(t *pool.Task) error {
	w.Sender.Restart()
	if err := w.Prepare(t); err != nil || t.Sent.Count == 0 {
		return err
	}
	if err := w.SkipIfDone(t); err != nil || t.AlreadyDone {
		return err
	}
	var scratch []byte
	sent, err := t.Sent.Chunks[0].Load(&scratch)
	if err != nil {
		return err
	}
	r := run{Command: w.Command, input: string(sent.Data), number: w.Number(t), sep: w.Send.Sep, window: t.Meta.Window}
	if w.Command.TakesArguments() {
		r.words = strings.Split(r.input, "\x00")
		r.input = strings.Join(r.words, w.Send.Sep) + string(w.Sender.End)
	}
	r.input = string(w.Sender.HeaderRow()) + r.input
	a := &pool.Answer{To: 1}
	a.Out.Add(pile.Text([]byte(r.line() + "\n")))
	t.Answers = []*pool.Answer{a}
	return nil
}

// Guard returns the Sink that keeps earlier tools from taking the records for done, and passes the input on to next.
func Guard(next stream.Sink) stream.Sink { return guard{next} }

type guard struct{ stream.Sink }

func (g guard) Header(h *frame.Header) error {
	if h.Replay != "" {
		return stream.Usage(errors.New("--state or a queue would take the records of a --dry-run for done; try the command on a plain ss-source"))
	}
	return g.Sink.Header(h)
}

func (g guard) Mark(m *stream.Mark) error {
	m.Declined = m.Declined || m.Checkpoint
	return g.Sink.Mark(m)
}
