package jetstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"shellstreaming/internal/queue"
	"shellstreaming/internal/stream"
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
				err = send(r.ctx, r.messages, plainMessage{data: msg.Data})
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
	if err := r.b.connect(ctx); err != nil {
		return nil, err
	}
	source, err := r.b.stream(ctx, r.b.bulk, name)
	if errors.Is(err, js.ErrStreamNotFound) {
		err = fmt.Errorf("%s has no stream %s; make it first, or read live messages with subject:SUBJECT", r.b.servers, name)
	}
	if err != nil {
		return nil, err
	}
	if policy := source.CachedInfo().Config.Retention; policy == js.WorkQueuePolicy {
		return nil, fmt.Errorf("stream %s is a work queue, which can only be read by emptying it; source it into a stream with limits retention, and read that", name)
	}
	r.name, r.live = queue.InJob(r.b.opt.Job, r.name), r.b.opt.Follow
	if err := r.resume(ctx); err != nil {
		return nil, err
	}
	if source, err = r.b.stream(ctx, r.b.bulk, name); err != nil { // afresh, as resume may have stood by for long
		return nil, err
	}
	info := source.CachedInfo()
	if r.at.Sequence == 0 {
		r.at.Created = info.Created
	}
	from := r.at
	if err := from.fits(info); err != nil {
		return nil, err
	}
	if at, first := from.Sequence, info.State.FirstSeq; at > 0 && first > at+1 {
		r.overtaken.Store(filter == ">")
		r.b.warn(fmt.Sprintf("stream %s has dropped its messages %d to %d since it was last read", name, at+1, first-1))
	}
	return func() error { return r.feedStream(source, filter, from) }, nil
}

// fits fails if going on from the bookmark would pass over messages that were never read.
func (m bookmark) fits(info *js.StreamInfo) error {
	const cure = "to read it from its start, use another SS_JOB, or remove the bookmark with --nats-rm"
	switch name := info.Config.Name; {
	case !m.Created.Equal(info.Created):
		return fmt.Errorf("stream %s has been made anew since it was last read; %s", name, cure)
	case m.Sequence > info.State.LastSeq:
		return fmt.Errorf("stream %s ends at message %d, but was read up to %d before; %s", name, info.State.LastSeq, m.Sequence, cure)
	}
	return nil
}

// resume takes the bookmark's queue, and goes on from its bookmark if it has one.
func (r *plainReader) resume(ctx context.Context) error {
	keeper, err := r.b.openReader(ctx, queue.ReaderOptions{Queue: r.name, Exclusive: true})
	if err != nil {
		return err
	}
	r.keeper = keeper
	context.AfterFunc(keeper.ctx, func() { r.fail(context.Cause(keeper.ctx)) })
	if r.notes, err = keeper.Notes(); err != nil {
		return err
	}
	if i := slices.IndexFunc(r.notes, func(n stream.Note) bool { return n.Key == bookmarkKey }); i >= 0 {
		defer r.notes[i].Data.Close()
		if err := json.NewDecoder(r.notes[i].Data.Reader()).Decode(&r.at); err != nil {
			return fmt.Errorf("the bookmark of %s is damaged: %w", r.name, err)
		}
		r.notes = slices.Delete(r.notes, i, i+1)
		r.at.Numbering.Resume()
	}
	return nil
}

// feedStream sends the messages after from. It makes its consumer again whenever that goes silent too soon.
func (r *plainReader) feedStream(source js.Stream, filter string, from bookmark) error {
	var end uint64 // of what was there at the start
	for at, first := from, true; ; first = false {
		var info *js.StreamInfo
		var consumer js.Consumer
		if err := r.b.retry(r.ctx, true, func(ctx context.Context) (err error) {
			// Only the leader answers for a consumer, so its count is never stale.
			consumer, err = source.CreateConsumer(ctx, js.ConsumerConfig{
				DeliverPolicy: js.DeliverByStartSequencePolicy, OptStartSeq: at.Sequence + 1, FilterSubject: filter,
				AckPolicy: js.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: time.Minute,
			})
			if err == nil {
				info, err = source.Info(ctx)
			}
			return r.b.apiError(err)
		}); err != nil {
			return err
		}
		if first {
			end = info.State.LastSeq
		}
		done, err := false, at.fits(info)
		if err == nil {
			done, err = r.consume(source, consumer, &at.Sequence, end)
		}
		ctx, cancel := context.WithTimeout(context.Background(), attemptTime)
		_ = source.DeleteConsumer(ctx, consumer.CachedInfo().Name) // else it expires
		cancel()
		// One who names no job may not know that there is a bookmark.
		if done && from.Sequence > 0 && at.Sequence == from.Sequence && r.b.opt.Job == "" {
			r.b.warn(r.name + " has nothing new since it was last read; to read it from its start, set SS_JOB to a new name")
		}
		if done || err != nil {
			return err
		}
	}
}

// consume returns false and no error if the consumer has broken, or has lost a message.
func (r *plainReader) consume(source js.Stream, consumer js.Consumer, at *uint64, end uint64) (done bool, err error) {
	if !r.live && consumer.CachedInfo().NumPending == 0 {
		return true, nil
	}
	messages, err := consumer.Messages(js.PullMaxMessagesWithBytesLimit(2048, bytesInFlight+int(r.b.bulk.Conn().MaxPayload())), js.PullHeartbeat(2*time.Second))
	if err != nil {
		return false, sleep(r.ctx, quietEvery)
	}
	defer messages.Stop()
	defer context.AfterFunc(r.ctx, messages.Stop)()
	var wait []js.NextOpt
	if !r.live { // its last messages may have been deleted meanwhile
		wait = append(wait, js.NextMaxWait(5*time.Second))
	}
	// Under a filter, gaps are the rule and prove nothing.
	whole, looked := consumer.CachedInfo().Config.FilterSubject == ">", time.Time{}
	for n := uint64(1); ; n++ {
		var meta *js.MsgMetadata
		msg, err := messages.Next(wait...)
		if err == nil {
			meta, err = msg.Metadata()
		}
		if err != nil || meta.Sequence.Consumer != n {
			return false, context.Cause(r.ctx)
		}
		if !r.live && meta.Sequence.Stream > end {
			return true, nil
		}
		if whole && *at > 0 && meta.Sequence.Stream > *at+1 && time.Since(looked) > time.Second {
			r.warnIfOvertaken(source, *at)
			looked = time.Now()
		}
		*at = meta.Sequence.Stream
		if err := send(r.ctx, r.messages, plainMessage{msg.Data(), *at}); err != nil || !r.live && meta.NumPending == 0 {
			return true, err
		}
	}
}

// warnIfOvertaken tells a gap after the message at that a stream's limits have made from a deleted message.
func (r *plainReader) warnIfOvertaken(source js.Stream, at uint64) {
	ctx, cancel := context.WithTimeout(r.ctx, attemptTime)
	defer cancel()
	if info, err := source.Info(ctx); err == nil && info.State.FirstSeq > at+1 {
		r.overtaken.Store(true)
		r.b.warn(fmt.Sprintf("stream %s drops messages before this pipeline has read them; raise its limits, or make the pipeline faster", info.Config.Name))
	}
}
