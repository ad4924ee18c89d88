package books

import (
	"errors"
	"strings"
	"testing"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/stream"
)

var complete = frame.End{Status: frame.Complete}

func sourceHeader(id string) *frame.Header {
	h := &frame.Header{Feeds: []frame.Feed{{ID: id, Sources: 1}}}
	stream.NewNumbering().Announce(h)
	return h
}

func announce(t *testing.T, b *Books, o queue.WriterOptions, headers ...*frame.Header) {
	t.Helper()
	for _, h := range headers {
		if err := b.Announce(o, h); err != nil {
			t.Fatal(err)
		}
	}
}

// endsAfter requires that b is finished by the last of these writers, and not before.
func endsAfter(t *testing.T, b *Books, headers ...*frame.Header) {
	t.Helper()
	for i, h := range headers {
		if b.Finished() {
			t.Fatalf("finished after %d writers", i)
		}
		announce(t, b, queue.WriterOptions{}, h)
		b.Finish(h, frame.End{Status: frame.Stopped})
		if b.Finished() {
			t.Fatal("a stopped writer ended the queue")
		}
		b.Finish(h, complete)
	}
	if !b.Finished() {
		t.Fatalf("still waiting for %s", b.Waiting())
	}
}

func TestWorkersInheritSources(t *testing.T) {
	work, done := &Books{Queue: "work"}, &Books{Queue: "done"}
	announce(t, done, queue.WriterOptions{}, work.Header(Shape{}))
	a, b := sourceHeader("a"), sourceHeader("b")
	announce(t, work, queue.WriterOptions{Sources: 2}, a)
	announce(t, done, queue.WriterOptions{}, work.Header(Shape{}), work.Header(Shape{}))
	if h := done.Header(Shape{}); !h.Awaited || len(h.Lanes) != 1 || done.Expected() != 2 {
		t.Fatalf("after one source: %+v", h)
	}
	endsAfter(t, work, a, b)
	endsAfter(t, done, work.Header(Shape{}))
	if h := done.Header(Shape{}); h.Awaited || len(h.Lanes) != 2 {
		t.Fatalf("after both: %+v", h)
	}
}

func TestBranchesAndPartitions(t *testing.T) {
	source := sourceHeader("a")
	both := &Books{Queue: "both"}
	announce(t, both, queue.WriterOptions{}, source.Fork(0, 3), source.Fork(2, 3))
	endsAfter(t, both, source.Fork(0, 3), source.Fork(2, 3))

	parts := []*Books{{Queue: "words/0"}, {Queue: "words/1"}}
	for i, b := range parts {
		announce(t, b, queue.WriterOptions{Parts: 2}, source.Fork(i, 2))
	}
	endsAfter(t, &Books{Queue: "counts"}, parts[0].Header(Shape{}), parts[1].Header(Shape{}))
}

func TestWritersThatDoNotFitFailTheQueue(t *testing.T) {
	for want, second := range map[string]queue.WriterOptions{"more sources": {}, "disagree": {Sources: 2}} {
		b := &Books{Queue: "q"}
		announce(t, b, queue.WriterOptions{Sources: 1}, sourceHeader("a"))
		if err := b.Announce(second, sourceHeader("b")); err == nil || !strings.Contains(b.Failure, want) {
			t.Errorf("%s: got %v", want, err)
		}
	}
}

func TestRepeats(t *testing.T) {
	b, h := &Books{Queue: "q"}, sourceHeader("a")
	announce(t, b, queue.WriterOptions{}, h)
	check := func(from, to uint64, empty, wantFresh, wantRefused bool) {
		t.Helper()
		fresh, err := b.Admit(frame.Place{Range: frame.Range{From: from, To: to}}, empty)
		if fresh != wantFresh || errors.Is(err, ErrRefused) != wantRefused {
			t.Errorf("%d to %d: fresh %v, %v", from, to, fresh, err)
		}
	}
	check(0, 10, false, true, false)
	check(0, 5, false, false, false)
	check(5, 15, false, false, true)
	b.Finish(h, complete)
	check(0, 10, false, false, false)
	check(10, 11, true, false, false)
	check(10, 11, false, false, true)
}

func TestOnlyANewOriginMaySkip(t *testing.T) {
	n := stream.NewNumbering()
	known, fresh := &Books{Queue: "known"}, &Books{Queue: "fresh"}
	_, _ = known.Admit(n.Place(10), false)
	n.Resume()
	h := sourceHeader("a")
	n.Announce(h)
	for b, want := range map[*Books]int{known: 0, fresh: 1} {
		announce(t, b, queue.WriterOptions{}, h)
		if len(b.Header(Shape{}).Skip) != want {
			t.Errorf("%s skips %v", b.Queue, b.Header(Shape{}).Skip)
		}
	}
}

func TestMergingWorkersHearOfTheirQueuesInAnyOrder(t *testing.T) {
	a, b := frame.Feed{ID: "a", Sources: 1}, frame.Feed{ID: "b", Sources: 1}
	done := &Books{Queue: "done"}
	announce(t, done, queue.WriterOptions{}, &frame.Header{Feeds: []frame.Feed{a}, Awaited: true}, &frame.Header{Feeds: []frame.Feed{b}, Awaited: true})
	endsAfter(t, done, &frame.Header{Feeds: []frame.Feed{a, b}})
	if done.Expected() != 2 {
		t.Errorf("it expects %d sources", done.Expected())
	}
}
