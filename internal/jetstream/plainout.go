package jetstream

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/record"
	"shellstreaming/internal/stream"
)

// plainWriter publishes each record as a message. Put returns once the server has them, so nothing else waits.
type plainWriter struct {
	b       *Backend
	ctx     context.Context
	subject string
	stored  bool // a stream takes the subject
	format  *record.Format
	index   int // of the next record in its batch
	err     error
}

func (b *Backend) openPlainWriter(ctx context.Context, o queue.WriterOptions) (queue.Writer, error) {
	subject, ok := strings.CutPrefix(o.Queue, SubjectPrefix)
	if !ok {
		return nil, stream.Usage(errors.New("a stream is filled through its subjects; write to subject:SUBJECT"))
	}
	if err := checkSubject(subject, false); err != nil {
		return nil, err
	}
	if err := b.connect(ctx); err != nil {
		return nil, err
	}
	w := &plainWriter{b: b, ctx: ctx, subject: subject, format: record.Lines()}
	return w, b.retry(ctx, false, func(ctx context.Context) error {
		_, err := b.control.StreamNameBySubject(ctx, subject)
		w.stored, err = err == nil, b.apiError(err)
		if errors.Is(err, js.ErrStreamNotFound) || isWithoutJetStream(err) {
			b.opt.Log.Debug(fmt.Sprintf("no stream takes %s: only those who listen now get the records", subject))
			return nil
		}
		return err
	})
}

func (w *plainWriter) Announce(h *frame.Header) (err error) {
	if len(h.Format) > 0 {
		w.format, err = record.Parse(h.Format)
	}
	return err
}

func (w *plainWriter) Put(b *frame.Batch) error {
	const atOnce = 2000
	for rest := b.Records; rest.Count > 0 && w.err == nil; {
		var some frame.Records
		some, rest = rest.Cut(min(atOnce, rest.Count))
		msgs := make([]*nats.Msg, 0, some.Count)
		for _, rec := range some.All() {
			msg := &nats.Msg{Subject: w.subject, Data: w.format.Trim(rec)}
			if w.stored {
				msg.Header = nats.Header{js.MsgIDHeader: {w.messageID(b.Place, msg.Data)}}
			}
			if limit := w.b.bulk.Conn().MaxPayload(); int64(msg.Size()-len(msg.Subject)) > limit {
				w.err = fmt.Errorf("a record of %d bytes does not fit in a NATS message of %d; raise the server's max_payload, or write to a queue", len(msg.Data), limit)
				return w.err
			}
			msgs = append(msgs, msg)
			w.index++
		}
		w.err = w.b.retry(w.ctx, true, func(ctx context.Context) error {
			if !w.stored {
				return w.broadcast(ctx, msgs)
			}
			n, err := w.store(ctx, msgs)
			msgs = msgs[n:]
			return err
		})
	}
	if !b.More {
		w.index = 0
	}
	return w.err
}

// messageID lets a stream drop a record that is sent twice. Its place is not enough:
// two pipelines that read one file of frames make different messages for the same place.
func (w *plainWriter) messageID(p frame.Place, data []byte) string {
	return fmt.Sprintf("%s-%x-%s-%x-%x-%x-%x-%x", p.Origin.ID, p.Origin.Epoch, p.Branch, p.From, p.To, w.index, xxhash.Sum64String(w.subject), xxhash.Sum64(data))
}

func (w *plainWriter) broadcast(ctx context.Context, msgs []*nats.Msg) error {
	conn := w.b.bulk.Conn()
	for _, msg := range msgs {
		if err := conn.PublishMsg(msg); err != nil {
			return err
		}
	}
	if err := conn.FlushWithContext(ctx); err != nil {
		return err
	}
	if err := conn.LastError(); errors.Is(err, nats.ErrPermissionViolation) {
		return final{fmt.Errorf("%s: %w", w.b.servers, err)}
	}
	return nil
}

// store returns how many of the first messages the stream has confirmed.
func (w *plainWriter) store(ctx context.Context, msgs []*nats.Msg) (int, error) {
	futures := make([]js.PubAckFuture, len(msgs))
	for i, msg := range msgs {
		var err error
		if futures[i], err = w.b.bulk.PublishMsgAsync(&nats.Msg{Subject: msg.Subject, Header: msg.Header, Data: msg.Data}, js.WithRetryAttempts(0)); err != nil {
			return 0, err
		}
	}
	for i, future := range futures {
		select {
		case <-future.Ok():
		case err := <-future.Err():
			return i, err
		case <-ctx.Done():
			return i, ctx.Err()
		}
	}
	return len(msgs), nil
}

func (w *plainWriter) Confirm(done func(error)) { done(w.err) }
func (w *plainWriter) Flush() error             { return w.err }
func (w *plainWriter) End(frame.End) error      { return w.err }
