package pool

import (
	"cmp"
	"slices"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/shell/pace"
	"shellstreaming/internal/stage/shell/pile"
	"shellstreaming/internal/stage/shell/protocol"
	"shellstreaming/internal/sys/chans"
)

const (
	// maxEntries bounds both what waits for a job and what waits for the output.
	maxEntries = 1 << 14
	// maxUnsent is how many bytes of finished work may wait for their turn before jobs stop taking more.
	maxUnsent = 12 << 20
	// maxHandful is the usual bound on the bytes of a handful. With many jobs the bound is lower.
	maxHandful = 4 << 20
	// firstReadAhead is the records to read ahead, for each job, while their pace is unknown.
	firstReadAhead = 32
)

// budget returns the memory for several hosts, given that for one. Their runs cost more to start, and end less evenly.
func (p *pool) budget(one int) int { return one * min(max(len(p.sites), 1), 4) }

// handfulSize returns the most bytes of a handful. A handful and its answer share twice the usual bound, so a command
// that prints little gets more at once, and is started less often.
func (p *pool) handfulSize() int {
	usual := max(frame.PartSize, min(maxHandful, p.budget(8<<20)/max(p.active, 1)))
	return int(2 * float64(usual) / (1 + p.answerShare))
}

// handful returns the bounds that the pace of s gives a handful.
func (p *pool) handful(s *site) (most, least int) {
	if p.Mode == protocol.PerHandful {
		return s.runs.Handful()
	}
	return s.steady.Handful()
}

// choosePacer finds the site with the largest handfuls, which decides how far to read ahead.
func (p *pool) choosePacer() {
	largest := 0
	for _, s := range p.sites {
		if most, _ := p.handful(s); s.runs.Quickest() > 0 && most > largest {
			p.pacer, largest = s, most
		}
	}
}

// full reports whether the waiting input has reached 1/n of what may be read ahead.
func (p *pool) full(n int) bool {
	if p.readsFar() {
		return p.farEnough()
	}
	most, _ := p.handful(p.pacer)
	if p.fixedBatches {
		most = 1 + p.pacer.steady.Within(pace.ShortRun)
	} else if most == pace.Unbounded && p.load.Served == 0 {
		most = firstReadAhead
	}
	// With a range of jobs the pool reads further ahead, since the scaler must see what arrives.
	leastJobs, _ := p.scale.Bounds()
	limit := most * (2*p.mostJobs() - leastJobs + 1)
	return n*len(p.waiting) >= maxEntries || p.records > 0 && (n*p.records >= limit || p.size >= p.handfulSize()+frame.PartSize)
}

// over reports whether there will be no more work to take, unless a host is lost.
func (p *pool) over() bool {
	return len(p.returned) == 0 && (p.ended && len(p.waiting) == 0 || p.halted) || p.ctx.Err() != nil
}

func (p *pool) idle() (n int) {
	for _, j := range p.working {
		if j.records == 0 && !p.rests(j.site) {
			n++
		}
	}
	return n
}

func (p *pool) hasRoom() bool { return len(p.order) < maxEntries && p.unsent < p.budget(maxUnsent) }

func (p *pool) takeable() bool {
	// A task that has come back runs despite a signal. Later ones may have run, and the next run could only add it behind them.
	if len(p.returned) > 0 {
		return true
	}
	if len(p.waiting) == 0 || p.halted || p.interrupted() || !p.hasRoom() {
		return false
	}
	e := p.waiting[0]
	return e.In.Count > 0 && (!e.Whole || !e.open) && !p.lingers()
}

// lingers reports whether jobs should wait a moment, because a flood is about to fill the next handful. Jobs that outrun
// their input would otherwise spend their time starting commands.
func (p *pool) lingers() bool {
	const flood, linger = 128 << 10, 10 * time.Millisecond
	most, _ := p.handful(p.pacer)
	if p.Mode != protocol.PerHandful || p.fixedBatches || p.ended || p.load.Full || p.waiting[0].begun || p.waiting[len(p.waiting)-1].Meta == nil ||
		p.size < flood || p.size >= p.handfulSize() || p.records >= most || most == pace.Unbounded {
		return false
	}
	if p.lingerEnd.IsZero() {
		p.lingerEnd = time.Now().Add(linger)
		time.AfterFunc(linger, func() { p.locked(p.advance) })
	}
	return time.Now().Before(p.lingerEnd)
}

