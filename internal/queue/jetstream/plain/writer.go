package plain

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/jetstream/natsconn"
	"shellstreaming/internal/record"
	"shellstreaming/internal/stream"
)

// Confirm says whether a stream must confirm the records that are published on a subject.
type Confirm string

// The values of --nats-confirm. With ConfirmAuto or no value, a stream must confirm if there is one that answers.
const (
	ConfirmAuto   Confirm = "auto"
	ConfirmAlways Confirm = "always"
	ConfirmNever  Confirm = "never"
)

const (
	// probeEvery is how often a writer that has found no stream asks for a receipt, in case one has appeared.
	probeEvery = time.Second
	// foreignPatience is how long a writer retries a stream that this user cannot see, and so cannot make room in.
	foreignPatience = 5 * time.Second
)

// writer publishes each record as a message. Put returns only once the server has the records, so no other call waits.
//
// JetStream's API does not show a stream in another account or domain, and shows nothing to a user with no rights. So
// the first record asks for a receipt, and the answer decides whether the other records wait for theirs.
type writer struct {
	b       *Backend
	ctx     context.Context
	subject string
	format  *record.Format
	index   int // of the next record in its batch
	err     error

	// receipts is nil if none can come.
	receipts *receipts
	// confirming says that each record waits for its receipt.
	confirming bool
	// foreign says that JetStream has told this user of no stream that takes the subject.
	foreign bool
	// noAck says that a stream takes the subject, but never answers.
	noAck bool
	// unconfirmed counts the records that went out with no receipt. probed is when a record last asked for one.
	unconfirmed int
	probed      time.Time
}

// OpenWriter implements queue.Backend.
func (b *Backend) OpenWriter(ctx context.Context, o queue.WriterOptions) (queue.Writer, error) {
	if !isPlain(o.Queue) {
		return b.Backend.OpenWriter(ctx, o)
	}
	subject, ok := strings.CutPrefix(o.Queue, SubjectPrefix)
	if !ok {
		return nil, stream.Usage(errors.New("a stream is filled through its subjects; write to subject:SUBJECT"))
	}
	if err := checkSubject(subject, false); err != nil {
		return nil, err
	}
	if err := b.Connect(ctx); err != nil {
		return nil, err
	}
	w := &writer{b: b, ctx: ctx, subject: subject, format: record.Lines()}
	if b.opt.Confirm == ConfirmNever {
		return w, nil
	}
	cfg, err := b.streamFor(ctx, subject)
	switch {
	case errors.Is(err, errNoInbox):
		return w, w.goUnconfirmed(err.Error())
	case err != nil:
		return nil, err
	case cfg != nil && cfg.NoAck:
		w.noAck = true
		return w, w.goUnconfirmed(fmt.Sprintf("stream %s has no_ack", cfg.Name))
	}
	w.confirming, w.foreign = cfg != nil, cfg == nil
	w.receipts, err = newReceipts(b.Bulk.Conn())
	return w, err
}

var errNoInbox = errors.New("this user may not subscribe to _INBOX.>")

// streamFor returns the stream that takes a subject, or nil if JetStream tells this user of none.
// It has a connection of its own, since a lack of permission on the others is fatal.
func (b *Backend) streamFor(ctx context.Context, subject string) (cfg *js.StreamConfig, err error) {
	ctx, forbid := context.WithCancelCause(ctx)
	defer forbid(nil)
	api, err := b.Dial(ctx, time.Second, forbid)
	if err != nil {
		return nil, err
	}
	defer api.Conn().Close()
	err = b.Retry(ctx, natsconn.FixedTimeout, func(ctx context.Context) error {
		name, err := api.StreamNameBySubject(ctx, subject)
		if err == nil {
			cfg = &js.StreamConfig{Name: name} // kept if this user may not ask for more
			var s js.Stream
			s, err = api.Stream(ctx, name)
			if err == nil {
				cfg = &s.CachedInfo().Config
			}
		}
		err = b.APIError(err)
		if errors.Is(err, js.ErrStreamNotFound) || natsconn.IsWithoutJetStream(err) && b.Domain == "" {
			cfg = nil
			return nil
		}
		return err
	})
	switch {
	case !errors.Is(err, nats.ErrPermissionViolation):
		return cfg, err
	case strings.Contains(err.Error(), "for Subscription"):
		return nil, errNoInbox
	}
	return cfg, nil
}

