package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/hub/wire"
	"shellstreaming/internal/stream/checkpoint"
	"shellstreaming/internal/sys/backoff"
	"shellstreaming/internal/sys/spill"
)

// leavePatience is how long Close waits for a hub that it has lost.
const leavePatience = 30 * time.Second

var (
	errLeft  = errors.New("the queue's reader is closed")
	notePool = spill.NewPool(16 << 20)
)

// request is kept until the hub confirms it.
type request struct {
	msg   wire.Msg
	notes *spill.Buffer
}

type reader struct {
	monitor
	c       *Client
	options queue.ReaderOptions
	id      frame.ID
	began   time.Time
	attempt uint64
	events  chan queue.Event
	lent    *frame.Batch // what Next last returned

	// Guarded by mu.
	known        *wire.Welcome
	notes        []checkpoint.Note
	connected    bool
	requests     []request
	sent         int // how many of requests this conversation has sent
	seq, done    uint64
	held         map[queue.Ticket]bool
	partial      queue.Ticket
	parts        int // how many parts of partial have arrived
	drain        uint64
	credit       int // given and not used
	unsentCredit int // the part of credit that the hub has not been told of
	tools        string
	toolsDue     bool
	pingDue      bool
	roll         uint64 // the home's latest, which each ping repeats
	lease        time.Duration
	renewed      time.Duration // when the last ping that came back was sent
	ping         time.Duration
	fetch        time.Duration
}

// OpenReader implements queue.Backend. ctx bounds only the opening.
func (c *Client) OpenReader(ctx context.Context, o queue.ReaderOptions) (queue.Reader, error) {
	r := &reader{c: c, options: o, id: frame.NewID(), began: time.Now(), events: make(chan queue.Event, 1), held: map[queue.Ticket]bool{}}
	r.init(c.ctx)
	c.start(func() { r.fail(c.keepTrying(r.ctx, r.converse)) })
	defer context.AfterFunc(ctx, func() { r.fail(context.Cause(ctx)) })()
	if err := r.wait(r.ctx, func() bool { return r.known != nil }); err != nil {
		return nil, err
	}
	return r, nil
}

// converse runs one pair of conversations with the hub, starting from what the reader has received so far.
func (r *reader) converse(welcomed func()) error {
	r.attempt++
	hello := wire.Hello{Role: wire.RoleRead, Queue: r.options.Queue, Reader: &r.options, ID: r.id, Attempt: r.attempt, Rolls: true}
	r.update(func() {
		hello.Known = r.known
		hello.Resume = wire.Resume{Held: slices.Collect(maps.Keys(r.held)), Partial: r.partial, Credit: r.credit, Drain: r.drain}
		r.sent, r.unsentCredit, r.roll, r.pingDue, r.toolsDue = 0, 0, 0, true, true
	})
	conn, err := r.c.open(r.ctx, hello)
	if err != nil {
		return err
	}
	defer r.update(func() { r.connected = false })
	return r.together(r.beat, func(ctx context.Context) error {
		// A failed send needs no report: listen will read why the hub has hung up.
		if r.send(ctx, conn) == nil {
			leave := wire.LeaveAway
			if r.ctx.Err() != nil {
				leave = wire.LeaveDead // unless Close has said otherwise
			}
			_ = conn.Send(&wire.Msg{Leave: leave})
			conn.Close()
		}
		return nil
	}, func(ctx context.Context) error {
		// Closing the connection frees the sender, in case it is stuck in a write.
		defer context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, conn.Close) })()
		defer conn.Close()
		return r.listen(conn, welcomed)
	}, func(ctx context.Context) error {
		err := r.wait(ctx, func() bool { return r.connected })
		if err != nil {
			return err
		}
		return r.receiveEvents(ctx)
	})
}

// beat pings the hub to renew the lease, and warns the user if the hub stops answering.
func (r *reader) beat(ctx context.Context) error {
	var (
		renewed    time.Duration
		unanswered int
		said       bool
	)
	for {
		r.mu.Lock()
		err := r.await(ctx, func() bool { return r.lease > 0 })
		pause := min(r.lease/4, time.Second)
		r.mu.Unlock()
		if err != nil {
			return err
		}
		if backoff.Sleep(ctx, pause) != nil {
			return nil
		}
		unanswered++
		r.update(func() {
			r.pingDue = true
			if r.renewed != renewed {
				unanswered, renewed = 0, r.renewed
			}
		})
		// Count pings and not time, because it may be this process that was frozen.
		silent := time.Duration(unanswered)*pause >= startPatience
		if silent && !said {
			r.c.reportTrouble(r.c.name() + " does not answer; waiting")
		} else if said && !silent {
			r.c.reportTrouble("")
		}
		said = silent
	}
}

