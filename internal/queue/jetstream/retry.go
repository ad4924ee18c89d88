package jetstream

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"shellstreaming/internal/sys/backoff"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"
)

// The server's error codes that the client library has no name for.
const (
	codeAccountFull  js.ErrorCode = 10002
	codeNoPeers      js.ErrorCode = 10005
	codeServerFull   js.ErrorCode = 10023
	codeStorageFull  js.ErrorCode = 10047
	codeNotClustered js.ErrorCode = 10074

	codeMaxConsumers     js.ErrorCode = 10026
	codeMaxStreams       js.ErrorCode = 10027
	codeMessageTooLarge  js.ErrorCode = 10054
	codeMaxBytesRequired js.ErrorCode = 10113
	codeNoTier           js.ErrorCode = 10120
	codeMaxStreamBytes   js.ErrorCode = 10122
	codeIDInProcess      js.ErrorCode = 10158
)

// refusalCures name the settings behind the server's refusals.
var refusalCures = map[js.ErrorCode]string{
	codeMaxConsumers:    "; a reader needs one consumer, so raise max_consumers of the stream or the account",
	codeMaxStreams:      "; each queue or bookmark is two streams, so raise the account's max_streams, or remove some with --nats-rm",
	codeMessageTooLarge: "; raise the stream's max_msg_size",
	codeNoTier:          "; give --nats-replicas a number for which the account has limits",
}

const (
	// attemptTime is how long one request may take at first.
	attemptTime = 2 * time.Second
	// quietTrouble is how long trouble goes unmentioned. An election takes longer.
	quietTrouble = 3 * time.Second
)

// final marks an error that retry returns as it is.
type final struct{ error }

func (e final) Unwrap() error { return e.error }

// A timing makes one attempt at a request, and decides when its answer is overdue.
// timeouts is the number of earlier attempts whose answers were.
type timing func(ctx context.Context, timeouts int, try func(context.Context) error) error

// brief is the timing of a request that takes the server no time.
func brief(ctx context.Context, _ int, try func(context.Context) error) error {
	return lengthy(ctx, 0, try)
}

// lengthy is the timing of a request that gets more time with each attempt.
func lengthy(ctx context.Context, timeouts int, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeLimit(timeouts))
	defer cancel()
	return try(ctx)
}

func timeLimit(timeouts int) time.Duration { return attemptTime << min(timeouts, 4) }

// setback marks an error that is worth another try, and that says in the user's terms what is waited for.
type setback struct{ error }

// retry calls try until it succeeds, and says aloud what it waits for. It gives
// up only on an answer that will not change. try must be safe to repeat.
func (b *Backend) retry(ctx context.Context, attempt timing, try func(context.Context) error) error {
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
		if fatal := b.fatal(err); fatal != nil {
			return fatal
		}
		switch {
		case errors.As(err, new(setback)):
			b.warn("waiting: " + err.Error())
		case isFull(err):
			b.warn(fmt.Sprintf("waiting: JetStream at %s is out of space (%s); raise its limit, or remove queues with ss-route --nats-rm", b.servers, describe(err)))
		case time.Since(start) < quietTrouble:
		case !b.control.Conn().IsConnected():
			b.warn(fmt.Sprintf("waiting: no NATS server answers at %s", b.servers))
		default:
			b.warn(fmt.Sprintf("waiting: JetStream at %s does not answer; it may be electing a leader, or have lost most of its servers", b.servers))
		}
		if err := pauses.Wait(ctx); err != nil {
			return err
		}
	}
}

// fatal returns what to tell the user if err is not worth another try.
func (b *Backend) fatal(err error) error {
	b.mu.Lock()
	forbidden := b.forbidden
	b.mu.Unlock()
	var api *js.APIError
	switch {
	case errors.As(err, new(final)):
		return err
	case isWithoutJetStream(err) && b.opt.Domain != "":
		return fmt.Errorf("%s reaches no JetStream in domain %s; check --nats-domain, the link to that domain, and that this account has JetStream there", b.servers, b.opt.Domain)
	case isWithoutJetStream(err):
		return fmt.Errorf("%s has no JetStream; start nats-server with -js, and enable it for this account, or name another server's domain with --nats-domain", b.servers)
	case forbidden != nil:
		return fmt.Errorf("%s: %w; ss-nats(7) lists the subjects that a user needs", b.servers, forbidden)
	case errors.Is(err, nats.ErrConnectionClosed):
		return fmt.Errorf("%s: %w", b.servers, errors.Join(err, b.control.Conn().LastError()))
	case errors.Is(err, nats.ErrMaxPayload), errors.Is(err, nats.ErrBadSubject):
		return fmt.Errorf("%s: %w", b.servers, err)
	case errors.As(err, &api) && api.Code == 400 && !isFull(err):
		return fmt.Errorf("JetStream at %s refuses: %s%s", b.servers, api.Description, refusalCures[api.ErrorCode])
	}
	return nil
}

func code(err error) js.ErrorCode {
	if api := (*js.APIError)(nil); errors.As(err, &api) {
		return api.ErrorCode
	}
	return 0
}

func describe(err error) string {
	if api := (*js.APIError)(nil); errors.As(err, &api) {
		return api.Description
	}
	return err.Error()
}

func isFull(err error) bool {
	switch code(err) {
	case codeAccountFull, codeServerFull, codeStorageFull:
		return true
	}
	text := describe(err)
	return strings.Contains(text, "no space left") || strings.Contains(text, "insufficient storage") ||
		strings.Contains(text, "maximum bytes exceeded") || strings.Contains(text, "maximum messages")
}

func isWithoutJetStream(err error) bool {
	return errors.Is(err, js.ErrJetStreamNotEnabled) || errors.Is(err, js.ErrJetStreamNotEnabledForAccount)
}
