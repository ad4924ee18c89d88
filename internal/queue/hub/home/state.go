package home

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/books"
	"shellstreaming/internal/queue/hub/wire"
	"shellstreaming/internal/sys/delta"
)

// meta is what the journal has of a queue, beside its batches and readers.
type meta struct {
	ID     frame.ID      `json:"id"`
	Books  books.Books   `json:"books"`
	Shapes []books.Shape `json:"shapes,omitempty"`
	// Read says that the queue has had a reader.
	Read  bool `json:"read,omitempty"`
	Ended bool `json:"ended,omitempty"`
	// Takers are the shares of the --no-wait readers that have had a batch.
	Takers []frame.ID `json:"takers,omitempty"`
}

// storedBatch is the part of a batch that is in the journal.
type storedBatch struct {
	ID queue.Ticket `json:"id"`
	// Holder is 0 for the gap that a dead batch has left, which is only its Stub.
	Holder  frame.ID  `json:"holder,omitempty"`
	Blob    wire.Blob `json:"blob,omitzero"`
	Stub    []byte    `json:"stub,omitempty"`
	Records int64     `json:"records,omitempty"`
	// Shape counts from 1 in the queue's Shapes.
	Shape int `json:"shape,omitempty"`
	Tries int `json:"tries,omitempty"`
}

// entry is a batch that is not yet acknowledged. It is being stored, waits in a backlog, or is with a reader.
type entry struct {
	storedBatch
	place                  frame.Place
	alone, suspect, trying bool
	// deferred, if set, takes the place of ID in the order of a backlog.
	deferred queue.Ticket
	// last is the reader that the batch was last dealt to.
	last *reader
}

// backlog is the batches that wait on one hub, oldest first.
type backlog struct {
	holder  frame.ID
	entries []*entry
	since   time.Duration
}

// state is one queue.
type state struct {
	meta
	h       *Home
	name    string
	removed bool
	// pieces writes the meta to the journal, and replayed reads it back.
	pieces   delta.Encoder
	replayed replayed

	entries   map[queue.Ticket]*entry
	unstored  int        // entries that are not yet stored
	backlogs  []*backlog // none is empty
	readers   []*reader
	arrivals  uint64 // of readers, since the home started
	turn      int
	everDealt bool
	writers   []*writer
	// lostWorkers are disconnected writers of --no-wait workers, whose batches cannot be delivered again.
	lostWorkers []*writer
	// unheardFor is how long the queue has been waiting for the shares in Books.Unheard.
	unheardFor time.Duration
	// lostWriter says that a writer has gone with no end, and none has come since.
	lostWriter bool
	load       load
}

func newState(h *Home, name string) *state {
	q := &state{h: h, name: name, entries: map[queue.Ticket]*entry{}, pieces: delta.Encoder{Grain: metaGrain}}
	q.ID, q.Books = frame.NewID(), books.Books{Queue: name, Scope: h.id.String()}
	h.queues[name] = q
	return q
}

func (q *state) save(e *entry) { q.h.record(change{Queue: q.name, Batch: &e.storedBatch}) }

func placeOf(stub []byte) (frame.Place, error) {
	var b frame.Batch
	f, _, err := frame.Parse(stub)
	if err == nil {
		err = b.Decode(f)
	}
	return b.Place, err
}

// within reports whether q is the named queue, one of its partitions, or takes the dead batches of either.
func (q *state) within(name string) bool {
	for own, more := q.name, true; more; own, more = strings.CutSuffix(own, queue.DeadSuffix) {
		if base, _, _ := queue.SplitPartition(own); own == name || base == name {
			return true
		}
	}
	return false
}

func (q *state) isDead() bool { return strings.HasSuffix(q.name, queue.DeadSuffix) }

func (q *state) add(s storedBatch) *entry {
	q.h.next++
	s.ID = q.h.next
	e := &entry{storedBatch: s}
	q.entries[e.ID] = e
	return e
}

// commit enters a batch that the books have admitted. No reader sees it until it is stored.
func (q *state) commit(s storedBatch, place frame.Place) {
	e := q.add(s)
	e.place = place
	q.save(e)
	q.load.in.add(e)
	q.unstored++
	q.h.after(func() {
		q.unstored--
		q.enqueue(e)
		q.settle()
	})
}

func (q *state) backlog(holder frame.ID) *backlog {
	for _, b := range q.backlogs {
		if b.holder == holder {
			return b
		}
	}
	return nil
}

func (b *backlog) find(e *entry) (int, bool) {
	return slices.BinarySearchFunc(b.entries, e.rank(), func(e *entry, rank queue.Ticket) int { return cmp.Compare(e.rank(), rank) })
}

func (e *entry) rank() queue.Ticket { return max(e.ID, e.deferred) }

func (q *state) enqueue(e *entry) {
	b := q.backlog(e.Holder)
	if b == nil {
		b = &backlog{holder: e.Holder, since: q.h.now}
		q.backlogs = append(q.backlogs, b)
	}
	i, _ := b.find(e)
	b.entries = slices.Insert(b.entries, i, e)
	q.load.waiting.add(e)
}

// dequeue takes e out of its backlog, and reports whether it was there.
func (q *state) dequeue(e *entry) bool {
	b := q.backlog(e.Holder)
	if b == nil {
		return false
	}
	switch i, ok := b.find(e); {
	case !ok:
		return false
	case len(b.entries) == 1:
		q.backlogs = slices.DeleteFunc(q.backlogs, func(other *backlog) bool { return other == b })
		b.entries = nil
	case i == 0:
		b.entries[0], b.entries = nil, b.entries[1:]
	default:
		b.entries = slices.Delete(b.entries, i, i+1)
	}
	q.load.waiting.subtract(e)
	return true
}

