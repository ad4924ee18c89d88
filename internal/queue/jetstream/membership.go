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
	// writerLease is long, since a writer that is gone holds up nobody. Its end
	// only lets others delete the chunks that it never committed.
	writerLease = 10 * time.Minute
	// beats is how often a member speaks within a reader's lease.
	beats = 8
	// partingTime is how long a pipeline that has failed tries to say so.
	partingTime = 3 * time.Second
)

var errLeft = errors.New("the queue is closed")

// seat is this process's place among a queue's members: it follows the log, sends steps, and keeps the lease.
type seat struct {
	*replica
	id frame.ID

	// ctx ends when the seat fails or is left, and its cause says why.
	ctx     context.Context
	fail    context.CancelCauseFunc
	workers sync.WaitGroup
	heard   chan *nats.Msg
	wake    chan struct{}
	// finishing is closed when the last of the trash should go.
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

// join takes a seat. ctx bounds only that.
func (b *Backend) join(ctx context.Context, name string, j join) (*seat, error) {
	q, err := b.open(ctx, name)
	if err != nil {
		return nil, err
	}
	s := &seat{
		replica: newReplica(q), id: frame.NewID(),
		heard: make(chan *nats.Msg, 1024), wake: make(chan struct{}, 1), finishing: make(chan struct{}),
	}
	// What overflows heard is dropped, and fetched later.
	sub, err := b.Control.Conn().ChanSubscribe(q.subject("seen.>"), s.heard)
	if err != nil {
		return nil, err
	}
	s.ctx, s.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	context.AfterFunc(s.ctx, func() { _ = sub.Unsubscribe() })
	first := s.submit(step{Join: &j})
	s.spawn(s.follow)
	s.spawn(s.speak)
	if err := s.awaitStored(ctx, first); err != nil {
		s.stop()
		return nil, err
	}
	s.spawn(s.sweep)
	s.spawn(s.tidy)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.seats = append(slices.DeleteFunc(b.seats, func(o *seat) bool { return o.ctx.Err() != nil }), s)
	return s, nil
}

// spawn runs a job whose failure is the seat's.
func (s *seat) spawn(job func() error) {
	s.workers.Go(func() {
		if err := job(); err != nil {
			s.fail(err)
		}
	})
}

func (s *seat) stop() {
	s.fail(errLeft)
	s.workers.Wait()
}

func (s *seat) follow() error {
	for {
		msg, err := chans.Receive(s.ctx, s.heard)
		if err == nil {
			err = s.hear(s.ctx, msg)
		}
		if err != nil {
			return err
		}
	}
}

// submit queues a step, and returns its number for awaitStored.
func (s *seat) submit(st step) uint64 {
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

// await waits until ok, which is called with the state locked, and with this
// seat's member in it. It fails if the seat has.
func (s *seat) await(ctx context.Context, ok func(*state, *member) bool) error {
	for {
		s.mu.Lock()
		me, changed := s.state.member(s.id), s.changed
		err := s.verdict(me)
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

func (s *seat) verdict(me *member) error {
	switch {
	case s.ctx.Err() != nil:
		return context.Cause(s.ctx)
	case me == nil && s.joined:
		return fmt.Errorf("queue %s: this pipeline was not heard from for so long that its lease has passed; others have taken over its work", s.q.name)
	}
	return nil
}

func (s *seat) awaitStored(ctx context.Context, step uint64) error {
	return s.await(ctx, func(*state, *member) bool { return s.stored >= step })
}

// speak sends the steps, one message at a time: those that come meanwhile share the next.
func (s *seat) speak() error {
	interval := s.q.b.opt.Lease / beats
	beat := time.NewTicker(interval)
	defer beat.Stop()
	watch := watch{}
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

		// Others' silence counts only while this member is itself heard promptly.
		// So neither an election nor a stop of this process ends anybody's lease.
		if took > natsconn.AttemptTime/2 {
			clear(watch)
		} else if beating {
			var silent []expire
			s.view(func(st *state) { silent = watch.tick(st.Members, interval) })
			for _, e := range silent {
				s.submit(step{Expire: &e})
			}
		}
	}
}

// compose takes as many steps as fit in a message.
func (s *seat) compose(n uint64) (text []byte, count int) {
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
func (s *seat) publish(n uint64, text []byte) error {
	msg := &nats.Msg{Subject: s.q.subject("log." + kindSteps), Data: text}
	var seq uint64
	how := natsconn.Brief
	if len(text) > 16<<10 {
		how = natsconn.Lengthy
	}
	if err := s.q.retry(s.ctx, how, func(ctx context.Context) error {
		stored, err := s.q.b.Control.PublishMsg(ctx, msg, js.WithRetryAttempts(0))
		if err == nil {
			seq = stored.Sequence
		}
		return err
	}); err != nil {
		return err
	}
	// As a rule the server's copy comes first. This one makes up for any that were lost.
	if err := chans.Send(s.ctx, s.heard, &nats.Msg{Subject: msg.Subject, Data: text, Header: nats.Header{js.SequenceHeader: {strconv.FormatUint(seq, 10)}}}); err != nil {
		return err
	}
	for {
		s.mu.Lock()
		at, me, changed, leaving := s.state.At, s.state.member(s.id), s.changed, s.leaving
		s.joined = s.joined || at >= seq
		err := s.verdict(me)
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

// leave gives up the seat, once all steps are stored. Unless clean, it does not wait long for that.
func (s *seat) leave(how leave) error {
	if !how.Clean {
		defer s.hurry().Stop()
	}
	s.left.Do(func() { s.leaveErr = s.part(how) })
	return s.leaveErr
}

func (s *seat) part(how leave) error {
	defer s.stop()
	var last uint64
	s.view(func(*state) { last = s.submitted })
	if err := s.awaitStored(s.ctx, last); err != nil {
		return err
	}
	// All that matters is safe now. What follows only saves others time and space.
	defer s.hurry().Stop()
	close(s.finishing)
	ctx, cancel := context.WithTimeout(s.ctx, partingTime/2)
	defer cancel()
	_ = s.await(ctx, func(_ *state, me *member) bool { return len(me.Trash) == 0 })
	s.compactIfDue(ctx) // else the log of members that never stay long would only grow
	s.view(func(*state) { s.leaving = true })
	s.submit(step{Leave: &how})
	<-s.ctx.Done()
	return nil
}

// hurry fails the seat after partingTime.
func (s *seat) hurry() *time.Timer {
	return time.AfterFunc(partingTime, func() { s.fail(fmt.Errorf("JetStream at %s does not answer", s.q.b.Conn)) })
}

// watch times the silence of the members.
type watch map[frame.ID]silence

type silence struct {
	n      uint64
	length time.Duration
}

// tick adds interval to the silence of those that have not spoken, and returns whose lease has passed.
func (w watch) tick(members []*member, interval time.Duration) (silent []expire) {
	next := make(watch, len(members))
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
