package home

import (
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/hub/wire"
)

var testConfig = Config{Lease: 10 * time.Second, MaxDeliveries: 2, Journal: true}

// inbox is a Port that keeps what it is sent.
type inbox struct {
	msgs   []*wire.Msg
	closed bool
}

func (b *inbox) Send(m *wire.Msg) {
	if !b.closed {
		b.msgs = append(b.msgs, m)
	}
}

func (b *inbox) Close() { b.closed = true }

func (b *inbox) take() []*wire.Msg {
	msgs := b.msgs
	b.msgs = nil
	return msgs
}

// rig is a home with pretended hubs, numbered from 1, and a disk.
type rig struct {
	// rolls makes new workers answer a roll call, when they poll.
	rolls bool
	*Home
	links map[frame.ID]*Link
	blobs map[frame.ID]map[wire.BlobID]string
	last  wire.BlobID
	disk  [][]byte
}

// holder is a hub's end of its link.
type holder struct{ blobs map[wire.BlobID]string }

func (holder) Close() {}

func (h holder) Send(m *wire.Msg) {
	for _, id := range m.Drop {
		delete(h.blobs, id)
	}
}

func newRig(hubs int) *rig {
	g := &rig{Home: New(testConfig), links: map[frame.ID]*Link{}, blobs: map[frame.ID]map[wire.BlobID]string{}}
	for id := range frame.ID(hubs) {
		g.blobs[id+1] = map[wire.BlobID]string{}
		g.join(id + 1)
	}
	g.sync()
	return g
}

func (g *rig) join(hub frame.ID) {
	inventory := map[string][]wire.BlobID{}
	for id, name := range g.blobs[hub] {
		inventory[name] = append(inventory[name], id)
	}
	g.links[hub] = g.Join(wire.Member{ID: hub, Seat: hub.String(), Host: hub.String()}, inventory, holder{g.blobs[hub]})
}

func (g *rig) sync() {
	for g.HasPending() {
		p := g.Take()
		g.disk = append(g.disk, p.Changes)
		g.Stored(p)
	}
}

// crash loses what is not stored, and starts the home again.
func (g *rig) crash() error {
	for _, l := range g.links {
		for t := range l.talks {
			t.port.Close()
		}
	}
	g.Home = New(testConfig)
	for _, changes := range g.disk {
		if err := g.Replay(changes); err != nil {
			return err
		}
	}
	if err := g.Resume(); err != nil {
		return err
	}
	for id := range frame.ID(len(g.blobs)) {
		g.join(id + 1)
	}
	g.sync()
	return nil
}

func (g *rig) pass(d time.Duration) {
	const step = 50 * time.Millisecond
	for ; d > 0; d -= step {
		g.Tick(step)
		g.sync()
	}
}

func (g *rig) blob(hub frame.ID, name string) wire.Blob {
	g.last++
	g.blobs[hub][g.last] = name
	return wire.Blob{ID: g.last, Size: 100}
}

func testHeader(source frame.ID) *frame.Header {
	return &frame.Header{Format: []byte(`{}`), Feeds: []frame.Feed{{ID: source.String(), Sources: 1}}, Lanes: []frame.Lane{{Source: source}}}
}

// put is batch n of a source, as its hub would pass it on.
func (g *rig) put(hub, source frame.ID, name string, n uint64) *wire.Msg {
	place := frame.Place{Origin: frame.Origin{Source: source, ID: source}, Range: frame.Range{From: n, To: n + 1}}
	stub := frame.AppendBatch(nil, &frame.Batch{Meta: frame.Meta{Place: place}})
	return &wire.Msg{Seq: n + 1, Put: &wire.Put{Stub: stub, Records: 1, Blob: g.blob(hub, name)}}
}

// source is a writer that has announced itself.
type source struct {
	inbox
	talk *Talk
	g    *rig
	hub  frame.ID
	name string
	next uint64
}

func (g *rig) source(hub frame.ID, name string, sources int) *source {
	s := &source{g: g, hub: hub, name: name}
	s.talk = g.links[hub].Open(&wire.Hello{Role: wire.RoleWrite, Queue: name, Writer: &queue.WriterOptions{Sources: sources}}, &s.inbox)
	s.talk.Handle(&wire.Msg{Header: testHeader(hub)})
	return s
}

func (s *source) write(n int) {
	for range n {
		s.talk.Handle(s.g.put(s.hub, s.hub, s.name, s.next))
		s.next++
	}
	s.g.sync()
}

// worker is a reader, much as the client is.
type worker struct {
	g         *rig
	hello     wire.Hello
	hub       frame.ID
	answers   *inbox
	events    *inbox
	control   *Talk
	eventTalk *Talk

	seq      uint64
	requests []*wire.Msg
	// fresh are the batches that it has not tried to acknowledge.
	fresh  []wire.Deal
	ended  bool
	failed string
}

func (g *rig) worker(hub frame.ID, o queue.ReaderOptions, credit int) *worker {
	w := &worker{g: g, hub: hub, hello: wire.Hello{Role: wire.RoleRead, Queue: o.Queue, Reader: &o, ID: frame.NewID(), Rolls: g.rolls}}
	w.hello.Resume.Credit = credit
	w.connect()
	g.sync()
	w.poll()
	return w
}

func (w *worker) connect() {
	w.hello.Attempt++
	w.answers, w.events, w.eventTalk = new(inbox), new(inbox), nil
	w.control = w.g.links[w.hub].Open(&w.hello, w.answers)
}

// poll reads what has come.
func (w *worker) poll() {
	at := &w.hello.Resume
	for _, m := range w.answers.take() {
		if m.Error != "" {
			w.failed = m.Error
		}
		if m.Roll != 0 {
			w.say(&wire.Msg{Roll: m.Roll})
		}
		if m.Welcome != nil && !w.answers.closed {
			w.hello.Known = m.Welcome
			w.eventTalk = w.g.links[w.hub].Open(&wire.Hello{Role: wire.RoleEvents, Queue: w.hello.Queue, ID: w.hello.ID, Attempt: w.hello.Attempt}, w.events)
			for _, request := range w.requests {
				w.control.Handle(request)
			}
		}
		for len(w.requests) > 0 && w.requests[0].Seq <= m.Done {
			if ack := w.requests[0].Ack; ack != nil {
				at.Held = at.Held[len(ack.Tickets):]
			}
			w.requests = w.requests[1:]
		}
	}
	for _, m := range w.events.take() {
		for _, d := range m.Deals {
			w.fresh, at.Held, at.Credit = append(w.fresh, d), append(at.Held, d.Ticket), at.Credit-1
		}
		at.Drain, w.ended = max(at.Drain, m.Drain), w.ended || m.End != nil
	}
}

func (w *worker) say(m *wire.Msg) {
	if w.eventTalk != nil && !w.answers.closed {
		w.control.Handle(m)
	}
}

func (w *worker) request(m *wire.Msg) {
	w.seq++
	m.Seq, w.requests = w.seq, append(w.requests, m)
	w.say(m)
}

// finish acknowledges all that it has, and asks for as much again.
func (w *worker) finish(ack wire.Ack) (done []wire.Deal) {
	done, w.fresh = w.fresh, nil
	for _, d := range done {
		ack.Tickets = append(ack.Tickets, d.Ticket)
	}
	ack.Drain = w.hello.Resume.Drain
	w.request(&wire.Msg{Ack: &ack})
	w.hello.Resume.Credit += len(done)
	w.say(&wire.Msg{Credit: len(done)})
	return done
}

func (w *worker) die() {
	w.say(&wire.Msg{Leave: wire.LeaveDead})
	w.control.Hangup()
}
