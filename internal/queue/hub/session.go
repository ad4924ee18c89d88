package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"shellstreaming/internal/link"
	"shellstreaming/internal/queue/hub/home"
	"shellstreaming/internal/queue/hub/wire"
	"shellstreaming/internal/sys/backoff"
)

// helloPatience is how long a stream may stay silent before it has said what it is for.
const helloPatience = 15 * time.Second

// session is a link to a remote client or to another hub. It is nil for a conversation on the Unix socket.
type session struct {
	*link.Session
	// joined is set on the home once the hub at the far end has joined through this session.
	joined atomic.Pointer[home.Link]
	// toHome says that this hub has opened the session in order to join.
	toHome bool
}

func (h *Hub) serveLocal(ln net.Listener) {
	defer context.AfterFunc(h.ctx, func() { _ = ln.Close() })()
	pauses := backoff.Pauses{First: firstPause, Longest: time.Second}
	for {
		conn, err := ln.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // usually a lack of file descriptors, which is temporary
			h.reportRefusal(ln.Addr(), err)
			_ = pauses.Wait(h.ctx) // if the hub is ending, the next Accept says so
			continue
		}
		wire.Widen(conn)
		if !h.spawn(func() { h.serveStream(h.ctx, nil, conn) }) {
			_ = conn.Close()
		}
	}
}

// serveSession serves the conversations that the far end opens, until the session ends.
func (h *Hub) serveSession(s *session) {
	ctx, cancel := context.WithCancel(h.ctx)
	defer cancel()
	for {
		st, err := s.Accept()
		if err != nil {
			return
		}
		if !h.spawn(func() { h.serveStream(ctx, s, st) }) {
			return
		}
	}
}

func (h *Hub) serveStream(ctx context.Context, s *session, st net.Conn) {
	conn := wire.NewConn(st)
	keepOpen := context.AfterFunc(h.ctx, conn.Close)
	defer keepOpen()
	_ = st.SetReadDeadline(time.Now().Add(helloPatience))
	m, err := conn.Receive()
	_ = st.SetReadDeadline(time.Time{})
	switch {
	case errors.Is(err, wire.ErrGarbled):
		h.reportRefusal(st.RemoteAddr(), err)
	case err != nil:
	case m.Hello == nil || m.Hello.Version != wire.Version:
		err = conn.Send(&wire.Msg{Error: fmt.Sprintf("the hub on %s speaks version %d of its protocol, and this tool another; upgrade shellstreaming on both hosts", h.self.Host, wire.Version)})
	case h.mayStop(m.Hello.Role, s):
		keepOpen()
		h.serveStop(m.Hello.Role, s, conn)
		return
	default:
		err = h.converse(ctx, s, conn, m.Hello)
	}
	conn.Close()
	h.fail(err)
	if err != nil && !errors.Is(err, io.EOF) && ctx.Err() == nil {
		h.cfg.Log.Debug(fmt.Sprintf("a conversation has ended: %v", err))
	}
}

func (h *Hub) converse(ctx context.Context, s *session, conn *wire.Conn, hello *wire.Hello) error {
	switch hello.Role {
	case wire.RoleJoin:
		return h.peers.serveJoin(s, conn, hello)
	case wire.RolePeer:
		return h.peers.servePeer(s, conn, hello)
	case wire.RoleFetch:
		return h.serveFetch(conn, hello)
	case wire.RoleStop, wire.RoleStopOthers:
		// A member would pass a stranger's request on to the home as its own.
		if s != nil {
			return conn.Send(&wire.Msg{Error: "a hub is stopped only from its own host, or through its home"})
		}
	}
	h.clients.Add(1)
	defer h.clients.Add(-1)
	if s != nil && s.joined.Load() != nil {
		// The client belongs to a joined hub, which handles its batches and passes the rest on to the home.
		return h.serveHome(ctx, conn, s.joined.Load(), hello, false)
	}
	if hello.Role == wire.RoleStatus {
		return conn.Send(&wire.Msg{Status: h.Status(ctx)})
	}
	if h.stopping.Err() != nil && !h.store.Durable() {
		return conn.Send(&wire.Msg{Error: "the hub was stopped; with --dir a hub keeps its queues"})
	}
	// The end of a Unix socket proves that a reader has died. The end of a link does not: it can break by itself.
	eofIsDeath := s == nil && hello.Local && hello.Role == wire.RoleRead
	if h.home != nil && hello.Role != wire.RoleWrite && hello.Role != wire.RoleEvents {
		return h.serveHome(ctx, conn, h.ownLink, hello, eofIsDeath)
	}
	if hello.Role == wire.RoleStopOthers {
		h.peers.awaitHome(ctx)
	}
	up, err := h.openUpstream(hello)
	if err != nil && (hello.Role == wire.RoleRemove || hello.Role == wire.RoleStopOthers) {
		return conn.Send(&wire.Msg{Error: err.Error()})
	} else if err != nil {
		return conn.Send(&wire.Msg{Retry: err.Error()})
	}
	defer up.Close()
	switch hello.Role {
	case wire.RoleWrite:
		return h.serveWriter(ctx, conn, up, hello.Queue)
	case wire.RoleEvents:
		return h.serveEvents(conn, up)
	}
	return relay(conn, up.(*wire.Conn), eofIsDeath)
}

