// Package link carries many streams over one connection between two hosts.
//
// The layers, from the socket up:
//
//	handshake.go  who may connect: a versioned greeting, then mutual TLS on TCP
//	wire.go       blocks: coalescing, compression, heartbeats
//	pace.go       whether a link is slow enough for zstd
//	yamux         streams
//	credit.go     how much each stream may have on its way
//
// Only TCP uses the keys. A link over a command's stdio relies on ssh for its security.
package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"shellstreaming/internal/sys/backoff"
)

// Compression says whether a link uses zstd. Where the two ends differ,
// CompressNone beats CompressZstd, which beats CompressAuto.
type Compression byte

// The values are sent in the handshake.
const (
	CompressAuto Compression = iota // on TCP zstd, except on loopback; through a command, S2 unless the link is slow
	CompressZstd
	CompressNone
)

// Defaults for the zero values of Config.
const (
	DefaultFlushBytes       = 64 << 10
	DefaultFlushAfter       = time.Millisecond
	defaultDeadAfter        = 15 * time.Second
	defaultHandshakeTimeout = 5 * time.Second
	defaultMaxStreams       = 1024
)

// Config sets up one end of a link. TCP needs Keys or Insecure.
type Config struct {
	Keys     *Keys
	Insecure bool // plain TCP, even if there are Keys

	Compress   Compression
	FlushBytes int           // a busy link sends once it has this much,
	FlushAfter time.Duration // or after this long; a quiet one sends at once

	DeadAfter        time.Duration // the silence that ends a session
	HandshakeTimeout time.Duration
	MaxStreams       int
}

func (c Config) withDefaults() Config {
	c.FlushBytes = cmp.Or(c.FlushBytes, DefaultFlushBytes)
	c.FlushAfter = cmp.Or(c.FlushAfter, DefaultFlushAfter)
	c.DeadAfter = cmp.Or(c.DeadAfter, defaultDeadAfter)
	c.HandshakeTimeout = cmp.Or(c.HandshakeTimeout, defaultHandshakeTimeout)
	c.MaxStreams = cmp.Or(c.MaxStreams, defaultMaxStreams)
	return c
}

var (
	// ErrRefused marks a failure that trying again will not mend: a wrong
	// secret, another version, a refused login.
	ErrRefused = errors.New("link refused")
	// ErrDown marks the errors of a session that has ended, and of its streams.
	ErrDown = errors.New("link down")
	// ErrTooManyStreams is what Open returns at Config.MaxStreams.
	ErrTooManyStreams = errors.New("too many streams on one link")
	// ErrStreamClosed is what Write returns once the far end has closed the stream.
	ErrStreamClosed = errors.New("the other end has closed the stream")
)

// Dial opens a session to a TCP address.
func Dial(ctx context.Context, address string, cfg Config) (*Session, error) {
	dialer := net.Dialer{Timeout: cfg.withDefaults().HandshakeTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return start(ctx, conn, cfg, true)
}

// Server opens a session on a connection that the far end made. The session owns
// conn, which is closed on failure. ctx bounds only the handshake.
func Server(ctx context.Context, conn net.Conn, cfg Config) (*Session, error) {
	return start(ctx, conn, cfg, false)
}

// maxGreeting bounds the handshakes in progress on one listener. The oldest is closed to make room, so that callers
// which say nothing cannot lock others out.
const maxGreeting = 256

// Serve accepts sessions on ln until ctx ends, and runs handle for each in its own goroutine. A session is closed when
// handle returns or ctx ends. refused is called for each failed handshake. Serve closes ln, and waits for every handle.
func Serve(ctx context.Context, ln net.Listener, cfg Config, handle func(*Session), refused func(net.Addr, error)) {
	var (
		wg       sync.WaitGroup
		mu       sync.Mutex
		greeting []net.Conn
	)
	defer wg.Wait()
	defer context.AfterFunc(ctx, func() { _ = ln.Close() })()
	for {
		conn, err := ln.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // usually a lack of file descriptors, which is temporary
			refused(ln.Addr(), fmt.Errorf("cannot accept a connection: %w", err))
			_ = backoff.Sleep(ctx, 200*time.Millisecond)
			continue
		}
		mu.Lock()
		greeting = append(greeting, conn)
		if len(greeting) > maxGreeting {
			_ = greeting[0].Close()
			greeting = slices.Delete(greeting, 0, 1)
		}
		mu.Unlock()
		wg.Go(func() {
			s, err := Server(ctx, conn, cfg)
			mu.Lock()
			greeting = slices.DeleteFunc(greeting, func(c net.Conn) bool { return c == conn })
			mu.Unlock()
			if err != nil {
				if ctx.Err() == nil {
					refused(conn.RemoteAddr(), err)
				}
				return
			}
			stop := context.AfterFunc(ctx, func() { _ = s.Close() })
			handle(s)
			stop()
			_ = s.Close()
		})
	}
}
