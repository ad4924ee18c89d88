package daemon

import (
	"time"

	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stage/shell/pile"
)

// A daemon's answers are matched to its records by counting, so one stray or missing line shifts all that follow. It
// therefore gets its records in rounds. A round is confirmed when the process has answered all of it and has no more to
// say. Only then do its answers go on, and only then does the next round begin.
//
// A stray line and a missing one in the same round would hide each other, so rounds are as short as their cost allows. A
// new process starts with one record.

const (
	// A round should take roundsPerPause times as long as its confirmation, within the two bounds.
	roundsPerPause              = 20
	shortestRound, longestRound = 50 * time.Millisecond, 30 * time.Second
	// A process whose idleness cannot be seen must be silent for at least leastGrace after the last answer of a round.
	// After its first round, when its pace is not known, it must be silent for firstGrace.
	leastGrace, firstGrace = 5 * time.Millisecond, 250 * time.Millisecond
)

// round is the records that a process has been given since its count was last confirmed.
type round struct {
	// The round consists of the first given flights, and the first full of them have all their answers.
	given, full int
	// sent counts the round's records, and quota is the most that it may have.
	sent, quota int
	began       time.Time
	// latency is how long the round's first answer took.
	latency time.Duration
	// fed is when the process last got more input, or its end, to make it answer; or zero.
	fed time.Time
	// printed counts the bytes of output. writtenThen is how much input had been written at the last answer.
	printed, writtenThen int
}

// timing is what the rounds so far have shown about a process.
type timing struct {
	// length is the quota of the next round.
	length int
	// slowest is the longest that an answer has lately taken.
	slowest time.Duration
	// usual is how the process looked when it was last idle.
	usual child.Idleness
	// serial says that the thread which reads the input also does the work, so the process is idle whenever it reads.
	serial bool
}

// counted reports whether there is a round, and it has as many answers as records.
func (d *daemon) counted() bool { return d.given > 0 && d.full == d.given }

func (d *daemon) fenced() bool { return d.given > 0 && d.flights[d.given-1].fence }

func (d *daemon) open() bool {
	return d.proc.InputOpen() && d.sent < d.quota && !d.fenced() && !d.counted()
}

// wantsMore reports whether the round has been fed, and has room for more than is in hand.
func (d *daemon) wantsMore() bool {
	return !d.fed.IsZero() && d.open() && d.given == len(d.flights) && !d.proc.Sending() && d.size < maxRound
}

// give begins a round, or adds to one that has been fed.
func (d *daemon) give() {
	if d.given == 0 && len(d.flights) > 0 {
		d.progress = time.Now()
		d.round = round{quota: d.length, began: d.progress, writtenThen: d.proc.Written}
	} else if d.fed.IsZero() {
		return
	}
	for d.given < len(d.flights) && d.open() {
		if d.Marker == nil {
			d.split(d.given, d.quota-d.sent)
		}
		f := d.flights[d.given]
		if d.asked == 0 {
			d.proc.Enqueue(pile.Text(d.Sender.HeaderRow()))
		}
		d.proc.Enqueue(f.task.Sent.Slice(f.from, f.to)...)
		if d.Marker != nil {
			d.proc.Enqueue(pile.Text(append([]byte(*d.Marker), d.Sender.End...)))
		}
		d.given++
		d.sent += f.to - f.from
		d.asked += f.to - f.from
		if !d.fed.IsZero() {
			d.fed = time.Now()
		}
	}
}

// remaining estimates how long the rest of the round will take.
func (d *daemon) remaining() time.Duration {
	owed := d.asked - d.answered
	return time.Duration(float64(time.Since(d.began)) * float64(owed) / float64(max(d.sent-owed, 1)))
}

// lastEvent returns when the process last answered, or was given more.
func (d *daemon) lastEvent() time.Time {
	if d.fed.After(d.progress) {
		return d.fed
	}
	return d.progress
}

// observeAnswers updates the timings when answers have come. first says that they are the process's first.
func (d *daemon) observeAnswers(first bool) {
	now := time.Now()
	took := now.Sub(d.lastEvent())
	switch {
	case d.closed && !d.flushes && took < starvedAfter:
		d.buffers = true
	case first:
		d.loading, took = now.Sub(d.began), 0
	}
	if d.latency == 0 {
		d.latency = took
	}
	d.slowest, d.progress, d.writtenThen = max(d.slowest, took), now, d.proc.Written
}

