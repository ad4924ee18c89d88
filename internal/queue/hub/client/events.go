package client

import (
	"context"
	"errors"
	"fmt"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/hub/wire"
	"shellstreaming/internal/sys/chans"
)

// receiveEvents passes the queue's events to Next. It reads only as fast as Next does, so the rest wait in the hub.
func (r *reader) receiveEvents(ctx context.Context) error {
	conn, err := r.c.open(ctx, wire.Hello{Role: wire.RoleEvents, Queue: r.options.Queue, ID: r.id, Attempt: r.attempt})
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, conn.Close)()
	frames := frame.NewReader(conn)
	defer frames.Release()
	frames.Limit = frame.MaxRecord + frame.Slack
	for {
		m, err := r.c.receive(conn)
		if err != nil {
			return err
		}
		e := queue.Event{Header: m.Header, Drain: m.Drain, End: m.End, Late: m.Late, Waiting: m.Waiting}
		if m.Batch != nil {
			err = r.takeBatch(ctx, frames, m.Batch)
		} else if e != (queue.Event{}) {
			r.mu.Lock()
			r.drain = max(r.drain, m.Drain)
			r.mu.Unlock()
			err = chans.Send(ctx, r.events, e)
		}
		if errors.Is(err, frame.ErrDamaged) || errors.Is(err, frame.ErrTooLarge) {
			err = fatal{fmt.Errorf("a batch of queue %s is %w", r.options.Queue, err)}
		}
		if err != nil {
			return err
		}
	}
}

// takeBatch passes on the parts of a batch, except those that an earlier conversation has already brought.
func (r *reader) takeBatch(ctx context.Context, frames *frame.Reader, d *wire.Deal) error {
	r.mu.Lock()
	if r.partial == 0 {
		// From here on the reader holds the batch. After a lost connection, the hub sends this batch first.
		r.held[d.Ticket], r.partial, r.parts = true, d.Ticket, 0
		r.credit--
	}
	if d.Fetch > 0 {
		r.fetch = smooth(r.fetch, d.Fetch)
	}
	expected, had := r.partial == d.Ticket, r.parts
	r.mu.Unlock()
	if !expected {
		return fatal{fmt.Errorf("%s sent a batch in the middle of another", r.c.name())}
	}
	for part, more := 0, true; more; part++ {
		f, err := frames.Next()
		if err != nil {
			return err
		}
		b, err := frames.Batch(f)
		if err != nil {
			return err
		}
		more = b.More
		if part < had {
			continue
		}
		b = b.Keep()
		b.Alone = b.Alone || d.Alone
		if err := chans.Send(ctx, r.events, queue.Event{Batch: b, Ticket: d.Ticket, Suspect: d.Suspect}); err != nil {
			return err
		}
		r.mu.Lock()
		r.parts++
		if !more {
			r.partial = 0
		}
		r.mu.Unlock()
	}
	return nil
}
