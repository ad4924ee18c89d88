package pool

import (
	"context"
	"fmt"
	"slices"
	"time"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stage/shell/pile"
	"shellstreaming/internal/stage/shell/protocol"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/backoff"
)

// Worker gets the tasks of one Job answered.
type Worker interface {
	// Run takes tasks and finishes them, until the pool is over. An error stops the stage.
	Run() error
	// Ring tells the worker to ask for a task again. It is called under the pool's lock, and must not block.
	Ring()
}

// Job is a worker's side of the pool. Only the worker's goroutine may call its methods.
type Job struct {
	*Setup
	Stage interface {
		Context() context.Context
		SavesRejects() bool
		Warn(string)
	}
	Slot      int
	Sender    protocol.Sender
	Collector pile.Collector
	scratch   []byte
	pool      *pool
	site      *site
	Store     *pile.Store
	worker    Worker

	// The pool's lock guards the rest. asking says that the worker found no task, and has not been rung since.
	asking bool
	// hungry says that the worker is a daemon that will answer nothing until it gets more records.
	hungry bool
	// records counts the records that it has in hand, and since is when it last took some.
	records int
	since   time.Time
}

// Next finishes done, unless that is nil, and returns the next task. If there is none, and the pool is not over,
// the worker will be rung. took is how long done took, or 0 if that says nothing of the command's pace.
func (j *Job) Next(done *Task, took time.Duration) (t *Task, over bool) {
	p := j.pool
	if done != nil && p.Keep == nil {
		done.dropInput()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if done != nil && took > 0 {
		p.observe(j.site, done.In.Count, took)
		share := min(1, float64(done.answerSize())/float64(max(done.In.Size, 1)))
		p.answerShare = max(share, p.answerShare/2)
	}
	if done != nil {
		p.finish(j, done)
	}
	return p.take(j, 0), j.site.leaving || p.over()
}

// TakeAhead returns a task, or nil, for a worker that holds several at once. If the worker has any, it gets another
// only if it has room, and holds no more than the given number of records plus the work of the time ahead.
func (j *Job) TakeAhead(room bool, records int, ahead time.Duration) *Task {
	p := j.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	j.asking, j.hungry = false, false
	if j.records == 0 || room && j.records <= records+j.site.steady.Within(ahead) {
		return p.take(j, 0)
	}
	return nil
}

// Demand returns a task of at least want records, if there are so many, for a command that will not answer until
// it gets more. The job counts as hungry until the next TakeAhead or StopDemanding.
func (j *Job) Demand(want int) *Task {
	p := j.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	j.asking, j.hungry = false, true
	p.advance() // so that the heads are asked for more
	return p.take(j, want)
}

// StopDemanding says that the command can take no more records.
func (j *Job) StopDemanding() { j.pool.locked(func() { j.hungry = false }) }

// Observe tells the pool how long some records took.
func (j *Job) Observe(records int, took time.Duration) {
	j.pool.locked(func() { j.pool.observe(j.site, records, took) })
}

// Finish hands back tasks that have all their answers, or an error.
func (j *Job) Finish(tasks ...*Task) {
	j.pool.locked(func() {
		for _, t := range tasks {
			j.pool.finish(j, t)
		}
	})
}

// State reports whether there will be no more tasks, and how many slots of its host are given tasks now.
func (j *Job) State() (over bool, active int) {
	j.pool.mu.Lock()
	defer j.pool.mu.Unlock()
	return j.site.leaving || j.pool.over(), j.site.active
}

// HostName returns the name of the host that runs the job's commands. This host's is ":".
func (j *Job) HostName() string { return j.site.Name }

// Generation counts the requests for a restart. A process from an earlier generation should be replaced.
func (j *Job) Generation() int64 { return j.pool.generation.Load() }

// Number returns the number of the first record of t, from 1, and counted across runs under --state.
func (j *Job) Number(t *Task) uint64 { return j.pool.count.Earlier.Load() + t.before + 1 }

// Interrupted reports whether a signal has come that forbids starting any more commands.
func (j *Job) Interrupted() bool { return j.pool.interrupted() }

// Paused reports whether the input has stopped at a mark, behind which a head sends nothing until it has every answer.
func (j *Job) Paused() bool {
	p := j.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.order, func(t *Task) bool { return t.mark != nil && (t.mark.Drain || t.mark.Closing) })
}

