package hub

import (
	"errors"
	"fmt"
	"net"
	"time"

	"shellstreaming/internal/link"
	"shellstreaming/internal/queue/hub/home"
	"shellstreaming/internal/queue/hub/wire"
	"shellstreaming/internal/sys/backoff"
	"shellstreaming/internal/sys/chans"
)

// joinPatience is how long a starting hub waits for its home, before it reports that it is ready anyway.
const joinPatience = 3 * time.Second

// longestJoinPause is the longest that a hub waits between two tries to join.
const longestJoinPause = 500 * time.Millisecond

var errRedirected = errors.New("it names another hub as the home")

// joinHome starts a worker that keeps this hub joined to the home. It returns when the hub has joined for the first
// time, has been refused, or has waited for joinPatience.
func (p *peers) joinHome() error {
	h := p.h
	first := make(chan error, 1)
	h.spawn(func() {
		pauses := backoff.Pauses{First: firstPause, Longest: longestJoinPause}
		starting, troubled, since := true, false, time.Now()
		report := func(err error) {
			if starting {
				starting = false
				first <- err
			}
		}
		for again := true; again; again = pauses.Wait(h.stopping) == nil {
			address := p.address()
			err := p.join(address, func() {
				if troubled {
					h.cfg.Log.Warn("joined the hub at " + address)
				}
				pauses.Reset()
				troubled = false
				report(nil)
			})
			switch {
			case h.stopping.Err() != nil:
			case starting && errors.Is(err, link.ErrRefused):
				report(fmt.Errorf("cannot join the hub at %s: %w", address, err))
				return
			case !troubled && time.Since(since) > joinPatience:
				troubled = true
				h.cfg.Log.Warn(fmt.Sprintf("cannot reach the hub at %s (%v); queues wait, and this hub keeps trying", address, err))
				report(nil)
			}
		}
		report(nil)
	})
	return <-first
}

func (p *peers) address() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.homeAddress
}

// join is one membership, from its Hello to the end of its session.
func (p *peers) join(address string, joined func()) error {
	h := p.h
	hello := func() wire.Hello { return wire.Hello{Role: wire.RoleJoin, Hub: h.self, Blobs: h.store.Inventory()} }
	return p.dial(h.ctx, address, hello, func(s *session, conn *wire.Conn, m *wire.Msg) error {
		if m.Redirect != "" {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.homeAddress = m.Redirect
			return errRedirected
		}
		if len(m.Roster) == 0 {
			return fmt.Errorf("%w: a welcome with no roster", wire.ErrGarbled)
		}
		defer p.attach(m.Roster[0].ID, s)()
		h.handleFromHome(m)
		box := newMailbox[*wire.Msg]()
		p.mu.Lock()
		p.home, p.toHome = m.Roster[0].ID, box
		p.mu.Unlock()
		joined()
		return exchange(conn, box, func(m *wire.Msg) {
			h.handleFromHome(m)
			if m.Done != 0 {
				chans.Notify(p.left)
			}
		}, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.toHome = nil
		})
	})
}

// exchange runs either end of a membership: it sends the messages in box, and handles those that arrive. When one
// direction ends, it calls part and hangs up.
func exchange(conn *wire.Conn, box *mailbox[*wire.Msg], handle func(*wire.Msg), part func()) error {
	send := func() error {
		for {
			m, err := box.Receive()
			if err == nil {
				err = conn.Add(m)
			}
			if err == nil && box.Empty() {
				err = conn.Flush()
			}
			if err != nil {
				return err
			}
		}
	}
	receive := func() error {
		for {
			m, err := conn.Receive()
			if err != nil {
				return err
			}
			handle(m)
		}
	}
	return bothWays(func() { part(); box.Close(); conn.Close() }, send, receive)
}

func (p *peers) tellHome(m *wire.Msg) (joined bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.toHome != nil {
		p.toHome.Send(m)
	}
	return p.toHome != nil
}

// leaveHome says that this hub's batches are gone for good, and gives the home a moment to hear it.
func (p *peers) leaveHome() {
	if p.tellHome(&wire.Msg{Leave: wire.LeaveClean}) {
		select {
		case <-p.left:
		case <-time.After(2 * time.Second):
		}
	}
}

// homeSession returns the session by which this hub has joined, or nil.
func (p *peers) homeSession() *session {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.toHome == nil {
		return nil
	}
	return p.all[p.home].session
}

// callHome opens a conversation with the home on behalf of a client.
func (p *peers) callHome(hello *wire.Hello) (*wire.Conn, error) {
	if s := p.homeSession(); s != nil {
		conn, err := call(s, *hello)
		if errors.Is(err, link.ErrTooManyStreams) {
			return nil, fmt.Errorf("the hub on %s has too many readers and writers", p.h.self.Host)
		}
		if err == nil {
			_ = conn.Flush() // a failure shows in the next Receive
			return conn, nil
		}
	}
	return nil, fmt.Errorf("the hub on %s cannot reach the home hub at %s", p.h.self.Host, p.address())
}

// serveJoin is the home's end of another hub's membership.
func (p *peers) serveJoin(s *session, conn *wire.Conn, hello *wire.Hello) error {
	h, who := p.h, hello.Hub
	switch {
	case who.ID == h.self.ID:
		return conn.Send(&wire.Msg{Error: "that is this hub itself; the first hub needs no --join"})
	case s == nil || who.ID == 0 || s.joined.Load() != nil:
		return conn.Send(&wire.Msg{Error: "a hub joins once, by TCP"})
	case h.home == nil:
		return conn.Send(&wire.Msg{Redirect: p.address()})
	}
	seenFrom, _, _ := net.SplitHostPort(s.RemoteAddr().String())
	who.Seat += " " + seenFrom
	if host, port, err := net.SplitHostPort(who.Address); err == nil && net.ParseIP(host).IsUnspecified() {
		who.Address = net.JoinHostPort(seenFrom, port)
	}
	defer p.attach(who.ID, s)()
	box := newMailbox[*wire.Msg]()
	var member *home.Link
	h.home.do(func(m *home.Home) {
		member = m.Join(who, hello.Blobs, box)
		s.joined.Store(member)
	})
	h.cfg.Log.Debug("the hub on " + who.Name() + " has joined")
	err := exchange(conn, box,
		func(m *wire.Msg) { h.home.do(func(*home.Home) { member.Handle(m) }) },
		func() { h.home.do(func(*home.Home) { member.Part() }) })
	if errors.Is(err, link.ErrDown) && h.stopping.Err() == nil {
		h.cfg.Log.Warn(fmt.Sprintf("lost the hub on %s: %v", who.Name(), err))
	}
	return err
}
