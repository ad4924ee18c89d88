package books

import (
	"encoding/json"
	"errors"
	"testing"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/stream/order"
)

// job is a queue that never ends, a worker, and the next queue.
type job struct {
	t          *testing.T
	work, done *Books
}

func newJob(t *testing.T) job {
	usual := remembered
	remembered = 50
	t.Cleanup(func() { remembered = usual })
	return job{t, &Books{Queue: "work"}, &Books{Queue: "done"}}
}

// start announces a source.
func (j job) start(n *stream.Numbering) *frame.Header {
	h := &frame.Header{Feeds: []frame.Feed{{ID: n.Origin.Source.String(), Sources: 1}}}
	n.Announce(h)
	announce(j.t, j.work, queue.WriterOptions{Sources: frame.Forever}, h)
	announce(j.t, j.done, queue.WriterOptions{}, j.work.Header(Shape{}))
	return h
}

// run is one whole run of a source, whose batch passes both queues.
func (j job) run(n *stream.Numbering, end frame.Status) frame.Place {
	h, p := j.start(n), n.Place(10)
	j.pass(p)
	j.work.Finish(h, frame.End{Status: end})
	return p
}

func (j job) pass(p frame.Place) {
	for _, b := range []*Books{j.work, j.done} {
		if fresh, err := b.Admit(p, false); !fresh {
			j.t.Fatalf("%s took %v for a repeat: %v", b.Queue, p, err)
		}
		b.Acknowledge(p)
	}
}

// staysBounded requires that the books stop growing, however often run is called.
func (j job) staysBounded(run func(i int)) {
	var sizes [2]int
	for round := range sizes {
		for i := range 3 * remembered {
			run(i)
		}
		text, _ := json.Marshal([]*Books{j.work, j.done})
		sizes[round] = len(text)
	}
	if sizes[1] > sizes[0]*21/20 {
		j.t.Errorf("the books grew from %d to %d bytes", sizes[0], sizes[1])
	}
}

// isNext requires that a new --ordered reader of either queue would not wait for anything before p.
func (j job) isNext(p frame.Place) {
	for _, b := range []*Books{j.work, j.done} {
		var order order.Order[bool]
		for _, skip := range b.Header(Shape{}).Skip {
			_ = order.Skip(skip, func(frame.Place, bool) error { return errors.ErrUnsupported })
		}
		if !order.Due(p) {
			j.t.Errorf("a new reader of %s sees a gap before %v", b.Queue, p)
		}
	}
}

func TestEndedSourcesAreForgotten(t *testing.T) {
	j, quiet, unread := newJob(t), stream.NewNumbering(), stream.NewNumbering()
	j.start(quiet)
	j.pass(quiet.Place(5))
	h := j.start(unread)
	j.pass(unread.Place(5))
	waiting := unread.Place(5)
	for _, b := range []*Books{j.work, j.done} {
		_, _ = b.Admit(waiting, false)
	}
	j.work.Finish(h, complete)

	var places []frame.Place
	j.staysBounded(func(i int) {
		places = append(places, j.run(stream.NewNumbering(), []frame.Status{frame.Complete, frame.Stopped, frame.Failed}[i%3]))
	})
	j.isNext(quiet.Place(5))
	j.isNext(waiting)
	for _, b := range []*Books{j.work, j.done} {
		if fresh, _ := b.Admit(places[len(places)-remembered], false); fresh || b.Header(Shape{}).Awaited || b.Finished() {
			t.Errorf("%s: a repeat is fresh: %v; lanes are awaited: %v", b.Queue, fresh, b.Header(Shape{}).Awaited)
		}
	}
}

func TestOldRunsOfOneSourceAreForgotten(t *testing.T) {
	j, n := newJob(t), stream.NewNumbering()
	j.staysBounded(func(int) {
		j.run(n, frame.Complete)
		n.Resume()
	})
	j.start(n)
	j.isNext(n.Place(1))
}

func TestAWorkerThatStopsEndsNoSource(t *testing.T) {
	j, quiet := newJob(t), stream.NewNumbering()
	j.start(quiet)
	j.pass(quiet.Place(5))
	j.done.Finish(j.work.Header(Shape{}), frame.End{Status: frame.Stopped})
	for range 2 * remembered {
		h := sourceHeader(frame.NewID().String())
		announce(t, j.done, queue.WriterOptions{}, h)
		j.done.Finish(h, complete)
	}
	j.isNext(quiet.Place(5))
}

// A stream that ss-route deals to several queues has a gap in each after every batch.
func TestRangesWithGapsAreForgottenOnceAcknowledged(t *testing.T) {
	j, n := newJob(t), stream.NewNumbering()
	j.start(n)
	var last frame.Place
	for range 3 * queue.MaxRanges {
		n.Place(1)
		last = n.Place(1)
		j.pass(last)
	}
	if s := j.work.Strands[0]; len(s.Seen) > queue.MaxRanges || len(s.Done) > queue.MaxRanges {
		t.Errorf("it keeps %d and %d ranges", len(s.Seen), len(s.Done))
	}
	if fresh, _ := j.work.Admit(last, false); fresh {
		t.Error("a repeat is fresh")
	}
	last.From, last.To = 0, 1
	if fresh, _ := j.work.Admit(last, false); !fresh {
		t.Error("a batch that comes very late is dropped")
	}
}