// look returns how idle the process is. It does not count as idle while input or output is under way.
func (d *daemon) look() child.Idleness {
	if !d.proc.InputOpen() || d.proc.Sending() {
		return child.Deaf
	}
	s := d.proc.Look()
	if child.HasOutput(d.proc, 0) {
		return child.Deaf
	}
	if s == child.Dozing { // the wait for that timeout may be part of the work on a record
		return child.Reading
	}
	return s
}

// learning reports whether it is worth finding out that the process is serial.
func (d *daemon) learning() bool { return d.usual == child.Reading && !d.serial && d.rounds < 8 }

// learn looks at a process that owes an answer. If it had a thread just for input, that thread would be reading now.
func (d *daemon) learn() {
	s := d.look()
	d.serial = (s == child.Deaf || s == child.Polling) && !d.proc.Sending() && d.proc.Unread() == 0 && !child.HasOutput(d.proc, 0)
}

// settle confirms a round that has all its answers, if the process has no more to say.
// Had it printed a stray line, it would now be at work on its last record.
func (d *daemon) settle(last bool) error {
	if len(d.buf) > 0 {
		return d.extra(d.buf)
	}
	// The silence is known only up to the look, whose result may be long on its way from a far host.
	silence := time.Since(d.progress)
	s := d.look()
	if child.HasOutput(d.proc, 0) { // it has more to say, or has ended, or its host is lost
		return nil
	}
	cost := time.Since(d.progress)
	seen := s == child.Asleep || s == child.Reading && d.serial && d.usual != child.Asleep
	switch {
	case seen:
	case !d.proc.InputOpen() || s < d.usual:
		if s == child.Deaf && !d.closed && d.late() {
			return d.timeOut()
		}
		// Some daemons never look idle, or cease to. But one that has waited for input before will do so again.
		if silence < d.patience() || d.proc.InputOpen() && s == child.Deaf && d.rounds > 0 && d.usual > child.Deaf {
			return nil
		}
	case silence < d.grace():
		return nil
	case last && d.given == len(d.flights):
		d.endInput() // its exit will show whether it had more to say
		return nil
	default:
		cost += d.latency
	}
	d.usual, d.flushes = s, true
	d.buffers = d.buffers && seen
	d.pace(cost, seen)
	d.confirm()
	return nil
}

// grace returns how long a process whose idleness cannot be seen must be silent: longer than one more answer would take.
func (d *daemon) grace() time.Duration {
	grace := d.slowest * 3 / 2
	if d.rounds == 0 {
		return max(firstGrace, grace)
	}
	if d.rounds == 1 { // how much of its first answer's time was work is not known
		grace = max(grace, min(d.loading, firstGrace))
	}
	if d.sent == 1 { // its work on that record began with the round
		grace -= d.progress.Sub(d.began)
	}
	return leastGrace + max(grace, 0)
}

// settlingPause returns how long to wait between two looks. Most daemons are idle within microseconds of their last answer.
func (d *daemon) settlingPause() time.Duration {
	// The pause is never zero: the answer may have woken us on the core that the daemon needs to finish.
	return min(time.Since(d.progress)/4+time.Microsecond, child.Tick)
}

// pace sets the length of the next round. cost is the time that the current round has spent on its confirmation.
func (d *daemon) pace(cost time.Duration, seen bool) {
	growth := 4
	if seen {
		growth = 2
	}
	goal := max(shortestRound, min(roundsPerPause*cost, longestRound))
	fits := float64(d.sent) * float64(goal) / float64(time.Since(d.began))
	if d.rounds == 0 { // that time includes its start
		fits = float64(growth)
	}
	d.length = max(1, int(min(fits, float64(max(d.length, growth*d.sent)))))
	d.slowest -= d.slowest / 4
}

func (d *daemon) confirm() {
	if d.rounds > 0 {
		d.Observe(d.sent, time.Since(d.began))
	}
	d.complete(d.given)
	d.rounds++
	d.round = round{}
}
