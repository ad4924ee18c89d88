package daemon

import (
	"bytes"
	"fmt"
	"time"

	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stream"
)

const (
	// starvedAfter is how long a daemon may owe an answer before it is looked at.
	starvedAfter = 1500 * time.Millisecond
	// hiddenAfter is how long a daemon whose idleness cannot be seen may be silent before it gets more input.
	hiddenAfter = 5 * time.Second
	// shortSilence is how soon a silent daemon is looked at, if it is known to buffer or is being learned about.
	shortSilence = 10 * time.Millisecond
	// silentAfter is how long the first answer may take, after the record was read, before the user is told.
	silentAfter = 30 * time.Second
	// maxLoading is how long a daemon under --timeout may take to read its first input.
	maxLoading = 5 * time.Minute
	// extraRecords is how many more records a daemon gets at a time, while it may just be slow.
	extraRecords = 512
	// bufferSize is a little less than the smallest output buffer that programs use.
	bufferSize = 4000
	// maxStarved is the most bytes that a daemon gets while it answers none of them, and maxRound the most in one round.
	maxStarved = 16 << 20
	maxRound   = 1 << 30
)

// diagnose looks at a process that owes an answer. last says that it will get no more records, and quiet says that the
// wait for it has just ended without an event.
func (d *daemon) diagnose(last, quiet bool) error {
	proc := d.proc
	if d.given == 0 && proc.InputOpen() {
		return nil
	}
	silence := time.Since(d.progress)
	if !d.loaded {
		d.loaded = d.answered > 0 || !proc.InputOpen() || proc.Unread() < proc.Written
		if d.loaded {
			d.progress = time.Now()
		} else if d.Timeout > 0 && silence > max(d.Timeout, maxLoading) {
			proc.Expire()
		} else if d.Timeout > 0 && silence > max(d.Timeout, silentAfter) {
			d.warnOnce(fmt.Sprintf("%s has read no input yet; --timeout gives it %v to load", d.name(), maxLoading))
		}
		return nil
	}
	if quiet && d.learning() {
		d.learn()
	}
	if d.late() {
		return d.timeOut()
	}
	if d.answered == 0 && silence > silentAfter && !d.buffers {
		d.warnOnce(d.describeDebt() + "; it may just be slow, or " + d.cure())
	}
	if !quiet || !proc.InputOpen() || silence < starvedAfter && !d.buffers {
		return nil
	}
	return d.handleSilence(d.look(), last)
}

func (d *daemon) late() bool { return d.Timeout > 0 && time.Since(d.progress) > d.Timeout }

func (d *daemon) timeOut() error {
	// The time that a link has cost does not count, and the answer may be on its way.
	lag, known := d.proc.Lag(d.lastEvent())
	d.progress = d.progress.Add(min(lag, time.Since(d.progress)))
	if !known || !d.late() {
		return nil
	}
	idle := d.look() == child.Asleep
	// The process has dropped one of several records, and nobody can tell which.
	if d.sent > 1 && d.Marker == nil && !d.counted() && (idle || d.endsInSilence()) {
		return d.missing("")
	}
	if idle {
		d.warnOfBuffer()
	}
	d.proc.Expire()
	return d.handleExit()
}

// handleSilence deals with a process that has been silent for a while, and whose idleness is s.
func (d *daemon) handleSilence(s child.Idleness, last bool) error {
	silence := time.Since(d.lastEvent())
	switch {
	case s == child.Asleep && d.flushes && !d.buffers:
		// More input would only give a stray line the chance to make up the count.
		return d.missing("")
	case s == child.Asleep && d.proc.Written-d.writtenThen >= maxStarved:
		return d.missing(", and waits for more")
	case s == child.Asleep:
		d.warnOfBuffer()
		d.buffers = true
		d.feed(last)
	case s < d.usual:
		// The process seems to be at work. In case it is not, its input is ended once no more records can follow.
		if last && silence > d.patience() && s > child.Deaf {
			d.feed(last)
		}
	case d.flushes && silence < d.patience():
	case d.flushes && !d.Stateful:
		// Only the end of its input can tell a dropped record from a slow one.
		d.Stage.Warn(fmt.Sprintf("%s, and has been silent for %v; ending its input to see whether it has dropped one", d.describeDebt(), silence.Round(time.Second)))
		d.endInput()
	case d.printed >= bufferSize && d.slowest < child.Tick && !d.flushes:
		// Quick answers followed by none mean that those answers came from a buffer that had filled up.
		d.warnOfBuffer()
		d.buffers = true
		d.feed(last)
	case d.buffers, !d.fed.IsZero() && silence > starvedAfter+2*d.slowest, silence > hiddenAfter:
		d.feed(last)
	}
	return nil
}

