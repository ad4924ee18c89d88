package plain

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/nats-io/nats.go"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/stream/checkpoint"
	"shellstreaming/internal/sys/chans"
)

const (
	linger     = 5 * time.Millisecond
	quietEvery = time.Second
)

type message struct {
	data     []byte
	sequence uint64
	stored   time.Time
}

// reader makes batches of the messages that a pump sends it. The pump is a goroutine that reads a subject or a stream.
type reader struct {
	// lostMessages says that the stream's limits have dropped messages before they were read.
	lostMessages atomic.Bool

	b          *Backend
	name, host string
	live       bool
	bookmarks  queue.Reader // the queue that stores the bookmark; nil for a subject
	notes      []checkpoint.Note
	messages   chan message // closed at the end
	ctx        context.Context
	fail       context.CancelCauseFunc
	workers    sync.WaitGroup

	credit   atomic.Int64
	credited chan struct{}
	drained  chan struct{}

	// Only Next uses these.
	announced, last, draining bool
	at                        bookmark
	heard                     time.Time
	batch                     frame.Batch

	mu       sync.Mutex
	tickets  queue.Ticket
	finished bookmark
	open     []bookmark // the position after each batch that is not yet acknowledged
}

// OpenReader implements queue.Backend.
func (b *Backend) OpenReader(ctx context.Context, o queue.ReaderOptions) (queue.Reader, error) {
	if !isPlain(o.Queue) {
		return b.Backend.OpenReader(ctx, o)
	}
	r := &reader{
		b: b, name: o.Queue, heard: time.Now(), at: bookmark{Numbering: *stream.NewNumbering()},
		messages: make(chan message, 64), credited: make(chan struct{}, 1), drained: make(chan struct{}, 1),
	}
	r.host, _ = os.Hostname()
	r.ctx, r.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	open := r.openStream
	if strings.HasPrefix(r.name, SubjectPrefix) {
		open = r.openSubject
	}
	pump, err := open(ctx)
	if err != nil {
		checkpoint.CloseNotes(r.notes)
		_ = r.Close(nil)
		return nil, err
	}
	r.finished = r.at
	r.workers.Go(func() {
		if err := pump(); err != nil {
			r.fail(err)
		} else {
			close(r.messages)
		}
	})
	return r, nil
}

func (r *reader) Notes() ([]checkpoint.Note, error) { return r.notes, nil }

func (r *reader) Pieces() bool { return r.bookmarks == nil || r.bookmarks.Pieces() }

func (r *reader) Next(ctx context.Context) (e queue.Event, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.ctx, func() { cancel(context.Cause(r.ctx)) })()
	switch {
	case !r.announced:
		r.announced = true
		id := r.at.Numbering.Origin.Source.String()
		e.Header = &frame.Header{
			Format: r.b.opt.Format.JSON(), Root: fmt.Sprintf("nats:%016x", xxhash.Sum64String(r.name)),
			Feeds: []frame.Feed{{ID: id, Sources: 1, Endless: r.live}},
		}
		r.at.Numbering.Announce(e.Header)
	case !r.last:
		for r.credit.Load() <= 0 && err == nil {
			_, err = chans.Receive(ctx, r.credited)
		}
		if err == nil {
			e.Batch, e.Ticket, err = r.gather(ctx)
		}
	case !r.draining:
		r.draining, e.Drain = true, 1
	default:
		_, err = chans.Receive(ctx, r.drained)
		e.End = &frame.End{Status: frame.Complete}
		if r.lostMessages.Load() {
			e.End.Fault = "the result lacks the messages that a NATS stream dropped before they were read"
		}
	}
	return e, err
}

