package jetstream

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"shellstreaming/internal/sys/backoff"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"
)

// connectPatience is how long a client that starts before its server waits for it.
const connectPatience = 5 * time.Second

// A server older than 2.10 drops the metadata of streams, by which queues are known.
const leastMajor, leastMinor = 2, 10

func (b *Backend) connect(ctx context.Context) (err error) {
	b.connecting.Lock()
	defer b.connecting.Unlock()
	forbid := func(err error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.forbidden = err
	}
	if b.control == nil {
		b.control, err = b.dial(ctx, time.Second, forbid)
	}
	if b.bulk == nil && err == nil {
		b.bulk, err = b.dial(ctx, 5*time.Second, forbid)
	}
	return err
}

// connectForQueues is connect, but fails if the server is too old to keep queues and bookmarks.
func (b *Backend) connectForQueues(ctx context.Context) error {
	if err := b.connect(ctx); err != nil {
		return err
	}
	var major, minor int
	version := b.control.Conn().ConnectedServerVersion()
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	if err == nil && (major < leastMajor || major == leastMajor && minor < leastMinor) {
		return fmt.Errorf("%s is nats-server %s; queues and stream: need %d.%d or later", b.servers, version, leastMajor, leastMinor)
	}
	return nil
}

// dial makes a connection that leaves a server after three unanswered pings.
// It calls forbid whenever the server says that the user lacks a permission.
func (b *Backend) dial(ctx context.Context, ping time.Duration, forbid func(error)) (js.JetStream, error) {
	opts := append(b.servers.options(),
		nats.Name("ss-route"), nats.Timeout(5*time.Second), nats.PingInterval(ping), nats.MaxPingsOutstanding(3),
		nats.MaxReconnects(-1), nats.ReconnectWait(200*time.Millisecond), nats.ReconnectJitter(100*time.Millisecond, 100*time.Millisecond),
		nats.ReconnectBufSize(-1), // retry sends again, so nothing need wait in the client
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) {
				forbid(err)
			}
		}))
	if b.opt.TLSFirst {
		opts = append(opts, nats.TLSHandshakeFirst())
	}
	for start := time.Now(); ; {
		conn, err := nats.Connect(b.servers.String(), opts...)
		if err == nil {
			return js.NewWithAPIPrefix(conn, b.apiPrefix())
		}
		if !isUnreachable(err) {
			return nil, fmt.Errorf("%s: %w%s", b.servers, err, connectCure(err))
		}
		if time.Since(start) > connectPatience {
			return nil, fmt.Errorf("no NATS server answers at %s (%w); %s", b.servers, err, b.silenceCure(err))
		}
		if err := backoff.Sleep(ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// apiPrefix starts the subjects of requests to JetStream.
func (b *Backend) apiPrefix() string {
	if b.opt.Domain == "" {
		return js.DefaultAPIPrefix
	}
	return "$JS." + b.opt.Domain + ".API."
}

func (b *Backend) silenceCure(err error) string {
	var op *net.OpError
	if errors.As(err, &op) && op.Op == "read" && !b.opt.TLSFirst {
		return "it takes the connection but sends no greeting; if its tls block has handshake_first, give --nats-tls-first"
	}
	return "check the address, or start one with nats-server -js"
}

func connectCure(err error) string {
	switch text := strings.ToLower(err.Error()); {
	case strings.Contains(text, "authoriz"), strings.Contains(text, "authentic"):
		return "; give the right credentials in the URL, or in NATS_CREDS, NATS_NKEY, NATS_TOKEN or NATS_USER and NATS_PASSWORD"
	case strings.Contains(text, "x509"):
		return "; name the server's authority in NATS_CA"
	case strings.Contains(text, "certificate required"):
		return "; name this client's certificate in NATS_CERT and NATS_KEY"
	case strings.Contains(text, "does not look like a tls handshake"):
		return "; --nats-tls-first is only for a server whose tls block has handshake_first"
	case strings.HasSuffix(text, "eof"), strings.Contains(text, "connection reset"):
		return "; the server hangs up; if its tls block has handshake_first, give --nats-tls-first"
	case errors.Is(err, os.ErrNotExist), errors.Is(err, os.ErrPermission):
		return "; check the files that the NATS_ variables name"
	}
	return ""
}
