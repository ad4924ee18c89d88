package proc

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"shellstreaming/internal/posix"
	"shellstreaming/internal/stream"
)

// retire ends a process that owes nothing.
func (d *daemon) retire() error {
	proc := d.proc
	proc.closeStdin()
	if d.asked == 0 && d.generation != d.pool.generation.Load() || d.asked == 0 && d.slot > d.pool.MinJobs {
		proc.discard() // it may be loading yet, and has nothing to finish
		d.proc = nil
		return nil
	}
	if d.asked > 0 {
		defer proc.limit()()
	}
	for start, told := time.Now(), false; proc.stdout >= 0; {
		if proc.poll(-1, tick).stdout {
			if err := d.receive(); err != nil {
				return err
			}
		} else if err := proc.reap(syscall.WNOHANG); err != nil {
			return err
		} else if proc.exited && !proc.poll(-1, 0).stdout {
			break
		} else if !told && d.asked > 0 && time.Since(start) > 10*time.Second {
			told = true
			d.pool.stage.Log.Warn(d.name() + " has answered everything, but has not exited at the end of its input; --timeout limits the wait")
		}
	}
	if len(d.buf) > 0 {
		return d.extra(d.buf)
	}
	d.proc = nil
	err := proc.wait()
	if f := (*failure)(nil); errors.As(err, &f) {
		return f.fatal("", " at the end of its input")
	}
	return err
}

// bury deals with a process that has closed its output unasked.
func (d *daemon) bury() error {
	p, proc := d.pool, d.proc
	if len(d.buf) > 0 && len(d.flights) == 0 {
		return d.extra(d.buf)
	}
	// A process can die of its own accord, so only a new one's death proves that the record is to blame.
	alone := d.given == 1 && (p.Marker != nil || d.asked-d.answered == 1) && (d.answered == 0 || proc.timedOut.Load())
	toldEnd := d.starved > 0 && proc.stdin < 0
	// One that lingers with no output is of no more use.
	linger := time.AfterFunc(2*time.Second, func() { terminate(proc.pid) })
	err := proc.wait()
	linger.Stop()
	d.proc = nil
	var f *failure
	switch {
	case err != nil && !errors.As(err, &f):
		return err
	case f == nil && toldEnd && len(d.flights) > 0 && d.given > 0:
		return d.missing("")
	case f != nil && toldEnd && d.overlapped && d.given > 0 && p.Marker == nil:
		return f.fatal("", "; "+d.missing("").Error())
	case f == nil && toldEnd:
		return nil
	case f == nil:
		f = &failure{
			status: proc.status.ExitStatus(), stderr: proc.stderr.finish(),
			reason: fmt.Sprintf("%s exited after answering %s", d.name(), stream.Counted(d.answered, "record")),
		}
	case len(d.flights) == 0 && (p.Stateful || d.answered == 0 && p.Retries == 0 || p.Retries == 0 && p.stage.SaveReject == nil):
		return f.fatal("", "")
	}
	if len(d.flights) == 0 {
		d.died = f
		return nil
	}
	return d.recover(f, alone)
}

// recover decides what becomes of the first flight after a failure. alone says that nothing else can be to blame.
func (d *daemon) recover(f *failure, alone bool) error {
	p, first := d.pool, d.flights[0]
	d.abandon()
	switch d.tries++; {
	case p.Stateful:
		return f.fatal(first.task.where(), "; it is --stateful, and so is not started again")
	case d.tries <= p.Retries:
		p.backOff(f, d.tries)
	case f.status == posix.NotFound && d.answered == 0:
		return f.fatal("", "")
	case p.stage.SaveReject == nil:
		return f.fatal(first.task.where(), "; --retries N starts it again, and --rejects FILE saves the records that cause this")
	case !alone: // the next process gets it alone
	case first.to-first.from > 1 && !first.task.whole:
		d.split((first.to - first.from) / 2)
	default:
		first.answer, d.tries = &answer{from: first.from, to: first.to, failure: f}, 0
		d.land()
	}
	return nil
}

// abandon keeps the whole answers in the first flight, and drops the rest of what a dead process gave.
func (d *daemon) abandon() {
	f := d.flights[0]
	if a := f.answer; a != nil {
		if err := d.seal(a); d.pool.Marker == nil && err == nil && a.to > a.from {
			f.task.answers = append(f.task.answers, a)
		} else {
			a.out.release()
			f.from = a.from
		}
	}
	f.answer, d.given = nil, 0
}
