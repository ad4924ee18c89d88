package natsconn

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"

	"shellstreaming/internal/sys/backoff"
)

const (
	// MaxBurst is the most bytes that one request on the bulk connection should carry.
	MaxBurst = 512 << 10
	// MaxInFlight is the most bytes that are on their way in one direction, however fast the link.
	MaxInFlight = 8 << 20
	// tolerableLag is how long data may stand in line for the link.
	tolerableLag = 500 * time.Millisecond
)

// pace limits the bytes in flight in one direction to what the link carries in about tolerableLag. With more, pings and
// leases would wait behind them, and each side would think that the other had died.
type pace struct {
	room    *semaphore.Weighted
	waiting atomic.Int64

	mu sync.Mutex
	// withheld is the part of room that the link is too slow for. The rest is always at least MaxBurst.
	withheld int64
	fastest  time.Duration
}

const mostWithheld = MaxInFlight - MaxBurst

func newPace() *pace {
	p := &pace{room: semaphore.NewWeighted(MaxInFlight), withheld: mostWithheld, fastest: AttemptTime}
	p.room.TryAcquire(p.withheld)
	return p
}

// release gives room back. Over one round trip, late answers halve the room, and prompt ones double it if it is in
// demand.
func (p *pace) release(size int64, took time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fastest = min(p.fastest, took)
	var gain int64
	switch {
	case took > p.fastest+tolerableLag:
		gain = -min(size/2, mostWithheld-p.withheld)
	case p.waiting.Load() > 0:
		gain = min(size, p.withheld)
	}
	p.withheld -= gain
	p.room.Release(size + gain)
}

// Upload is the Timing of a request that sends size bytes.
func (c *Conn) Upload(size int64) Timing { return c.paced(c.up, size) }

// Download is the Timing of a request whose answer has size bytes.
func (c *Conn) Download(size int64) Timing { return c.paced(c.down, size) }

// paced is the Timing of a request that moves size bytes over the bulk connection, at the pace p.
func (c *Conn) paced(p *pace, size int64) Timing {
	size = min(size, MaxBurst)
	return func(ctx context.Context, timeouts int, try func(context.Context) error) error {
		p.waiting.Add(1)
		err := p.room.Acquire(ctx, size)
		p.waiting.Add(-1)
		if err != nil {
			return err
		}
		start := time.Now()
		defer func() { p.release(size, time.Since(start)) }()
		return c.BulkTimeout(ctx, timeouts, try)
	}
}

// BulkTimeout is the Timing of a request on the bulk connection. The time that the request or its answer spends queued
// on the link does not count, since a second copy would only queue behind the first.
func (c *Conn) BulkTimeout(ctx context.Context, timeouts int, try func(context.Context) error) error {
	// With no deadline at all, the client library would set a short one.
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	var watch sync.WaitGroup
	watch.Go(func() {
		defer cancel()
		// After the first round the server has the request. After the second, any answer is here.
		for range 2 {
			if backoff.Sleep(ctx, timeLimit(timeouts)/2) == nil {
				AwaitLink(ctx, c.Bulk.Conn())
			}
		}
	})
	err := try(ctx)
	cancel()
	watch.Wait()
	if errors.Is(err, context.Canceled) { // if the caller cancelled, Retry sees that in its own context
		return context.DeadlineExceeded
	}
	return err
}

// AwaitLink waits until all that is on its way in either direction has arrived, or the connection has broken.
func AwaitLink(ctx context.Context, conn *nats.Conn) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if conn.IsConnected() {
		_ = conn.FlushWithContext(ctx)
	}
}
