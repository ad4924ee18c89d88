package home

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/hub/wire"
)

// Status describes the queues, by name.
func (h *Home) Status() []wire.QueueStatus {
	list := []wire.QueueStatus{}
	for _, name := range slices.Sorted(maps.Keys(h.queues)) {
		list = append(list, h.queues[name].status())
	}
	return list
}

func (q *state) status() wire.QueueStatus {
	s := wire.QueueStatus{
		Name: q.name, Writers: len(q.writers), Ended: q.Ended, ReadersWanted: q.readersWanted(),
		WaitingRecords: q.load.waiting.records, WaitingBytes: q.load.waiting.bytes, Dead: q.Books.Dead,
		In: q.load.in.flow(), Out: q.load.out.flow(), Failure: q.Books.Failure, WaitsFor: q.waitsFor(),
		Bottleneck: q.backedUp() && !q.heldBack(map[*state]bool{q: true}),
	}
	for _, r := range q.readers {
		s.Unfinished += len(r.held)
		if r.standby {
			s.Standbys++
		} else if r.active() {
			s.Readers, s.Credit = s.Readers+1, s.Credit+r.credit
			if !r.unsure {
				s.Reading = append(s.Reading, wire.Pipeline{Stages: []frame.Stage{r.options.Self}, Tools: r.pipeline, Flow: r.flow.flow()})
			}
		}
	}
	// A rate decays slowly, but should show as 0 as soon as no writer or reader is left.
	if len(q.writers) == 0 {
		s.In.Rate = 0
	}
	if s.Readers == 0 {
		s.Out.Rate = 0
	}
	s.Waiting = len(q.entries) - s.Unfinished
	for _, w := range q.writers {
		if w.header != nil {
			s.Writing = append(s.Writing, wire.Pipeline{Stages: w.header.Stages, Flow: w.flow.flow()})
		}
	}
	return s
}

func (q *state) backedUp() bool {
	return q.Books.Failure == "" && q.load.backedUp > 0.5 && len(q.entries) > 0 && !q.isDead()
}

// heldBack reports whether a queue further down the job is backed up too.
func (q *state) heldBack(seen map[*state]bool) bool {
	for _, next := range q.h.queues {
		if !seen[next] && q.leadsTo(next) {
			seen[next] = true
			if next.backedUp() || next.heldBack(seen) {
				return true
			}
		}
	}
	return false
}

// leadsTo reports whether one of q's readers heads a pipeline that writes to next.
func (q *state) leadsTo(next *state) bool {
	for _, w := range next.writers {
		for _, r := range q.readers {
			if w.header != nil && r.active() && slices.Contains(w.header.Stages, r.options.Self) {
				return true
			}
		}
	}
	return false
}

// waitsFor says what keeps the queue from moving, or nothing if it moves.
func (q *state) waitsFor() string {
	if q.Ended || q.Books.Failure != "" {
		return ""
	}
	if text := q.obstacle(); text != "" {
		return text
	}
	if q.count((*reader).active) == 0 && len(q.entries) > 0 {
		return q.Books.Trials.Explain("a reader")
	}
	return q.missingInput()
}

// idleReason tells an idle reader what it waits for.
func (q *state) idleReason() string {
	if text := q.obstacle(); text != "" || q.Ended {
		return text
	}
	return q.missingInput()
}

// obstacle names what stands between the queue's batches and its readers.
func (q *state) obstacle() string {
	for _, b := range q.backlogs {
		if m := q.h.hubs[b.holder]; m != nil && m.link == nil {
			return fmt.Sprintf("the lost hub on %s, which holds some of its batches", m.Name())
		}
	}
	for _, r := range q.readers {
		switch {
		case r.Left && r.Holds:
			return q.Books.Trials.Explain("a new reader, to take over the open windows of one that has gone")
		case r.active() && r.control == nil:
			return "a lost reader to come back, or its lease to pass"
		}
	}
	return ""
}

