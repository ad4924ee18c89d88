// Package home is the state machine that deals every queue's batches and keeps its books.
//
// It sees no records, no sockets and no clock: batches are names of blobs that
// hubs hold, conversations are Ports, and time is what Tick is told. Nothing in
// it blocks, and its caller makes one call at a time.
//
// Whatever must survive a restart is written as changes to a journal (journal.go). A message that promises such a thing
// to another process is held back until the changes are stored.
package home

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/hub/wire"
)

// Config sets a home's limits.
type Config struct {
	Lease         time.Duration
	MaxDeliveries int
	// Journal says that changes are stored.
	Journal bool
}

// Port is the far end of a conversation. Its methods do not block.
type Port interface {
	Send(*wire.Msg)
	// Close hangs up, after what has been sent.
	Close()
}

// Home holds all queues.
type Home struct {
	cfg    Config
	id     frame.ID
	next   queue.Ticket
	now    time.Duration
	hubs   map[frame.ID]*member
	self   frame.ID // the first hub to join is the one that the home runs in
	queues map[string]*state
	// soon says that a queue has something to do before the next regular Tick.
	soon    bool
	pending Pending
}

type member struct {
	wire.Member
	link   *Link
	joined time.Duration
}

// Link is one hub's membership, from Join to Part.
type Link struct {
	h     *Home
	hub   *member
	port  Port
	talks map[*Talk]bool
	// leaving says that the hub will not come back.
	leaving bool
}

// New returns a home with no queues. Replay may follow, and then the Join of its own hub.
func New(cfg Config) *Home {
	return &Home{cfg: cfg, id: frame.NewID(), hubs: map[frame.ID]*member{}, queues: map[string]*state{}}
}

// Join admits a hub, and compares the books with the blobs that the hub has. A queue fails if either lacks something.
func (h *Home) Join(who wire.Member, blobs map[string][]wire.BlobID, port Port) *Link {
	m, known := h.hubs[who.ID]
	if !known {
		m = new(member)
		h.hubs[who.ID] = m
	} else if m.link != nil {
		m.link.Part()
	}
	if h.self == 0 {
		h.self = who.ID
	}
	l := &Link{h: h, hub: m, port: port, talks: map[*Talk]bool{}}
	who.Up = false
	m.Member, m.link, m.joined = who, l, h.now
	h.record(change{Home: h.id, Hub: &who})

	unclaimed := map[wire.BlobID]string{}
	for name, ids := range blobs {
		for _, id := range ids {
			unclaimed[id] = name
		}
	}
	for _, q := range h.queues {
		for _, id := range q.blobsOn(who.ID) {
			if _, ok := unclaimed[id]; !ok {
				q.fail(fmt.Sprintf("the hub on %s came back without some of its batches", who.Name()))
			}
			delete(unclaimed, id)
		}
	}
	var drop, taken []wire.BlobID
	for id, name := range unclaimed {
		if known || queue.CheckName(name) != nil {
			drop = append(drop, id)
			continue
		}
		// These batches may have been confirmed to a writer, in books that are now lost. Only the user may throw them
		// away.
		q := h.queue(name)
		q.fail(fmt.Sprintf("the hub on %s holds batches of it, but the home hub came back without its books", who.Name()))
		q.save(q.add(storedBatch{Holder: who.ID, Blob: wire.Blob{ID: id}}))
	}
	for _, q := range h.queues {
		for _, e := range q.entries {
			if e.Holder == who.ID && (q.isDead() || e.last != nil) {
				taken = append(taken, e.Blob.ID)
			}
		}
	}
	h.after(func() {
		port.Send(&wire.Msg{Welcome: &wire.Welcome{Home: h.id}, Drop: drop, Taken: taken, Roster: h.roster()})
	})
	h.membersChanged()
	return l
}

// Handle takes a message from the hub itself.
func (l *Link) Handle(m *wire.Msg) {
	switch {
	case l.hub.link != l:
	case m.Lost != nil:
		for _, q := range l.h.queues {
			if slices.Contains(q.blobsOn(l.hub.ID), m.Lost.Blob) {
				q.fail(fmt.Sprintf("the hub on %s cannot read a batch back: %s", l.hub.Name(), m.Lost.Why))
			}
		}
	case m.Leave != "":
		l.dismiss()
		l.leaving = true
		l.h.tell(l.hub.ID, &wire.Msg{Done: 1})
	}
}

