package jetstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue/jetstream/natsconn"
	"shellstreaming/internal/sys/chans"
)

const (
	// writerLease is long, because a dead writer holds up nobody. When it passes, others only delete the chunks that
	// the writer never committed.
	writerLease = 10 * time.Minute
	// beats is how many messages an idle member sends within a reader's lease.
	beats = 8
	// partingTime is how long a failed pipeline keeps trying to tell the queue.
	partingTime = 3 * time.Second
)

var errLeft = errors.New("the queue is closed")

// membership is this process as a writer or reader of a queue. It follows the log, sends steps, and keeps the lease.
type membership struct {
	*replica
	id frame.ID

	// ctx ends when the member fails or leaves, and its cause says why.
	ctx       context.Context
	fail      context.CancelCauseFunc
	workers   sync.WaitGroup
	published chan *nats.Msg
	wake      chan struct{}
	// finishing is closed when the member is about to leave, and should delete all of its trash.
	finishing chan struct{}

	left     sync.Once
	leaveErr error

	chunkCount      atomic.Uint64
	roundTrip       atomic.Int64
	leaderOnlyUntil atomic.Int64 // Unix time; see download

	// Guarded by replica.mu.
	steps             []json.RawMessage
	submitted, stored uint64 // counts of steps
	joined, leaving   bool
}

// join makes this process a member of a queue. ctx bounds only the joining.
func (b *Backend) join(ctx context.Context, name string, j join) (*membership, error) {
	q, err := b.open(ctx, name)
	if err != nil {
		return nil, err
	}
	s := &membership{
		replica: newReplica(q), id: frame.NewID(),
		published: make(chan *nats.Msg, 1024), wake: make(chan struct{}, 1), finishing: make(chan struct{}),
	}
	// If the channel is full, the client library drops messages. catchUp fetches them later.
	sub, err := b.Control.Conn().ChanSubscribe(q.subject("seen.>"), s.published)
	if err != nil {
		return nil, err
	}
	s.ctx, s.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	context.AfterFunc(s.ctx, func() { _ = sub.Unsubscribe() })
	first := s.submit(step{Join: &j})
	s.spawn(s.follow)
	s.spawn(s.sendSteps)
	if err := s.awaitStored(ctx, first); err != nil {
		s.stop()
		return nil, err
	}
	s.spawn(s.sweep)
	s.spawn(s.tidy)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.memberships = append(slices.DeleteFunc(b.memberships, func(o *membership) bool { return o.ctx.Err() != nil }), s)
	return s, nil
}

// spawn runs a job whose failure ends the membership.
func (s *membership) spawn(job func() error) {
	s.workers.Go(func() {
		if err := job(); err != nil {
			s.fail(err)
		}
	})
}

func (s *membership) stop() {
	s.fail(errLeft)
	s.workers.Wait()
}

func (s *membership) follow() error {
	for {
		msg, err := chans.Receive(s.ctx, s.published)
		if err == nil {
			err = s.enterPublished(s.ctx, msg)
		}
		if err != nil {
			return err
		}
	}
}

