package home

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/books"
	"shellstreaming/internal/queue/hub/wire"
)

// forgetAfter is how long a reader whose lease has passed may still come back, if nobody has taken its place.
const forgetAfter = 24 * time.Hour

// storedReader is the part of a reader that is in the journal.
type storedReader struct {
	ID        frame.ID `json:"id"`
	Exclusive bool     `json:"exclusive,omitempty"`
	// Seq numbers the last of the reader's requests that has been carried out.
	Seq uint64 `json:"seq,omitempty"`
	// OneBlob has all the reader's notes in version 1 of the journal.
	OneBlob wire.Blob `json:"notes,omitzero"`
	NotesOn frame.ID  `json:"notes_on,omitempty"`
	Holds   bool      `json:"holds,omitempty"`
	// Left says that the reader has gone. It stays in the books while it has notes for a successor.
	Left bool `json:"left,omitempty"`
}

type reader struct {
	storedReader
	notes   []wire.Note
	options queue.ReaderOptions
	// pipeline names the tools of the reader's pipeline.
	pipeline string
	standby  bool
	// unsure says that the home has restarted, and does not know which batches the reader has.
	unsure bool
	// revoked says that the reader has left, and may not come back.
	revoked bool
	// late says that another reader had taken the end before this one arrived.
	late bool

	hub     frame.ID
	attempt uint64
	// control and events are the reader's conversations, for requests and for events. Each is nil while disconnected.
	control, events *Talk
	heard           time.Duration
	roll

	credit int
	held   map[queue.Ticket]*entry
	// owed are batches that belong with the reader's notes, so that no other reader may have them.
	owed []*entry
	// partial is a batch whose delivery was cut.
	partial  *entry
	localRun int

	hasHeader bool
	version   uint64
	shape     int

	// drain is the last drain sent to the reader, and drained the last that it has acknowledged.
	drain, drained uint64
	needsDrain     bool
	toldEnd        bool
	idleSince      time.Duration
	toldWaiting    string
	flow           meter
}

func newReader(s storedReader) *reader {
	return &reader{storedReader: s, held: map[queue.Ticket]*entry{}, needsDrain: true}
}

func (r *reader) active() bool       { return !r.Left && !r.standby }
func (r *reader) worthStoring() bool { return r.active() || r.hasNotes() }

// unsettled reports whether the reader keeps its queue from ending.
func (r *reader) unsettled() bool {
	return r.Holds || r.active() && (r.needsDrain || r.drained < r.drain)
}

func (r *reader) disconnect() {
	control, events := r.control, r.events
	r.control, r.events = nil, nil
	for _, t := range []*Talk{control, events} {
		if t != nil && !t.over {
			t.Hangup()
		}
	}
}

func (q *state) reader(id frame.ID) *reader {
	for _, r := range q.readers {
		if r.ID == id {
			return r
		}
	}
	return nil
}

func (q *state) count(which func(*reader) bool) (n int) {
	for _, r := range q.readers {
		if which(r) {
			n++
		}
	}
	return n
}

func (q *state) saveReader(r *reader) {
	if r.worthStoring() {
		q.h.record(change{Queue: q.name, Reader: &r.storedReader})
	} else {
		q.h.record(change{Queue: q.name, Forget: r.ID})
	}
}

func (q *state) forget(r *reader) {
	// A copy, since a caller may be going through the list.
	q.readers = slices.DeleteFunc(slices.Clone(q.readers), func(other *reader) bool { return other == r })
}

func (t *Talk) openReader(hello *wire.Hello) {
	q := t.q
	r := q.reader(hello.ID)
	if r != nil && r.standby {
		r.disconnect()
		q.forget(r)
		r = nil
	}
	if hello.Known != nil && (r == nil || r.Left && (r.revoked || r.unsure && q.everDealt)) {
		t.leasePassed()
		return
	}
	if r == nil {
		r = newReader(storedReader{ID: hello.ID, Exclusive: hello.Reader.Exclusive})
		r.standby, r.late = true, q.Ended && !q.Books.EndWaits
		q.arrivals++
		q.readers, r.arrival = append(q.readers, r), q.arrivals
	}
	r.disconnect()
	if !r.standby && !q.resume(r, hello.Resume) {
		q.leave(r, false, true)
		t.leasePassed()
		q.settle()
		return
	}
	t.reader = r
	r.control, r.options, r.hub, r.attempt = t, *hello.Reader, t.link.hub.ID, hello.Attempt
	r.heard, r.idleSince, r.credit = q.h.now, q.h.now, hello.Resume.Credit
	r.answersRolls, r.asked = hello.Rolls, 0
	if !r.standby {
		q.welcome(r, hello.Known == nil)
	}
	q.settle()
	excludes := func(other *reader) bool {
		return other.active() && other.control != nil && (r.Exclusive || other.Exclusive)
	}
	if r.standby && q.count(excludes) > 0 {
		t.port.Send(&wire.Msg{Warn: fmt.Sprintf("queue %s has one reader at a time, and has one now; standing by", q.name)})
	}
}

