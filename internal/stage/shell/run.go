package shell

import (
	"errors"
	"fmt"
	"os"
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
	job
	pool      *pool
	bell      chan struct{}
	sender    sender
	collector collector
	// spares are processes that wait for their input. They were started in this generation.
	spares     []*process
	generation int64
	// streak counts the failures in a row within one task.
	streak int
}

func newRunner(p *pool, slot int) *runner {
	r := &runner{pool: p, bell: make(chan struct{}, 1), sender: sender{Shell: p.Shell}, collector: collector{store: p.store}}
	r.job = job{slot: slot, ring: func() {
		select {
		case r.bell <- struct{}{}:
		default:
		}
	}}
	return r
}

func (r *runner) run() error {
	p := r.pool
	defer r.dropSpares()
	var t *task
	var took time.Duration
	for {
		p.mu.Lock()
		if t != nil {
			if took > 0 {
				p.observe(t.in.count, took)
			}
			p.finish(&r.job, t)
		}
		t = p.take(&r.job, 0)
		over := p.over()
		p.mu.Unlock()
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
	t.err = r.sender.prepare(t)
	if t.err != nil || t.sent.count == 0 {
		return 0
	}
	r.streak = 0
	t.err = r.solve(t, 0, t.sent.count)
	if errors.Is(t.err, errLeft) {
		t.err, t.left = nil, true
	}
	if t.left || len(t.answers) != 1 {
		return 0
	}
	return time.Since(start)
}

// solve adds the answers for some of t's records, and runs halves of them to find those that fail.
func (r *runner) solve(t *task, from, to int) error {
	p := r.pool
	alone := t.whole || to-from == 1
	retries := 0
	if alone || to-from == t.sent.count {
		retries = p.Retries
	}
	a := &answer{from: from, to: to}
	err := r.try(t, a, retries)
	switch {
	case err == nil:
		r.streak = 0
	case !errors.As(err, &a.failure):
		return err
	case p.Mode == PerRecord:
	case a.failure.status == posix.NotFound && !alone, a.failure.status == posix.NotFound && p.stage.SaveReject == nil:
		return a.failure.fatal("", "")
	case p.stage.SaveReject == nil:
		return a.failure.fatal(t.where(), cureFailure(a.failure))
	case !alone:
		middle := (from + to) / 2
		if err := r.solve(t, from, middle); err != nil || r.streak >= brokenAfter {
			return err // the emitter, which counts across tasks, stops the stage at that streak
		}
		return r.solve(t, middle, to)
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
		if first := tries == 0 && a.to-a.from == t.sent.count; !first && r.pool.interrupted() {
			return errLeft
		}
		err := r.once(t, a)
		var f *failure
		if !errors.As(err, &f) {
			return err
		}
		a.out.release()
		// Ctrl-C reaches a child in the moment before it has a process group of its own.
		if !signalled && (f.signal == syscall.SIGINT || f.signal == syscall.SIGTERM) && r.pool.stopping() {
			signalled = true
			continue
		}
		tries++
		if tries > retries {
			return f
		}
		r.pool.backOff(f, tries)
	}
}

func (s *Shell) stopping() bool {
	select {
	case <-s.stage.Stop:
		return true
	case <-time.After(shortRun):
		return false
	}
}

// backOff waits before the nth retry: about 0.1 s at first, and twice as long each time, up to 10 s.
func (p *pool) backOff(f *failure, n int) {
	p.retries.Add(1)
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
	l := r.pool.launcher
	input := t.sent.slice(a.from, a.to)
	o := launch{slot: r.slot, window: t.meta.Window}
	if l.Mode == PerRecord {
		o.number = r.pool.count.earlier.Load() + t.before + 1
	}
	if l.Mode == PerRecord && l.Command.takesArguments() {
		o.words = strings.Split(string(input[0].recs.Data), "\x00")
		input = []chunk{textChunk(append([]byte(strings.Join(o.words, l.Send.Sep)), r.sender.end...))}
	}
	if row := r.sender.headerRow(); row != nil {
		input = append([]chunk{textChunk(row)}, input...)
	}
	in, out := l.files(r.slot)
	if in != "" {
		defer os.Remove(in)
		if err := writeFile(in, input); err != nil {
			return err
		}
	}
	if out != "" {
		defer os.Remove(out)
	}
	p, err := r.start(o)
	if err != nil {
		return err
	}
	p.enqueue(input...)
	defer p.limit()()
	if err = r.exchange(p, &a.out); err != nil {
		p.discard()
	} else if err = p.wait(); err == nil && out != "" {
		err = r.readFile(out, &a.out)
	}
	if finishErr := r.collector.finish(&a.out); err == nil {
		return finishErr
	}
	return err
}

// exchange writes the input and reads the output, both at once.
func (r *runner) exchange(p *process, out *pile) error {
	var pause time.Duration
	for ev, first := (events{stdin: true}), true; ; ev = p.poll(-1, tick) {
		got, written := 0, p.written
		if ev.stdin {
			if err := p.write(); err != nil {
				return err
			}
		}
		if !p.sending() {
			p.closeStdin()
		}
		if first {
			first = false
			r.startSpares()
		}
		if ev.stdout {
			got = p.read(r.collector.room())
			if err := r.collector.filled(got, out); err != nil {
				return err
			}
		}
		if ev.none {
			if err := p.reap(syscall.WNOHANG); err != nil {
				return err
			}
			// What holds the pipes now has left the process group, or will never read.
			if p.exited && (p.timedOut.Load() || p.stdout < 0) {
				return nil
			}
		}
		if p.stdin < 0 && p.stdout < 0 {
			return nil
		}
		pause = p.doze(pause, max(got, p.written-written))
	}
}

func (r *runner) start(o launch) (*process, error) {
	r.checkSpares()
	if len(r.spares) == 0 {
		if r.pool.Spares > 0 {
			o.window = nil // so that no run depends on whether it was a spare
		}
		return r.pool.launcher.start(o)
	}
	p := r.spares[0]
	r.spares = r.spares[1:]
	return p, nil
}

// startSpares starts this job's share of the spares. An error will come again when a process is needed.
func (r *runner) startSpares() {
	p := r.pool
	for r.checkSpares(); len(r.spares) < (p.Spares+p.MaxJobs-r.slot)/p.MaxJobs; {
		spare, err := p.launcher.start(launch{slot: r.slot})
		if err != nil {
			return
		}
		r.spares = append(r.spares, spare)
	}
}

func (r *runner) checkSpares() {
	if now := r.pool.generation.Load(); now != r.generation {
		r.generation = now
		r.dropSpares()
	}
}

func (r *runner) dropSpares() {
	for _, p := range r.spares {
		p.discard()
	}
	r.spares = nil
}
