package home

import (
	"math/rand/v2"
	"slices"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue/hub/wire"
)

const (
	// stealAfter is how long a hub's backlog is left to that hub's own readers, before readers elsewhere take from it.
	stealAfter = 50 * time.Millisecond
	// localRun is how many of its own hub's batches a reader takes before it serves a hub that has no reader. That
	// hub's writers would otherwise wait for ever.
	localRun = 64
	// autoAggregate is the most batches in one fetch, unless the reader says.
	autoAggregate = 10
)

// deal hands out batches, round robin among the readers that have credit. Push and pull differ only in the amount of
// credit. It first deals what needs no fetch or is owed to a reader, and then the batches on other hubs.
func (q *state) deal() {
	for _, r := range q.readers {
		if e := r.partial; e != nil && r.events != nil && q.h.up(e.Holder) {
			r.partial = nil
			q.send(r, e)
		}
	}
	for _, pick := range []func(*reader) []*entry{q.pickNear, q.pickFar} {
		for idle := 0; idle < len(q.readers); {
			q.turn = (q.turn + 1) % len(q.readers)
			r := q.readers[q.turn]
			var picked []*entry
			if r.events != nil && r.credit > 0 && r.partial == nil {
				picked = pick(r)
			}
			idle++
			if len(picked) > 0 {
				q.give(r, picked)
				idle = 0
			}
		}
	}
}

// pickNear picks a batch that is owed to r, a gap, or a batch on r's own hub.
func (q *state) pickNear(r *reader) []*entry {
	if len(r.owed) > 0 {
		e := r.owed[0]
		if !q.h.up(e.Holder) {
			return nil
		}
		r.owed = r.owed[1:]
		return []*entry{e}
	}
	if gaps := q.backlog(0); gaps != nil {
		return q.take(r, gaps)
	}
	own := q.backlog(r.hub)
	if own == nil || r.options.Random || r.Exclusive {
		return nil
	}
	r.localRun++
	if r.localRun > localRun {
		r.localRun = 0
		if b := q.oldest(func(b *backlog) bool { return !q.served(b.holder) }); b != nil {
			return q.take(r, b)
		}
	}
	return q.take(r, own)
}

// pickFar picks batches for r from any hub: a random one under --pull random, and else the one with the oldest batch.
func (q *state) pickFar(r *reader) []*entry {
	var b *backlog
	switch {
	case len(r.owed) > 0:
	case r.options.Random:
		seen := 0
		for _, other := range q.backlogs {
			if q.h.up(other.holder) {
				seen++
				if rand.IntN(seen) == 0 {
					b = other
				}
			}
		}
	default:
		b = q.oldest(func(b *backlog) bool {
			// An exclusive reader has nobody to leave batches to, and may need them in order.
			mayTake := r.Exclusive || !q.served(b.holder) || q.h.now-b.since >= stealAfter
			q.h.soon = q.h.soon || !mayTake
			return mayTake
		})
	}
	if b == nil {
		return nil
	}
	return q.take(r, b)
}

// served reports whether a hub has a reader of its own.
func (q *state) served(hub frame.ID) bool {
	return slices.ContainsFunc(q.readers, func(r *reader) bool { return r.events != nil && r.hub == hub })
}

// oldest returns the backlog with the oldest batch, among those whose hub is up and for which suits is true.
func (q *state) oldest(suits func(*backlog) bool) (best *backlog) {
	for _, b := range q.backlogs {
		if q.h.up(b.holder) && suits(b) && (best == nil || b.entries[0].rank() < best.entries[0].rank()) {
			best = b
		}
	}
	return best
}

// take removes the next batch of b, or as many of one shape as one fetch should bring.
func (q *state) take(r *reader, b *backlog) (picked []*entry) {
	n := 1
	if b.holder != r.hub && b.holder != 0 {
		n = r.options.Aggregate
		if n <= 0 {
			n = autoAggregate
		}
	}
	for len(picked) < min(n, r.credit) && len(b.entries) > 0 && (picked == nil || picked[0].Shape == b.entries[0].Shape) {
		picked = append(picked, b.entries[0])
		q.dequeue(b.entries[0])
	}
	return picked
}

func (q *state) give(r *reader, picked []*entry) {
	for _, e := range picked {
		q.hold(r, e)
	}
	q.addTaker(r)
	r.credit -= len(picked)
	r.needsDrain, r.idleSince, r.toldWaiting, q.everDealt = true, q.h.now, "", true
	q.updateHeader(r, picked[0].Shape)
	q.send(r, picked...)
}

// hold gives e to r. A reader whose lease has passed cannot come back once another reader has one of its batches.
func (q *state) hold(r *reader, e *entry) {
	if e.last != nil && e.last != r && e.last.Left {
		e.last.revoked = true
	}
	e.last, r.held[e.ID] = r, e
}

func (q *state) send(r *reader, entries ...*entry) {
	m := &wire.Msg{Deals: make([]wire.Deal, len(entries))}
	for i, e := range entries {
		m.Deals[i] = wire.Deal{Ticket: e.ID, Alone: e.alone, Suspect: e.suspect, Holder: e.Holder, Blob: e.Blob}
		if e.Holder == 0 {
			m.Deals[i].Stub = e.Stub
		}
	}
	r.events.port.Send(m)
}

// updateHeader sends a header if the reader's last one is out of date, or has another shape. Shape 0 matches any.
func (q *state) updateHeader(r *reader, shape int) {
	// A batch with no format is empty, and can follow any header.
	if len(q.shape(shape).Format) == 0 {
		shape = r.shape
	}
	if shape == 0 && (!r.hasHeader || r.version != q.Books.Version) {
		shape = q.nextShape()
	}
	if !r.hasHeader || r.version != q.Books.Version || r.shape != shape {
		r.hasHeader, r.version, r.shape = true, q.Books.Version, shape
		r.events.port.Send(&wire.Msg{Header: q.Books.Header(q.shape(shape))})
	}
}

// nextShape is the best guess at the shape of what will come, or 0 while no format is known.
func (q *state) nextShape() int {
	if b := q.oldest(func(b *backlog) bool { return len(q.shape(b.entries[0].Shape).Format) > 0 }); b != nil {
		return b.entries[0].Shape
	}
	for i, s := range slices.Backward(q.Shapes) {
		if len(s.Format) > 0 {
			return i + 1
		}
	}
	return 0
}