// goUnconfirmed warns that nothing confirms the records, or fails under --nats-confirm always.
func (w *writer) goUnconfirmed(why string) error {
	text := fmt.Sprintf("nothing confirms the records on %s: %s", w.subject, why)
	if w.b.opt.Confirm == ConfirmAlways {
		return errors.New(text)
	}
	w.b.Warn(text + "; --nats-confirm always makes that an error, and never accepts it")
	return nil
}

func (w *writer) Announce(h *frame.Header) (err error) {
	if len(h.Format) > 0 {
		w.format, err = record.Parse(h.Format)
	}
	return err
}

func (w *writer) Put(b *frame.Batch) error {
	for rest := b.Records; rest.Count > 0 && w.err == nil; {
		var some frame.Records
		some, rest = rest.Cut(min(w.atOnce(), rest.Count))
		w.err = w.publish(b.Place, some)
	}
	if !b.More {
		w.index = 0
	}
	return w.err
}

// atOnce returns how many records go out together. A record that probes for a stream goes alone.
func (w *writer) atOnce() int {
	if w.receipts == nil {
		return maxReceipts
	}
	if !w.confirming && w.receipts.fromAnyStream() {
		w.confirming = true
		w.b.Warn(fmt.Sprintf("a stream has begun to answer on %s, and may lack the %d records so far", w.subject, w.unconfirmed))
	}
	if !w.confirming && time.Since(w.probed) > probeEvery {
		return 1
	}
	return maxReceipts
}

func (w *writer) publish(place frame.Place, records frame.Records) error {
	probing := w.receipts != nil && !w.confirming && records.Count == 1 && time.Since(w.probed) > probeEvery
	limit := w.b.Bulk.Conn().MaxPayload()
	msgs := make([]*nats.Msg, 0, records.Count)
	for _, rec := range records.All() {
		msg := &nats.Msg{Subject: w.subject, Data: w.format.Trim(rec)}
		if w.confirming || w.noAck || probing {
			msg.Header = nats.Header{js.MsgIDHeader: {w.messageID(place, msg.Data)}}
		}
		if int64(msg.Size()-len(msg.Subject)) > limit && !w.confirming {
			msg.Header = nil
		}
		if int64(msg.Size()-len(msg.Subject)) > limit {
			return fmt.Errorf("a record of %d bytes does not fit in a NATS message of %d; raise the server's max_payload, or write to a queue", len(msg.Data), limit)
		}
		msgs = append(msgs, msg)
		w.index++
	}
	if probing {
		return w.probe(msgs)
	}
	for len(msgs) > 0 {
		n := fitting(msgs)
		send := w.broadcast
		if w.confirming {
			send = w.store
		}
		if err := send(msgs[:n]); err != nil {
			return err
		}
		msgs = msgs[n:]
	}
	return nil
}

// fitting returns how many of the first messages make up one burst, so that pings never wait long behind them.
func fitting(msgs []*nats.Msg) (n int) {
	for size := 0; n < len(msgs) && size < natsconn.MaxBurst; n++ {
		size += msgs[n].Size()
	}
	return n
}

// messageID lets a stream drop a record that is sent twice. Its place is not enough:
// two pipelines that read one file of frames make different messages for the same place.
func (w *writer) messageID(p frame.Place, data []byte) string {
	return fmt.Sprintf("%s-%x-%s-%x-%x-%x-%x-%x", p.Origin.ID, p.Origin.Epoch, p.Branch, p.From, p.To, w.index, xxhash.Sum64String(w.subject), xxhash.Sum64(data))
}

