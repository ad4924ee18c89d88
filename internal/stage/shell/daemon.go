package shell

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// inFlight is how much work a daemon has in hand beyond one round, and maxInFlight the most bytes in all.
	inFlight    = 100 * time.Millisecond
	maxInFlight = 4 << 20
)

// flight is the sent records from to to-1 of a task, which have no confirmed answer yet.
type flight struct {
	task     *task
	from, to int
	// answer is what has come from the running process, or nil.
	answer *answer
	// fence says that no round goes on past it. Fences single out a record that may kill the process.
	fence bool
	// deaths counts the processes that have died while they owed its answer.
	deaths int
}

// daemon is a job that keeps its command alive, and gives it its records in rounds (round.go).
type daemon struct {
	job
	pool   *pool
	sender sender
	// bell is a pipe that ring writes to.
	bell [2]int

	flights []*flight
	// size is the bytes of their tasks.
	size int
	habits
	life
	// died is the failure of a process that owed nothing. The next record pays for it.
	died *failure
	// buf holds output that is no whole line yet.
	buf       []byte
	collector collector
}

// habits is what a job's processes have shown of the command.
type habits struct {
	// flushes says that it has answered a round before its input ended.
	flushes bool
	// buffers says that it has been seen to hold answers back.
	buffers bool
	// loading is how long its last start took, up to the first answer.
	loading time.Duration
}

// life is what lasts as long as one process.
type life struct {
	proc       *process
	generation int64
	// asked and answered count records, and rounds counts the rounds that were confirmed.
	asked, answered, rounds int
	// loaded says that it has read some input. progress is when it last did something that was owed.
	loaded   bool
	progress time.Time
	// closed says that its input was ended to make it answer.
	closed bool
	// slow says that the user has been told of its silence.
	slow bool
	round
	rhythm
	reader
}

func newDaemon(p *pool, slot int) (d *daemon, err error) {
	d = &daemon{pool: p, sender: sender{Shell: p.Shell}, collector: collector{store: p.store}}
	d.bell[0], d.bell[1], err = newPipe()
	if err != nil {
		return d, p.launcher.explain(err)
	}
	d.job = job{slot: slot, ring: func() { _, _ = unix.Write(d.bell[1], []byte{0}) }}
	return d, unix.SetNonblock(d.bell[1], true)
}

func (d *daemon) name() string { return d.pool.Command.Name() }

func (d *daemon) run() error {
	defer d.pool.locked(func() {
		closeFD(&d.bell[0])
		closeFD(&d.bell[1])
	})
	for {
		done, err := d.step()
		if err != nil && d.proc != nil {
			d.proc.discard()
		}
		if err != nil && len(d.flights) > 0 {
			d.giveUp(err)
			return nil
		}
		if err != nil || done {
			return err
		}
	}
}

// giveUp ends every task in hand with err. What was confirmed before the fault still comes out.
func (d *daemon) giveUp(err error) {
	d.abandon()
	d.pool.locked(func() {
		d.hungry = false
		for _, f := range d.flights {
			if f.to == f.task.sent.count {
				f.task.err = err
				d.pool.finish(&d.job, f.task)
			}
		}
	})
}

func (d *daemon) step() (done bool, err error) {
	p := d.pool
	if p.ctx.Err() != nil {
		return true, errClosed
	}
	stale := d.proc != nil && d.generation != p.generation.Load()
	if !stale {
		if err := d.fill(); err != nil {
			return false, err
		}
	}
	p.mu.Lock()
	over, wanted := p.over(), d.slot <= p.active+p.Spares
	last := over || stale || d.slot > p.active
	p.mu.Unlock()
	switch idle := len(d.flights) == 0; {
	case idle && d.proc != nil && (over || stale || !wanted):
		return false, d.retire()
	case idle && over:
		return true, nil
	case !idle && d.died != nil:
		f := d.died
		d.died = nil
		return false, d.recover(f)
	case d.proc == nil && (!idle || wanted && d.died == nil):
		return false, d.start()
	case d.proc == nil:
		d.hush()
		return false, nil
	}
	return false, d.exchange(last)
}

// hush reads the bell. It blocks until that rings.
func (d *daemon) hush() {
	var rings [64]byte
	_, _ = unix.Read(d.bell[0], rings[:])
}