func (t *Talk) leasePassed() {
	t.refuse("this reader's lease on queue %s has passed (the hub's --lease is %v), and its batches have gone to others", t.q.name, t.h.cfg.Lease)
}

// resume makes the books agree with the batches that a reconnecting reader has. It fails if another reader has one.
func (q *state) resume(r *reader, at wire.Resume) bool {
	had := r.held
	r.held, r.partial = map[queue.Ticket]*entry{}, nil
	ok, taken := true, map[frame.ID][]wire.BlobID{}
	for _, ticket := range at.Held {
		e := q.entries[ticket]
		switch i := slices.Index(r.owed, e); {
		case e == nil: // the reader has acknowledged it, but the answer was lost
			continue
		case i >= 0:
			r.owed = slices.Delete(r.owed, i, i+1)
		case had[ticket] == nil && !q.dequeue(e):
			ok = false
			continue
		}
		delete(had, ticket)
		q.hold(r, e)
		taken[e.Holder] = append(taken[e.Holder], e.Blob.ID)
	}
	for holder, ids := range taken {
		q.h.tell(holder, &wire.Msg{Taken: ids})
	}
	// The other batches were dealt to the reader, but never reached it.
	for _, e := range had {
		e.last = nil
		q.enqueue(e)
	}
	r.partial = r.held[at.Partial]
	if at.Partial != 0 && r.partial == nil {
		ok = false
	}
	r.Left, r.unsure, r.revoked = false, false, false
	r.drain, r.needsDrain = max(r.drain, at.Drain), true
	q.saveReader(r)
	return ok
}

func (q *state) welcome(r *reader, withNotes bool) {
	w := r.control.welcome()
	w.Pieces = true
	if withNotes {
		for _, n := range r.notes {
			w.Notes = append(w.Notes, n.Blobs...)
		}
	}
	r.control.reply(&wire.Msg{Welcome: w})
}

// admitStandbys starts the readers that need wait no longer.
func (q *state) admitStandbys() {
	for _, r := range q.readers {
		blocks := func(other *reader) bool {
			return other.active() && (r.Exclusive || other.Exclusive || other.mayBequeath(r.arrival))
		}
		if !r.standby || !q.Ended && slices.ContainsFunc(q.readers, blocks) {
			continue
		}
		var from *reader
		for _, old := range q.readers {
			old.revoked = old.revoked || old.Left && (old.Exclusive || r.Exclusive)
			if old.Left && old.hasNotes() && (from == nil || old.Holds && !from.Holds) {
				from = old
			}
		}
		if from != nil {
			r.notes, r.NotesOn, r.Holds, r.owed = from.notes, from.NotesOn, from.Holds, from.owed
			from.notes, from.Holds, from.owed = nil, false, nil
			q.saveReader(from)
			q.forget(from)
		}
		if !q.Read {
			q.Read = true
			q.saveMeta()
		}
		r.standby, r.idleSince = false, q.h.now
		q.saveReader(r)
		q.h.record(change{Queue: q.name, Notes: &notesChange{r.ID, r.notes}})
		q.welcome(r, true)
	}
}

func (t *Talk) openEvents(hello *wire.Hello) {
	var r *reader
	t.q = t.h.queues[hello.Queue]
	if t.q != nil {
		r = t.q.reader(hello.ID)
	}
	switch {
	case t.q != nil && t.q.Books.Failure != "":
		t.refuse("%s", t.q.failure())
	case r == nil || r.control == nil || r.standby || r.events != nil || r.attempt != hello.Attempt:
		t.Hangup()
	default:
		t.reader, r.events, r.hasHeader, r.toldEnd = r, t, false, false
		if r.partial == nil {
			t.q.updateHeader(r, 0)
		}
		t.q.settle()
	}
}

// read handles a reader's message, and reports whether the home has kept the notes that came with it.
func (t *Talk) read(m *wire.Msg) (taken bool) {
	const mostCredit = 1 << 30
	q, r := t.q, t.reader
	r.heard, r.pipeline = q.h.now, cmp.Or(m.Tools, r.pipeline)
	r.answered = max(r.answered, m.Roll)
	r.credit = min(r.credit+min(max(m.Credit, 0), mostCredit), mostCredit)
	if m.Ping != 0 {
		t.port.Send(&wire.Msg{Ping: m.Ping, Lease: q.h.cfg.Lease})
	}
	switch {
	case m.Leave == wire.LeaveAway:
		t.Hangup()
	case m.Leave != "":
		r.control = nil
		t.end(&wire.Msg{Done: m.Seq})
		// The conversation for events stays open, or the client would think that it had lost the hub.
		r.events = nil
		q.handleLeave(r, m.Leave == wire.LeaveClean, m.Failure)
	case m.Seq == 0 || r.standby:
	case m.Seq <= r.Seq:
		t.reply(&wire.Msg{Done: m.Seq})
	default:
		if e := r.held[m.Try]; e != nil {
			e.Tries, e.trying = e.Tries+1, true
			q.save(e)
		}
		if e := r.held[m.Passed]; e != nil {
			e.Tries, e.trying, e.suspect = 0, false, false
			q.save(e)
		}
		taken = m.Ack != nil
		if taken {
			q.acknowledge(r, m.Ack)
		}
		r.Seq = m.Seq
		q.saveReader(r)
		t.reply(&wire.Msg{Done: m.Seq})
	}
	q.settle()
	return taken
}