// blobsOn lists what the queue needs of one hub.
func (q *state) blobsOn(hub frame.ID) (ids []wire.BlobID) {
	for _, e := range q.entries {
		if e.Holder == hub {
			ids = append(ids, e.Blob.ID)
		}
	}
	for _, r := range q.readers {
		if r.NotesOn == hub {
			ids = append(ids, blobsOf(r.notes)...)
		}
	}
	return ids
}

// intern returns the number of a shape, counted from 1.
func (q *state) intern(s books.Shape) int { return books.Intern(&q.Shapes, s) + 1 }

func (q *state) shape(n int) books.Shape {
	if n < 1 || n > len(q.Shapes) {
		return books.Shape{}
	}
	return q.Shapes[n-1]
}

// fail ends the queue for good. Its batches stay until it is removed.
func (q *state) fail(why string) {
	if q.Books.Failure == "" {
		q.Books.Failure = why
		q.saveMeta()
	}
	q.dismiss(q.failure())
}

func (q *state) failure() string {
	return fmt.Sprintf("%v (ss-hub rm %s clears it)", q.Books.Err(), q.name)
}

// dismiss ends every client of the queue with an error.
func (q *state) dismiss(why string) {
	for _, w := range slices.Clone(q.writers) {
		w.talk.end(&wire.Msg{Error: why})
	}
	for _, r := range slices.Clone(q.readers) {
		if t := r.control; t != nil {
			// The conversation for events stays open, or the client would reconnect before it had read the error.
			r.control, r.events = nil, nil
			t.end(&wire.Msg{Error: why})
		}
	}
}

// settle moves the queue on as far as it can: it admits readers, deals batches, and sends drains and the end.
func (q *state) settle() {
	if q.removed || q.Books.Failure != "" {
		return
	}
	q.followParent()
	q.admitStandbys()
	q.callRoll()
	if slices.ContainsFunc(q.readers, func(r *reader) bool { return r.unsure && !r.Left }) {
		return
	}
	q.deal()
	finished := q.Books.Finished() && q.unstored == 0 && len(q.backlogs) == 0
	if finished && !q.Ended && len(q.entries) == 0 && !slices.ContainsFunc(q.readers, (*reader).unsettled) {
		q.Ended, q.Books.EndWaits = true, true
		q.saveMeta()
		if dead := q.h.queues[q.name+queue.DeadSuffix]; dead != nil {
			dead.settle()
		}
	}
	for _, r := range q.readers {
		if r.events == nil || r.partial != nil {
			continue
		}
		q.updateHeader(r, 0)
		switch {
		case q.Ended && !r.toldEnd:
			r.toldEnd = true
			r.events.reply(&wire.Msg{End: new(q.Books.End()), Late: r.late})
		case !q.Ended && finished && r.needsDrain && len(r.owed) == 0:
			r.needsDrain = false
			r.drain++
			r.events.port.Send(&wire.Msg{Drain: r.drain})
		}
	}
}

// bury moves a batch that has had its tries to the dead queue, and leaves a gap in its place.
func (q *state) bury(e *entry) {
	dead := q.h.queue(q.name + queue.DeadSuffix)
	dead.announceParent(q)
	shape := dead.intern(q.shape(e.Shape))
	dead.saveMeta()
	if fresh, _ := dead.Books.Admit(e.place, false); fresh {
		dead.commit(storedBatch{Holder: e.Holder, Blob: e.Blob, Stub: e.Stub, Records: e.Records, Shape: shape}, e.place)
		q.h.tell(e.Holder, &wire.Msg{Taken: []wire.BlobID{e.Blob.ID}})
	} else {
		q.h.drop(e.Holder, e.Blob.ID)
	}
	e.Holder, e.Blob, e.Records, e.Tries, e.suspect = 0, wire.Blob{}, 0, 0, false
	q.Books.Dead++
	q.saveMeta()
	q.save(e)
}

// announceParent makes parent the one writer of its dead queue.
func (q *state) announceParent(parent *state) *frame.Header {
	h := &frame.Header{Feeds: []frame.Feed{{ID: q.Books.Scope + "/" + parent.name, Sources: 1}}, Lanes: parent.Books.Lanes}
	_ = q.Books.Announce(queue.WriterOptions{}, h)
	return h
}

// followParent ends a dead queue's input when its own queue has ended.
func (q *state) followParent() {
	name, isDead := strings.CutSuffix(q.name, queue.DeadSuffix)
	parent := q.h.queues[name]
	if !isDead || parent == nil || !parent.Ended || q.Books.Finished() {
		return
	}
	h := q.announceParent(parent)
	// Mark the places of the batches that did not die as done, so that --ordered does not wait for them.
	for _, s := range parent.Books.Strands {
		var died frame.Ranges
		for _, own := range q.Books.Strands {
			if own.Origin == s.Origin && own.Branch == s.Branch {
				died = own.Seen
			}
		}
		for _, r := range without(s.Done, died) {
			q.Books.Acknowledge(frame.Place{Origin: s.Origin, Branch: s.Branch, Range: r})
		}
	}
	q.Books.Finish(h, frame.End{Status: frame.Complete})
	q.Books.Version++
	q.saveMeta()
}

func without(set, holes frame.Ranges) (rest frame.Ranges) {
	for _, r := range set {
		for _, hole := range holes {
			if hole.From < r.To && hole.To > r.From {
				if hole.From > r.From {
					rest.Add(frame.Range{From: r.From, To: hole.From})
				}
				r.From = hole.To
			}
		}
		if r.From < r.To {
			rest.Add(r)
		}
	}
	return rest
}