// fill takes work until the daemon has enough before it.
func (d *daemon) fill() error {
	p := d.pool
	for d.proc == nil || d.proc.stdin >= 0 || len(d.flights) == 0 {
		var t *task
		p.locked(func() { t = d.take() })
		if t == nil {
			break
		}
		t.err = d.prepare(t)
		if t.err != nil || t.sent.count == 0 {
			p.locked(func() { p.finish(&d.job, t) })
			continue
		}
		d.flights = append(d.flights, &flight{task: t, to: t.sent.count, fence: t.meta.Window != nil && t.meta.Alone})
		d.size += t.sent.size
	}
	return nil
}

// take returns another task, if there is one and it is needed. The caller holds the pool's lock.
func (d *daemon) take() *task {
	p := d.pool
	d.asking = false
	d.hungry = d.wantsMore()
	switch {
	case d.hungry:
		p.advance() // so that a head is begged for more
		return p.take(&d.job, d.quota-d.sent)
	case d.records == 0, d.rounds > 0 && d.records <= d.length+p.steady.within(inFlight) && d.size < maxInFlight:
		return p.take(&d.job, 0)
	}
	return nil
}

// prepare fills in what is sent for t. A round that is fed may grow past what memory holds.
func (d *daemon) prepare(t *task) error {
	if d.fed.IsZero() || t.whole {
		return d.sender.prepare(t)
	}
	if err := d.stow(&t.in); err != nil {
		return err
	}
	if err := d.sender.prepare(t); err != nil {
		return err
	}
	return d.stow(&t.sent)
}

// stow counts the chunks that are in memory against the store's budget, and moves them to disk past that.
func (d *daemon) stow(p *pile) (err error) {
	for i, c := range p.chunks {
		if c.file != nil {
			continue
		}
		// Other tasks may have records in the same memory, so it is left to the garbage collector.
		c.free = nil
		p.chunks[i], err = d.pool.store.hold(c)
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *daemon) start() (err error) {
	p := d.pool
	if d.closed && p.Stateful {
		return fmt.Errorf("%s answered only when its input was ended, and more records have come; it is --stateful, and so is not started again; %s", d.name(), d.cure())
	}
	generation := p.generation.Load()
	if generation != d.generation {
		d.habits = habits{}
	}
	d.life = life{generation: generation, rhythm: rhythm{length: 1, usual: polling}}
	d.buf = d.buf[:0]
	d.proc, err = p.launcher.start(launch{slot: d.slot})
	return err
}

// split makes flight i two, the first of n records, unless it has no more than those.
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
	wasSending := d.proc.sending()
	if err := d.proc.write(); err != nil {
		return err
	}
	if wasSending && d.wantsMore() {
		d.ring()
	}
	ev := d.proc.poll(d.bell[0], d.nextLook())
	if ev.bell {
		d.hush()
	}
	if ev.stdout {
		if err := d.receive(); err != nil {
			return err
		}
	} else if ev.none {
		if err := d.proc.reap(syscall.WNOHANG); err != nil {
			return err
		}
		if d.proc.exited && !d.proc.poll(-1, 0).stdout {
			closeFD(&d.proc.stdout)
		}
	}
	switch {
	case d.proc.stdout < 0:
		return d.bury()
	case d.counted():
		return d.settle(last)
	case len(d.flights) > 0:
		return d.diagnose(last, ev.none)
	}
	return nil
}

// nextLook returns how long to wait for the process before it is looked at.
func (d *daemon) nextLook() time.Duration {
	switch {
	case len(d.flights) == 0:
		return 4 * tick
	case d.counted():
		return d.settlingPause()
	case d.buffers, d.learning():
		return glance
	}
	return tick
}

// land ends the first n flights, whose answers are confirmed or are failures. The caller holds the pool's lock.
func (d *daemon) land(n int) {
	for _, f := range d.flights[:n] {
		f.task.answers = append(f.task.answers, f.answer)
		if f.to == f.task.sent.count {
			d.size -= f.task.sent.size
			d.pool.finish(&d.job, f.task)
		}
	}
	clear(d.flights[:n])
	d.flights = d.flights[n:]
}