func (h *Hub) openUpstream(hello *wire.Hello) (upstream, error) {
	if h.home != nil {
		return h.home.openTalk(h.ownLink, hello), nil
	}
	return h.peers.callHome(hello)
}

// peerClosed reports whether err says that the client's end of a Unix socket has closed.
func peerClosed(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
}

// bothWays runs the two directions of a conversation, and returns the error of the one that ends first. hangUp must
// then make the other one return too.
func bothWays(hangUp func(), one, other func() error) error {
	ended := make(chan error)
	go func() { ended <- one() }()
	go func() { ended <- other() }()
	first := <-ended
	hangUp()
	<-ended
	return first
}

// relay passes a conversation on unchanged. With eofIsDeath, it tells the far end when the client has died.
func relay(client, up *wire.Conn, eofIsDeath bool) error {
	pass := func(from, to *wire.Conn) (err error) {
		for sending := true; err == nil; {
			var m *wire.Msg
			m, err = from.Receive()
			if err != nil || !sending {
				continue
			}
			// After a failed write, go on reading: that end may have sent a last message, which the other direction
			// must get.
			sending = to.Add(m) == nil
			if sending && m.Body > 0 {
				if err = wire.Copy(to, from); err != nil {
					return fmt.Errorf("inside a body: %v", err) //nolint:errorlint // no message can follow half a body, so this must not look like a death
				}
			}
			sending = sending && to.Flush() == nil
		}
		return err
	}
	return bothWays(func() { client.Close(); up.Close() }, func() error {
		err := pass(client, up)
		if eofIsDeath && peerClosed(err) {
			_ = up.Send(&wire.Msg{Leave: wire.LeaveDead})
		}
		return err
	}, func() error { return pass(up, client) })
}

// serveHome connects a conversation to the home in this process. It also stores and sends a reader's notes.
func (h *Hub) serveHome(ctx context.Context, conn *wire.Conn, via *home.Link, hello *wire.Hello, eofIsDeath bool) error {
	t := h.home.openTalk(via, hello)
	listen := func() error {
		for {
			m, err := conn.Receive()
			if err == nil && m.Ack != nil {
				err = h.storeNotes(ctx, conn, m, t)
			}
			if eofIsDeath && peerClosed(err) {
				_ = t.Add(&wire.Msg{Leave: wire.LeaveDead})
			}
			if err != nil {
				return err
			}
			if hello.Role != wire.RoleWrite {
				m.Put = nil // only a writer's hub can name a blob
			}
			_ = t.Add(m)
		}
	}
	answer := func() error {
		for {
			m, err := t.Receive()
			if err != nil {
				return cmp.Or(conn.Flush(), err)
			}
			if m.Welcome != nil && m.Welcome.Notes != nil {
				err = h.sendNotes(conn, *m)
			} else {
				err = conn.Add(m)
			}
			if err == nil && t.Empty() {
				err = conn.Flush()
			}
			// After a failed write, go on: listen must still read the client's last message, or see that it has died.
			if blobLost(err) {
				return err
			}
		}
	}
	return bothWays(func() { conn.Close(); t.Close() }, listen, answer)
}
