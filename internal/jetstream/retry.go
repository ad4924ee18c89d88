package jetstream

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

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
)

const (
	// attemptTime is how long one request may take. Those that carry chunks get more with each try.
	attemptTime = 2 * time.Second
	// quietTrouble is how long trouble goes unmentioned. An election takes longer.
	quietTrouble = 3 * time.Second
)

// final marks an error that retry returns as it is.
type final struct{ error }

func (e final) Unwrap() error { return e.error }

// retry calls try until it succeeds, and says aloud what it waits for. It gives
// up only on an answer that will not change. try must be safe to repeat.
func (b *Backend) retry(ctx context.Context, bulky bool, try func(context.Context) error) error {
	start, limit := time.Now(), attemptTime
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		attempt, cancel := context.WithTimeout(ctx, limit)
		err := try(attempt)
		if cancel(); err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if bulky && errors.Is(err, context.DeadlineExceeded) {
			limit = min(2*limit, 16*attemptTime)
		}
		if fatal := b.fatal(err); fatal != nil {
			return fatal
		}
		switch {
		case isFull(err):
			b.warn(fmt.Sprintf("waiting: JetStream at %s is out of space (%s); raise its limit, or remove queues with ss-route --nats-rm", b.servers, describe(err)))
		case time.Since(start) < quietTrouble:
		case !b.control.Conn().IsConnected():
			b.warn(fmt.Sprintf("waiting: no NATS server answers at %s", b.servers))
		default:
			b.warn(fmt.Sprintf("waiting: JetStream at %s does not answer; it may be electing a leader, or have lost most of its servers", b.servers))
		}
		if err := sleep(ctx, pause); err != nil {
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
	case isWithoutJetStream(err):
		return fmt.Errorf("%s has no JetStream; start nats-server with -js, and enable it for this account", b.servers)
	case forbidden != nil:
		return fmt.Errorf("%s: %w; ss-nats(7) lists the subjects that a user needs", b.servers, forbidden)
	case errors.Is(err, nats.ErrConnectionClosed):
		return fmt.Errorf("%s: %w", b.servers, errors.Join(err, b.control.Conn().LastError()))
	case errors.Is(err, nats.ErrMaxPayload), errors.Is(err, nats.ErrBadSubject):
		return fmt.Errorf("%s: %w", b.servers, err)
	case errors.As(err, &api) && api.Code == 400 && !isFull(err):
		return fmt.Errorf("JetStream at %s refuses: %w", b.servers, err)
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