// missingInput names the writers that the queue lacks.
func (q *state) missingInput() string {
	if parent, ok := strings.CutSuffix(q.name, queue.DeadSuffix); ok && !q.Books.Finished() {
		return fmt.Sprintf("queue %s to end", parent)
	}
	text := q.Books.Waiting()
	// With nothing missing, the books can only say that sources have not ended.
	usual := text == "its sources to end"
	switch {
	case text != "" && q.lostWriter:
		return text + " (a writer was lost)"
	case len(q.Books.Feeds) == 0 && q.h.queues[q.name+"/0"] != nil:
		return fmt.Sprintf("%s (it is its partitions that have one: read %s/0 and so on)", text, q.name)
	case usual && len(q.writers) > 0:
		return ""
	case usual:
		return "a writer"
	}
	return text
}

const (
	// rateMemory is about how far back a rate looks.
	rateMemory = 3 * time.Second
	// catchUp is the time in which the wanted number of readers should clear a queue's backlog.
	catchUp = 10 * time.Second
	// shrinkAfter is how long a queue must have wanted fewer readers before it says so.
	shrinkAfter = 5 * time.Second
)

// tally counts batches.
type tally struct{ batches, records, bytes int64 }

func (t *tally) add(e *entry) { t.count(e.Records, e.Blob.Size) }

func (t *tally) count(records, bytes int64) {
	t.batches, t.records, t.bytes = t.batches+1, t.records+records, t.bytes+bytes
}

func (t *tally) subtract(e *entry) {
	t.batches, t.records, t.bytes = t.batches-1, t.records-e.Records, t.bytes-e.Blob.Size
}

// meter is a tally with a rate, which is recent records divided by span seconds. Both decay by the same factor.
type meter struct {
	tally
	counted      int64
	recent, span float64
}

func fading(elapsed time.Duration) float64 {
	return math.Exp(-elapsed.Seconds() / rateMemory.Seconds())
}

// tick updates the rate, and returns the number of records since the last tick.
func (m *meter) tick(elapsed time.Duration) float64 {
	fresh, keep := float64(m.records-m.counted), fading(elapsed)
	m.counted, m.recent, m.span = m.records, m.recent*keep+fresh, m.span*keep+elapsed.Seconds()
	return fresh
}

func (m *meter) rate() float64 {
	if m.span == 0 {
		return 0
	}
	return m.recent / m.span
}

func (m *meter) flow() wire.Flow {
	return wire.Flow{Records: m.records, Bytes: m.bytes, Rate: math.Round(m.rate()*10) / 10}
}

// load is how busy a queue is.
type load struct {
	waiting tally
	in, out meter
	// Readers have finished served records in work seconds. Both decay only while readers work, so that the cost of a
	// record is still known after a lull.
	served, work float64
	// backedUp is the share of the recent time in which batches have been waiting.
	backedUp float64

	wanted      int
	wantedSince time.Duration
}

func (q *state) measure(elapsed time.Duration) {
	l := &q.load
	l.in.tick(elapsed)
	for _, w := range q.writers {
		w.flow.tick(elapsed)
	}
	for _, r := range q.readers {
		r.flow.tick(elapsed)
	}
	busy := q.count(func(r *reader) bool { return len(r.held) > 0 })
	if served := l.out.tick(elapsed); busy > 0 || served > 0 {
		// Slow work must be remembered for several batches.
		keep := fading(elapsed / 3)
		l.served, l.work = l.served*keep+served, l.work*keep+float64(busy)*elapsed.Seconds()
	}
	keep := fading(3 * elapsed)
	l.backedUp *= keep
	if l.waiting.batches > 0 {
		l.backedUp += 1 - keep
	}
	if need := q.need(); need >= l.wanted || q.h.now-l.wantedSince >= shrinkAfter {
		l.wanted, l.wantedSince = need, q.h.now
	}
}

// need is the fewest readers that keep up with what arrives, and clear the backlog in good time.
func (q *state) need() int {
	l := &q.load
	if l.served == 0 {
		return max(1, q.count((*reader).active))
	}
	perRecord := l.work / l.served
	steady := l.in.rate() * perRecord
	// A backlog cannot keep more readers busy than it has batches.
	extra := min(float64(l.waiting.records)*perRecord/catchUp.Seconds(), float64(l.waiting.batches))
	return max(1, int(math.Ceil(min(steady+extra, math.MaxInt32))))
}

func (q *state) readersWanted() int {
	switch {
	case q.Ended || q.Books.Failure != "":
		return 0
	case q.count(func(r *reader) bool { return r.Exclusive }) > 0 || q.Books.Parts > 0:
		return 1
	}
	return max(1, q.load.wanted)
}
