// Package natsconn is the connection to a NATS cluster. It repeats requests through elections and outages, tells
// the user what it waits for, and keeps bulk data from starving the pings on a slow link.
package natsconn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/backoff"
)

// connectPatience is how long a client that starts before its server waits for it.
const connectPatience = 5 * time.Second

// LeastMajor and LeastMinor are the oldest usable server. An older one drops the metadata that identifies a queue.
const (
	LeastMajor = 2
	LeastMinor = 10
)

// Options say how to reach JetStream.
type Options struct {
	Log stream.Log
	// Domain is the JetStream domain, if it is not the server's own.
	Domain string
	// TLSFirst starts TLS without waiting for the server's greeting.
	TLSFirst bool
}

// Conn is a pair of connections to one cluster.
type Conn struct {
	Options
	// Connect sets these. Records go over Bulk, so that a lease on Control never waits behind them.
	Control, Bulk js.JetStream

	servers    servers
	connecting sync.Mutex
	up, down   *pace
	// answered says that JetStream has answered before, so that its absence is an outage and not a mistake.
	answered atomic.Bool
	// forbidden is the last permission that the server has denied.
	forbidden atomic.Pointer[error]

	mu   sync.Mutex
	said map[string]time.Time
}

// New returns a Conn, not yet connected, for url: nats://[USER:PASSWORD@|TOKEN@]HOST[:PORT][,HOST[:PORT]]…
func New(url string, opt Options) (*Conn, error) {
	s, err := parseServers(url)
	return &Conn{Options: opt, servers: s, up: newPace(), down: newPace(), said: map[string]time.Time{}}, err
}

// String lists the servers for a message, without credentials.
func (c *Conn) String() string { return c.servers.String() }

// Disconnect closes the connections.
func (c *Conn) Disconnect() {
	c.connecting.Lock()
	defer c.connecting.Unlock()
	for _, api := range []js.JetStream{c.Control, c.Bulk} {
		if api != nil {
			api.Conn().Close()
		}
	}
}

// Warn shows a message at most twice a minute, however many goroutines run into the same trouble.
func (c *Conn) Warn(msg string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.said[msg]) > 30*time.Second {
		c.said[msg] = time.Now()
		c.Log.Warn(msg)
	}
}

// Connect connects, unless that has been done.
func (c *Conn) Connect(ctx context.Context) (err error) {
	c.connecting.Lock()
	defer c.connecting.Unlock()
	forbid := func(err error) { c.forbidden.Store(&err) }
	if c.Control == nil {
		c.Control, err = c.Dial(ctx, time.Second, forbid)
	}
	if c.Bulk == nil && err == nil {
		c.Bulk, err = c.Dial(ctx, 5*time.Second, forbid)
	}
	return err
}

// ConnectRecent is Connect, but fails if the server is too old to keep queues and bookmarks.
func (c *Conn) ConnectRecent(ctx context.Context) error {
	if err := c.Connect(ctx); err != nil {
		return err
	}
	var major, minor int
	version := c.Control.Conn().ConnectedServerVersion()
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	if err == nil && (major < LeastMajor || major == LeastMajor && minor < LeastMinor) {
		return fmt.Errorf("%s is nats-server %s; queues and stream: need %d.%d or later", c.servers, version, LeastMajor, LeastMinor)
	}
	return nil
}

