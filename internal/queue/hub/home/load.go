package home

import (
	"math"
	"time"

	"shellstreaming/internal/queue/hub/wire"
)

const (
	// memory is about how far back a rate looks.
	memory = 3 * time.Second
	// catchUp is the time in which the readers that a queue wants would clear its backlog.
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

// meter is a tally with a rate. recent and span fade together.
type meter struct {
	tally
	counted      int64
	recent, span float64
}

func fading(elapsed time.Duration) float64 { return math.Exp(-elapsed.Seconds() / memory.Seconds()) }

// tick returns the records since the last one.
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
	// served is records that were finished, in work seconds of readers' time. They
	// fade only while readers work, so a lull forgets nothing.
	served, work float64
	// backedUp is the share of the time, of late, in which batches have waited.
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
	// No more readers can help with a backlog than it has batches.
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
