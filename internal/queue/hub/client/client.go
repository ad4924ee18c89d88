// Package client is the queue.Backend for a hub. It reconnects when a connection is lost, and resumes where it was.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"shellstreaming/internal/link"
	"shellstreaming/internal/queue/hub/wire"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/backoff"
	"shellstreaming/internal/sys/chans"
	"shellstreaming/internal/sys/rundir"
)

// MaxStreams is how many conversations one connection may carry.
const MaxStreams = 4096

const (
	// startPatience is how long a client waits for a hub that it has never reached.
	startPatience = 10 * time.Second
	// askPatience is how long Ask waits for its answer.
	askPatience = time.Minute
	// quietPatience is how long trouble may last before the user hears of it.
	quietPatience = 2 * time.Second
)

var errClosed = errors.New("the connection to the hub is closed")

// Address says which hub to use.
type Address struct {
	// Scheme is "" for this user's hub on this host, "ss" for TCP, or "ssh".
	Scheme string
	// Host is HOST:PORT for "ss", and [USER@]HOST[:PORT] for "ssh". With no Scheme, it may be the path of another
	// socket.
	Host string
}

// Client is a queue.Backend. It connects when first used, and all its queues share one link to another host.
type Client struct {
	address Address
	log     stream.Log
	ctx     context.Context
	cancel  context.CancelCauseFunc
	workers sync.WaitGroup
	writers atomic.Int64

	dialing chan struct{} // held while session is looked at or replaced
	session *link.Session
	reached atomic.Bool

	secretWarning sync.Once

	mu   sync.Mutex
	said string // the trouble that the user last heard of
}

// New returns a client of the hub at a.
func New(a Address, log stream.Log) *Client {
	c := &Client{address: a, log: log, dialing: make(chan struct{}, 1)}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	return c
}

// start runs work in a goroutine that Close waits for. After Close it does nothing: a stage that fails may close its
// client while a queue is still being opened.
func (c *Client) start(work func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() == nil {
		c.workers.Go(work)
	}
}

// Close ends the connection, and fails every call that still waits on it.
func (c *Client) Close() error {
	c.mu.Lock()
	c.cancel(errClosed)
	c.mu.Unlock()
	c.workers.Wait()
	c.dialing <- struct{}{}
	if c.session != nil {
		_ = c.session.Close()
	}
	<-c.dialing
	return nil
}

// name is what messages call the hub.
func (c *Client) name() string {
	if c.address.Host != "" {
		return "the hub at " + c.address.Host
	}
	path, _ := Socket()
	return "the hub at " + path
}

// fatal is an error that another try will not mend.
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// retryLater is a hub's answer that it cannot serve the client yet.
type retryLater string

func (l retryLater) Error() string { return string(l) }

func (c *Client) dial(ctx context.Context) (*link.Session, error) {
	if c.address.Scheme == "ssh" {
		return c.dialSSH(ctx)
	}
	cfg, err := link.ConfigFromEnv(func(text string) { c.secretWarning.Do(func() { c.log.Warn(text) }) })
	if err != nil {
		return nil, fatal{err}
	}
	cfg.MaxStreams = MaxStreams
	return link.Dial(ctx, c.address.Host, cfg)
}