// patience returns a silence so long that no work of this daemon would explain it.
func (d *daemon) patience() time.Duration {
	patience := 10*time.Second + 20*d.slowest
	if d.rounds == 0 {
		patience += 2 * d.loading
	}
	return patience
}

// endsInSilence ends the input of a late process, and reports whether it then exits well and without output. If it does,
// it was not at work on any record.
func (d *daemon) endsInSilence() bool {
	proc := d.proc
	if !proc.InputOpen() || proc.Sending() || proc.Unread() > 0 {
		return false
	}
	proc.CloseInput()
	if !child.HasOutput(proc, time.Second) || proc.Receive(make([]byte, 1)) > 0 {
		return false
	}
	for range 100 {
		if state, err := proc.State(); err != nil || state != child.Running {
			return state == child.Succeeded
		}
		time.Sleep(5 * time.Millisecond)
	}
	return false
}

// feed gives a daemon what may make it answer: more input, or else the end of it.
func (d *daemon) feed(last bool) {
	all := d.given == len(d.flights)
	switch {
	case d.proc.Sending():
	case d.fenced(), all && (last || d.Paused()):
		d.endInput()
	case all && d.stranded():
		d.Stage.Warn(d.describeDebt() + ", and can get no more until it has answered; ending its input, and starting it anew")
		d.endInput()
	case !d.fed.IsZero() && d.open():
	case d.buffers:
		d.quota, d.fed = 2*d.sent+extraRecords, time.Now()
	default:
		d.quota, d.fed = d.sent+extraRecords, time.Now()
	}
}

// stranded reports whether there is a deadlock: the daemon waits for input, which waits for the daemon's answers.
func (d *daemon) stranded() bool {
	full, holdsMarks := d.Congestion()
	full = full || d.size >= maxRound
	silence := time.Since(d.lastEvent())
	if !d.buffers || d.Stateful { // a new start would be costly
		return (full || holdsMarks) && silence > silentAfter+2*d.loading
	}
	return full && silence > child.Tick || holdsMarks && silence > hiddenAfter
}

// endInput closes the process's stdin. Its exit will confirm the round, or show that the count is wrong.
func (d *daemon) endInput() {
	d.proc.CloseInput()
	d.closed, d.fed = true, time.Now()
	d.StopDemanding()
}

func (d *daemon) warnOnce(message string) {
	if !d.slow {
		d.slow = true
		d.Stage.Warn(message)
	}
}

func (d *daemon) warnOfBuffer() {
	if !d.warnedOfBuffer.Swap(true) {
		d.Stage.Warn(d.describeDebt() + "; " + d.cure())
	}
}

func (d *daemon) describeDebt() string {
	answered := "none"
	if d.answered > 0 {
		answered = fmt.Sprint(d.answered)
	}
	return fmt.Sprintf("%s has read %s and answered %s", d.name(), stream.Counted(d.asked, "record"), answered)
}

func (d *daemon) cure() string {
	cure := "it may be buffering: make it flush each line, or drop --daemon"
	if d.Command.Mentions("awk") {
		cure = "it may be buffering: try mawk -W interactive, or drop --daemon"
	}
	switch {
	case d.flushes && !d.buffers && d.Marker == nil && d.Reply == nil:
		return "a daemon prints one line for each record; if it drops lines, use --marker"
	case d.Marker != nil:
		return cure + fmt.Sprintf("; or it may not pass the marker %q on: name what it prints instead with --reply", *d.Marker)
	case d.Reply != nil:
		return cure + fmt.Sprintf("; or it may not end each answer with %q", *d.Reply)
	}
	return cure + "; if it drops lines, use --marker"
}

// faultf returns the error for answers that do not match their records. It names the host, since the others may be fine.
func (d *daemon) faultf(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if d.Spread {
		return fmt.Errorf("on %s: %w", d.HostName(), err)
	}
	return err
}

func (d *daemon) missing(state string) error {
	return d.faultf("%s%s, so its answers may have shifted; %s", d.describeDebt(), state, d.cure())
}

func shown(line []byte) string { return fmt.Sprintf("%.200q", bytes.TrimRight(line, "\r\n")) }

func (d *daemon) banner() error {
	return d.faultf("%s printed an extra line before it read any record: %s; send such lines to stderr", d.name(), shown(d.firstLine))
}

// extra is the error for output that no record is owed.
func (d *daemon) extra(line []byte) error {
	if d.firstLine == nil {
		d.firstLine = line
		return d.banner()
	}
	cure := "a daemon prints one line for each record; for any other number, use --reply or --marker"
	if d.Reply != nil || d.Marker != nil {
		cure = "a daemon prints nothing after the end of its answer; for a last word at the end of the input, use --stream"
	}
	return d.faultf("%s printed an extra line after answering %s: %s (its first line was %s); %s",
		d.name(), stream.Counted(d.answered, "record"), shown(line), shown(d.firstLine), cure)
}
