package jetstream

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"

	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/chans"
)

func checkSubject(subject string, wildcards bool) error {
	for token := range strings.SplitSeq(subject, ".") {
		if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' }) || !wildcards && (token == "*" || token == ">") {
			return stream.Usage(fmt.Errorf("bad subject %q: write words joined by dots, with no blanks; only an input may have * or >", subject))
		}
	}
	return nil
}

func (r *plainReader) openSubject(ctx context.Context) (feed func() error, err error) {
	subject := strings.TrimPrefix(r.name, SubjectPrefix)
	if err := checkSubject(subject, true); err != nil {
		return nil, err
	}
	if err := r.b.connect(ctx); err != nil {
		return nil, err
	}
	conn := r.b.bulk.Conn()
	sub, err := conn.SubscribeSync(subject)
	if err != nil {
		return nil, err
	}
	r.live = true
	return func() error {
		defer func() { _ = sub.Unsubscribe() }()
		for reconnects := conn.Stats().Reconnects; ; {
			ctx, cancel := context.WithTimeout(r.ctx, quietEvery)
			msg, err := sub.NextMsgWithContext(ctx)
			cancel()
			if now := conn.Stats().Reconnects; now != reconnects || !conn.IsConnected() {
				reconnects = now
				r.b.warn(fmt.Sprintf("the connection to %s broke; what is published on %s while it is down is lost; read a stream to lose nothing", r.b.servers, subject))
			}
			switch {
			case err == nil:
				err = chans.Send(r.ctx, r.messages, plainMessage{data: msg.Data})
			case errors.Is(err, nats.ErrSlowConsumer):
				err = fmt.Errorf("messages on %s come faster than this pipeline takes them, and some are lost; keep them in a stream, and read that", subject)
			case errors.Is(err, context.DeadlineExceeded):
				err = r.b.fatal(err)
			}
			if err != nil {
				return err
			}
		}
	}, nil
}
