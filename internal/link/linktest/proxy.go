// Package linktest has a loopback TCP proxy that stands in for a network, in
// tests and benchmarks: it delays, throttles, cuts and counts.
package linktest

import (
	"cmp"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Network describes how the proxy treats each direction of each connection. The zero value is a plain relay.
type Network struct {
	Delay time.Duration // one way, so half the round trip
	Rate  int           // bytes a second; 0 for no limit
	// Window is how many bytes may be sent in one round trip, as TCP's window
	// is. The default is 4 MiB, Linux's largest send buffer.
	Window int
}

// A Proxy relays connections to one address.
type Proxy struct {
	target  string
	network Network
	ln      net.Listener
	close   context.CancelFunc
	wg      sync.WaitGroup

	up, down, accepted, open atomic.Int64

	mu    sync.Mutex
	conns context.Context // ends when the present connections are to be dropped
	drop  context.CancelFunc
	root  context.Context
	whole chan struct{} // closed while the link is not cut
}

// Start is Listen for a test, which closes the proxy when it ends.
func Start(t testing.TB, target string, network Network) *Proxy {
	t.Helper()
	p, err := Listen(target, network)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

// Listen starts a proxy to target on a free loopback port.
func Listen(target string, network Network) (*Proxy, error) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	network.Window = cmp.Or(network.Window, 4<<20)
	p := &Proxy{target: target, network: network, ln: ln, whole: make(chan struct{})}
	close(p.whole)
	p.root, p.close = context.WithCancel(context.Background())
	p.conns, p.drop = context.WithCancel(p.root)
	p.wg.Go(func() {
		for {
			conn, err := ln.Accept()
			if err != nil {
				return
			}
			p.accepted.Add(1)
			p.wg.Go(func() { p.relay(conn) })
		}
	})
	return p, nil
}

// Addr is the HOST:PORT to connect to.
func (p *Proxy) Addr() string { return p.ln.Addr().String() }

// Bytes counts what has been passed on: up to the target, and down from it.
func (p *Proxy) Bytes() (up, down int64) { return p.up.Load(), p.down.Load() }

// Connections counts those ever accepted, and those open now.
func (p *Proxy) Connections() (accepted, open int64) { return p.accepted.Load(), p.open.Load() }

// Cut pulls the cable: until Restore nothing passes, and nobody is told.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.whole:
		p.whole = make(chan struct{})
	default:
	}
}

// Restore ends a Cut. Connections whose ends have not given up go on.
func (p *Proxy) Restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.whole:
	default:
		close(p.whole)
	}
}

// Drop closes the present connections, and loses what they had on its way.
func (p *Proxy) Drop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drop()
	p.conns, p.drop = context.WithCancel(p.root)
}

// Close stops the proxy, and waits for its goroutines.
func (p *Proxy) Close() {
	_ = p.ln.Close()
	p.close()
	p.wg.Wait()
}

// passable waits out a cut.
func (p *Proxy) passable(ctx context.Context) bool {
	p.mu.Lock()
	whole := p.whole
	p.mu.Unlock()
	select {
	case <-whole:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (p *Proxy) relay(near net.Conn) {
	p.open.Add(1)
	defer p.open.Add(-1)
	p.mu.Lock()
	ctx, cancel := context.WithCancel(p.conns)
	p.mu.Unlock()
	defer cancel()
	context.AfterFunc(ctx, func() { _ = near.Close() })
	if !p.passable(ctx) {
		return
	}
	far, err := new(net.Dialer).DialContext(ctx, "tcp", p.target)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = far.Close() })
	var wg sync.WaitGroup
	wg.Go(func() { p.carry(ctx, cancel, far, near, &p.up) })
	p.carry(ctx, cancel, near, far, &p.down)
	wg.Wait()
}

type packet struct {
	data []byte
	due  time.Time
}

// carry moves one direction of a connection.
func (p *Proxy) carry(ctx context.Context, abort func(), dst, src net.Conn, count *atomic.Int64) {
	packets := make(chan packet, 4096)
	p.wg.Go(func() {
		defer close(packets)
		p.take(ctx, src, packets)
	})
	for pk := range packets {
		sleepUntil(ctx, pk.due)
		if !p.passable(ctx) {
			continue
		}
		n, err := dst.Write(pk.data)
		count.Add(int64(n))
		if err != nil {
			abort()
		}
	}
	if p.passable(ctx) {
		_ = dst.(*net.TCPConn).CloseWrite()
	}
}

// take reads src as fast as the rate and the window allow.
func (p *Proxy) take(ctx context.Context, src net.Conn, packets chan<- packet) {
	type ack struct {
		size int
		at   time.Time
	}
	var acks []ack
	var free time.Time // when the line has sent all so far
	unacked := 0
	buf := make([]byte, 64<<10)
	if p.network.Rate > 0 {
		buf = buf[:min(len(buf), p.network.Rate/100+1)]
	}
	for p.passable(ctx) {
		for ; unacked >= p.network.Window || len(acks) > 0 && time.Since(acks[0].at) > 0; acks = acks[1:] {
			sleepUntil(ctx, acks[0].at)
			unacked -= acks[0].size
		}
		n, err := src.Read(buf)
		if err != nil {
			return
		}
		if now := time.Now(); free.Before(now) {
			free = now
		}
		if p.network.Rate > 0 {
			free = free.Add(time.Duration(n) * time.Second / time.Duration(p.network.Rate))
		}
		packets <- packet{append([]byte(nil), buf[:n]...), free.Add(p.network.Delay)}
		acks = append(acks, ack{n, free.Add(2 * p.network.Delay)})
		unacked += n
		sleepUntil(ctx, free.Add(-20*time.Millisecond)) // a router's queue
	}
}

func sleepUntil(ctx context.Context, t time.Time) {
	if wait := time.Until(t); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}