// probe publishes one message that asks for a receipt. Only the first probe waits for the answer.
func (w *writer) probe(one []*nats.Msg) error {
	first := w.probed.IsZero()
	defer func() { w.probed = time.Now() }()
	w.receipts.expect(one)
	if !first {
		return w.broadcast(one)
	}
	conn := w.b.Bulk.Conn()
	if err := w.b.Retry(w.ctx, w.b.BulkTimeout, func(ctx context.Context) error {
		reconnects := conn.Stats().Reconnects
		if err := w.send(ctx, w.receipts.unconfirmed(1)); err != nil {
			return err
		}
		_ = w.receipts.await(ctx)
		if !conn.IsConnected() || conn.Stats().Reconnects != reconnects { // then silence proves nothing
			return nats.ErrDisconnected
		}
		return w.ctx.Err()
	}); err != nil {
		return err
	}
	w.confirming = w.receipts.fromAnyStream()
	if w.confirming {
		return w.sendUntilConfirmed(true)
	}
	w.unconfirmed++
	return w.goUnconfirmed("no stream answers, so only those who listen now get them")
}

func (w *writer) broadcast(msgs []*nats.Msg) error {
	w.unconfirmed += len(msgs)
	return w.b.Retry(w.ctx, w.b.BulkTimeout, func(ctx context.Context) error { return w.send(ctx, msgs) })
}

// send returns once the server has taken the messages.
func (w *writer) send(ctx context.Context, msgs []*nats.Msg) error {
	conn := w.b.Bulk.Conn()
	for _, msg := range msgs {
		if err := conn.PublishMsg(msg); err != nil {
			return err
		}
	}
	err := conn.FlushWithContext(ctx)
	if errors.Is(err, nats.ErrConnectionClosed) && !conn.IsClosed() { // the client says so of any break
		return nats.ErrDisconnected
	}
	if err == nil && errors.Is(conn.LastError(), nats.ErrPermissionViolation) {
		return natsconn.Final{Err: fmt.Errorf("%s: %w", w.b.Conn, conn.LastError())}
	}
	return err
}

func (w *writer) store(msgs []*nats.Msg) error {
	w.receipts.expect(msgs)
	return w.sendUntilConfirmed(false)
}

// sendUntilConfirmed sends the expected messages until all are confirmed. Each retry first sends a single message, so
// that a stream which is full or away is not flooded with copies.
func (w *writer) sendUntilConfirmed(tried bool) error {
	progress := time.Now()
	return w.b.Retry(w.ctx, w.b.BulkTimeout, func(ctx context.Context) (err error) {
		if tried {
			err = w.exchange(ctx, 1)
		}
		tried = true
		if err == nil {
			err = w.exchange(ctx, maxReceipts)
			progress = time.Now()
		}
		err = w.explain(err)
		if errors.As(err, new(natsconn.Setback)) && w.foreign && time.Since(progress) > foreignPatience {
			return natsconn.Final{Err: err}
		}
		return err
	})
}

// exchange sends the first n messages that are not confirmed, and waits for their receipts.
func (w *writer) exchange(ctx context.Context, n int) error {
	msgs := w.receipts.unconfirmed(n)
	if len(msgs) == 0 {
		return nil
	}
	if err := w.send(ctx, msgs); err != nil {
		return err
	}
	return w.receipts.await(ctx)
}

// explain puts a stream's refusal in the user's terms.
func (w *writer) explain(err error) error {
	var r refusal
	switch {
	case !errors.As(err, &r):
		return err
	case natsconn.IsFull(r.reason):
		return natsconn.Setback{Err: fmt.Errorf("stream %s, which takes %s, is out of space (%s); raise its limits, or let its consumers catch up", r.stream, w.subject, r.reason.Description)}
	case r.reason.Code == 400:
		return natsconn.Final{Err: fmt.Errorf("stream %s refuses a record on %s: %s%s", r.stream, w.subject, r.reason.Description, natsconn.RefusalCures[r.reason.ErrorCode])}
	}
	return natsconn.Setback{Err: fmt.Errorf("stream %s does not take a record on %s: %s", r.stream, w.subject, r.reason.Description)}
}

func (w *writer) Confirm(done func(error)) { done(w.err) }
func (w *writer) Flush() error             { return w.err }

func (w *writer) End(frame.End) error {
	if w.err == nil && w.unconfirmed > 0 && w.receipts != nil && w.receipts.fromAnyStream() {
		return fmt.Errorf("a stream takes %s, but did not answer at first, and may lack the first %d records; to rule that out, give --nats-confirm always", w.subject, w.unconfirmed)
	}
	return w.err
}