// Dial makes a connection that leaves a server after three unanswered pings. It reconnects for ever, where the client
// library would give up after 60 tries. It calls forbid whenever the server denies a permission.
func (c *Conn) Dial(ctx context.Context, ping time.Duration, forbid func(error)) (js.JetStream, error) {
	opts := append(c.servers.options(),
		nats.Name("ss-route"), nats.Timeout(5*time.Second), nats.PingInterval(ping), nats.MaxPingsOutstanding(3),
		nats.MaxReconnects(-1), nats.ReconnectWait(200*time.Millisecond), nats.ReconnectJitter(100*time.Millisecond, 100*time.Millisecond),
		nats.ReconnectBufSize(-1), // Retry sends again, so the client library need not buffer
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) {
				forbid(err)
			}
		}))
	if c.TLSFirst {
		opts = append(opts, nats.TLSHandshakeFirst())
	}
	for start := time.Now(); ; {
		conn, err := nats.Connect(c.servers.String(), opts...)
		if err == nil {
			return js.NewWithAPIPrefix(conn, c.APIPrefix())
		}
		if !isUnreachable(err) {
			return nil, fmt.Errorf("%s: %w%s", c.servers, err, connectCure(err))
		}
		if time.Since(start) > connectPatience {
			return nil, fmt.Errorf("no NATS server answers at %s (%w); %s", c.servers, err, c.silenceCure(err))
		}
		if err := backoff.Sleep(ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// APIPrefix starts the subjects of requests to JetStream.
func (c *Conn) APIPrefix() string {
	if c.Domain == "" {
		return js.DefaultAPIPrefix
	}
	return "$JS." + c.Domain + ".API."
}

func (c *Conn) silenceCure(err error) string {
	var op *net.OpError
	if errors.As(err, &op) && op.Op == "read" && !c.TLSFirst {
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

// servers is a parsed URL. The client library gets the credentials separately from the addresses, so that they cannot
// turn up in its errors.
type servers struct {
	addresses []string
	user      *url.Userinfo
}

// The URL is not quoted: a mistyped one may have its password anywhere.
var errBadURL = errors.New("bad NATS address: write nats://[USER:PASSWORD@]HOST:PORT[,HOST:PORT].../QUEUE, with any of , / @ % in the password as %2C %2F %40 %25")

func parseServers(text string) (s servers, err error) {
	for part := range strings.SplitSeq(strings.TrimSuffix(text, "/"), ",") {
		u, err := url.Parse("nats://" + strings.TrimPrefix(part, "nats://"))
		if err != nil || u.Hostname() == "" || u.Path != "" || u.RawQuery != "" || u.Fragment != "" {
			return servers{}, errBadURL
		}
		if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
			return servers{}, errBadURL
		}
		if u.User != nil && s.user == nil {
			if len(s.addresses) > 0 { // what came before was probably the start of the password
				return servers{}, errBadURL
			}
			s.user = u.User
		}
		s.addresses = append(s.addresses, "nats://"+u.Host)
	}
	return s, nil
}

// String holds no secret.
func (s servers) String() string { return strings.Join(s.addresses, ",") }

// options are the credentials: the URL's, and those in the variables that the nats command reads.
func (s servers) options() (opts []nats.Option) {
	user, password, token := os.Getenv("NATS_USER"), os.Getenv("NATS_PASSWORD"), os.Getenv("NATS_TOKEN")
	if s.user != nil {
		user, token = s.user.Username(), ""
		password, _ = s.user.Password()
	}
	switch {
	case password != "":
		opts = append(opts, nats.UserInfo(user, password))
	case token != "":
		opts = append(opts, nats.Token(token))
	case user != "":
		opts = append(opts, nats.Token(user))
	}
	if path := os.Getenv("NATS_CREDS"); path != "" {
		opts = append(opts, secretFile("NATS_CREDS", nats.UserCredentials(path)))
	}
	if path := os.Getenv("NATS_NKEY"); path != "" {
		opts = append(opts, secretFile("NATS_NKEY", func(o *nats.Options) error {
			opt, err := nats.NkeyOptionFromSeed(path)
			if err != nil {
				return err
			}
			return opt(o)
		}))
	}
	if path := os.Getenv("NATS_CA"); path != "" {
		opts = append(opts, nats.RootCAs(path))
	}
	if path := os.Getenv("NATS_CERT"); path != "" {
		opts = append(opts, secretFile("NATS_KEY", nats.ClientCert(path, os.Getenv("NATS_KEY"))))
	}
	return opts
}

// secretFile checks that a variable names a file before opt can quote it in an error, since it may hold the secret
// itself.
func secretFile(variable string, opt nats.Option) nats.Option {
	return func(o *nats.Options) error {
		f, err := os.Open(os.Getenv(variable))
		if err != nil {
			return fmt.Errorf("%s must name a file that can be read: %w", variable, errors.Unwrap(err))
		}
		_ = f.Close()
		if err := opt(o); err != nil {
			return fmt.Errorf("%s: %w", variable, err)
		}
		return nil
	}
}

func isUnreachable(err error) bool {
	var op *net.OpError
	return errors.Is(err, nats.ErrNoServers) || errors.Is(err, os.ErrDeadlineExceeded) || errors.As(err, &op) && op.Op == "dial"
}
