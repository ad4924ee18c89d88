package hub

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue/hub/wire"
	"shellstreaming/internal/sys/backoff"
)

// To stop all hubs, a client asks its own to stop the others, and then stops that one too. The request goes to the home,
// which alone has a link to each hub. The home stops every member but the client's, reports, and then stops itself.

const (
	// rejoinTime is how long it takes all running hubs to join a home that has been started again.
	rejoinTime = 2 * longestJoinPause
	// answerPatience is how long a hub may take to say that it will stop, and stopPatience how long it may take to do so.
	answerPatience, stopPatience = 5 * time.Second, 30 * time.Second
)

var (
	errUnreachable = errors.New("it cannot be reached, or has stopped already")
	errTooOld      = errors.New("it is of an earlier release")
	errSlowToStop  = errors.New("it has been told to, and is still at it")
)

// mayStop reports whether this hub is to stop for a request that has come by s. Other hosts have that right only through
// the home, and only those that have joined it.
func (h *Hub) mayStop(role wire.Role, s *session) bool {
	switch role {
	case wire.RoleStop:
		return s == nil || s.toHome
	case wire.RoleStopOthers:
		return h.home != nil && (s == nil || s.joined.Load() != nil)
	}
	return false
}

// serveStop answers a request that mayStop has allowed. The conversation stays open until the hub has stopped.
func (h *Hub) serveStop(role wire.Role, s *session, conn *wire.Conn) {
	h.mu.Lock()
	h.stoppers = append(h.stoppers, conn)
	h.mu.Unlock()
	answer := &wire.Msg{Done: 1}
	if role == wire.RoleStopOthers {
		answer.Unstopped = h.stopMembers(s, conn)
	}
	loss := h.lossWarning()
	switch {
	case loss == "":
	case s != nil:
		_ = conn.Add(&wire.Msg{Warn: "on " + h.self.Name() + ", " + loss})
	case role == wire.RoleStop:
		_ = conn.Add(&wire.Msg{Warn: loss})
	}
	_ = conn.Send(answer)
	switch {
	case s != nil:
		// A link that closes may drop what it has yet to deliver, so wait for the answer to be acknowledged.
		defer time.AfterFunc(answerPatience, h.Stop).Stop()
		_, _ = conn.Receive()
		h.Stop()
	case role == wire.RoleStop:
		h.Stop()
	default: // this is the client's own hub
		conn.Close()
	}
}

// stopMembers stops all members but the one at the far end of spared, and returns those that have not stopped. It passes
// their warnings on to conn.
func (h *Hub) stopMembers(spared *session, conn *wire.Conn) (unstopped []wire.Unstopped) {
	if h.cfg.Listen != "" {
		time.Sleep(rejoinTime - time.Since(h.started))
	}
	var mu sync.Mutex
	asked := map[frame.ID]bool{}
	// A hub may join while the others are being stopped.
	for {
		members := slices.DeleteFunc(h.peers.members(spared), func(m wire.Member) bool { return asked[m.ID] })
		if len(members) == 0 {
			return unstopped
		}
		var wg sync.WaitGroup
		for _, m := range members {
			asked[m.ID] = true
			wg.Go(func() {
				warning, err := h.peers.stop(m.ID)
				mu.Lock()
				defer mu.Unlock()
				if warning != "" {
					_ = conn.Add(&wire.Msg{Warn: warning})
				}
				if err != nil {
					unstopped = append(unstopped, wire.Unstopped{Hub: m.Name(), Why: err.Error()})
				}
			})
		}
		wg.Wait()
	}
}

// members returns the other hubs of the roster, but for the one at the far end of spared.
func (p *peers) members(spared *session) (list []wire.Member) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, other := range p.all {
		if other.listed && (spared == nil || other.session != spared) {
			list = append(list, other.Member)
		}
	}
	return list
}

// stop stops a member, and returns its warning, if it has one. A member that has lost its link gets time to join again.
func (p *peers) stop(id frame.ID) (warning string, err error) {
	ctx, cancel := context.WithTimeout(p.h.ctx, answerPatience)
	defer cancel()
	pauses := backoff.Pauses{First: firstPause, Longest: 10 * firstPause}
	for again := true; again; again = pauses.Wait(ctx) == nil {
		s, listed := p.sessionTo(id)
		if !listed { // it has left, or another hub has taken its seat
			return "", nil
		}
		if s == nil {
			continue
		}
		warning, err = stopBy(ctx, s)
		if !errors.Is(err, errUnreachable) {
			return warning, err
		}
	}
	return "", errUnreachable
}

func (p *peers) sessionTo(id frame.ID) (s *session, listed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if other := p.all[id]; other != nil {
		return other.session, other.listed
	}
	return nil, false
}

// stopBy stops the hub at the far end of s. ctx limits only the wait for its answer.
func stopBy(ctx context.Context, s *session) (warning string, err error) {
	conn, err := call(s, wire.Hello{Role: wire.RoleStop})
	if err != nil {
		return "", errUnreachable
	}
	defer conn.Close()
	answered := context.AfterFunc(ctx, conn.Close)
	defer answered()
	_ = conn.Flush() // a failure shows in the next Receive
	m, err := conn.Receive()
	if err == nil && m.Warn != "" {
		warning = m.Warn
		m, err = conn.Receive()
	}
	switch {
	case err != nil:
		return "", errUnreachable
	case m.Done == 0:
		return "", errTooOld
	}
	answered()
	limit := time.AfterFunc(stopPatience, conn.Close)
	_ = conn.Send(&wire.Msg{Done: 1})
	_, _ = conn.Receive() // the hub hangs up when it stops
	if !limit.Stop() {
		return warning, errSlowToStop
	}
	return warning, nil
}

// awaitHome gives a member that has lost its link time to join again.
func (p *peers) awaitHome(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	pauses := backoff.Pauses{First: firstPause, Longest: 10 * firstPause}
	for again := true; again && p.homeSession() == nil; {
		again = pauses.Wait(ctx) == nil
	}
}
