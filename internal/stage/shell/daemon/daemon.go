// Package daemon is the pool's worker for a command that stays alive and answers record after record.
//
// The command gets its records in rounds (round.go), and its output is cut into answers (answers.go). Most of the code
// makes sure that answers never shift unnoticed, when the command goes silent (diagnose.go) or exits (exit.go).
package daemon

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stage/shell/pool"
)

const (
	// inFlight is how much work a daemon has in hand beyond one round, and maxInFlight is the most bytes in all. With
	// only one handful in hand, a daemon runs at a tenth of the speed.
	inFlight    = 100 * time.Millisecond
	maxInFlight = 4 << 20
)

// flight is the sent records from to to-1 of a task, while they have no confirmed answer.
type flight struct {
	task     *pool.Task
	from, to int
	// answer is what has come from the running process, or nil.
	answer *pool.Answer
	// fence says that a round must end with this flight. Fences single out a record that may kill the process.
	fence bool
	// deaths counts the processes that have died while they owed its answer.
	deaths int
}

// daemon is the Worker of one job. It has one process at a time.
type daemon struct {
	*pool.Job
	bell child.Bell
	// warnedOfBuffer is shared by all jobs, so that the user is told only once that the command buffers.
	warnedOfBuffer *atomic.Bool

	flights []*flight
	// size is the bytes of the flights' tasks.
	size int
	traits
	processState
	// died is the failure of a process that owed no answer. It counts against the next record.
	died *child.Failure
	// doubted says that a process has failed, perhaps by the fault of its host. The next is started only for a record.
	doubted bool
	// buf holds output that is no whole line yet.
	buf []byte
}

// traits is what a job's processes have shown about the command. It outlasts each process.
type traits struct {
	// flushes says that the command has answered a round before its input ended.
	flushes bool
	// buffers says that the command has been seen to hold answers back.
	buffers bool
	// loading is how long the last process took from its first record to its first answer.
	loading time.Duration
}

// processState is the part of a daemon that is reset for each new process.
type processState struct {
	proc       *pool.Feeder
	generation int64
	// asked and answered count records, and rounds counts the rounds that were confirmed.
	asked, answered, rounds int
	// loaded says that the process has read some input. progress is when it last answered, loaded or began a round.
	loaded   bool
	progress time.Time
	// closed says that the process's input was ended to make it answer.
	closed bool
	// slow says that the user has been told that the process is silent.
	slow bool
	round
	timing
	answerReader
}

// Workers returns the function that gives each job of a pool its daemon.
func Workers() func(*pool.Job) (pool.Worker, error) {
	warned := new(atomic.Bool)
	return func(j *pool.Job) (pool.Worker, error) {
		bell, err := j.Host.NewBell()
		return &daemon{Job: j, bell: bell, warnedOfBuffer: warned}, err
	}
}

func (d *daemon) name() string { return d.Command.Name() }

func (d *daemon) Ring() { d.bell.Ring() }

func (d *daemon) Run() error {
	defer d.bell.Close()
	err := d.work()
	if d.proc != nil {
		d.proc.Discard()
	}
	if len(d.flights) == 0 {
		return err
	}
	d.giveUp(err) // so that what was confirmed before the fault still comes out
	return nil
}

// giveUp ends the tasks in hand with an error.
func (d *daemon) giveUp(err error) {
	d.abandon()
	d.StopDemanding()
	for _, f := range d.flights {
		if f.to == f.task.Sent.Count {
			f.task.Err = err
			d.Finish(f.task)
		}
	}
	d.flights, d.size = nil, 0
}

// passOn leaves the tasks in hand to other hosts, if this one may be to blame for err. It reports whether it has.
func (d *daemon) passOn(err error) bool {
	d.doubted = d.Doubt(err)
	if d.doubted {
		d.giveUp(pool.ErrPassed)
	}
	return d.doubted
}

// work gets tasks answered until the pool is over. It leaves a process or flights behind only if it returns an error.
func (d *daemon) work() (err error) {
	for err == nil {
		if d.Stage.Context().Err() != nil {
			return child.ErrClosed
		}
		stale := d.proc != nil && d.generation != d.Generation()
		if !stale {
			d.fill()
		}
		over, active := d.State()
		wanted, last := d.Slot <= active+d.Spares, over || stale || d.Slot > active
		switch idle := len(d.flights) == 0; {
		case idle && d.proc != nil && (over || stale || !wanted):
			err = d.retire()
		case idle && over:
			return nil
		case !idle && d.died != nil:
			err = d.recover(d.died)
			d.died = nil
		case d.proc == nil && (!idle || wanted && d.died == nil && !d.doubted):
			err = d.start()
		case d.proc == nil:
			d.bell.Wait()
		default:
			err = d.exchange(last)
		}
	}
	return err
}

