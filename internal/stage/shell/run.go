package shell

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"time"

	"shellstreaming/internal/sys/backoff"
	"shellstreaming/internal/sys/posix"
)

// brokenAfter is how many failures in a row mean that the command is to blame, and not its records.
const brokenAfter = 100

// runner is a job that starts the command anew for each task.
type runner struct {
	*job
	bell chan struct{}
	// spares are processes that wait for their input. They were started in this generation.
	spares     []*Feeder
	generation int64
	// streak counts the failures in a row within one task.
	streak int
}

// newRunner returns the worker for a job.
func newRunner(j *job) (Worker, error) { return &runner{job: j, bell: make(chan struct{}, 1)}, nil }

func (r *runner) Ring() {
	select {
	case r.bell <- struct{}{}:
	default:
	}
}

func (r *runner) Run() error {
	defer r.dropSpares()
	var t *task
	var took time.Duration
	for {
		var over bool
		t, over = r.Next(t, took)
		switch {
		case t != nil:
			took = r.do(t)
		case over:
			return nil
		default:
			r.startSpares()
			<-r.bell
		}
	}
}

// do answers t, and returns how long that took if it says something of the command's pace.
func (r *runner) do(t *task) time.Duration {
	start := time.Now()
	r.sender.restart()
	t.err = r.prepare(t)
	if t.err != nil || t.sent.count == 0 {
		return 0
	}
	r.streak = 0
	t.err = r.answerRange(t, 0, t.sent.count)
	if errors.Is(t.err, errInterrupted) {
		t.err, t.skipped = nil, true
	}
	if t.skipped || len(t.answers) != 1 {
		return 0
	}
	return time.Since(start)
}

// answerRange adds the answers for some of t's records, and runs halves of them to find those that fail.
func (r *runner) answerRange(t *task, from, to int) error {
	alone := t.whole || to-from == 1
	retries := 0
	if alone || to-from == t.sent.count {
		retries = r.Retries
	}
	a := &answer{from: from, to: to}
	err := r.try(t, a, retries)
	switch {
	case err == nil:
		r.streak = 0
	case !errors.As(err, &a.failure):
		return err
	case r.Mode == PerRecord:
	case a.failure.status == posix.NotFound && !alone, a.failure.status == posix.NotFound && !r.stage.SavesRejects():
		return a.failure.fatal("", "")
	case !r.stage.SavesRejects():
		return a.failure.fatal(t.where(), cureFailure(a.failure))
	case !alone:
		middle := (from + to) / 2
		if err := r.answerRange(t, from, middle); err != nil || r.streak >= brokenAfter {
			return err // the emitter, which counts across tasks, stops the stage at that streak
		}
		return r.answerRange(t, middle, to)
	default:
		r.streak++
	}
	t.answers = append(t.answers, a)
	return nil
}

func cureFailure(f *failure) string {
	if f.status == statusNoMatch {
		return "; --rejects FILE saves the records that cause this and goes on, and --ok 0,1 takes it for success"
	}
	return "; --rejects FILE saves the records that cause this, and goes on"
}

// where says where a task's records came from.
func (t *task) where() string {
	c := t.in.chunks[0]
	meta := *c.meta
	if meta.Exact && t.in.count > 1 {
		meta.Line, meta.Exact = meta.Line+uint64(c.line), false
	}
	return meta.Where(c.line)
}

// try runs the command until it succeeds, or has no retries left.
func (r *runner) try(t *task, a *answer, retries int) error {
	signalled := false
	for tries := 0; ; {
		// A task that has been taken gets its first run, or a later one might get ahead of it.
		if first := tries == 0 && a.to-a.from == t.sent.count; !first && r.Interrupted() {
			return errInterrupted
		}
		err := r.once(t, a)
		var f *failure
		if !errors.As(err, &f) {
			return err
		}
		a.out.release()
		// Ctrl-C reaches a child in the moment before it has a process group of its own.
		if !signalled && (f.signal == syscall.SIGINT || f.signal == syscall.SIGTERM) && r.stopping() {
			signalled = true
			continue
		}
		tries++
		if tries > retries {
			return f
		}
		r.backOff(f, tries)
	}
}

// stopping reports whether the stage has had a signal, or gets one in a moment.
func (r *runner) stopping() bool {
	select {
	case <-r.Stop:
		return true
	case <-time.After(50 * time.Millisecond):
		return false
	}
}

