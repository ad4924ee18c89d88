package plain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/jetstream/natsconn"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/stream/checkpoint"
	"shellstreaming/internal/sys/backoff"
	"shellstreaming/internal/sys/chans"
)

const (
	// consumerLife is how long the consumer of a killed reader stays on its stream.
	consumerLife = 10 * time.Second
	inspectEvery = 2 * time.Second
	// A pull asks for this many messages, and this many bytes beyond the largest that a message may be.
	// The server drops a client whose link cannot carry a whole pull within ten seconds.
	pullMessages, pullSlack = 2048, 64 << 10
	pullHeartbeat           = time.Second
)

// streamPump sends a reader the messages of another program's stream, through consumers that acknowledge nothing.
type streamPump struct {
	*reader
	source js.Stream
	filter string
	// sent is the position after the last message sent. end is the stream's last message when reading began.
	sent bookmark
	end  uint64
}

func (r *reader) openStream(ctx context.Context) (pump func() error, err error) {
	name, filter, filtered := strings.Cut(strings.TrimPrefix(r.name, StreamPrefix), ":")
	if !filtered {
		filter = ">"
	}
	if name == "" || strings.ContainsAny(name, ">*. /\\\t\r\n") {
		return nil, stream.Usage(fmt.Errorf("bad stream name %q; write stream:NAME, or stream:NAME:SUBJECT", name))
	}
	if err := checkSubject(filter, true); err != nil {
		return nil, err
	}
	if err := r.b.ConnectRecent(ctx); err != nil {
		return nil, err
	}
	if _, err := r.b.readable(ctx, name); err != nil {
		return nil, err
	}
	r.name, r.live = queue.InJob(r.b.opt.Job, r.name), r.b.opt.Follow
	made, err := r.resume(ctx)
	if err != nil {
		return nil, err
	}
	source, err := r.b.readable(ctx, name) // afresh, as resume may have stood by for long
	if err != nil {
		return nil, err
	}
	info := source.CachedInfo()
	from := bookmark{Sequence: r.at.Sequence, Stored: r.at.storedBy(info, made)}
	if err := from.fits(info); err != nil {
		return nil, err
	}
	if err := r.at.checkMessage(ctx, r.b, source); err != nil {
		return nil, err
	}
	r.at.Created = info.Created
	if at, first := r.at.Sequence, info.State.FirstSeq; at > 0 && first > at+1 {
		r.lostMessages.Store(filter == ">")
		r.b.Warn(fmt.Sprintf("stream %s has dropped its messages %d to %d since it was last read", name, at+1, first-1))
	}
	p := &streamPump{reader: r, source: source, filter: filter, sent: from}
	return p.run, nil
}

// readable opens a stream, unless reading would change it.
func (b *Backend) readable(ctx context.Context, name string) (js.Stream, error) {
	source, err := b.Stream(ctx, b.Bulk, name)
	if errors.Is(err, js.ErrStreamNotFound) {
		err = fmt.Errorf("%s has no stream %s; make it first, name its domain with --nats-domain, or read live messages with subject:SUBJECT", b.Conn, name)
	}
	if err != nil {
		return nil, err
	}
	return source, checkRetention(source.CachedInfo().Config)
}

// checkRetention fails for a stream whose consumers decide what it keeps.
func checkRetention(cfg js.StreamConfig) error {
	const cure = "source it into a stream with limits retention, and read that"
	switch cfg.Retention {
	case js.LimitsPolicy:
		return nil
	case js.WorkQueuePolicy:
		return fmt.Errorf("stream %s is a work queue, which can only be read by emptying it; %s", cfg.Name, cure)
	}
	return fmt.Errorf("stream %s has interest retention, so reading it would delete its messages; %s", cfg.Name, cure)
}

// run reads the stream, and makes a new consumer whenever one breaks before the end.
func (p *streamPump) run() error {
	from := p.sent.Sequence
	for first := true; ; first = false {
		done, err := p.withConsumer(first)
		// A user who has set no SS_JOB may not know that there is a bookmark.
		if done && from > 0 && p.sent.Sequence == from && p.b.opt.Job == "" {
			p.b.Warn(p.name + " has nothing new since it was last read; to read it from its start, set SS_JOB to a new name")
		}
		if done || err != nil {
			return err
		}
	}
}