// open starts a conversation.
func (c *Client) open(ctx context.Context, hello wire.Hello) (*wire.Conn, error) {
	hello.Version, hello.Local = wire.Version, c.address.Scheme == ""
	connect := c.openStream
	if hello.Local {
		connect = c.openSocket
	}
	st, err := connect(ctx)
	if err != nil {
		return nil, err
	}
	c.reached.Store(true)
	conn := wire.NewConn(st)
	if err := conn.Send(&wire.Msg{Hello: &hello}); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (c *Client) openSocket(ctx context.Context) (net.Conn, error) {
	path, err := Socket()
	if err != nil {
		return nil, fatal{err}
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", cmp.Or(c.address.Host, path))
	if err == nil {
		wire.Widen(conn)
	}
	return conn, err
}

// openStream uses the link to the hub, or a new one if that has gone.
func (c *Client) openStream(ctx context.Context) (net.Conn, error) {
	if err := chans.Send(ctx, c.dialing, struct{}{}); err != nil {
		return nil, err
	}
	defer func() { <-c.dialing }()
	if c.ctx.Err() != nil {
		return nil, fatal{errClosed}
	}
	if c.session == nil || c.session.Err() != nil {
		s, err := c.dial(ctx)
		if errors.Is(err, link.ErrRefused) && !errors.As(err, new(fatal)) {
			err = fatal{fmt.Errorf("%s: %w", c.name(), err)}
		}
		if err != nil {
			return nil, err
		}
		if c.session != nil {
			_ = c.session.Close()
		}
		c.session = s
	}
	st, err := c.session.Open()
	if errors.Is(err, link.ErrTooManyStreams) {
		err = fatal{fmt.Errorf("one tool can keep no more than %d queues open on a hub", MaxStreams/2)}
	}
	return st, err
}

// receive returns the next ordinary message. It shows warnings to the user, and turns error messages into errors.
func (c *Client) receive(conn *wire.Conn) (*wire.Msg, error) {
	for {
		m, err := conn.Receive()
		switch {
		case errors.Is(err, wire.ErrGarbled):
			return nil, fatal{fmt.Errorf("%s: %w", c.name(), err)}
		case err != nil:
			return nil, err
		case m.Error != "":
			return nil, fatal{errors.New(m.Error)}
		case m.Retry != "":
			return nil, retryLater(m.Retry)
		case m.Warn != "":
			c.log.Warn(m.Warn)
		default:
			return m, nil
		}
	}
}

// keepTrying runs attempt until it returns nil or a fatal error. attempt calls welcomed once the hub has accepted it.
func (c *Client) keepTrying(ctx context.Context, attempt func(welcomed func()) error) error {
	pauses := backoff.Pauses{First: 5 * time.Millisecond, Longest: 500 * time.Millisecond}
	since := time.Now()
	for {
		var up atomic.Bool
		began := time.Now()
		err := attempt(func() { up.Store(true); c.reportTrouble("") })
		switch {
		case err == nil, errors.As(err, new(fatal)):
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case up.Load():
			c.log.Debug(fmt.Sprintf("lost %s: %v", c.name(), err))
			since = time.Now()
			if since.Sub(began) > pauses.Longest {
				pauses.Reset()
			}
		case time.Since(since) < quietPatience:
		case errors.As(err, new(retryLater)):
			c.reportTrouble(err.Error() + "; waiting")
		case c.reached.Load():
			c.reportTrouble(fmt.Sprintf("lost %s; waiting for it to come back", c.name()))
		case time.Since(since) > startPatience:
			return c.unreachable(err)
		default:
			c.reportTrouble("waiting for " + c.name())
		}
		if err := pauses.Wait(ctx); err != nil {
			return err
		}
	}
}

// reportTrouble warns the user, once for all queues of the client. An empty text says that the trouble is over.
func (c *Client) reportTrouble(trouble string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if trouble != c.said {
		c.log.Warn(cmp.Or(trouble, "reached "+c.name()))
		c.said = trouble
	}
}

func (c *Client) unreachable(err error) error {
	if op := new(net.OpError); errors.As(err, &op) {
		err = op.Err
	}
	cure := "ss-hub -d"
	if c.address.Scheme == "ss" {
		cure += " --listen " + c.address.Host
	}
	return fmt.Errorf("cannot reach %s (%w); start one with: %s", c.name(), err, cure)
}

// Ask sends the hub one request, and returns its answer. It fails at once if no hub is there.
func (c *Client) Ask(ctx context.Context, hello wire.Hello) (*wire.Msg, error) {
	stops := hello.Role == wire.RoleStop || hello.Role == wire.RoleStopOthers
	conn, err := c.open(ctx, hello)
	if err != nil && !errors.As(err, new(fatal)) {
		if stops {
			return nil, fmt.Errorf("%s is not running", c.name())
		}
		err = c.unreachable(err)
	}
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, askPatience)
	defer cancel()
	defer context.AfterFunc(ctx, conn.Close)()
	m, err := c.receive(conn)
	if err != nil && !errors.As(err, new(fatal)) {
		return nil, fmt.Errorf("%s does not answer", c.name())
	}
	if err == nil && stops {
		_ = conn.Send(&wire.Msg{Done: 1})
		// The hub hangs up when it has let go of its socket and its folder.
		_, _ = conn.Receive()
		if ctx.Err() != nil {
			return nil, fmt.Errorf("%s has not stopped yet", c.name())
		}
	}
	return m, err
}

// Socket returns the path of this user's hub: $SS_HUB, or the default.
func Socket() (string, error) {
	path := os.Getenv("SS_HUB")
	if len(path) > 100 {
		return "", fmt.Errorf("SS_HUB is too long for a socket's path (%d bytes, and 100 fit); choose a shorter one", len(path))
	}
	if path != "" {
		return path, nil
	}
	// The default does not depend on the environment, which differs between a login, cron and ssh.
	dir, err := rundir.Lasting()
	if err != nil {
		return "", fmt.Errorf("%w; SS_HUB can name a path in another folder", err)
	}
	return filepath.Join(dir, "hub"), nil
}
