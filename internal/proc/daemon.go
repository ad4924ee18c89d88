package proc

import (
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// inFlight is how much work a daemon has before it, and maxInFlight the most bytes.
	inFlight    = 100 * time.Millisecond
	maxInFlight = 4 << 20
)

// flight is some records of a task whose answer is owed. from moves up as it comes.
type flight struct {
	task     *task
	from, to int
	// answer is what has come from the running process, or nil.
	answer *answer
	// sent is when it was given to that process.
	sent time.Time
}

// daemon is a job that keeps its command alive.
//
// A new process gets one record, and more only once it has answered that: so a
// banner shows before any answer is passed on, and a record that kills the
// process is known for certain.
type daemon struct {
	job
	pool   *pool
	sender sender
	// bell is a pipe that ring writes to.
	bell [2]int

	flights []*flight
	// size is the bytes of their tasks.
	size int
	life
	// tries counts the failures since the last answer. died is one that no record has paid for yet.
	tries int
	died  *failure
	// buf holds output that is no whole line yet.
	buf       []byte
	collector collector
}

// life is what lasts as long as one process.
type life struct {
	proc       *process
	generation int64
	// given counts the flights that it has been given; asked and answered count records.
	given, asked, answered int
	// trusted says that it may have more than its first record.
	trusted bool
	// overlapped says that it has owed several answers at once, since it last owed none.
	overlapped bool
	// loaded says that it has read some input. progress is when it last did something that was owed.
	loaded   bool
	progress time.Time
	lastDone time.Time
	// starved is how many records it must have in flight before it may answer.
	starved int
	// slow says that the user has been told of its silence.
	slow bool
	reader
}

func newDaemon(p *pool, slot int) (d *daemon, err error) {
	d = &daemon{pool: p, sender: sender{Shell: p.Shell}, collector: collector{store: p.store}}
	if d.bell[0], d.bell[1], err = newPipe(); err != nil {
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
			// What was answered before the fault still comes out.
			f := d.flights[0]
			f.task.err = err
			d.pool.locked(func() { d.pool.finish(&d.job, f.task) })
			for _, other := range d.flights {
				if other.task != f.task && !other.task.done {
					other.task.err = err
					d.pool.locked(func() { d.pool.finish(&d.job, other.task) })
				}
			}
			return nil
		}
		if err != nil || done {
			return err
		}
	}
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
		return false, d.recover(f, false)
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
		p.locked(func() {
			switch d.asking = false; {
			case d.records < d.starved:
				t = p.take(&d.job, d.starved-d.records)
			case d.records == 0, d.trusted && d.records < p.steady.within(inFlight)+2 && d.size < maxInFlight:
				t = p.take(&d.job, 0)
			}
		})
		if t == nil {
			break
		}
		if t.err = d.sender.prepare(t); t.err != nil || t.sent.count == 0 {
			p.locked(func() { p.finish(&d.job, t) })
			continue
		}
		d.flights, d.size = append(d.flights, &flight{task: t, to: t.sent.count}), d.size+t.sent.size
	}
	return nil
}

func (d *daemon) start() (err error) {
	d.life, d.buf = life{generation: d.pool.generation.Load()}, d.buf[:0]
	d.proc, err = d.pool.launcher.start(launch{slot: d.slot, large: true})
	return err
}

// split makes the first flight two, the first of n records.
func (d *daemon) split(n int) {
	if f := d.flights[0]; n < f.to-f.from {
		d.flights = slices.Insert(d.flights, 0, &flight{task: f.task, from: f.from, to: f.from + n})
		f.from += n
	}
}

// give queues the flights that the process may have.
func (d *daemon) give() {
	p := d.pool
	for ; d.given < len(d.flights) && (d.trusted || d.given == 0) && d.proc.stdin >= 0; d.given++ {
		if !d.trusted && p.Marker == nil {
			d.split(1)
		}
		f := d.flights[d.given]
		if d.asked == 0 {
			d.proc.enqueue(textChunk(d.sender.headerRow()))
		}
		d.proc.enqueue(f.task.sent.slice(f.from, f.to)...)
		if p.Marker != nil {
			d.proc.enqueue(textChunk(append([]byte(*p.Marker), d.sender.end...)))
		}
		if f.sent, d.asked = time.Now(), d.asked+f.to-f.from; d.given == 0 {
			d.progress = f.sent
		}
		d.overlapped = d.asked-d.answered > 1
	}
}

// exchange waits for something to happen, and deals with it. last says that this process will get no more work.
func (d *daemon) exchange(last bool) error {
	d.give()
	if err := d.proc.write(); err != nil {
		return err
	}
	limit := tick
	if d.starved > 0 && d.given > 0 {
		limit = min(tick, time.Millisecond+time.Since(d.flights[d.given-1].sent)/2)
	} else if len(d.flights) == 0 {
		limit = 4 * tick
	}
	ev := d.proc.poll(d.bell[0], limit)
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
	if d.proc.stdout < 0 {
		return d.bury()
	}
	if len(d.flights) > 0 {
		return d.diagnose(last, ev.none)
	}
	return nil
}

// land ends the first flight, whose answer is complete or is a failure.
func (d *daemon) land() {
	p, f, now := d.pool, d.flights[0], time.Now()
	d.flights[0], d.flights = nil, d.flights[1:]
	f.task.answers = append(f.task.answers, f.answer)
	p.mu.Lock()
	defer p.mu.Unlock()
	if f.answer.failure == nil {
		if d.given--; !d.lastDone.IsZero() { // the first answer waited for the command to load
			if f.sent.After(d.lastDone) {
				d.lastDone = f.sent
			}
			p.observe(f.answer.to-f.answer.from, now.Sub(d.lastDone))
		}
		d.lastDone = now
	}
	if f.to == f.task.sent.count {
		d.size -= f.task.sent.size
		p.finish(&d.job, f.task)
	}
}
