// Package jetstream keeps queues in NATS JetStream.
//
// A queue is two streams. One holds chunks, which are the bytes of batches and notes. The other is a log of small
// steps, such as "commit this batch" or "give me credit", which JetStream orders and replicates. Every writer and
// reader is a member of the queue (membership.go), and runs the log through the same state machine (state.go,
// steps.go). So all agree on who holds which batch, with no process in charge.
//
// JetStream's own consumers cannot keep a queue's promises. A message has at most 1 MiB by default, so a batch could
// not be dealt whole. An end message would overtake unacknowledged batches, and an empty fetch proves no end. Pinning
// does not make a consumer exclusive. Repeated ids are recognised for only two minutes. A message stays in the stream
// after MaxDeliver, though none counts as pending. And an acknowledgement cannot be stored in one step with its notes.
package jetstream

import (
	"context"
	"slices"
	"sync"
	"time"

	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/jetstream/natsconn"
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

	mu          sync.Mutex
	memberships []*membership
}

// New returns the queues that conn reaches. Closing them closes conn.
func New(conn *natsconn.Conn, opt Options) *Backend { return &Backend{Conn: conn, opt: opt} }

// Close closes the connections. Readers that are still open, as in a tool that has failed, first give their batches
// back, so that nobody has to wait until their leases pass.
func (b *Backend) Close() error {
	b.mu.Lock()
	memberships := slices.Clone(b.memberships)
	b.mu.Unlock()
	var leaving sync.WaitGroup
	for _, s := range memberships {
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
