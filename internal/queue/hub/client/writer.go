package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/hub/wire"
	"shellstreaming/internal/sys/shm"
	"shellstreaming/internal/sys/spill"
)

const (
	// unconfirmedBytes is how much a client's writers together may have unconfirmed. It covers a long link, or an
	// fsync.
	unconfirmedBytes = 32 << 20
	// unsentBytes is how far Put may run ahead of the connection.
	unsentBytes = 2 << 20
	// batchMemory is how much of one batch is kept in memory. The rest spills.
	batchMemory = 8 << 20
	// itemCost is what an item takes beside its frame.
	itemCost = 512
	// failedPatience is how long a writer or reader that has failed waits for the hub to hear of it.
	failedPatience = 3 * time.Second
)

var (
	spilled  = spill.NewPool(0)
	errEnded = errors.New("the queue's writer has ended")
)

// item is a message that is kept until the hub confirms it.
type item struct {
	msg wire.Msg
	// Its body, if it has one, is start and the records of batch, or else it is onDisk.
	start  []byte
	batch  *frame.Batch
	onDisk *spill.Buffer
	// cost is the memory that it takes.
	cost int64
	// users counts the references to the item: one from the writer's list, and one while it is being sent.
	users int
}

func (it *item) release() {
	it.users--
	if it.users > 0 {
		return
	}
	if it.batch != nil {
		it.batch.Release()
	}
	if it.onDisk != nil {
		it.onDisk.Close()
	}
}

// waiter is a call of Confirm.
type waiter struct {
	seq  uint64
	done func(error)
}

type writer struct {
	monitor
	c        *Client
	options  queue.WriterOptions
	id       frame.ID
	finished chan struct{}

	// The batch that Put is in the middle of.
	size    int64
	records int64
	unsaved uint64

	// Guarded by mu.
	known     *wire.Welcome
	header    *frame.Header // the last that was confirmed
	items     []*item
	sent      int // how many of items this conversation has sent
	kept      int64
	unsent    int64
	seq, done uint64
	waiters   []waiter
	drained   bool // no more waiters will be called
}

// OpenWriter implements queue.Backend. ctx bounds only the opening.
func (c *Client) OpenWriter(ctx context.Context, o queue.WriterOptions) (queue.Writer, error) {
	w := &writer{c: c, options: o, id: frame.NewID(), finished: make(chan struct{})}
	w.init(c.ctx)
	c.writers.Add(1)
	c.start(func() { w.fail(c.keepTrying(w.ctx, w.converse)) })
	c.start(w.confirm)
	defer context.AfterFunc(ctx, func() { w.fail(context.Cause(ctx)) })()
	if err := w.wait(w.ctx, func() bool { return w.known != nil }); err != nil {
		return nil, err
	}
	return w, nil
}

// converse runs one conversation. It sends all unconfirmed items again, and then new ones as they come.
func (w *writer) converse(welcomed func()) error {
	conn, err := w.c.open(w.ctx, wire.Hello{Role: wire.RoleWrite, Queue: w.options.Queue, Writer: &w.options, ID: w.id, Known: w.known})
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(w.ctx, conn.Close)()
	m, err := w.c.receive(conn)
	if err != nil {
		return err
	}
	welcomed()
	w.update(func() { w.known, w.sent, w.unsent = m.Welcome, 0, w.kept })
	if w.header != nil {
		if err := conn.Add(&wire.Msg{Header: w.header}); err != nil {
			return err
		}
	}
	return w.together(func(ctx context.Context) error {
		// A failed send needs no report: the other goroutine will read why the hub has hung up.
		_ = w.send(ctx, conn)
		return nil
	}, func(context.Context) error {
		defer conn.Close()
		for {
			m, err := w.c.receive(conn)
			if err != nil {
				return err
			}
			w.update(func() { w.confirmed(m.Done) })
		}
	})
}

func (w *writer) send(ctx context.Context, conn *wire.Conn) error {
	for {
		w.mu.Lock()
		if err := w.await(ctx, func() bool { return w.sent < len(w.items) }); err != nil {
			w.mu.Unlock()
			return err
		}
		it := w.items[w.sent]
		w.sent++
		it.users++
		w.mu.Unlock()

		err := conn.Add(&it.msg)
		if err == nil && it.onDisk != nil {
			err = w.unspill(conn, it.onDisk)
		} else if err == nil && it.batch != nil {
			err = conn.WritePieces(it.start, it.batch.Records.Data)
		}
		var idle bool
		w.update(func() {
			w.unsent -= it.cost
			it.release()
			idle = w.sent == len(w.items)
		})
		if err == nil && idle {
			err = conn.Flush()
		}
		if err != nil {
			return err
		}
	}
}

