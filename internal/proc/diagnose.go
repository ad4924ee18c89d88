package proc

import (
	"bytes"
	"fmt"
	"strings"
	"syscall"
	"time"

	"shellstreaming/internal/stream"
)

const (
	// starvedAfter is how long a daemon may owe an answer before it is looked at.
	starvedAfter = 1500 * time.Millisecond
	// silentAfter is how long its first answer may take, once it has read the record, before the user is told.
	silentAfter = 30 * time.Second
	// maxLoading is how long a daemon under --timeout may take to read its first input.
	maxLoading = 5 * time.Minute
	// maxStarved is the most bytes that a daemon gets while it answers none of them.
	maxStarved = 16 << 20
)

// diagnose looks at a daemon that owes an answer. last says that it will get no more; quiet, that nothing has just happened.
func (d *daemon) diagnose(last, quiet bool) error {
	p, proc := d.pool, d.proc
	if d.given == 0 && proc.stdin >= 0 {
		return nil
	}
	silence := time.Since(d.progress)
	if !d.loaded {
		if d.loaded = d.answered > 0 || proc.stdin < 0 || unread(proc.stdin) < proc.written; d.loaded {
			d.progress = time.Now()
		} else if p.Timeout > 0 && silence > max(p.Timeout, maxLoading) {
			proc.expire()
		} else if p.Timeout > 0 && silence > max(p.Timeout, silentAfter) {
			d.tell(fmt.Sprintf("%s has read no input yet; --timeout gives it %v to load", d.name(), maxLoading))
		}
		return nil
	}
	late := p.Timeout > 0 && silence > p.Timeout
	if !late && (!quiet || silence < starvedAfter && d.starved == 0) {
		return nil
	}
	asleep := proc.stdin >= 0 && !proc.sending() && waitsForInput(proc.pid, proc.stdin) && !proc.poll(-1, 0).stdout
	switch {
	case asleep && d.size >= maxStarved && d.trusted && d.given == len(d.flights):
		return d.missing(", and waits for more")
	case late:
		// If it has passed over one of several records, nobody can tell which, so none can be retried or rejected.
		if d.overlapped && p.Marker == nil && (asleep || d.endsInSilence()) {
			return d.missing("")
		}
		if asleep {
			d.warnOfBuffer()
		}
		proc.expire()
		closeFD(&proc.stdout)
		return d.bury()
	case asleep:
		d.warnOfBuffer()
		d.feed(last)
	case d.answered == 0 && silence > silentAfter:
		d.tell(d.owing() + "; it may just be slow, or " + d.cure())
		if last {
			d.feed(last)
		}
	}
	return nil
}

// endsInSilence ends the input of a daemon that is late. One that then just exits was not at work on any record.
func (d *daemon) endsInSilence() bool {
	proc := d.proc
	if proc.sending() || unread(proc.stdin) > 0 {
		return false
	}
	proc.closeStdin()
	if !proc.poll(-1, time.Second).stdout || proc.read(make([]byte, 1)) > 0 {
		return false
	}
	for range 100 {
		if proc.reap(syscall.WNOHANG) != nil || proc.exited {
			break
		}
		time.Sleep(5 * time.Millisecond)
	}
	return proc.exited && proc.judge() == nil
}

// feed gives a daemon what may make it answer: more input, or else the end of it.
func (d *daemon) feed(last bool) {
	if last && d.given == len(d.flights) && !d.proc.sending() {
		d.proc.closeStdin()
	}
	d.trusted, d.starved = true, 2*d.records+64
}

func (d *daemon) tell(message string) {
	if !d.slow {
		d.slow = true
		d.pool.stage.Log.Warn(message)
	}
}

func (d *daemon) warnOfBuffer() {
	if !d.pool.buffers.Swap(true) {
		d.pool.stage.Log.Warn(d.owing() + "; " + d.cure())
	}
}

func (d *daemon) owing() string {
	answered := "none"
	if d.answered > 0 {
		answered = fmt.Sprint(d.answered)
	}
	return fmt.Sprintf("%s has read %s and answered %s", d.name(), stream.Counted(d.asked, "record"), answered)
}

func (d *daemon) cure() string {
	p := d.pool
	cure := "it may be buffering: make it flush each line, or drop --daemon"
	if strings.Contains(strings.Join(p.Command.argv, " "), "awk") {
		cure = "it may be buffering: try mawk -W interactive, or drop --daemon"
	}
	switch {
	case p.Marker != nil:
		return cure + fmt.Sprintf("; or it may not pass the marker %q on: name what it prints instead with --reply", *p.Marker)
	case p.Reply != nil:
		return cure + fmt.Sprintf("; or it may not end each answer with %q", *p.Reply)
	}
	return cure + "; if it drops lines, use --marker"
}

func (d *daemon) missing(state string) error {
	return fmt.Errorf("%s%s, so its answers may have shifted; %s", d.owing(), state, d.cure())
}

func shown(line []byte) string { return fmt.Sprintf("%.200q", bytes.TrimRight(line, "\r\n")) }

func (d *daemon) banner() error {
	return fmt.Errorf("%s printed an extra line before it read any record: %s; send such lines to stderr", d.name(), shown(d.firstLine))
}

// extra is the error for output that no record is owed.
func (d *daemon) extra(line []byte) error {
	if d.firstLine == nil {
		d.firstLine = line
		return d.banner()
	}
	cure := "a daemon prints one line for each record; for any other number, use --reply or --marker"
	if d.pool.Reply != nil || d.pool.Marker != nil {
		cure = "a daemon prints nothing after the end of its answer; for a last word at the end of the input, use --stream"
	}
	return fmt.Errorf("%s printed an extra line after answering %s: %s (its first line was %s); %s",
		d.name(), stream.Counted(d.answered, "record"), shown(line), shown(d.firstLine), cure)
}