// withConsumer reads for as long as one consumer lasts, and then removes it.
func (p *streamPump) withConsumer(first bool) (done bool, err error) {
	// Check the retention before making a consumer, because under some policies a consumer deletes messages.
	info, err := p.inspect()
	if err != nil {
		return false, err
	}
	cfg := js.ConsumerConfig{
		// With a name chosen here, a request that is sent twice still makes only one consumer.
		Name:          "ss-route-" + frame.NewID().String(),
		DeliverPolicy: js.DeliverByStartSequencePolicy, OptStartSeq: p.sent.Sequence + 1, FilterSubject: p.filter,
		AckPolicy: js.AckNonePolicy, MemoryStorage: true, Replicas: 1,
		InactiveThreshold: min(consumerLife, cmp.Or(info.Config.ConsumerLimits.InactiveThreshold, consumerLife)),
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.Background(), natsconn.AttemptTime)
		defer cancel()
		_ = p.source.DeleteConsumer(ctx, cfg.Name) // else it expires
	}()
	var consumer js.Consumer
	if err := p.b.Retry(p.ctx, p.b.BulkTimeout, func(ctx context.Context) (err error) {
		// Only the leader answers for a consumer, so its count is never stale.
		consumer, err = p.source.CreateConsumer(ctx, cfg)
		return p.b.APIError(err)
	}); err != nil {
		return false, err
	}
	// Look again, to learn what has happened to the stream up to the consumer's start.
	info, err = p.inspect()
	if err != nil {
		return false, err
	}
	if first {
		p.end = info.State.LastSeq
	}
	if !p.live && consumer.CachedInfo().NumPending == 0 {
		p.reportDrops(info)
		return true, nil
	}
	before := p.sent.Sequence
	done, err = p.consume(consumer)
	if !done && err == nil && p.sent.Sequence == before && consumer.CachedInfo().NumPending > 0 && cfg.InactiveThreshold < consumerLife {
		p.b.Warn(fmt.Sprintf("waiting: stream %s has dropped this reader's consumer before its first message; if that goes on, raise inactive_threshold (%v) in its consumer_limits",
			info.Config.Name, cfg.InactiveThreshold))
	}
	return done, err
}

// inspect fails if the stream may no longer be read.
func (p *streamPump) inspect() (info *js.StreamInfo, err error) {
	if err := p.b.Retry(p.ctx, p.b.BulkTimeout, func(ctx context.Context) (err error) {
		info, err = p.source.Info(ctx)
		return p.b.APIError(err)
	}); err != nil {
		return nil, fmt.Errorf("%s: %w", p.name, err)
	}
	return info, cmp.Or(checkRetention(info.Config), p.sent.fits(info))
}

// reportDrops is called when the next message in sequence has not come. It warns if the stream's limits have dropped
// that message, but not if somebody deleted it. Under a filter gaps are normal, so it does nothing.
func (p *streamPump) reportDrops(info *js.StreamInfo) {
	at := p.sent.Sequence
	if p.filter == ">" && at > 0 && info.State.FirstSeq > at+1 && (p.live || at < p.end) {
		p.lostMessages.Store(true)
		p.b.Warn(fmt.Sprintf("stream %s drops messages before this pipeline has read them; raise its limits, or make the pipeline faster", info.Config.Name))
	}
}

// consume returns false and no error if the consumer has broken, or has lost a message.
func (p *streamPump) consume(consumer js.Consumer) (done bool, err error) {
	count := min(pullMessages, cmp.Or(consumer.CachedInfo().Config.MaxRequestBatch, pullMessages))
	size := int(p.b.Bulk.Conn().MaxPayload()) + pullSlack
	messages, err := consumer.Messages(js.PullMaxMessagesWithBytesLimit(count, size), js.PullHeartbeat(pullHeartbeat))
	if err != nil {
		return false, backoff.Sleep(p.ctx, quietEvery)
	}
	defer messages.Stop()
	defer context.AfterFunc(p.ctx, messages.Stop)()
	var lookedAtGap time.Time
	for n, looked := uint64(1), time.Now(); ; n++ {
		var meta *js.MsgMetadata
		msg, err := p.next(messages)
		if err == nil {
			meta, err = msg.Metadata()
		}
		if err != nil || meta.Sequence.Consumer != n {
			return false, context.Cause(p.ctx)
		}
		// The stream is looked at after a gap, and now and then in case its retention has been changed.
		gap := p.filter == ">" && p.sent.Sequence > 0 && meta.Sequence.Stream > p.sent.Sequence+1 && time.Since(lookedAtGap) > time.Second
		if gap || time.Since(looked) > inspectEvery {
			info, err := p.inspect()
			if err != nil {
				return false, err
			}
			looked = time.Now()
			if gap {
				lookedAtGap = looked
				p.reportDrops(info)
			}
		}
		if !p.live && meta.Sequence.Stream > p.end {
			return true, nil
		}
		p.sent.Sequence, p.sent.Stored = meta.Sequence.Stream, meta.Timestamp
		err = chans.Send(p.ctx, p.messages, message{msg.Data(), p.sent.Sequence, p.sent.Stored})
		if err != nil || !p.live && meta.NumPending == 0 {
			return true, err
		}
	}
}