func (w *writer) unspill(to io.Writer, from *spill.Buffer) error {
	buf := shm.Get(frame.PartSize)
	defer buf.Release()
	for at := int64(0); at < from.Len(); at += frame.PartSize {
		piece := buf.Bytes()[:min(frame.PartSize, from.Len()-at)]
		if _, err := from.ReadAt(piece, at); err != nil {
			w.fail(err)
			return err
		}
		if _, err := to.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

// confirmed forgets the items up to seq.
func (w *writer) confirmed(seq uint64) {
	n := 0
	for i, it := range w.items[:w.sent] {
		if it.msg.Seq > seq {
			break
		} else if it.msg.Seq != 0 {
			n, w.done = i+1, it.msg.Seq
		}
	}
	for i, it := range w.items[:n] {
		if it.msg.Header != nil {
			w.header = it.msg.Header
		}
		w.kept -= it.cost
		it.release()
		w.items[i] = nil
	}
	w.items = w.items[n:]
	w.sent -= n
}

// confirm calls the waiters. It has its own goroutine, because a waiter might hold up the conversation.
func (w *writer) confirm() {
	defer close(w.finished)
	defer w.c.writers.Add(-1)
	w.mu.Lock()
	defer w.mu.Unlock()
	for {
		err := w.await(w.ctx, func() bool { return len(w.waiters) > 0 && w.waiters[0].seq <= w.done })
		if len(w.waiters) == 0 {
			w.drained = true
			return
		}
		next := w.waiters[0]
		w.waiters = w.waiters[1:]
		w.mu.Unlock()
		next.done(err)
		w.mu.Lock()
	}
}

// add queues an item. It gives a sequence number to every item except the parts of a batch before the last.
func (w *writer) add(it *item) {
	w.update(func() {
		if it.msg.Body == 0 || it.msg.Put != nil {
			w.seq++
			it.msg.Seq = w.seq
		}
		it.users, it.cost = 1, it.cost+itemCost
		w.items = append(w.items, it)
		w.kept += it.cost
		w.unsent += it.cost
	})
}

func (w *writer) request(m wire.Msg) error {
	if err := context.Cause(w.ctx); err != nil {
		return err
	}
	w.add(&item{msg: m})
	return w.wait(w.ctx, func() bool { return w.done == w.seq })
}

func (w *writer) Announce(h *frame.Header) error { return w.request(wire.Msg{Header: h}) }

func (w *writer) Put(b *frame.Batch) error {
	_ = w.wait(w.ctx, func() bool {
		if w.size > batchMemory {
			return w.unsent == 0
		}
		// Only whole batches are confirmed, so Put must not wait if the current batch is all that is unconfirmed.
		return w.unsent < unsentBytes && (w.done == w.seq || w.kept < unconfirmedBytes/max(1, w.c.writers.Load()))
	})
	if err := context.Cause(w.ctx); err != nil {
		return err
	}
	start := frame.AppendBatchStart(nil, b)
	it := &item{msg: wire.Msg{Body: int64(len(start) + len(b.Records.Data))}}
	if w.size > batchMemory {
		it.onDisk = spilled.New()
		for _, piece := range [][]byte{start, b.Records.Data} {
			if _, err := it.onDisk.Write(piece); err != nil {
				w.fail(err)
				return err
			}
		}
	} else {
		// A hub is sent no offsets, so they are not worth a copy.
		bare := *b
		bare.Records.Offsets = frame.Offsets{}
		it.start, it.batch = start, bare.Keep()
		it.cost = int64(len(start) + it.batch.Memory())
	}
	w.size += it.msg.Body
	w.records += int64(b.Records.Count)
	w.unsaved += b.Unsaved
	if !b.More {
		stub := frame.Batch{Meta: frame.Meta{
			Place: b.Place, Input: b.Input, InputDone: b.InputDone, Pending: b.Pending, Last: b.Last, Unsaved: w.unsaved,
		}}
		it.msg.Put = &wire.Put{Stub: frame.AppendBatch(nil, &stub), Records: w.records}
		w.size, w.records, w.unsaved = 0, 0, 0
	}
	w.add(it)
	return nil
}

func (w *writer) Confirm(done func(error)) {
	var drained bool
	w.update(func() {
		drained = w.drained
		if !drained {
			w.waiters = append(w.waiters, waiter{w.seq, done})
		}
	})
	if drained {
		done(context.Cause(w.ctx))
	}
}

// Flush has nothing to do: all is sent as soon as the connection takes it.
func (w *writer) Flush() error { return context.Cause(w.ctx) }

func (w *writer) End(e frame.End) error {
	if e.Status == frame.Failed {
		defer time.AfterFunc(failedPatience, func() {
			w.fail(fmt.Errorf("%s has not taken the last batches for queue %s", w.c.name(), w.options.Queue))
		}).Stop()
	}
	err := w.request(wire.Msg{End: &e})
	w.fail(errEnded)
	<-w.finished
	w.update(func() {
		for _, it := range w.items {
			it.release()
		}
		w.items, w.sent = nil, 0
	})
	return err
}
