package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"shellstreaming/internal/sys/backoff"
)

// closeGrace is how long Close waits for the peer to take the last bytes.
const closeGrace = time.Second

// A Session is one connection and its streams. Either end may open them.
// It does not reconnect: once it has ended, dial again. It must be closed in any case.
type Session struct {
	cfg  Config
	sock *socket
	wire *wire
	mux  *yamux.Session

	accepted chan *Stream
	reported chan struct{}
	workers  sync.WaitGroup
	end      sync.Once
	// ctx ends with the session, and its cause says why.
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	streams map[uint32]*Stream
	opening int
	lent    int // of sharedCredit
	reports map[uint32]uint32
	closing bool
}

func start(ctx context.Context, conn net.Conn, cfg Config, client bool) (*Session, error) {
	cfg = cfg.withDefaults()
	s := &Session{
		cfg:      cfg,
		sock:     &socket{Conn: conn},
		accepted: make(chan *Stream, cfg.MaxStreams),
		reported: make(chan struct{}, 1),
		streams:  map[uint32]*Stream{},
		reports:  map[uint32]uint32{},
	}
	top, t, err := handshake(ctx, s.sock, cfg, client)
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.wire = newWire(top, s.sock, cfg, t, s.fail, s.reportPace)
	newMux := yamux.Server
	if client {
		newMux = yamux.Client
	}
	// Each of yamux's time-outs (keep-alive, write, opening or closing a stream) would end a session or a stream that
	// is only slow, so all are off, and watch finds a dead peer. By default yamux would also log to stderr.
	// It resets a stream that overflows its backlog, so the backlog holds all that admit tolerates, and the reports.
	s.mux, err = newMux(s.wire, &yamux.Config{
		AcceptBacklog:          2*cfg.MaxStreams + 1,
		KeepAliveInterval:      math.MaxInt64,
		ConnectionWriteTimeout: math.MaxInt64,
		MaxStreamWindowSize:    yamuxWindow,
		LogOutput:              io.Discard,
	})
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	s.spawn(func() error { return s.wire.run(s.ctx.Done()) })
	s.spawn(s.watch)

	first := s.mux.AcceptStream
	if client {
		first = s.mux.OpenStream
	}
	stop := context.AfterFunc(ctx, func() { s.fail(context.Cause(ctx)) })
	reports, err := first()
	stop()
	if err != nil {
		s.fail(err)
		_ = s.Close()
		return nil, s.Err()
	}
	s.spawn(func() error { return s.sendReports(reports) })
	s.spawn(func() error { return s.readReports(reports) })
	s.spawn(s.admit)
	s.workers.Go(s.shrink)
	return s, nil
}

// spawn runs a job whose failure ends the session.
func (s *Session) spawn(job func() error) {
	s.workers.Go(func() {
		if err := job(); err != nil {
			s.fail(err)
		}
	})
}

// fail ends the session; the first cause is kept. It must not wait for yamux, which calls it.
func (s *Session) fail(cause error) {
	s.end.Do(func() {
		s.mu.Lock()
		if s.closing {
			cause = net.ErrClosed
		}
		s.mu.Unlock()
		_ = s.sock.Close()
		if c, ok := s.sock.Conn.(*Command); ok && !errors.Is(cause, net.ErrClosed) {
			cause = c.Explain(cause)
		}
		s.cancel(fmt.Errorf("%w: %w", ErrDown, cause))
	})
}

// watch ends a session that has gone silent. It counts ticks, not time, so a
// process that was itself stopped does not blame its peer on waking.
func (s *Session) watch() error {
	tick := s.wire.terms.heartbeat
	var received uint64
	var silence time.Duration
	for backoff.Sleep(s.ctx, tick) == nil {
		if now := s.sock.received.Load(); now != received {
			received, silence = now, 0
			continue
		}
		silence += tick
		if silence >= s.cfg.DeadAfter {
			return fmt.Errorf("nothing heard for %v", s.cfg.DeadAfter)
		}
	}
	return nil
}

// admit takes the peer's streams from yamux, which has no limit on them, and closes those past MaxStreams.
func (s *Session) admit() error {
	for {
		ys, err := s.mux.AcceptStream()
		if err != nil {
			return err
		}
		st, count := s.add(ys)
		if count > 2*s.cfg.MaxStreams {
			return ErrTooManyStreams
		}
		if count <= s.cfg.MaxStreams {
			select {
			case s.accepted <- st:
				continue
			default:
			}
		}
		_ = st.Close()
	}
}

// shrink frees empty receive buffers, which yamux would keep at their largest size. It has its own goroutine, because
// it can block: yamux locks a buffer while it waits for the rest of a frame.
func (s *Session) shrink() {
	for backoff.Sleep(s.ctx, time.Second) == nil {
		s.mu.Lock()
		streams := slices.Collect(maps.Values(s.streams))
		s.mu.Unlock()
		for _, st := range streams {
			st.ys.Shrink()
		}
	}
}

func (s *Session) add(ys *yamux.Stream) (st *Stream, count int) {
	st = &Stream{s: s, ys: ys, credited: make(chan struct{}, 1)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.streams[ys.StreamID()] = st
	return st, len(s.streams)
}

func (s *Session) remove(st *Stream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setUnread(st, 0)
	delete(s.streams, st.ys.StreamID())
}

// Open starts a stream. It does not wait for the peer.
func (s *Session) Open() (*Stream, error) {
	if err := s.Err(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.opening++
	full := len(s.streams)+s.opening > s.cfg.MaxStreams
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		s.opening--
		s.mu.Unlock()
	}()
	if full {
		return nil, fmt.Errorf("%w (at most %d)", ErrTooManyStreams, s.cfg.MaxStreams)
	}
	ys, err := s.mux.OpenStream()
	if err != nil {
		s.fail(err)
		return nil, s.Err()
	}
	st, _ := s.add(ys)
	return st, nil
}

// Accept waits for a stream that the peer has opened, or for the session's end.
func (s *Session) Accept() (*Stream, error) {
	select {
	case st := <-s.accepted:
		return st, nil
	case <-s.ctx.Done():
	}
	select {
	case st := <-s.accepted: // what it holds can still be read
		return st, nil
	default:
		return nil, s.Err()
	}
}

// Close sends what has been written, if the peer takes it within a second, and
// ends the session and its streams.
func (s *Session) Close() error {
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	s.wire.leave()
	select {
	case <-s.ctx.Done():
	case <-time.After(closeGrace):
		s.fail(net.ErrClosed)
	}
	_ = s.mux.Close()
	s.workers.Wait()
	return nil
}

// Err is nil while the session lives. After that it wraps ErrDown, and says why.
func (s *Session) Err() error { return context.Cause(s.ctx) }

// RemoteAddr is the far end of the connection.
func (s *Session) RemoteAddr() net.Addr { return s.sock.RemoteAddr() }

// Stats count the bytes on a session's connection, so after zstd and TLS.
type Stats struct{ Sent, Received uint64 }

// Stats may be called at any time, also after the end.
func (s *Session) Stats() Stats { return Stats{s.sock.sent.Load(), s.sock.received.Load()} }
