package home

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/hub/wire"
	"shellstreaming/internal/sys/delta"
)

// change is one line of the journal. A snapshot is a list of changes that builds the same state from nothing. The
// journal does not say which reader has which batch: readers say so when they reconnect.
type change struct {
	Home   frame.ID     `json:"home,omitempty"`
	Next   queue.Ticket `json:"next,omitempty"`
	Hub    *wire.Member `json:"hub,omitempty"`
	Retire frame.ID     `json:"retire,omitempty"`

	Queue  string          `json:"queue,omitempty"`
	Meta   json.RawMessage `json:"head,omitempty"`
	Piece  *piece          `json:"piece,omitempty"`
	Batch  *storedBatch    `json:"batch,omitempty"`
	Done   []queue.Ticket  `json:"done,omitempty"`
	Reader *storedReader   `json:"reader,omitempty"`
	Notes  *notesChange    `json:"noted,omitempty"`
	Forget frame.ID        `json:"forget,omitempty"`
	Remove bool            `json:"remove,omitempty"`
}

// Pending is a group of changes to be stored in one step, with the actions that wait until they are.
type Pending struct {
	Changes []byte
	effects []func()
}

func (c change) appendTo(dst []byte) []byte {
	// It cannot fail: the only raw JSON in it has been through a decoder.
	line, _ := json.Marshal(c)
	return append(append(dst, line...), '\n')
}

func (h *Home) record(c change) {
	if h.cfg.Journal {
		h.pending.Changes = c.appendTo(h.pending.Changes)
	}
}

// after runs effect once all changes so far, and the rest of the current call's changes, are stored.
func (h *Home) after(effect func()) { h.pending.effects = append(h.pending.effects, effect) }

// HasPending reports whether Take has anything to return.
func (h *Home) HasPending() bool { return len(h.pending.Changes) > 0 || len(h.pending.effects) > 0 }

// Take returns what has gathered since the last Take.
func (h *Home) Take() Pending {
	p := h.pending
	h.pending = Pending{}
	return p
}

// Stored says that p, and all that was taken before it, is safe.
func (h *Home) Stored(p Pending) {
	for _, effect := range p.effects {
		effect()
	}
}

// Snapshot returns, in pieces, what can replace all changes so far.
func (h *Home) Snapshot() [][]byte {
	const pieceSize = 1 << 20
	pieces := [][]byte{nil}
	add := func(c change) {
		if len(pieces[len(pieces)-1]) > pieceSize {
			pieces = append(pieces, nil)
		}
		pieces[len(pieces)-1] = c.appendTo(pieces[len(pieces)-1])
	}
	add(change{Home: h.id, Next: h.next})
	for _, m := range h.hubs {
		add(change{Hub: &m.Member})
	}
	for name, q := range h.queues {
		meta, _ := json.Marshal(&q.meta) // see appendTo
		add(change{Queue: name, Meta: meta})
		// Store the next meta whole, so that it can be read back whether or not this snapshot gets stored.
		q.pieces.Forget()
		for _, e := range q.entries {
			add(change{Queue: name, Batch: &e.storedBatch})
		}
		for _, r := range q.readers {
			if r.worthStoring() {
				add(change{Queue: name, Reader: &r.storedReader, Notes: &notesChange{r.ID, r.notes}})
			}
		}
	}
	return pieces
}

// Replay takes stored changes back, in their order. Resume follows the last.
func (h *Home) Replay(changes []byte) error {
	for line := range bytes.Lines(changes) {
		var c change
		if err := json.Unmarshal(line, &c); err != nil {
			return err
		}
		if err := h.apply(c); err != nil {
			return err
		}
	}
	return nil
}