// submit queues a step, and returns its number for awaitStored.
func (s *membership) submit(st step) uint64 {
	text, err := json.Marshal(st)
	if err != nil {
		s.fail(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.steps = append(s.steps, text)
	s.submitted++
	chans.Notify(s.wake)
	return s.submitted
}

// await waits until ok returns true, or the membership ends. ok gets the locked state, and this process's member in it.
func (s *membership) await(ctx context.Context, ok func(*state, *member) bool) error {
	for {
		s.mu.Lock()
		me, changed := s.state.member(s.id), s.changed
		err := s.failure(me)
		done := err == nil && me != nil && ok(s.state, me)
		s.mu.Unlock()
		if done || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-s.ctx.Done():
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// awaitUnlessFailed is await, but also fails if the queue has failed or has refused this member.
func (s *membership) awaitUnlessFailed(ctx context.Context, ok func(*state, *member) bool) error {
	var refused error
	err := s.await(ctx, func(st *state, me *member) bool {
		refused = st.Books.Err()
		if me.Refused != "" {
			refused = errors.New(me.Refused)
		}
		return refused != nil || ok(st, me)
	})
	return errors.Join(err, refused)
}

func (s *membership) failure(me *member) error {
	switch {
	case s.ctx.Err() != nil:
		return context.Cause(s.ctx)
	case me == nil && s.joined:
		return fmt.Errorf("queue %s: this pipeline was not heard from for so long that its lease has passed; others have taken over its work", s.q.name)
	}
	return nil
}

func (s *membership) awaitStored(ctx context.Context, step uint64) error {
	return s.await(ctx, func(*state, *member) bool { return s.stored >= step })
}

// sendSteps sends the submitted steps, one message at a time. Steps that are submitted meanwhile share the next
// message.
func (s *membership) sendSteps() error {
	interval := s.q.b.opt.Lease / beats
	beat := time.NewTicker(interval)
	defer beat.Stop()
	silences := leaseWatch{}
	for n := uint64(1); ; {
		beating := false
		select {
		case <-s.ctx.Done():
			return nil
		case <-s.wake:
		case <-beat.C:
			beating = true
		}
		text, count := s.compose(n)
		if count == 0 && !beating {
			continue
		}
		start := time.Now()
		if err := s.publish(n, text); err != nil {
			return err
		}
		took := time.Since(start)
		s.roundTrip.Store((3*s.roundTrip.Load() + int64(min(took, time.Second))) / 4)
		s.update(func() { s.stored, s.joined = s.stored+uint64(count), true })
		n++

		// The silence of other members counts only while this member's own messages are stored promptly. So neither an
		// election nor a pause of this process ends anybody's lease.
		if took > natsconn.AttemptTime/2 {
			clear(silences)
		} else if beating {
			var silent []expire
			s.view(func(st *state) { silent = silences.tick(st.Members, interval) })
			for _, e := range silent {
				s.submit(step{Expire: &e})
			}
		}
	}
}

// compose takes as many steps as fit in a message.
func (s *membership) compose(n uint64) (text []byte, count int) {
	limit := s.q.b.chunkSize()
	s.mu.Lock()
	defer s.mu.Unlock()
	text = fmt.Appendf(nil, `{"member":"%s","n":%d,"steps":[`, s.id, n)
	for ; count < len(s.steps) && (count == 0 || len(text)+len(s.steps[count]) < limit); count++ {
		if count > 0 {
			text = append(text, ',')
		}
		text = append(text, s.steps[count]...)
	}
	s.steps = slices.Delete(s.steps, 0, count)
	if len(s.steps) > 0 {
		chans.Notify(s.wake)
	}
	return append(text, "]}"...), count
}

// publish returns once the message n is in the state.
func (s *membership) publish(n uint64, text []byte) error {
	msg := &nats.Msg{Subject: s.q.subject("log." + kindSteps), Data: text}
	var stored *js.PubAck
	how := natsconn.FixedTimeout
	if len(text) > 16<<10 {
		how = natsconn.GrowingTimeout
	}
	if err := s.q.retry(s.ctx, how, func(ctx context.Context) (err error) {
		stored, err = s.q.b.Control.PublishMsg(ctx, msg, js.WithRetryAttempts(0))
		return err
	}); err != nil {
		return err
	}
	seq := stored.Sequence
	// The server's copy of the message usually comes first. Pass on our own too, in case the server's copies were lost.
	if err := chans.Send(s.ctx, s.published, &nats.Msg{Subject: msg.Subject, Data: text, Header: nats.Header{js.SequenceHeader: {strconv.FormatUint(seq, 10)}}}); err != nil {
		return err
	}
	for {
		s.mu.Lock()
		at, me, changed, leaving := s.state.At, s.state.member(s.id), s.changed, s.leaving
		s.joined = s.joined || at >= seq
		err := s.failure(me)
		s.mu.Unlock()
		switch {
		case me == nil && leaving && at >= seq:
			return errLeft
		case err != nil && !leaving:
			return err
		case at >= seq && (me == nil || me.N != n):
			return fmt.Errorf("queue %s is damaged: JetStream has lost messages that it had confirmed", s.q.name)
		case at >= seq:
			return nil
		}
		if _, err := chans.Receive(s.ctx, changed); err != nil {
			return err
		}
	}
}

// leave ends the membership, once all steps are stored. After a failure it waits at most partingTime for that.
func (s *membership) leave(how leave) error {
	if !how.Clean {
		defer s.failSoon().Stop()
	}
	s.left.Do(func() { s.leaveErr = s.finishAndLeave(how) })
	return s.leaveErr
}

func (s *membership) finishAndLeave(how leave) error {
	defer s.stop()
	var last uint64
	s.view(func(*state) { last = s.submitted })
	if err := s.awaitStored(s.ctx, last); err != nil {
		return err
	}
	// All that matters is safe now. What follows only saves others time and space.
	defer s.failSoon().Stop()
	close(s.finishing)
	ctx, cancel := context.WithTimeout(s.ctx, partingTime/2)
	defer cancel()
	_ = s.await(ctx, func(_ *state, me *member) bool { return len(me.Trash) == 0 })
	s.compactIfDue(ctx) // otherwise the log would grow for ever if all members are short-lived
	s.view(func(*state) { s.leaving = true })
	s.submit(step{Leave: &how})
	<-s.ctx.Done()
	return nil
}

// failSoon ends the membership after partingTime, unless the timer is stopped.
func (s *membership) failSoon() *time.Timer {
	return time.AfterFunc(partingTime, func() { s.fail(fmt.Errorf("JetStream at %s does not answer", s.q.b.Conn)) })
}

// leaseWatch measures how long each member has been silent.
type leaseWatch map[frame.ID]silence

type silence struct {
	n      uint64
	length time.Duration
}

// tick adds interval to the silence of each member that has sent nothing, and returns those whose lease has passed.
func (w leaseWatch) tick(members []*member, interval time.Duration) (silent []expire) {
	next := make(leaseWatch, len(members))
	for _, m := range members {
		now := silence{n: m.N}
		if before := w[m.ID]; before.n == m.N {
			now.length = before.length + interval
		}
		next[m.ID] = now
		if now.length >= m.Lease {
			silent = append(silent, expire{m.ID, m.N})
		}
	}
	clear(w)
	maps.Copy(w, next)
	return silent
}