// dismiss ends the clients of a hub that will not come back.
func (l *Link) dismiss() {
	for t := range l.talks {
		if r := t.reader; r != nil && r.control == t {
			r.control, r.events = nil, nil
			t.q.leave(r, true, true)
		}
		t.refuse("the hub on %s was stopped; only one with --dir keeps its clients waiting", l.hub.Name())
	}
}

// Part ends the link, and every conversation that came by it. The hub's batches wait for its return.
func (l *Link) Part() {
	if l.hub.link != l {
		return
	}
	l.hub.link = nil
	for t := range l.talks {
		t.Hangup()
	}
	l.port.Close()
	if l.leaving {
		l.h.retire(l.hub, "was stopped")
	}
	l.h.membersChanged()
}

func (h *Home) membersChanged() {
	for _, old := range h.hubs {
		for _, m := range h.hubs {
			if old.link == nil && m.link != nil && m.Seat == old.Seat && m.joined >= old.joined {
				h.retire(old, "was started again")
				break
			}
		}
	}
	roster := &wire.Msg{Roster: h.roster()}
	for id := range h.hubs {
		h.tell(id, roster)
	}
	for _, q := range h.queues {
		q.settle()
	}
}

// retire forgets a hub whose batches are gone for good.
func (h *Home) retire(m *member, how string) {
	for _, q := range h.queues {
		if len(q.blobsOn(m.ID)) > 0 {
			q.fail(fmt.Sprintf("the hub on %s %s, and its batches are lost; with --dir a hub keeps them", m.Name(), how))
		}
	}
	delete(h.hubs, m.ID)
	h.record(change{Retire: m.ID})
}

// roster lists the hubs, the home's own first.
func (h *Home) roster() []wire.Member {
	var list []wire.Member
	for _, id := range slices.Sorted(maps.Keys(h.hubs)) {
		m := h.hubs[id].Member
		m.Up = h.up(id)
		if id == h.self {
			list = slices.Insert(list, 0, m)
		} else {
			list = append(list, m)
		}
	}
	return list
}

// up reports whether the hub that holds a blob can be reached. Holder 0 stands for batches that have no blob.
func (h *Home) up(holder frame.ID) bool {
	m := h.hubs[holder]
	return holder == 0 || m != nil && m.link != nil
}

// drop tells a hub to forget blobs, once the changes so far are stored. An absent hub is told when it joins again.
func (h *Home) drop(holder frame.ID, ids ...wire.BlobID) {
	if len(ids) > 0 {
		h.tell(holder, &wire.Msg{Drop: ids})
	}
}

func (h *Home) tell(hub frame.ID, msg *wire.Msg) {
	if m := h.hubs[hub]; m != nil && m.link != nil {
		port := m.link.port
		h.after(func() { port.Send(msg) })
	}
}

// queue returns a queue, which is made by its first use.
func (h *Home) queue(name string) *state {
	q := h.queues[name]
	if q == nil {
		q = newState(h, name)
		q.saveMeta()
	}
	return q
}

// remove deletes a queue with its partitions and dead batches, and returns how many queues that was.
func (h *Home) remove(name string) (n int) {
	for _, q := range h.queues {
		if !q.within(name) {
			continue
		}
		n++
		q.dismiss(fmt.Sprintf("queue %s has been removed", q.name))
		for id := range h.hubs {
			h.drop(id, q.blobsOn(id)...)
		}
		q.removed = true
		delete(h.queues, q.name)
		h.record(change{Queue: q.name, Remove: true})
	}
	return n
}

// Shutdown tells every client that its queue is gone.
func (h *Home) Shutdown() {
	for _, q := range h.queues {
		q.dismiss(fmt.Sprintf("the hub was stopped, and queue %s is gone; with --dir a hub keeps its queues", q.name))
	}
}

// Tick moves the clock on.
func (h *Home) Tick(elapsed time.Duration) {
	h.now += elapsed
	h.soon = false
	for _, q := range h.queues {
		q.tick(elapsed)
	}
}

// NextTick is how long the next Tick may wait. Any call can shorten it.
func (h *Home) NextTick() time.Duration {
	if h.soon {
		return stealAfter / 4
	}
	return max(min(h.cfg.Lease/4, 200*time.Millisecond), time.Millisecond)
}
