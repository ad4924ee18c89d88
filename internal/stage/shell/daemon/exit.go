package daemon

import (
	"errors"
	"fmt"
	"time"

	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stage/shell/pool"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/posix"
)

// retire ends a process that owes nothing.
func (d *daemon) retire() error {
	proc := d.proc
	proc.CloseInput()
	if d.asked == 0 && (d.generation != d.Generation() || d.Slot > d.MinJobs) {
		proc.Discard() // it may be loading yet, and has nothing to finish
		d.proc = nil
		return nil
	}
	if d.asked > 0 {
		proc.ExpireAfter(d.Timeout)
	}
	for start, told := time.Now(), false; ; {
		output := child.HasOutput(proc, child.Tick)
		ended, err := d.listen(output, true)
		if err != nil {
			return err
		}
		if ended {
			break
		}
		if !output && !told && d.asked > 0 && time.Since(start) > 10*time.Second {
			_, told = proc.Lag(start) // or else it is its host that is silent
			if told {
				d.Stage.Warn(d.name() + " has answered everything, but has not exited at the end of its input; --timeout limits the wait")
			}
		}
	}
	if len(d.buf) > 0 {
		return d.extra(d.buf)
	}
	d.proc = nil
	_, err := proc.Wait()
	if d.asked == 0 && d.passOn(err) {
		return nil
	}
	if f, ok := errors.AsType[*child.Failure](err); ok {
		return f.Fatal("", " at the end of its input")
	}
	return err
}

// handleExit deals with a process that has closed its output.
func (d *daemon) handleExit() error {
	proc := d.proc
	if len(d.buf) > 0 && len(d.flights) == 0 {
		return d.extra(d.buf)
	}
	// A process that lingers after closing its output is of no more use.
	linger := time.AfterFunc(2*time.Second, proc.Terminate)
	if d.closed {
		linger.Reset(d.patience())
	}
	exit, err := proc.Wait()
	linger.Stop()
	d.proc = nil
	if d.passOn(err) {
		return nil
	}
	var f *child.Failure
	if err != nil && !errors.As(err, &f) {
		return err
	}
	// After a failure the count proves nothing: a stray line may have stood in for the answer that was never given.
	switch {
	case d.counted() && f == nil && len(d.buf) > 0:
		return d.extra(d.buf)
	case d.counted() && f == nil:
		d.confirm()
	case d.counted() && d.closed:
		return f.Fatal("", " at the end of its input")
	case d.given > 0 && f == nil && d.closed:
		return d.missing("")
	}
	switch {
	case f == nil && d.closed:
		return nil
	case f == nil:
		f = &child.Failure{Reason: fmt.Sprintf("%s exited after answering %s", d.name(), stream.Counted(d.answered, "record"))}
		f.Status, f.Stderr = exit.Status, exit.Stderr
	case len(d.flights) == 0 && (d.Stateful || d.Retries == 0 && (d.answered == 0 || !d.Stage.SavesRejects())):
		return f.Fatal("", "")
	}
	if len(d.flights) == 0 {
		d.died = f
		return nil
	}
	return d.recover(f)
}

// recover decides what follows a failure. The whole round is sent again, as none of its answers is confirmed.
func (d *daemon) recover(f *child.Failure) error {
	alone := d.given == 1 && (d.Marker != nil || d.sent == 1)
	// A process can die of its own accord, so one death proves that a record is to blame only if the process was new.
	proven := d.rounds == 0 || f.Status == child.StatusTimedOut
	owed := d.given > d.full || d.rounds == 0
	suspect := d.isolate()
	if owed {
		suspect.deaths++
	}
	tries := max(suspect.deaths, 1)
	switch {
	case d.Stateful:
		return f.Fatal(suspect.task.Where(), "; it is --stateful, and so is not started again")
	case tries <= d.Retries:
		d.BackOff(f, tries)
	case f.Status == posix.NotFound && d.answered == 0:
		return f.Fatal("", "")
	case !d.Stage.SavesRejects():
		return f.Fatal(suspect.task.Where(), "; --retries N starts it again, and --rejects FILE saves the records that cause this")
	case !alone || !proven && tries == 1: // the next process gets it alone
	case suspect.to-suspect.from > 1 && !suspect.task.Whole:
		d.fenceAfter((suspect.to - suspect.from) / 2)
	default:
		suspect.answer = &pool.Answer{From: suspect.from, To: suspect.to, Failure: f}
		d.complete(1)
	}
	return nil
}

// isolate abandons the round of a dead process. It returns the flight that was to be answered next, between fences.
func (d *daemon) isolate() *flight {
	sent, full := d.sent, min(d.full, max(d.given-1, 0))
	before := max(0, min(d.sent-(d.asked-d.answered), sent-1))
	d.abandon()
	if d.Marker != nil {
		d.flights[max(full-1, 0)].fence, d.flights[full].fence = true, true
		return d.flights[full]
	}
	// A process that buffers was further on than its answers show. The last fence halves what is left to search.
	d.fenceAfter(before)
	d.fenceAfter(before + 1)
	if before+1 < sent {
		d.fenceAfter((before + 1 + sent) / 2)
	}
	i, _ := d.find(before)
	return d.flights[i]
}

// find returns the flight that has record n of those in hand, from 0, and how many records precede it in that flight.
func (d *daemon) find(n int) (i, before int) {
	for n >= d.flights[i].to-d.flights[i].from {
		n -= d.flights[i].to - d.flights[i].from
		i++
	}
	return i, n
}

// fenceAfter makes a round end after the first n records in hand.
func (d *daemon) fenceAfter(n int) {
	if n == 0 {
		return
	}
	i, before := d.find(n - 1)
	d.split(i, before+1)
	d.flights[i].fence = true
}

// abandon drops the answers of a round that will never be confirmed.
func (d *daemon) abandon() {
	for _, f := range d.flights[:d.given] {
		if f.answer != nil {
			f.answer.Out.Release()
			f.answer = nil
		}
	}
	d.Collector.Reset()
	d.round = round{}
}