// fill takes tasks until the daemon has enough in hand.
func (d *daemon) fill() {
	for d.proc == nil || d.proc.InputOpen() || len(d.flights) == 0 {
		t := d.take()
		if t == nil {
			break
		}
		t.Err = d.prepare(t)
		if t.Err != nil || t.Sent.Count == 0 {
			d.Finish(t)
			continue
		}
		d.flights = append(d.flights, &flight{task: t, to: t.Sent.Count, fence: t.Meta.Window != nil && t.Meta.Alone})
		d.size += t.Sent.Size
	}
}

func (d *daemon) take() *pool.Task {
	if d.wantsMore() {
		return d.Demand(d.quota - d.sent)
	}
	return d.TakeAhead(d.rounds > 0 && d.size < maxInFlight, d.length, inFlight)
}

// prepare fills in t.Sent. A round that is being fed may outgrow memory, so its tasks go through the store.
func (d *daemon) prepare(t *pool.Task) error {
	if d.fed.IsZero() || t.Whole {
		return d.Prepare(t)
	}
	if err := d.Store.HoldAll(&t.In); err != nil {
		return err
	}
	if err := d.Prepare(t); err != nil {
		return err
	}
	return d.Store.HoldAll(&t.Sent)
}

func (d *daemon) start() (err error) {
	if d.closed && d.Stateful {
		return fmt.Errorf("%s answered only when its input was ended, and more records have come; it is --stateful, and so is not started again; %s", d.name(), d.cure())
	}
	generation := d.Generation()
	if generation != d.generation {
		d.traits = traits{}
	}
	d.processState = processState{generation: generation, timing: timing{length: 1, usual: child.Polling}}
	d.buf = d.buf[:0]
	d.proc, err = d.Start(child.Run{Flushing: child.EachRecord(d.Output), Bell: d.bell})
	if d.passOn(err) {
		return nil
	}
	return err
}

// split divides flight i after its first n records, if it has more than n.
func (d *daemon) split(i, n int) {
	f := d.flights[i]
	if n >= f.to-f.from {
		return
	}
	d.flights = slices.Insert(d.flights, i, &flight{task: f.task, from: f.from, to: f.from + n, deaths: f.deaths})
	f.from += n
}

// exchange waits for something to happen, and deals with it. last says that this process will get no more work.
func (d *daemon) exchange(last bool) error {
	d.give()
	wasSending := d.proc.Sending()
	if err := d.proc.Flush(); err != nil {
		return err
	}
	if wasSending && d.wantsMore() {
		d.Ring()
	}
	ev := d.proc.Poll(d.nextLook())
	ended, err := d.listen(ev.Output, ev.Quiet)
	switch {
	case err != nil:
		return err
	case ended:
		return d.handleExit()
	case d.counted():
		return d.settle(last)
	case len(d.flights) > 0:
		return d.diagnose(last, ev.Quiet)
	}
	return nil
}

// listen receives the output, if there is some, and reports whether it has ended. If all is quiet, the process may
// have exited and left its stdout to something in the background, which ends the output too.
func (d *daemon) listen(output, quiet bool) (ended bool, err error) {
	switch {
	case output:
		err = d.receive()
		return !d.proc.OutputOpen(), err
	case quiet:
		state, err := d.proc.State()
		return state != child.Running && !child.HasOutput(d.proc, 0), err
	}
	return false, nil
}

// nextLook returns how long to wait for an event before looking at the process.
func (d *daemon) nextLook() time.Duration {
	switch {
	case len(d.flights) == 0:
		return 4 * child.Tick
	case d.counted():
		return d.settlingPause()
	case d.buffers, d.learning():
		return shortSilence
	}
	return child.Tick
}

// complete ends the first n flights, whose answers are confirmed or are failures.
func (d *daemon) complete(n int) {
	var done []*pool.Task
	for _, f := range d.flights[:n] {
		f.task.Answers = append(f.task.Answers, f.answer)
		if f.to == f.task.Sent.Count {
			d.size -= f.task.Sent.Size
			done = append(done, f.task)
		}
	}
	d.Finish(done...)
	clear(d.flights[:n])
	d.flights = d.flights[n:]
}