func (q *state) acknowledge(r *reader, ack *wire.Ack) {
	var done []queue.Ticket
	blobs := map[frame.ID][]wire.BlobID{}
	for _, ticket := range ack.Tickets {
		if e := r.held[ticket]; e != nil {
			delete(r.held, ticket)
			delete(q.entries, ticket)
			q.Books.Acknowledge(e.place)
			done, blobs[e.Holder] = append(done, ticket), append(blobs[e.Holder], e.Blob.ID)
			q.load.out.add(e)
			r.flow.add(e)
		}
	}
	if len(done) > 0 {
		q.h.record(change{Queue: q.name, Done: done})
	}
	for holder, ids := range blobs {
		q.h.drop(holder, ids...)
	}
	if len(ack.Buried) > 0 {
		q.Books.Buried(ack.Buried)
		q.saveMeta()
	}
	r.drained = max(r.drained, ack.Drain)
	q.setNotes(r, ack.Notes, ack.Holds)
}

// handleLeave handles a reader's goodbye. failure says why its pipeline has failed, if the reader knows.
func (q *state) handleLeave(r *reader, clean bool, failure *queue.Failure) {
	if clean && r.toldEnd && q.Books.EndWaits {
		q.Books.EndWaits = false
		q.saveMeta()
	}
	if failure != nil {
		q.judge(r, failure)
		// If a tool has said what is to blame, the failure does not count against whichever batch was being tried.
		clean = failure.Blame != nil
	}
	q.leave(r, clean, true)
}

// judge enters a reader's failure in the books, and carries out their verdict on the blamed batch.
func (q *state) judge(r *reader, f *queue.Failure) {
	for _, e := range r.held {
		e.suspect = e.suspect || f.Suspicious()
	}
	r.Holds = r.Holds || f.InWindow() && r.hasNotes()
	verdict := q.Books.Judge(f, q.h.cfg.MaxDeliveries, len(q.entries) > 1 && !r.Exclusive && !r.Holds)
	q.saveMeta()
	switch e := r.held[f.Ticket]; {
	case e == nil || e.Holder == 0:
	case verdict == books.Bury:
		e.trying = false
		q.bury(e)
	case verdict == books.Defer:
		q.h.next++
		e.deferred = q.h.next
	}
}

// leave takes a reader's batches back. If its notes hold records, they go to its successor, and otherwise to any
// reader.
func (q *state) leave(r *reader, clean, forGood bool) {
	r.disconnect()
	r.Left, r.revoked, r.partial, r.standby = true, forGood, nil, false
	if q.Ended {
		q.setNotes(r, nil, false)
	}
	back := slices.Collect(maps.Values(r.held))
	clear(r.held)
	for _, e := range back {
		e.alone, e.suspect = true, e.suspect || !clean
		switch {
		case clean && e.trying:
			e.Tries--
			q.save(e)
		case !clean && e.Tries >= q.h.cfg.MaxDeliveries && e.Holder != 0:
			q.bury(e)
			r.revoked = true
		}
		e.trying = false
	}
	r.owed = append(r.owed, back...)
	slices.SortFunc(r.owed, func(a, b *entry) int { return cmp.Compare(a.ID, b.ID) })
	if !r.Holds {
		// The newest first, so that each goes in at the front.
		for _, e := range slices.Backward(r.owed) {
			q.enqueue(e)
		}
		r.owed = nil
	}
	q.saveReader(r)
	if r.revoked && !r.worthStoring() {
		q.forget(r)
	}
}

// tick ends leases, and tells idle readers what they wait for.
func (q *state) tick(elapsed time.Duration) {
	const tellAfter = 10 * time.Second
	q.measure(elapsed)
	q.giveUpOnLostWorkers(elapsed)
	q.giveUpOnTakers(elapsed)
	for _, r := range q.readers {
		switch silent := q.h.now - r.heard; {
		case r.Left:
			if !r.worthStoring() && (r.revoked || silent > forgetAfter) {
				q.forget(r)
			}
		case silent > q.h.cfg.Lease:
			q.leave(r, false, r.standby)
		case r.events != nil && r.credit > 0 && r.partial == nil && q.h.now-r.idleSince >= tellAfter:
			if text := q.idleReason(); text != r.toldWaiting {
				r.toldWaiting = text
				if text != "" {
					r.events.port.Send(&wire.Msg{Waiting: text})
				}
			}
		}
	}
	q.settle()
}
