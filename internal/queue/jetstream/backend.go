// Package jetstream keeps queues in NATS JetStream.
//
// A queue is two streams. One holds chunks: the frames of batches, and notes.
// The other is a log of small steps (commit this batch, give me credit, I have
// finished these), which JetStream puts in one order and replicates. Every
// writer and reader follows that log through the same state machine (state.go),
// so all agree on who holds which batch, with no process in charge. That gives
// what JetStream's consumers cannot: batches of any size dealt whole, an end
// that overtakes nothing, one reader for a partition, repeats known for as long
// as the queue lives, and acknowledgements stored in one step with their notes.
package jetstream

import (
	"context"
	"slices"
	"sync"
	"time"

	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/jetstream/natsconn"
)

// The usual values of Options.
const (
	DefaultSize          = 1 << 30
	DefaultLease         = 10 * time.Second
	DefaultMaxDeliveries = 5
)

// Options apply to all queues of a Backend.
type Options struct {
	// Replicas is for new queues. With 0 it is three, or as many as the cluster has.
	Replicas int
	// Size is how many bytes may wait in a queue before a writer does.
	Size          int64
	Lease         time.Duration
	MaxDeliveries int
}

// Backend is the queues of one NATS cluster. It connects when first used.
type Backend struct {
	*natsconn.Conn
	opt Options

	mu    sync.Mutex
	seats []*seat
}

// New returns the queues that conn reaches. Closing them closes conn.
func New(conn *natsconn.Conn, opt Options) *Backend { return &Backend{Conn: conn, opt: opt} }

// Close drops the connections. Readers that are still open, as in a tool that
// has failed, first give their batches back, so that nobody waits out their leases.
func (b *Backend) Close() error {
	b.mu.Lock()
	seats := slices.Clone(b.seats)
	b.mu.Unlock()
	var leaving sync.WaitGroup
	for _, s := range seats {
		leaving.Go(func() { _ = s.leave(leave{}) })
	}
	leaving.Wait()
	b.Disconnect()
	return nil
}

// BookmarkPrefix is in the name of a queue that has no batches, and only keeps the notes of a reader of another
// program's stream. It is also how the user names such a stream.
const BookmarkPrefix = "stream:"

// OpenBookmark opens such a queue as its only reader, and returns when the queue was made. It calls failed when
// the reader has failed or is closed.
func (b *Backend) OpenBookmark(ctx context.Context, name string, failed func(error)) (queue.Reader, time.Time, error) {
	r, err := b.openReader(ctx, queue.ReaderOptions{Queue: name, Exclusive: true})
	if err != nil {
		return nil, time.Time{}, err
	}
	context.AfterFunc(r.ctx, func() { failed(context.Cause(r.ctx)) })
	return r, r.q.log.CachedInfo().Created, nil
}