// advance must be called after every change. It moves what needs no job to the output, and wakes whoever can go on.
func (p *pool) advance() {
	for len(p.waiting) > 0 && len(p.order) < maxEntries {
		e := p.waiting[0]
		if e.In.Count > 0 && p.interrupted() && p.hasRoom() && (!e.Whole || !e.open) {
			p.skip(e)
			continue
		}
		if e.In.Count > 0 || e.open {
			break
		}
		p.order = append(p.order, &Task{entry: *e, closes: true, done: true})
		p.waiting[0], p.waiting = nil, p.waiting[1:]
	}
	if len(p.order) > 0 && p.order[0].done || p.over() {
		p.ready.Signal()
	}
	if p.load.Full && !p.full(2) {
		p.room.Signal()
	}
	if p.starved() {
		chans.Notify(p.starving)
	}
	if !p.takeable() {
		return
	}
	// Ringing one idle job is enough: when it takes its handful, it wakes the next.
	idle := p.idle() > 0
	for _, j := range p.working {
		if (j.records == 0 || !idle) && !p.rests(j.site) {
			if j.asking {
				j.asking = false
				j.worker.Ring()
			}
			if idle {
				return
			}
		}
	}
}

// take returns the next handful for j, or nil if it is to wait for a ring. A
// daemon that needs more input before it answers asks for at least want records.
func (p *pool) take(j *Job, want int) *Task {
	j.asking = true
	if j.site.leaving || j.Slot > j.site.active || p.rests(j.site) || !p.takeable() {
		return nil
	}
	most, least := p.handful(j.site)
	idle := p.idle()
	// A busy daemon leaves records to those that will be free for them sooner.
	if j.records > 0 && want == 0 && p.active > 1 && (idle > 0 || least == 1 && p.records < p.active) {
		return nil
	}
	var t *Task
	if len(p.returned) > 0 {
		t = p.returned[0]
		p.returned = slices.Delete(p.returned, 0, 1)
	} else {
		t = p.cut(max(want, p.share(j.site, max(idle, 1), most, least)))
	}
	t.taken = time.Now()
	p.busy, p.lingerEnd = p.busy+t.In.Count, time.Time{}
	j.asking, j.records, j.since = false, j.records+t.In.Count, t.taken
	p.advance()
	return t
}

// cut makes a task of the first n records that wait, or of all that must go together.
func (p *pool) cut(n int) *Task {
	e := p.waiting[0]
	t := &Task{entry: entry{Formats: e.Formats, Whole: e.Whole}}
	if !p.AnswersEach() {
		p.join(n)
	}
	if e.Whole {
		t.In, e.In = e.In, pile.Pile{}
	} else {
		t.In = e.In.Cut(n, p.handfulSize())
	}
	p.enter(t, e)
	return t
}

// enter gives t its place in the output. Its records have just been taken from e, the first waiting entry.
func (p *pool) enter(t *Task, e *entry) {
	t.Meta, e.begun = e.Meta, true
	place := &e.Meta.Place
	switch {
	case e.In.Count == 0 && !e.open:
		t.closes = true
		p.waiting[0], p.waiting = nil, p.waiting[1:]
	case p.batchPerAnswer(e) && place.To-place.From > 1:
		piece := *e.Meta
		piece.Place.To = min(place.From+uint64(t.In.Count), place.To-1)
		// Only the last piece says that something has ended.
		piece.Last, piece.InputDone, piece.Quiet = false, false, 0
		t.Meta, t.closes, place.From = &piece, true, piece.Place.To
	}
	t.before = p.taken
	p.taken += uint64(t.In.Count)
	p.order = append(p.order, t)
	p.records, p.size = p.records-t.In.Count, p.size-t.In.Size
}

// batchPerAnswer reports whether each answer to e should be a batch of its own, for as long as e's range has numbers to
// spare. Later stages can then share uncut answers among their jobs, and event time can stop at the very record that
// failed, and a job log can send a mark behind any answer. It is never so behind a queue: another worker may get the same
// batch, and must give the same places.
func (p *pool) batchPerAnswer(e *entry) bool {
	h := e.Formats.Header
	if e.tied || e.Meta.Window != nil || h.Sized || h.Replay == frame.ReplayQueue {
		return false
	}
	return e.Meta.Uncut || p.Mode == protocol.PerRecord && (h.Replay == frame.ReplayState || p.Journal != nil)
}

