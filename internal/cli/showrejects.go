package cli

import (
	"fmt"
	"sync"
	"time"

	"shellstreaming/internal/stream"
)

const (
	// firstFew is how many rejects are shown before the rest are only counted.
	firstFew = 10
	// The first count comes soon, for someone who is watching. Later ones come seldom, so as not to fill a log.
	firstTally, laterTally = 5 * time.Second, time.Minute
	// respite is the time with no rejects after which a few are shown again.
	respite = time.Minute
)

// rejectDisplay shows the first few unsaved rejects, and then only a count now and then, so that they do not bury
// other messages. After a respite it starts afresh, so that a job that runs for weeks still shows new ones.
type rejectDisplay struct {
	say func(msg string)
	// advice returns what to add to a count.
	advice func() string

	mu sync.Mutex
	// shown counts the rejects since the last respite, and last is when the latest came.
	shown int
	last  time.Time
	// hidden counts the rejects that the next tally will tell of, and latest is the last of them.
	hidden int
	latest stream.Reject
	// delay is the time from the first hidden reject to its tally.
	delay time.Duration
}

func (d *rejectDisplay) show(r stream.Reject) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	if now.Sub(d.last) > respite {
		d.shown, d.delay = 0, firstTally
	}
	d.last = now
	if d.shown < firstFew {
		d.shown++
		d.say(describeReject(r))
		return
	}
	d.hidden++
	d.latest = stream.Reject{Where: r.Where, Reason: r.Reason}
	if d.hidden == 1 {
		time.AfterFunc(d.delay, d.tally)
	}
}

func (d *rejectDisplay) tally() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.say(fmt.Sprintf("%s rejected (the latest: %v)%s", stream.Counted(d.hidden, "more record"), d.latest, d.advice()))
	d.hidden, d.delay = 0, laterTally
}

func (t *Tool) showReject(r stream.Reject) {
	if t.log.verbose {
		t.log.say(describeReject(r))
	} else {
		t.display.show(r)
	}
}

// rejectAdvice is what follows a count of unsaved rejects.
func (t *Tool) rejectAdvice() string {
	return t.formatAdvice() + "; --rejects FILE saves such records"
}

// formatAdvice returns a hint about --format if this tool cuts text into records and nearly none of them fit.
func (t *Tool) formatAdvice() string {
	const least, ratio = 3, 9
	misfits := t.OutputRejects.Load()
	if t.source {
		misfits = t.Rejects.Load()
	}
	if misfits < least || misfits < ratio*t.Out.Records.Load() {
		return ""
	}
	return "; hardly any fit, so check --format and the other options that describe the text"
}

func describeReject(r stream.Reject) string {
	const longest = 2000
	switch {
	case len(r.Record) > longest:
		return fmt.Sprintf("%v: %s... (%d bytes)", r, r.Record[:longest], len(r.Record))
	case len(r.Record) > 0:
		return fmt.Sprintf("%v: %s", r, r.Record)
	}
	return r.Error()
}