// send sends the reader's requests, credit and pings. It returns nil when ctx ends.
func (r *reader) send(ctx context.Context, conn *wire.Conn) error {
	for {
		var next request
		r.mu.Lock()
		pending := func() bool { return r.pingDue || r.connected && (r.unsentCredit > 0 || r.sent < len(r.requests)) }
		if r.await(ctx, pending) != nil {
			r.mu.Unlock()
			return nil
		}
		if r.connected {
			if r.sent < len(r.requests) {
				next = r.requests[r.sent]
				r.sent++
			}
			next.msg.Credit, r.unsentCredit = r.unsentCredit, 0
		}
		if r.toolsDue {
			next.msg.Tools, r.toolsDue = r.tools, false
		}
		if r.pingDue {
			next.msg.Ping, next.msg.Roll, r.pingDue = max(1, time.Since(r.began)), r.roll, false
		}
		more := pending()
		r.mu.Unlock()

		err := conn.Add(&next.msg)
		if err == nil && next.notes != nil {
			if _, err = io.Copy(conn, next.notes.Reader()); err != nil {
				conn.Close()
			}
		}
		if err == nil && !more {
			err = conn.Flush()
		}
		if err != nil {
			return err
		}
	}
}

// listen takes the answers to the reader's requests.
func (r *reader) listen(conn *wire.Conn, welcomed func()) error {
	for {
		m, err := r.c.receive(conn)
		if err != nil {
			return err
		}
		notes, err := readNotes(conn, m.Body)
		if err != nil {
			return err
		}
		if m.Welcome != nil {
			welcomed()
		}
		r.update(func() {
			if m.Welcome != nil {
				if r.known == nil {
					r.known, r.notes = m.Welcome, notes
				}
				r.connected = true
			}
			if m.Roll != 0 {
				r.roll, r.pingDue = m.Roll, true
			}
			if m.Ping != 0 {
				r.lease, r.renewed, r.ping = m.Lease, m.Ping, smooth(r.ping, time.Since(r.began)-m.Ping)
			}
			for r.sent > 0 && r.requests[0].msg.Seq <= m.Done {
				if ack := r.requests[0].msg.Ack; ack != nil {
					for _, t := range ack.Tickets {
						delete(r.held, t)
					}
				}
				r.done, r.requests, r.sent = r.requests[0].msg.Seq, r.requests[1:], r.sent-1
			}
		})
	}
}

// smooth updates an estimate of a delay. It falls at once but rises slowly, since one late answer says little.
func smooth(old, sample time.Duration) time.Duration {
	if old == 0 || sample < old {
		return sample
	}
	return old + (min(sample, 4*old)-old)/4
}

// readNotes returns the notes in body, each with all its pieces.
func readNotes(body io.Reader, size int64) (notes []checkpoint.Note, err error) {
	pieces, err := readPieces(body, size)
	for i := 0; i < len(pieces) && err == nil; i++ {
		notes, err = checkpoint.JoinNotes(notes, pieces[i:i+1])
		if err != nil {
			checkpoint.CloseNotes(slices.Concat(notes, pieces[i:]))
			return nil, fatal{err}
		}
		notes = append(notes, pieces[i])
	}
	return notes, err
}

func readPieces(body io.Reader, size int64) (notes []checkpoint.Note, err error) {
	if size == 0 {
		return nil, nil
	}
	frames := frame.NewReader(body)
	defer frames.Release()
	for frames.Offset() < size {
		f, err := frames.Next()
		if err == nil {
			notes, err = checkpoint.AppendNote(notes, f)
			if err != nil {
				err = fatal{err}
			}
		}
		if errors.Is(err, frame.ErrDamaged) {
			err = fatal{fmt.Errorf("the notes of the queue's last reader are %w", err)}
		}
		if err != nil {
			checkpoint.CloseNotes(notes)
			return nil, err
		}
	}
	return notes, nil
}

func (r *reader) Notes() ([]checkpoint.Note, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	notes := r.notes
	r.notes = nil
	return notes, nil
}

