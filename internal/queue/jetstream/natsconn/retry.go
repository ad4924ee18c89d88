package natsconn

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"shellstreaming/internal/sys/backoff"
)

// The server's error codes that the client library has no name for.
const (
	codeAccountFull js.ErrorCode = 10002
	codeServerFull  js.ErrorCode = 10023
	codeStorageFull js.ErrorCode = 10047

	codeMaxConsumers    js.ErrorCode = 10026
	codeMaxStreams      js.ErrorCode = 10027
	codeMessageTooLarge js.ErrorCode = 10054
	codeNoTier          js.ErrorCode = 10120
)

// RefusalCures name the settings behind the server's refusals.
var RefusalCures = map[js.ErrorCode]string{
	codeMaxConsumers:    "; a reader needs one consumer, so raise max_consumers of the stream or the account",
	codeMaxStreams:      "; each queue or bookmark is two streams, so raise the account's max_streams, or remove some with --nats-rm",
	codeMessageTooLarge: "; raise the stream's max_msg_size",
	codeNoTier:          "; give --nats-replicas a number for which the account has limits",
}

const (
	// AttemptTime is how long a request may take at its first attempt.
	AttemptTime = 2 * time.Second
	// QuietTrouble is how long trouble lasts before the user is told. An election takes longer: 4 to 9 seconds.
	QuietTrouble = 3 * time.Second
)

// Final marks an error that Retry returns at once.
type Final struct{ Err error }

func (e Final) Error() string { return e.Err.Error() }
func (e Final) Unwrap() error { return e.Err }

// A Timing makes one attempt at a request, with a time limit. timeouts counts the earlier attempts that ran out of
// time.
type Timing func(ctx context.Context, timeouts int, try func(context.Context) error) error

// FixedTimeout is the Timing of a request that the server answers at once.
func FixedTimeout(ctx context.Context, _ int, try func(context.Context) error) error {
	return GrowingTimeout(ctx, 0, try)
}

// GrowingTimeout is the Timing of a request that gets more time after each timeout.
func GrowingTimeout(ctx context.Context, timeouts int, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeLimit(timeouts))
	defer cancel()
	return try(ctx)
}

func timeLimit(timeouts int) time.Duration { return AttemptTime << min(timeouts, 4) }

// Setback marks an error that is worth another try, and whose text tells the user what is being waited for.
type Setback struct{ Err error }

func (e Setback) Error() string { return e.Err.Error() }

// Retry calls try until it succeeds, and warns the user of what it waits for. It gives up only on an answer that will
// not change. try must be safe to repeat.
func (c *Conn) Retry(ctx context.Context, attempt Timing, try func(context.Context) error) error {
	start, timeouts := time.Now(), 0
	pauses := backoff.Pauses{First: 2 * time.Millisecond, Longest: 250 * time.Millisecond}
	for {
		err := attempt(ctx, timeouts, try)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			timeouts++
		}
		if fatal := c.Fatal(err); fatal != nil {
			return fatal
		}
		switch {
		case errors.As(err, new(Setback)):
			c.Warn("waiting: " + err.Error())
		case IsFull(err):
			c.Warn(fmt.Sprintf("waiting: JetStream at %s is out of space (%s); raise its limit, or remove queues with ss-route --nats-rm", c.servers, Describe(err)))
		case time.Since(start) < QuietTrouble:
		case !c.Control.Conn().IsConnected():
			c.Warn(fmt.Sprintf("waiting: no NATS server answers at %s", c.servers))
		default:
			c.Warn(fmt.Sprintf("waiting: JetStream at %s does not answer; it may be electing a leader, or have lost most of its servers", c.servers))
		}
		if err := pauses.Wait(ctx); err != nil {
			return err
		}
	}
}

// Fatal returns what to tell the user if err is not worth another try.
func (c *Conn) Fatal(err error) error {
	forbidden := c.forbidden.Load()
	var api *js.APIError
	switch {
	case errors.As(err, new(Final)):
		return err
	case IsWithoutJetStream(err) && c.Domain != "":
		return fmt.Errorf("%s reaches no JetStream in domain %s; check --nats-domain, the link to that domain, and that this account has JetStream there", c.servers, c.Domain)
	case IsWithoutJetStream(err):
		return fmt.Errorf("%s has no JetStream; start nats-server with -js, and enable it for this account, or name another server's domain with --nats-domain", c.servers)
	case forbidden != nil:
		return fmt.Errorf("%s: %w; ss-nats(7) lists the subjects that a user needs", c.servers, *forbidden)
	case errors.Is(err, nats.ErrConnectionClosed):
		return fmt.Errorf("%s: %w", c.servers, errors.Join(err, c.Control.Conn().LastError()))
	case errors.Is(err, nats.ErrMaxPayload), errors.Is(err, nats.ErrBadSubject):
		return fmt.Errorf("%s: %w", c.servers, err)
	case errors.As(err, &api) && api.Code == 400 && !IsFull(err):
		return fmt.Errorf("JetStream at %s refuses: %s%s", c.servers, api.Description, RefusalCures[api.ErrorCode])
	}
	return nil
}

// Code returns the server's code in err, or 0.
func Code(err error) js.ErrorCode {
	if api := (*js.APIError)(nil); errors.As(err, &api) {
		return api.ErrorCode
	}
	return 0
}

// Describe returns the text of err, without the server's codes.
func Describe(err error) string {
	if api := (*js.APIError)(nil); errors.As(err, &api) {
		return api.Description
	}
	return err.Error()
}

// IsFull reports whether a stream, an account or a server is out of space.
func IsFull(err error) bool {
	switch Code(err) {
	case codeAccountFull, codeServerFull, codeStorageFull:
		return true
	}
	text := Describe(err)
	return strings.Contains(text, "no space left") || strings.Contains(text, "insufficient storage") ||
		strings.Contains(text, "maximum bytes exceeded") || strings.Contains(text, "maximum messages")
}

// IsWithoutJetStream reports whether the server or the account has no JetStream.
func IsWithoutJetStream(err error) bool {
	return errors.Is(err, js.ErrJetStreamNotEnabled) || errors.Is(err, js.ErrJetStreamNotEnabledForAccount)
}

// Stream looks up a stream through Control or Bulk.
func (c *Conn) Stream(ctx context.Context, api js.JetStream, name string) (s js.Stream, err error) {
	err = c.Retry(ctx, FixedTimeout, func(ctx context.Context) (err error) {
		s, err = api.Stream(ctx, name)
		return c.APIError(err)
	})
	return s, err
}

// APIError marks "no such stream" as final, and tells a server with no JetStream from a busy one.
func (c *Conn) APIError(err error) error {
	conn := c.Control.Conn()
	enabled, _ := conn.ConnectedServerJetStream()
	local := enabled && (c.Domain == "" || c.Domain == conn.ConnectedDomain())
	switch {
	case err == nil:
		c.answered.Store(true)
	case errors.Is(err, js.ErrStreamNotFound):
		c.answered.Store(true)
		return Final{Err: err}
	case errors.Is(err, nats.ErrNoResponders) && !local && !c.answered.Load() && conn.IsConnected():
		return js.ErrJetStreamNotEnabled
	}
	return err
}

// ErrUndecided stands for a confirmation with no sequence number. By that, a cluster of version 2.10 says only that it
// has seen the message's id: it may still be storing the message, or may have refused it for good.
var ErrUndecided = errors.New("the stream has yet to store a message with this id")
