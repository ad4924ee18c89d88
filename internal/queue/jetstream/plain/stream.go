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

// streamFeed sends a plainReader the messages of another program's stream, through consumers that acknowledge nothing.
type streamFeed struct {
	*plainReader
	source js.Stream
	filter string
	// sent is after the last message that was sent, and end is the last that the stream had at the start.
	sent bookmark
	end  uint64
}

func (r *plainReader) openStream(ctx context.Context) (feed func() error, err error) {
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
	if err := r.b.ConnectForQueues(ctx); err != nil {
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
	from := bookmark{Sequence: r.at.Sequence, Stored: r.at.bound(info, made)}
	if err := from.fits(info); err != nil {
		return nil, err
	}
	if err := r.at.checkMessage(ctx, r.b, source); err != nil {
		return nil, err
	}
	r.at.Created = info.Created
	if at, first := r.at.Sequence, info.State.FirstSeq; at > 0 && first > at+1 {
		r.overtaken.Store(filter == ">")
		r.b.Warn(fmt.Sprintf("stream %s has dropped its messages %d to %d since it was last read", name, at+1, first-1))
	}
	f := &streamFeed{plainReader: r, source: source, filter: filter, sent: from}
	return f.run, nil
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

// run makes its consumer again whenever that goes silent too soon.
func (f *streamFeed) run() error {
	from := f.sent.Sequence
	for first := true; ; first = false {
		done, err := f.withConsumer(first)
		// One who names no job may not know that there is a bookmark.
		if done && from > 0 && f.sent.Sequence == from && f.b.opt.Job == "" {
			f.b.Warn(f.name + " has nothing new since it was last read; to read it from its start, set SS_JOB to a new name")
		}
		if done || err != nil {
			return err
		}
	}
}

// withConsumer reads for as long as one consumer lasts, and then removes it.
func (f *streamFeed) withConsumer(first bool) (done bool, err error) {
	// This look is for the retention, which must be known before there is a consumer.
	info, err := f.inspect()
	if err != nil {
		return false, err
	}
	cfg := js.ConsumerConfig{
		// With a name of its own, a request that is sent twice still makes only one.
		Name:          "ss-route-" + frame.NewID().String(),
		DeliverPolicy: js.DeliverByStartSequencePolicy, OptStartSeq: f.sent.Sequence + 1, FilterSubject: f.filter,
		AckPolicy: js.AckNonePolicy, MemoryStorage: true, Replicas: 1,
		InactiveThreshold: min(consumerLife, cmp.Or(info.Config.ConsumerLimits.InactiveThreshold, consumerLife)),
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.Background(), natsconn.AttemptTime)
		defer cancel()
		_ = f.source.DeleteConsumer(ctx, cfg.Name) // else it expires
	}()
	var consumer js.Consumer
	if err := f.b.Retry(f.ctx, f.b.InLine, func(ctx context.Context) (err error) {
		// Only the leader answers for a consumer, so its count is never stale.
		consumer, err = f.source.CreateConsumer(ctx, cfg)
		return f.b.APIError(err)
	}); err != nil {
		return false, err
	}
	// This look is for what has happened to the stream up to the consumer's start.
	info, err = f.inspect()
	if err != nil {
		return false, err
	}
	if first {
		f.end = info.State.LastSeq
	}
	if !f.live && consumer.CachedInfo().NumPending == 0 {
		f.noteDrops(info)
		return true, nil
	}
	before := f.sent.Sequence
	done, err = f.consume(consumer)
	if !done && err == nil && f.sent.Sequence == before && consumer.CachedInfo().NumPending > 0 && cfg.InactiveThreshold < consumerLife {
		f.b.Warn(fmt.Sprintf("waiting: stream %s has dropped this reader's consumer before its first message; if that goes on, raise inactive_threshold (%v) in its consumer_limits",
			info.Config.Name, cfg.InactiveThreshold))
	}
	return done, err
}

// inspect fails if the stream may no longer be read.
func (f *streamFeed) inspect() (info *js.StreamInfo, err error) {
	if err := f.b.Retry(f.ctx, f.b.InLine, func(ctx context.Context) (err error) {
		info, err = f.source.Info(ctx)
		return f.b.APIError(err)
	}); err != nil {
		return nil, fmt.Errorf("%s: %w", f.name, err)
	}
	return info, cmp.Or(checkRetention(info.Config), f.sent.fits(info))
}

// noteDrops is for when the message after the last that was sent is not on its way. It tells
// the work of the stream's limits from a deleted message. Under a filter, gaps are the rule and prove nothing.
func (f *streamFeed) noteDrops(info *js.StreamInfo) {
	at := f.sent.Sequence
	if f.filter == ">" && at > 0 && info.State.FirstSeq > at+1 && (f.live || at < f.end) {
		f.overtaken.Store(true)
		f.b.Warn(fmt.Sprintf("stream %s drops messages before this pipeline has read them; raise its limits, or make the pipeline faster", info.Config.Name))
	}
}

// consume returns false and no error if the consumer has broken, or has lost a message.
func (f *streamFeed) consume(consumer js.Consumer) (done bool, err error) {
	count := min(pullMessages, cmp.Or(consumer.CachedInfo().Config.MaxRequestBatch, pullMessages))
	size := int(f.b.Bulk.Conn().MaxPayload()) + pullSlack
	messages, err := consumer.Messages(js.PullMaxMessagesWithBytesLimit(count, size), js.PullHeartbeat(pullHeartbeat))
	if err != nil {
		return false, backoff.Sleep(f.ctx, quietEvery)
	}
	defer messages.Stop()
	defer context.AfterFunc(f.ctx, messages.Stop)()
	var lookedAtGap time.Time
	for n, looked := uint64(1), time.Now(); ; n++ {
		var meta *js.MsgMetadata
		msg, err := f.next(messages)
		if err == nil {
			meta, err = msg.Metadata()
		}
		if err != nil || meta.Sequence.Consumer != n {
			return false, context.Cause(f.ctx)
		}
		// The stream is looked at after a gap, and now and then in case its retention has been changed.
		gap := f.filter == ">" && f.sent.Sequence > 0 && meta.Sequence.Stream > f.sent.Sequence+1 && time.Since(lookedAtGap) > time.Second
		if gap || time.Since(looked) > inspectEvery {
			info, err := f.inspect()
			if err != nil {
				return false, err
			}
			looked = time.Now()
			if gap {
				lookedAtGap = looked
				f.noteDrops(info)
			}
		}
		if !f.live && meta.Sequence.Stream > f.end {
			return true, nil
		}
		f.sent.Sequence, f.sent.Stored = meta.Sequence.Stream, meta.Timestamp
		err = chans.Send(f.ctx, f.messages, plainMessage{msg.Data(), f.sent.Sequence, f.sent.Stored})
		if err != nil || !f.live && meta.NumPending == 0 {
			return true, err
		}
	}
}

// next returns the consumer's next message. It takes silence for the end of the consumer only when nothing is left on the link.
func (f *streamFeed) next(messages js.MessagesContext) (js.Msg, error) {
	var wait []js.NextOpt
	if !f.live { // its last messages may have been deleted meanwhile
		wait = append(wait, js.NextMaxWait(2*pullHeartbeat))
	}
	msg, err := messages.Next(wait...)
	if errors.Is(err, js.ErrNoHeartbeat) || errors.Is(err, nats.ErrTimeout) {
		natsconn.AwaitLink(f.ctx, f.b.Bulk.Conn())
		return messages.Next(js.NextMaxWait(pullHeartbeat / 10))
	}
	return msg, err
}

const bookmarkKey = "nats:bookmark"

// bookmark is how far a stream has been read. It is kept, with the pipeline's
// notes, as a note of a queue that has no batches. So the pipeline resumes as one
// under --state does, and the other program's stream is left as it is.
type bookmark struct {
	Numbering stream.Numbering `json:"numbering"`
	Sequence  uint64           `json:"sequence"`
	// Stored is when the stream took that message, by which it is told from a later stream of the same name.
	Stored time.Time `json:"stored,omitzero"`
	// Created is when the server said that the stream was made. Version 2.10
	// changes its mind about that, so another time here proves nothing.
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

// checkMessage fails if the stream holds another message under the bookmark's number. That tells a stream
// that has been made anew from older messages, as a mirror or a restored backup is, which fits cannot.
func (m bookmark) checkMessage(ctx context.Context, b *Backend, source js.Stream) error {
	info := source.CachedInfo()
	if m.Stored.IsZero() || m.Created.Equal(info.Created) {
		return nil
	}
	return b.Retry(ctx, b.InLine, func(ctx context.Context) error {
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

// bound returns a time that the bookmark's message is no younger than. For a bookmark that was stored
// with none, that takes proof that the stream is the same. made is when the bookmark's own queue was made.
func (m bookmark) bound(info *js.StreamInfo, made time.Time) time.Time {
	if m.Stored.IsZero() && (m.Created.Equal(info.Created) || info.State.FirstTime.Before(made)) {
		return info.State.LastTime
	}
	return m.Stored
}

// resume takes the bookmark's queue, and goes on from its bookmark if it has one. It returns when that queue was made.
func (r *plainReader) resume(ctx context.Context) (made time.Time, err error) {
	r.keeper, made, err = r.b.OpenBookmark(ctx, r.name, r.fail)
	if err != nil {
		return made, err
	}
	r.notes, err = r.keeper.Notes()
	if err != nil {
		return made, err
	}
	if i := slices.IndexFunc(r.notes, func(n stream.Note) bool { return n.Key == bookmarkKey }); i >= 0 {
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