// gather makes a batch of the messages that come within linger. If none comes, it makes an empty batch that says how
// long the input has been quiet.
func (r *reader) gather(ctx context.Context) (*frame.Batch, queue.Ticket, error) {
	b := &r.batch
	b.Records.Reset()
	b.Meta = frame.Meta{File: r.name, Host: r.host}
	timer, began := time.NewTimer(quietEvery), time.Now()
	var waited time.Duration
	defer timer.Stop()
	for more := true; more && len(b.Records.Data) < frame.PartSize/2; {
		select {
		case msg, ok := <-r.messages:
			more, r.last = ok, !ok
			if ok {
				if b.Records.Count == 0 {
					timer.Reset(linger)
					waited = time.Since(began)
				}
				b.Records.Append(append(bytes.TrimSuffix(msg.data, []byte("\n")), '\n'))
				r.at.Sequence, r.at.Stored = msg.sequence, msg.stored
			}
		case <-timer.C:
			more = false
		case <-ctx.Done():
			return nil, 0, context.Cause(ctx)
		}
	}
	b.Last, b.InputDone = r.last, r.last
	if b.Records.Count > 0 {
		r.heard = time.Now()
		if r.live {
			b.Waited = waited
		}
	} else if r.live && r.b.Bulk.Conn().IsConnected() {
		b.InputDone, b.Quiet, b.Waited = true, time.Since(r.heard), time.Since(began)
	}
	b.Place = r.at.Numbering.Place(b.Records.Count)
	r.credit.Add(-1)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tickets++
	r.open = append(r.open, r.at)
	return b, r.tickets, nil
}

func (r *reader) Credit(n int) error {
	r.credit.Add(int64(n))
	chans.Notify(r.credited)
	return context.Cause(r.ctx)
}

// Ack relies on the tickets coming back in order, which they do because these batches are never Suspect.
func (r *reader) Ack(c queue.Checkpoint) error {
	r.mu.Lock()
	if n := len(c.Tickets); n > 0 {
		r.finished, r.open = r.open[n-1], r.open[n:]
	}
	finished := r.finished
	r.mu.Unlock()
	if r.bookmarks != nil {
		note := checkpoint.NewNote(frame.Note{Key: bookmarkKey})
		defer note.Data.Close()
		if err := json.NewEncoder(note.Data).Encode(finished); err != nil {
			return err
		}
		if err := r.bookmarks.Ack(queue.Checkpoint{Notes: append(slices.Clip(c.Notes), note)}); err != nil {
			return err
		}
	}
	if c.Drain > 0 {
		chans.Notify(r.drained)
	}
	return nil
}

func (r *reader) Try(queue.Ticket) error    { return nil }
func (r *reader) Passed(queue.Ticket) error { return nil }
func (r *reader) RoundTrip() time.Duration  { return time.Millisecond }

func (r *reader) Close(failure *queue.Failure) error {
	r.fail(errors.New("the queue is closed"))
	r.workers.Wait()
	if r.bookmarks == nil {
		return nil
	}
	if failure != nil {
		// The bookmark has no batches to blame, and no dead queue.
		failure = &queue.Failure{Message: failure.Message}
	}
	return r.bookmarks.Close(failure)
}

func checkSubject(subject string, wildcards bool) error {
	for token := range strings.SplitSeq(subject, ".") {
		if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' }) || !wildcards && (token == "*" || token == ">") {
			return stream.Usage(fmt.Errorf("bad subject %q: write words joined by dots, with no blanks; only an input may have * or >", subject))
		}
	}
	return nil
}

func (r *reader) openSubject(ctx context.Context) (pump func() error, err error) {
	subject := strings.TrimPrefix(r.name, SubjectPrefix)
	if err := checkSubject(subject, true); err != nil {
		return nil, err
	}
	if err := r.b.Connect(ctx); err != nil {
		return nil, err
	}
	conn := r.b.Bulk.Conn()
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
				r.b.Warn(fmt.Sprintf("the connection to %s broke; what is published on %s while it is down is lost; read a stream to lose nothing", r.b.Conn, subject))
			}
			switch {
			case err == nil:
				err = chans.Send(r.ctx, r.messages, message{data: msg.Data})
			case errors.Is(err, nats.ErrSlowConsumer):
				err = fmt.Errorf("messages on %s come faster than this pipeline takes them, and some are lost; keep them in a stream, and read that", subject)
			case errors.Is(err, context.DeadlineExceeded):
				err = r.b.Fatal(err)
			}
			if err != nil {
				return err
			}
		}
	}, nil
}
