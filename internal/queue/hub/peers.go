package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/link"
	"shellstreaming/internal/queue/hub/wire"
	"shellstreaming/internal/sys/backoff"
)

// peer is another hub.
type peer struct {
	wire.Member
	// listed says that the peer is in the roster, the home's list of hubs.
	listed  bool
	session *session
	// past counts the bytes of the sessions that have ended.
	past link.Stats
	// hangUp stops this hub from calling the peer. It is nil unless keepCalling runs.
	hangUp context.CancelFunc
}

// peers are a hub's links to the other hubs. Two hubs share one session, whatever the number of queues.
type peers struct {
	h  *Hub
	mu sync.Mutex
	// all has the hubs of the roster, and hubs that have called before the roster that names them has come.
	all map[frame.ID]*peer

	// Only a hub that is not the home uses these.
	home        frame.ID
	homeAddress string
	toHome      *mailbox[*wire.Msg] // nil while the home is out of reach
	left        chan struct{}       // gets a signal when the home has heard that this hub leaves
}

func (p *peers) setRoster(roster []wire.Member) {
	p.mu.Lock()
	defer p.mu.Unlock()
	self := p.h.self
	for id, other := range p.all {
		other.listed = slices.ContainsFunc(roster, func(m wire.Member) bool { return m.ID == id })
		if !other.listed {
			other.stopCalling()
			if other.session == nil {
				delete(p.all, id)
			}
		}
	}
	for i, m := range roster {
		if m.ID == self.ID {
			continue
		}
		other := p.get(m.ID)
		if other.Address != m.Address {
			other.stopCalling()
		}
		other.Member, other.listed = m, true
		// Of two hubs that both listen, the one with the lesser ID calls. Their session lasts even while the home is
		// away.
		calls := p.h.home == nil && i > 0 && m.Address != "" && (self.Address == "" || self.ID < m.ID)
		if calls && m.Up && other.hangUp == nil {
			ctx, cancel := context.WithCancel(p.h.ctx)
			other.hangUp = cancel
			p.h.spawn(func() { p.keepCalling(ctx, m) })
		}
	}
}

func (o *peer) stopCalling() {
	if o.hangUp != nil {
		o.hangUp()
		o.hangUp = nil
	}
}

func (p *peers) get(id frame.ID) *peer {
	if p.all[id] == nil {
		p.all[id] = &peer{Member: wire.Member{ID: id}}
	}
	return p.all[id]
}

// attach makes s the session to a hub, until the returned function is called.
func (p *peers) attach(id frame.ID, s *session) (detach func()) {
	p.mu.Lock()
	other := p.get(id)
	old := other.session
	other.session = s
	p.mu.Unlock()
	if old != nil && old != s {
		p.h.spawn(func() { _ = old.Close() })
	}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		stats := s.Stats()
		other.past.Sent, other.past.Received = other.past.Sent+stats.Sent, other.past.Received+stats.Received
		if other.session == s {
			other.session = nil
		}
	}
}

// call starts a conversation. Its Hello goes out with the next Flush.
func call(s *session, hello wire.Hello) (*wire.Conn, error) {
	st, err := s.Open()
	if err != nil {
		return nil, err
	}
	conn := wire.NewConn(st)
	hello.Version = wire.Version
	if err := conn.Add(&wire.Msg{Hello: &hello}); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// callHolder starts a fetch from a hub: by the session to it, or else through the home.
func (p *peers) callHolder(id frame.ID) (*wire.Conn, error) {
	for _, via := range []frame.ID{id, 0} {
		var s *session
		p.mu.Lock()
		if other := p.all[cmp.Or(via, p.home)]; other != nil {
			s = other.session
		}
		p.mu.Unlock()
		if s != nil && s.Err() == nil {
			return call(s, wire.Hello{Role: wire.RoleFetch, Hub: wire.Member{ID: id}})
		}
	}
	return nil, errors.New("the hub that holds it cannot be reached")
}

// dial opens a session to another hub and sends hello. It then runs talk with that conversation and the answer.
func (p *peers) dial(ctx context.Context, address string, hello func() wire.Hello, talk func(*session, *wire.Conn, *wire.Msg) error) error {
	opened, err := link.Dial(ctx, address, p.h.cfg.Link)
	if err != nil {
		return err
	}
	greeting := hello()
	s := &session{Session: opened, toHome: greeting.Role == wire.RoleJoin}
	var wg sync.WaitGroup
	defer wg.Wait()
	defer s.Close()
	defer context.AfterFunc(ctx, func() { _ = s.Close() })()
	wg.Go(func() { p.h.serveSession(s) })
	conn, err := call(s, greeting)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.Flush(); err != nil {
		return err
	}
	m, err := conn.Receive()
	if err != nil {
		return err
	}
	if m.Error != "" {
		return fmt.Errorf("%w: %s", link.ErrRefused, m.Error)
	}
	return talk(s, conn, m)
}

// firstPause is how long a hub waits after a first failure to connect or to accept.
const firstPause = 10 * time.Millisecond

func (p *peers) keepCalling(ctx context.Context, m wire.Member) {
	pauses := backoff.Pauses{First: firstPause, Longest: 5 * time.Second}
	for again := true; again; again = pauses.Wait(ctx) == nil {
		hello := func() wire.Hello { return wire.Hello{Role: wire.RolePeer, Hub: p.h.self, ID: m.ID} }
		err := p.dial(ctx, m.Address, hello, func(s *session, conn *wire.Conn, _ *wire.Msg) error {
			pauses.Reset()
			defer p.attach(m.ID, s)()
			_, err := conn.Receive()
			return err
		})
		p.h.cfg.Log.Debug(fmt.Sprintf("no link to the hub on %s, so batches go through the home: %v", m.Name(), err))
	}
}

func (p *peers) servePeer(s *session, conn *wire.Conn, hello *wire.Hello) error {
	if hello.ID != p.h.self.ID || p.h.home != nil || s == nil {
		return conn.Send(&wire.Msg{Error: "another hub is at that address"})
	}
	defer p.attach(hello.Hub.ID, s)()
	if err := conn.Send(&wire.Msg{Welcome: &wire.Welcome{}}); err != nil {
		return err
	}
	_, err := conn.Receive()
	return err
}

func (p *peers) status() []wire.PeerStatus {
	p.mu.Lock()
	defer p.mu.Unlock()
	list := []wire.PeerStatus{}
	if p.h.home == nil && p.all[p.home] == nil {
		list = append(list, wire.PeerStatus{Address: p.homeAddress, Home: true})
	}
	for id, other := range p.all {
		s := wire.PeerStatus{Address: other.Name(), Host: other.Host, Home: id == p.home, BytesSent: other.past.Sent, BytesReceived: other.past.Received}
		if s.Home {
			s.Address = p.homeAddress
		} else if other.Address == "" {
			// Add the ID, because two hubs that do not listen may be on hosts of the same name.
			s.Address = fmt.Sprintf("%s/%.6s", other.Host, id)
		}
		if other.session != nil {
			stats := other.session.Stats()
			s.Connected, s.BytesSent, s.BytesReceived = true, s.BytesSent+stats.Sent, s.BytesReceived+stats.Received
		} else if !s.Home && other.Up && p.toHome != nil {
			s.Connected, s.Relayed = true, true
		}
		if other.listed {
			list = append(list, s)
		}
	}
	slices.SortFunc(list, func(a, b wire.PeerStatus) int { return cmp.Compare(a.Address, b.Address) })
	return list
}