// share returns how many records a job of s should take, as one of the idle jobs.
func (p *pool) share(s *site, idle, most, least int) int {
	if p.Mode == protocol.PerRecord {
		return 1
	}
	jobs := p.active
	if least == 0 { // the records may be slow, and then there will be more jobs
		idle, jobs = idle+p.mostJobs()-jobs, p.mostJobs()
	}
	n := max(least, min((p.records+idle-1)/idle, (p.records+p.busy+jobs-1)/jobs))
	if p.waiting[0].Formats.Header.Sized && p.Mode == protocol.PerHandful {
		return n
	}
	// With an equal share, a slow host would keep all the others waiting. So each starts with a sample. The next is
	// at least twice as large, since only runs of different sizes show a host's pace.
	if least == 0 && len(p.sites)+p.expected > 1 {
		const samples = 32
		most, _ = p.handful(p.pacer)
		n = max(1+n/samples, 2*s.runs.Quickest())
	}
	return min(n, most)
}

// join adds the following batches to the first one, up to n records. Loose marks between them move behind the result.
func (p *pool) join(n int) {
	e := p.waiting[0]
	if e.begun || e.open || !joinable(e) || e.Formats.Header.Sized {
		return
	}
	var slipped []*entry
	joined, marks := 0, 0
	for i, next := range p.waiting[1:] {
		if next.mark != nil && next.mark.Loose && !next.mark.Drain && !next.mark.Start {
			slipped = append(slipped, next)
			continue
		}
		if next.Meta == nil || next.open || !joinable(next) || next.Whole != e.Whole || e.Meta.Last ||
			!next.Meta.Place.Follows(e.Meta.Place) || next.Meta.Input != e.Meta.Input ||
			e.In.Count+next.In.Count > n || e.In.Size+next.In.Size > p.handfulSize() {
			break
		}
		for _, c := range next.In.Chunks {
			e.In.Add(c)
		}
		m, later := e.Meta, next.Meta
		m.Place.To, m.Last, m.InputDone, m.Pending, m.Quiet = later.Place.To, later.Last, later.InputDone, later.Pending, later.Quiet
		m.Uncut, m.Waited, m.Stamp = m.Uncut || later.Uncut, m.Waited+later.Waited, cmp.Or(later.Stamp, m.Stamp)
		joined, marks = i+1, len(slipped)
	}
	// The joined batch and the marks behind it take the last of the positions that they all had.
	gone := joined - marks
	copy(p.waiting[gone:], slices.Insert(slipped[:marks], 0, e))
	clear(p.waiting[:gone])
	p.waiting = p.waiting[gone:]
}

func joinable(e *entry) bool { return !e.Meta.Alone && e.Meta.Window == nil }

func (p *pool) observe(s *site, records int, took time.Duration) {
	s.runs.Observe(records, took)
	s.steady.Observe(records, took)
	p.choosePacer()
	p.load.Served, p.load.Busy = p.load.Served+records, p.load.Busy+took
}

func (p *pool) finish(j *Job, t *Task) {
	j.records, p.busy = j.records-t.In.Count, p.busy-t.In.Count
	defer p.advance()
	if p.takeBack(j, t) {
		return
	}
	p.credit(j.site, t)
	t.done, p.unsent = true, p.unsent+t.weight()
	p.finished.add(t)
	// Under --strict a reject ends the job when its turn comes, and no more commands may start in the meantime.
	p.halted = p.halted || t.Err != nil || p.Strict && t.hasRejects()
}

// next returns the next task in order if it is done, and otherwise nil. With wait, it returns nil only when no more tasks
// will come. It first releases last, the task that it returned before, unless that is nil.
func (p *pool) next(last *Task, wait bool) *Task {
	if last != nil {
		weight, size := last.weight(), last.In.Size+last.answerSize()
		last.release()
		p.locked(func() {
			p.unsent, p.lastWasSmall = p.unsent-weight, size < 16<<10
			p.advance()
		})
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.ctx.Err() == nil {
		if len(p.order) > 0 && p.order[0].done {
			t := p.order[0]
			if t.In.Count > 0 && !t.Skipped {
				p.count.Passed = t.before + uint64(t.In.Count)
			}
			p.order[0], p.order = nil, p.order[1:]
			if t.mark != nil {
				p.releaseMark(t.mark)
				t.mark.Width = max(t.mark.Width, min(p.active+1, p.mostJobs()))
			}
			return t
		}
		if !wait || len(p.order) == 0 && p.over() {
			break
		}
		if p.records > 0 && p.lastWasSmall {
			// Small answers that follow each other closely go out together, so that they wake the next tool only once.
			p.lastWasSmall = false
			p.mu.Unlock()
			time.Sleep(3 * time.Millisecond)
			p.mu.Lock()
			continue
		}
		p.ready.Wait()
	}
	return nil
}
