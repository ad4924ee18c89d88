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
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	js "github.com/nats-io/nats.go/jetstream"

	"shellstreaming/internal/queue"
	"shellstreaming/internal/record"
	"shellstreaming/internal/stream"
)

// Defaults for the zero values of Options.
const (
	DefaultSize          = 1 << 30
	DefaultLease         = 10 * time.Second
	DefaultMaxDeliveries = 5
)

// Options apply to all queues of a Backend.
type Options struct {
	Log stream.Log
	// Replicas is for new queues. With 0 it is three, or as many as the cluster has.
	Replicas int
	// Size is how many bytes may wait in a queue before a writer does.
	Size          int64
	Lease         time.Duration
	MaxDeliveries int
	// Domain is the JetStream domain, if it is not the server's own.
	Domain string
	// TLSFirst starts TLS without waiting for the server's greeting.
	TLSFirst bool

	// The rest is for other programs' messages. Job tells bookmarks apart.
	// Follow makes the reader of a stream wait for more at its end.
	Format  *record.Format
	Job     string
	Follow  bool
	Confirm Confirm
}

// Backend is the queues of one NATS cluster. It connects when first used.
type Backend struct {
	opt     Options
	servers servers

	connecting sync.Mutex
	// Chunks have a connection of their own, so that a lease never waits behind them.
	control, bulk js.JetStream
	up, down      *pace
	// answered says that JetStream has been there, so that its absence is an outage and no mistake.
	answered atomic.Bool

	mu        sync.Mutex
	seats     []*seat
	said      map[string]time.Time
	forbidden error // the server's last word on permissions
}

var _ queue.Backend = (*Backend)(nil)

// New returns the Backend for url: nats://[USER:PASSWORD@|TOKEN@]HOST[:PORT][,HOST[:PORT]]…
func New(url string, opt Options) (*Backend, error) {
	s, err := parseServers(url)
	opt.Format = cmp.Or(opt.Format, record.Lines())
	opt.Size = cmp.Or(opt.Size, DefaultSize)
	opt.Lease = cmp.Or(opt.Lease, DefaultLease)
	opt.MaxDeliveries = cmp.Or(opt.MaxDeliveries, DefaultMaxDeliveries)
	return &Backend{opt: opt, servers: s, up: newPace(), down: newPace(), said: map[string]time.Time{}}, err
}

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
	b.connecting.Lock()
	defer b.connecting.Unlock()
	for _, api := range []js.JetStream{b.control, b.bulk} {
		if api != nil {
			api.Conn().Close()
		}
	}
	return nil
}

// warn says each thing at most twice a minute, however many goroutines meet it.
func (b *Backend) warn(msg string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.said[msg]) > 30*time.Second {
		b.said[msg] = time.Now()
		b.opt.Log.Warn(msg)
	}
}