// Congestion tells whether unanswered tasks keep more input from coming: surely if full, and perhaps if holdsMarks.
func (j *Job) Congestion() (full, holdsMarks bool) {
	// A head sends about this many marks ahead at most.
	const mostMarks = 1000
	p := j.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	full = !p.hasRoom()
	for _, held := range p.held {
		full = full || held.Last-held.First >= mostMarks
	}
	return full, len(p.held) > 0
}

// Feeder is a process with a queue for its input, so that one goroutine can both write and read.
type Feeder struct {
	child.Process
	queue   pile.Reader
	Written int
}

// Start starts a process in the job's slot.
func (j *Job) Start(run child.Run) (*Feeder, error) {
	run.Slot = j.Slot
	p, err := j.Host.Start(run)
	if err != nil {
		return nil, err
	}
	return &Feeder{Process: p}, nil
}

// Enqueue adds input for Flush to write.
func (f *Feeder) Enqueue(chunks ...pile.Chunk) { f.queue.Chunks = append(f.queue.Chunks, chunks...) }

// Sending reports whether some of the queue has yet to be written, and still can be.
func (f *Feeder) Sending() bool { return f.InputOpen() && !f.queue.Empty() }

// Flush writes as much of the queue as fits without waiting.
func (f *Feeder) Flush() error {
	for f.Sending() {
		text, err := f.queue.Peek()
		if err != nil {
			return err
		}
		n, err := f.Offer(text)
		f.queue.Skip(n)
		f.Written += n
		if err != nil || n < len(text) {
			return err
		}
	}
	return nil
}

// Poll waits, for limit at most, until there is output, the queue can move, or the bell rings.
func (f *Feeder) Poll(limit time.Duration) child.Events {
	return f.Await(child.Events{Input: f.Sending(), Output: true, Bell: true}, limit)
}

// maxRefusals bounds the rejects that wait for one window's answer.
const maxRefusals = 1 << 18

// Prepare fills in t.Sent, and records why any records cannot be sent.
func (j *Job) Prepare(t *Task) error {
	s := &j.Sender
	if err := s.Use(t.Formats); err != nil {
		return err
	}
	base := 0
	for n, c := range t.In.Chunks {
		recs, err := c.Load(&j.scratch)
		if err != nil {
			return err
		}
		if s.Verbatim(recs) || n == len(t.In.Chunks)-1 && s.LeavesOpen(recs, c.Meta) {
			c.Free = nil
			t.Sent.Add(c)
		} else {
			sent, err := s.Convert(recs, c.Meta, func(r rows.Reject) error {
				if record.IsGone(r.Reason) {
					return stream.Usage(r.Reason)
				}
				t.refused = append(t.refused, refusal{base + r.Index, r.Reason})
				if len(t.refused) > maxRefusals && t.Whole {
					return fmt.Errorf("%s: over %d of its records cannot be sent, such as one where %w", c.Meta.Where(0), maxRefusals, r.Reason)
				}
				return nil
			})
			if err == nil && t.Whole {
				err = t.Sent.AddHeld(j.Store, pile.Records(sent))
			} else {
				t.Sent.Add(pile.Records(sent))
			}
			if err != nil {
				return err
			}
		}
		base += recs.Count
	}
	t.endsOpen = t.lacksNewline()
	return nil
}

// BackOff waits before the nth retry: about 0.1 s at first, and twice as long each time, up to 10 s.
func (j *Job) BackOff(f *child.Failure, n int) {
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