func (h *Home) apply(c change) error {
	if c.Home != 0 {
		h.id = c.Home
	}
	h.next = max(h.next, c.Next)
	if c.Hub != nil {
		h.hubs[c.Hub.ID] = &member{Member: *c.Hub}
	}
	delete(h.hubs, c.Retire)
	if c.Queue == "" {
		return nil
	}
	q := h.queues[c.Queue]
	if c.Meta != nil {
		c.Piece = &piece{Data: c.Meta}
	}
	switch {
	case c.Piece != nil:
		if q == nil {
			q = newState(h, c.Queue)
		}
		if err := q.replayMeta(*c.Piece); err != nil {
			return err
		}
	case q == nil:
		return fmt.Errorf("queue %s is used before it is made", c.Queue)
	case c.Remove:
		delete(h.queues, c.Queue)
	}
	if c.Batch != nil {
		e := &entry{storedBatch: *c.Batch}
		if place, err := placeOf(e.Stub); err == nil {
			e.place = place
			q.replayLater(func() { _, _ = q.Books.Admit(place, false) }) // a repeat, if the books are from a snapshot
		}
		q.entries[e.ID], h.next = e, max(h.next, e.ID)
	}
	for _, t := range c.Done {
		if e := q.entries[t]; e != nil {
			q.replayLater(func() { q.Books.Acknowledge(e.place) })
			delete(q.entries, t)
		}
	}
	if c.Reader != nil {
		r := q.reader(c.Reader.ID)
		if r == nil {
			r = newReader(*c.Reader)
			q.readers = append(q.readers, r)
		}
		r.storedReader = *c.Reader
		if r.NotesOn == 0 {
			r.notes = nil
		}
		if r.OneBlob.ID != 0 {
			r.notes, r.OneBlob = []wire.Note{{Blobs: []wire.Blob{r.OneBlob}}}, wire.Blob{}
		}
	}
	if c.Notes != nil {
		r := q.reader(c.Notes.Reader)
		if r == nil {
			return fmt.Errorf("queue %s has notes of no reader", c.Queue)
		}
		r.takeNotes(c.Notes.Notes)
	}
	q.readers = slices.DeleteFunc(q.readers, func(r *reader) bool { return r.ID == c.Forget })
	return nil
}

// Resume prepares the replayed state for use.
func (h *Home) Resume() error {
	for _, q := range h.queues {
		if err := q.resumeMeta(); err != nil {
			return err
		}
		for _, t := range slices.Sorted(maps.Keys(q.entries)) {
			e := q.entries[t]
			e.alone, e.suspect = q.Read, e.Tries > 0
			q.enqueue(e)
		}
		for _, r := range q.readers {
			r.revoked, r.unsure = r.Left, !r.Left
		}
	}
	return nil
}

// metaGrain is about the size of one source's entry in the books.
const metaGrain = 64

// piece is a queue's meta, as its difference from the last stored one. The books of a queue that never ends remember
// many sources, and each new source changes only a little of them.
type piece struct {
	At   int64  `json:"at,omitempty"`
	Data []byte `json:"data"`
}

func (q *state) saveMeta() {
	if !q.h.cfg.Journal {
		return
	}
	var data bytes.Buffer
	// It cannot fail: the only raw JSON in a meta has been through a decoder.
	at, _ := q.pieces.Encode(&data, func(w io.Writer) error { return json.NewEncoder(w).Encode(&q.meta) })
	q.h.record(change{Queue: q.name, Piece: &piece{at, data.Bytes()}})
}

// replayed collects the pieces of a queue's meta during Replay, since only the last version needs decoding.
type replayed struct {
	log []byte
	// since are the changes to the books that came after the last piece.
	since []func()
}

func (q *state) replayMeta(p piece) error {
	if p.At != 0 && p.At != int64(len(q.replayed.log)) {
		return fmt.Errorf("the books of queue %s lack a piece", q.name)
	}
	q.replayed = replayed{log: append(q.replayed.log[:p.At], p.Data...)}
	return nil
}

func (q *state) replayLater(change func()) { q.replayed.since = append(q.replayed.since, change) }

func (q *state) resumeMeta() error {
	q.meta = meta{}
	text, err := delta.Open(io.NewSectionReader(bytes.NewReader(q.replayed.log), 0, int64(len(q.replayed.log))))
	if err == nil {
		err = json.NewDecoder(text).Decode(&q.meta)
	}
	if err != nil {
		return fmt.Errorf("queue %s: %w", q.name, err)
	}
	if slices.Contains(q.Books.Feeds, nil) || slices.Contains(q.Books.Strands, nil) {
		return fmt.Errorf("the books of queue %s have a hole", q.name)
	}
	for _, change := range q.replayed.since {
		change()
	}
	q.replayed = replayed{}
	return nil
}