// next returns the consumer's next message. After a silence it first waits for whatever is still queued on the link.
func (p *streamPump) next(messages js.MessagesContext) (js.Msg, error) {
	var wait []js.NextOpt
	if !p.live { // its last messages may have been deleted meanwhile
		wait = append(wait, js.NextMaxWait(2*pullHeartbeat))
	}
	msg, err := messages.Next(wait...)
	if errors.Is(err, js.ErrNoHeartbeat) || errors.Is(err, nats.ErrTimeout) {
		natsconn.AwaitLink(p.ctx, p.b.Bulk.Conn())
		return messages.Next(js.NextMaxWait(pullHeartbeat / 10))
	}
	return msg, err
}

const bookmarkKey = "nats:bookmark"

// bookmark is how far a stream has been read. It is stored with the pipeline's notes, in a queue that has no batches.
// So the pipeline resumes as it would under --state, and the other program's stream is not changed.
type bookmark struct {
	Numbering stream.Numbering `json:"numbering"`
	Sequence  uint64           `json:"sequence"`
	// Stored is when the stream stored that message. It tells this stream apart from a later one of the same name.
	Stored time.Time `json:"stored,omitzero"`
	// Created is when the server said that the stream was made. Version 2.10 may report another time later, so a
	// difference does not prove that the stream is new.
	Created time.Time `json:"created"`
}

const bookmarkCure = "to read it from its start, use another SS_JOB, or remove the bookmark with --nats-rm"

func madeAnew(name string) error {
	return fmt.Errorf("stream %s has been made anew since it was last read; %s", name, bookmarkCure)
}

// fits fails if going on from the bookmark would pass over messages that were never read.
func (m bookmark) fits(info *js.StreamInfo) error {
	switch name, held := info.Config.Name, info.State; {
	case m.Sequence == 0:
	case held.Msgs > 0 && held.FirstSeq <= m.Sequence && held.FirstTime.After(m.Stored):
		return madeAnew(name)
	case m.Sequence > held.LastSeq:
		return fmt.Errorf("stream %s ends at message %d, but was read up to %d before, so it has been made anew or cut back; %s", name, held.LastSeq, m.Sequence, bookmarkCure)
	}
	return nil
}

// checkMessage fails if the stream holds another message under the bookmark's number. Unlike fits, this detects a
// stream that has been made anew from older messages, such as a mirror or a restored backup.
func (m bookmark) checkMessage(ctx context.Context, b *Backend, source js.Stream) error {
	info := source.CachedInfo()
	if m.Stored.IsZero() || m.Created.Equal(info.Created) {
		return nil
	}
	return b.Retry(ctx, b.BulkTimeout, func(ctx context.Context) error {
		msg, err := source.GetMsg(ctx, m.Sequence)
		switch {
		case errors.Is(err, js.ErrMsgNotFound):
			return nil
		case err == nil && !msg.Time.Equal(m.Stored):
			return natsconn.Final{Err: madeAnew(info.Config.Name)}
		}
		return err
	})
}

// storedBy returns a time by which the bookmark's message had been stored. An old bookmark has no such time, and gets
// one only if the stream is provably the same. made is when the bookmark's queue was made.
func (m bookmark) storedBy(info *js.StreamInfo, made time.Time) time.Time {
	if m.Stored.IsZero() && (m.Created.Equal(info.Created) || info.State.FirstTime.Before(made)) {
		return info.State.LastTime
	}
	return m.Stored
}

// resume opens the bookmark's queue, and goes on from the bookmark if there is one. It returns when that queue was
// made.
func (r *reader) resume(ctx context.Context) (made time.Time, err error) {
	r.bookmarks, made, err = r.b.OpenBookmark(ctx, r.name, r.fail)
	if err != nil {
		return made, err
	}
	r.notes, err = r.bookmarks.Notes()
	if err != nil {
		return made, err
	}
	if i := slices.IndexFunc(r.notes, func(n checkpoint.Note) bool { return n.Key == bookmarkKey }); i >= 0 {
		defer r.notes[i].Data.Close()
		err := checkpoint.ReadJSON(r.notes[i].Data.Reader(), 1, &r.at)
		if damaged, ok := errors.AsType[checkpoint.DamagedError](err); ok {
			err = fmt.Errorf("the bookmark of %s is damaged: %w", r.name, damaged.Cause)
		}
		if err != nil {
			return made, err
		}
		r.notes = slices.Delete(r.notes, i, i+1)
		r.at.Numbering.Resume()
	}
	return made, nil
}