func (r *reader) Pieces() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.known.Pieces
}

func (r *reader) Next(ctx context.Context) (queue.Event, error) {
	if r.lent != nil {
		r.lent.Release()
		r.lent = nil
	}
	var e queue.Event
	select {
	case e = <-r.events:
	default:
		select {
		case e = <-r.events:
		case <-r.ctx.Done():
		case <-ctx.Done():
			return e, context.Cause(ctx)
		}
	}
	r.lent = e.Batch
	if e.Batch != nil {
		// If the lease has run out, as after a freeze, wait to learn whether the batch is still this reader's.
		r.mu.Lock()
		if !r.leased() {
			defer context.AfterFunc(ctx, r.wake)()
			_ = r.await(r.ctx, func() bool { return r.leased() || ctx.Err() != nil })
		}
		r.mu.Unlock()
	}
	if e.End == nil && r.ctx.Err() != nil {
		return queue.Event{}, context.Cause(r.ctx)
	}
	return e, nil
}

func (r *reader) leased() bool { return r.lease == 0 || time.Since(r.began)-r.renewed < r.lease }

// Describe implements queue.Describer. The text goes to the hub with the next message.
func (r *reader) Describe(tools string) { r.update(func() { r.tools, r.toolsDue = tools, true }) }

func (r *reader) Credit(n int) error {
	r.update(func() { r.credit, r.unsentCredit = r.credit+n, r.unsentCredit+n })
	return context.Cause(r.ctx)
}

// ask queues a request and, with wait, returns once it is stored.
func (r *reader) ask(req request, wait bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := context.Cause(r.ctx); err != nil {
		return err
	}
	r.seq++
	req.msg.Seq = r.seq
	r.requests = append(r.requests, req)
	r.changed.Broadcast()
	return r.await(r.ctx, func() bool { return !wait || r.done >= req.msg.Seq })
}

func (r *reader) Try(t queue.Ticket) error { return r.ask(request{msg: wire.Msg{Try: t}}, true) }

func (r *reader) Passed(t queue.Ticket) error { return r.ask(request{msg: wire.Msg{Passed: t}}, false) }

func (r *reader) Ack(c queue.Checkpoint) error {
	req := request{msg: wire.Msg{Ack: &wire.Ack{Tickets: slices.Clone(c.Tickets), Drain: c.Drain, Buried: c.Buried}}}
	if len(c.Notes) == 0 {
		return r.ask(req, false)
	}
	req.notes = notePool.New()
	defer req.notes.Close()
	w := frame.NewWriter(req.notes)
	var err error
	for i, n := range c.Notes {
		before := req.notes.Len()
		if n.Data.Len() == 0 {
			_ = w.Note(n.Note, nil)
		}
		err = cmp.Or(err, checkpoint.WriteNotes(w, c.Notes[i:i+1]), w.Flush())
		req.msg.Ack.Holds = req.msg.Ack.Holds || n.Holds
		req.msg.Ack.Notes = append(req.msg.Ack.Notes, wire.Note{Name: n.Name(), Size: req.notes.Len() - before, Adds: n.At > 0})
	}
	if err != nil {
		return err
	}
	req.msg.Body = req.notes.Len()
	err = r.ask(req, true)
	if err != nil {
		// The sender may still be reading the notes.
		_ = r.wait(context.Background(), func() bool { return !r.connected })
	}
	return err
}

func (r *reader) RoundTrip() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ping + r.fetch
}

func (r *reader) Close(failure *queue.Failure) error {
	defer r.fail(errLeft)
	patience, leave := leavePatience, wire.LeaveClean
	if failure != nil {
		patience, leave = failedPatience, wire.LeaveDead
	}
	defer time.AfterFunc(patience, func() {
		r.fail(fmt.Errorf("%s has not stored what was done of queue %s, so some batches will come again", r.c.name(), r.options.Queue))
	}).Stop()
	err := r.wait(r.ctx, func() bool { return r.done == r.seq })
	if err == nil {
		err = r.ask(request{msg: wire.Msg{Leave: leave, Failure: failure}}, false)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// If the hub does not get this message, the reader's lease will pass.
	_ = r.await(r.ctx, func() bool { return r.done == r.seq || !r.connected })
	checkpoint.CloseNotes(r.notes)
	r.notes = nil
	if errors.Is(err, errLeft) {
		return nil
	}
	return err
}
