// Package runner is the pool's worker for a command that is started anew for each handful, window or record.
package runner

import (
	"cmp"
	"errors"
	"io"
	"strings"
	"syscall"
	"time"

	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stage/shell/command"
	"shellstreaming/internal/stage/shell/pile"
	"shellstreaming/internal/stage/shell/pool"
	"shellstreaming/internal/stage/shell/protocol"
	"shellstreaming/internal/sys/chans"
	"shellstreaming/internal/sys/posix"
)

// runner is the Worker of one job.
type runner struct {
	*pool.Job
	bell chan struct{}
	// spares are processes that wait for their input. generation is the pool's generation when they were started.
	spares     []*pool.Feeder
	generation int64
	// streak counts the failures in a row within one task.
	streak int
}

// New returns the worker for a job.
func New(j *pool.Job) (pool.Worker, error) {
	return &runner{Job: j, bell: make(chan struct{}, 1)}, nil
}

func (r *runner) Ring() { chans.Notify(r.bell) }

func (r *runner) Run() error {
	defer r.dropSpares()
	var t *pool.Task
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

// do answers t. It returns how long that took, or 0 if the time says nothing of the command's pace.
func (r *runner) do(t *pool.Task) time.Duration {
	start := time.Now()
	r.Sender.Restart()
	t.Err = r.Prepare(t)
	if t.Err != nil || t.Sent.Count == 0 {
		return 0
	}
	t.Err = r.SkipIfDone(t)
	if t.Err != nil || t.AlreadyDone {
		return 0
	}
	r.streak = 0
	t.Err = r.answerRange(t, 0, t.Sent.Count)
	if errors.Is(t.Err, errInterrupted) {
		t.Err, t.Skipped = nil, true
	}
	if t.Skipped || len(t.Answers) != 1 {
		return 0
	}
	return time.Since(start)
}

// answerRange adds the answers for t's sent records from to to-1. If a run fails and rejects are saved, it runs each half
// of the range, to find the records that cause the failure.
func (r *runner) answerRange(t *pool.Task, from, to int) error {
	alone := t.Whole || to-from == 1
	retries := 0
	if alone || to-from == t.Sent.Count {
		retries = r.Retries
	}
	a := &pool.Answer{From: from, To: to, Effort: pool.Effort{Start: time.Now()}}
	err := r.Ran(t, a, r.try(t, a, retries))
	switch {
	case err == nil:
		r.streak = 0
	case !errors.As(err, &a.Failure):
		a.Out.Release()
		return err
	case r.Mode == protocol.PerRecord:
	case a.Failure.Status == posix.NotFound && (!alone || !r.Stage.SavesRejects()):
		return a.Failure.Fatal("", "")
	case !r.Stage.SavesRejects():
		return a.Failure.Fatal(t.Where(), cureFailure(a.Failure))
	case !alone:
		middle := (from + to) / 2
		if err := r.answerRange(t, from, middle); err != nil || r.streak >= pool.BrokenAfter {
			return err // the emitter, which counts across tasks, stops the stage at that streak
		}
		return r.answerRange(t, middle, to)
	default:
		r.streak++
	}
	t.Answers = append(t.Answers, a)
	return nil
}

func cureFailure(f *child.Failure) string {
	if f.Status == command.StatusNoMatch {
		return "; --rejects FILE saves the records that cause this and goes on, and --ok 0,1 takes it for success"
	}
	return "; --rejects FILE saves the records that cause this, and goes on"
}

func (r *runner) try(t *pool.Task, a *pool.Answer, retries int) error {
	signalled, whole, tries := false, a.To-a.From == t.Sent.Count, 0
	if whole {
		tries = t.Tries
	}
	for {
		// A task that has been taken gets its first run despite a signal, since a later task may have run already.
		if first := tries == 0 && whole; !first && r.Interrupted() {
			return errInterrupted
		}
		a.Tries = tries + 1
		err := r.once(t, a)
		// The halves of a failed handful would run again in any case.
		doubted := whole && r.Doubt(err)
		if doubted && (child.Unstarted(err) || r.Stage.SavesRejects() && !t.Whole && t.Sent.Count > 1) {
			return pool.ErrPassed
		}
		f, failed := errors.AsType[*child.Failure](err)
		if !failed {
			return err
		}
		a.Status = f.Status
		a.Out.Release()
		// Ctrl-C can reach a child in the moment before it has its own process group. That does not count as a try.
		if !signalled && (f.Signal == syscall.SIGINT || f.Signal == syscall.SIGTERM) && r.stopping() {
			signalled = true
			continue
		}
		tries++
		if tries > retries {
			return f
		}
		r.BackOff(f, tries)
		if doubted {
			t.Tries = tries
			return pool.ErrPassed
		}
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

func (r *runner) once(t *pool.Task, a *pool.Answer) error {
	input := t.Sent.Slice(a.From, a.To)
	run := child.Run{Window: t.Meta.Window}
	if r.Mode == protocol.PerRecord {
		run.Number = r.Number(t)
	}
	if r.Mode == protocol.PerRecord && r.Command.TakesArguments() {
		run.Words = strings.Split(string(input[0].Recs.Data), "\x00")
		input = []pile.Chunk{pile.Text(append([]byte(strings.Join(run.Words, r.Send.Sep)), r.Sender.End...))}
	}
	if row := r.Sender.HeaderRow(); row != nil {
		input = append([]pile.Chunk{pile.Text(row)}, input...)
	}
	defer r.Host.RemoveFiles(r.Slot)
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
	p.ExpireAfter(r.Timeout)
	if err = r.exchange(p, &a.Out); err != nil {
		p.Discard()
	} else {
		var exit child.Exit
		exit, err = p.Wait()
		a.Status = exit.Status
	}
	if err == nil && r.Command.WritesFile() {
		err = r.readFile(&a.Out)
	}
	return cmp.Or(err, r.Collector.Finish(&a.Out))
}

// exchange writes the input and reads the output, both at once.
func (r *runner) exchange(p *pool.Feeder, out *pile.Pile) error {
	for ev, first := (child.Events{Input: true}), true; ; ev = p.Poll(child.Tick) {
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
			got = p.Receive(r.Collector.Room())
			if err := r.Collector.Filled(got, out); err != nil {
				return err
			}
		}
		if ev.Quiet {
			// Whatever holds the pipes after the exit has left the process group, or will never read.
			state, err := p.State()
			if err != nil || state == child.TimedOut || state != child.Running && !p.OutputOpen() {
				return err
			}
		}
		if !p.InputOpen() && !p.OutputOpen() {
			return nil
		}
		p.Doze(max(got, p.Written-written), 15*time.Millisecond)
	}
}

func (r *runner) writeFile(chunks []pile.Chunk) error {
	f, err := r.Host.CreateInput(r.Slot, 0o666)
	if err != nil {
		return child.TempFileError(err)
	}
	defer f.Close()
	var scratch []byte
	for _, c := range chunks {
		recs, err := c.Load(&scratch)
		if err != nil {
			return err
		}
		if _, err := f.Write(recs.Data); err != nil {
			return child.TempFileError(err)
		}
	}
	return child.TempFileError(f.Close())
}

func (r *runner) readFile(to *pile.Pile) error {
	f, err := r.Host.OpenOutput(r.Slot)
	if err != nil {
		return err
	}
	defer f.Close()
	for {
		n, readErr := f.Read(r.Collector.Room())
		if err := r.Collector.Filled(n, to); err != nil || errors.Is(readErr, io.EOF) {
			return err
		} else if readErr != nil {
			return readErr
		}
	}
}

func (r *runner) start(run child.Run) (*pool.Feeder, error) {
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

// startSpares starts this job's share of the spares. It ignores errors, which will recur when a process is needed.
func (r *runner) startSpares() {
	r.checkSpares()
	for len(r.spares) < (r.Spares+r.MaxJobs-r.Slot)/r.MaxJobs {
		spare, err := r.Start(child.Run{})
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

// errInterrupted says that a signal has kept a task from being run to its end.
var errInterrupted = errors.New("left undone")
