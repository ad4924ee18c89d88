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
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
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

// connectPatience is how long a client that starts before its server waits for it.
const connectPatience = 5 * time.Second

// Options apply to all queues of a Backend.
type Options struct {
	Log stream.Log
	// Replicas is for new queues. With 0 it is three, or as many as the cluster has.
	Replicas int
	// Size is how many bytes may wait in a queue before a writer does.
	Size          int64
	Lease         time.Duration
	MaxDeliveries int

	// The rest is for reading other programs' messages. Job tells bookmarks apart.
	// Follow makes the reader of a stream wait for more at its end.
	Format *record.Format
	Job    string
	Follow bool
}

// Backend is the queues of one NATS cluster. It connects when first used.
type Backend struct {
	opt     Options
	servers servers

	connecting sync.Mutex
	// Chunks have a connection of their own, so that a lease never waits behind them.
	control, bulk js.JetStream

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
	return &Backend{opt: opt, servers: s, said: map[string]time.Time{}}, err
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

func (b *Backend) connect(ctx context.Context) (err error) {
	b.connecting.Lock()
	defer b.connecting.Unlock()
	if b.control == nil {
		b.control, err = b.dial(ctx, time.Second)
	}
	if b.bulk == nil && err == nil {
		b.bulk, err = b.dial(ctx, 5*time.Second)
	}
	return err
}

// dial makes a connection that leaves a server after three unanswered pings.
func (b *Backend) dial(ctx context.Context, ping time.Duration) (js.JetStream, error) {
	opts := append(b.servers.options(),
		nats.Name("ss-route"), nats.Timeout(5*time.Second), nats.PingInterval(ping), nats.MaxPingsOutstanding(3),
		nats.MaxReconnects(-1), nats.ReconnectWait(200*time.Millisecond), nats.ReconnectJitter(100*time.Millisecond, 100*time.Millisecond),
		nats.ReconnectBufSize(-1), // retry sends again, so nothing need wait in the client
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) {
				b.mu.Lock()
				defer b.mu.Unlock()
				b.forbidden = err
			}
		}))
	for start := time.Now(); ; {
		conn, err := nats.Connect(b.servers.String(), opts...)
		if err == nil {
			return js.New(conn, js.WithPublishAsyncTimeout(2*attemptTime))
		}
		if !isUnreachable(err) {
			return nil, fmt.Errorf("%s: %w%s", b.servers, err, connectCure(err))
		}
		if time.Since(start) > connectPatience {
			return nil, fmt.Errorf("no NATS server answers at %s (%w); check the address, or start one with nats-server -js", b.servers, err)
		}
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func connectCure(err error) string {
	switch text := strings.ToLower(err.Error()); {
	case strings.Contains(text, "authoriz"), strings.Contains(text, "authentic"):
		return "; give the right credentials in the URL, or in NATS_CREDS, NATS_NKEY, NATS_TOKEN or NATS_USER and NATS_PASSWORD"
	case strings.Contains(text, "x509"):
		return "; name the server's authority in NATS_CA"
	case strings.Contains(text, "certificate required"):
		return "; name this client's certificate in NATS_CERT and NATS_KEY"
	case errors.Is(err, os.ErrNotExist), errors.Is(err, os.ErrPermission):
		return "; check the files that the NATS_ variables name"
	}
	return ""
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

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// send is c <- v, unless ctx ends first.
func send[T any](ctx context.Context, c chan<- T, v T) error {
	select {
	case c <- v:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// receive is <-c, unless ctx ends first.
func receive[T any](ctx context.Context, c <-chan T) (v T, err error) {
	select {
	case v = <-c:
		return v, nil
	case <-ctx.Done():
		return v, context.Cause(ctx)
	}
}