// backOff waits before the nth retry: about 0.1 s at first, and twice as long each time, up to 10 s.
func (j *job) backOff(f *failure, n int) {
	p := j.pool
	p.Retried.Add(1)
	pauses := backoff.Pauses{First: 100 * time.Millisecond, Longest: 10 * time.Second, Jitter: 0.25}
	wait := pauses.Nth(n)
	p.stage.Debug(fmt.Sprintf("%v; retry %d of %d in %v", f, n, p.Retries, wait.Round(time.Millisecond)))
	select {
	case <-time.After(wait):
	case <-p.interruption():
	case <-p.ctx.Done():
	}
}

// once runs the command on the records of a.
func (r *runner) once(t *task, a *answer) error {
	input := t.sent.slice(a.from, a.to)
	run := Run{Window: t.meta.Window}
	if r.Mode == PerRecord {
		run.Number = r.Number(t)
	}
	if r.Mode == PerRecord && r.Command.takesArguments() {
		run.Words = strings.Split(string(input[0].recs.Data), "\x00")
		input = []chunk{textChunk(append([]byte(strings.Join(run.Words, r.Send.Sep)), r.sender.end...))}
	}
	if row := r.sender.headerRow(); row != nil {
		input = append([]chunk{textChunk(row)}, input...)
	}
	defer r.Host.RemoveFiles(r.slot)
	if r.Command.ReadsFile() {
		if err := r.writeFile(input); err != nil {
			return err
		}
	}
	p, err := r.start(run)
	if err != nil {
		return err
	}
	p.Enqueue(input...)
	defer Limit(p, r.Timeout)()
	if err = r.exchange(p, &a.out); err != nil {
		p.Discard()
	} else if err = p.Wait(); err == nil && r.Command.WritesFile() {
		err = r.readFile(&a.out)
	}
	return cmp.Or(err, r.collector.finish(&a.out))
}

// exchange writes the input and reads the output, both at once.
func (r *runner) exchange(p *Feeder, out *pile) error {
	var pause time.Duration
	for ev, first := (Events{Input: true}), true; ; ev = p.Poll(Tick) {
		got, written := 0, p.Written
		if ev.Input {
			if err := p.Flush(); err != nil {
				return err
			}
		}
		if !p.Sending() {
			p.CloseInput()
		}
		if first {
			first = false
			r.startSpares()
		}
		if ev.Output {
			got = p.Receive(r.collector.room())
			if err := r.collector.filled(got, out); err != nil {
				return err
			}
		}
		if ev.Quiet {
			// Whatever holds the pipes after the exit has left the process group, or will never read.
			if exited, err := p.Exited(); err != nil || exited && (p.TimedOut() || !p.OutputOpen()) {
				return err
			}
		}
		if !p.InputOpen() && !p.OutputOpen() {
			return nil
		}
		pause = p.Doze(pause, max(got, p.Written-written))
	}
}

func (r *runner) writeFile(chunks []chunk) error {
	f, err := r.Host.CreateInput(r.slot, 0o666)
	if err != nil {
		return TempFileError(err)
	}
	defer f.Close()
	var scratch []byte
	for _, c := range chunks {
		recs, err := c.load(&scratch)
		if err != nil {
			return err
		}
		if _, err := f.Write(recs.Data); err != nil {
			return TempFileError(err)
		}
	}
	return TempFileError(f.Close())
}

func (r *runner) readFile(to *pile) error {
	f, err := r.Host.OpenOutput(r.slot)
	if err != nil {
		return err
	}
	defer f.Close()
	for {
		n, readErr := f.Read(r.collector.room())
		if err := r.collector.filled(n, to); err != nil || errors.Is(readErr, io.EOF) {
			return err
		} else if readErr != nil {
			return readErr
		}
	}
}

// start returns a spare, or else a new process.
func (r *runner) start(run Run) (*Feeder, error) {
	r.checkSpares()
	if len(r.spares) == 0 {
		if r.Spares > 0 {
			run.Window = nil // so that no run depends on whether it was a spare
		}
		return r.Start(run)
	}
	p := r.spares[0]
	r.spares = r.spares[1:]
	return p, nil
}

// startSpares starts this job's share of the spares. An error will come again when a process is needed.
func (r *runner) startSpares() {
	r.checkSpares()
	for len(r.spares) < (r.Spares+r.MaxJobs-r.slot)/r.MaxJobs {
		spare, err := r.Start(Run{})
		if err != nil {
			return
		}
		r.spares = append(r.spares, spare)
	}
}

func (r *runner) checkSpares() {
	if now := r.Generation(); now != r.generation {
		r.generation = now
		r.dropSpares()
	}
}

func (r *runner) dropSpares() {
	for _, p := range r.spares {
		p.Discard()
	}
	r.spares = nil
}
