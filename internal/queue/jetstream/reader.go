package jetstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/books"
	"shellstreaming/internal/queue/jetstream/natsconn"
	"shellstreaming/internal/stream/checkpoint"
	"shellstreaming/internal/sys/chans"
)

// idleNotice is how long a reader is idle before it tells the user what it waits for.
const idleNotice = 10 * time.Second

// reader turns its member's part of the state into events. One goroutine, plan, watches the state and starts the
// downloads. Another, deliver, decodes them in the same order.
type reader struct {
	*membership
	window *semaphore.Weighted
	plans  chan plan
	chunks chan download
	events chan queue.Event

	// decode puts a frame together in filling, while the pipeline uses the previous frame in lent.
	filling, lent []byte
	waiting       string // what Next last said that the queue waits for
	acking        sync.Mutex
}

// plan is an event, or else a batch to deliver.
type plan struct {
	event queue.Event
	item  *item
	shape books.Shape
}

type download struct {
	data chan []byte
	cost int64
}

// OpenReader implements queue.Backend.
func (b *Backend) OpenReader(ctx context.Context, o queue.ReaderOptions) (queue.Reader, error) {
	r, err := b.openReader(ctx, o)
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (b *Backend) openReader(ctx context.Context, o queue.ReaderOptions) (*reader, error) {
	s, err := b.join(ctx, o.Queue, join{Lease: b.opt.Lease})
	if err != nil {
		return nil, err
	}
	if err = s.rollCall(ctx); err == nil {
		s.submit(step{Read: &readerTerms{o.Exclusive, b.opt.MaxDeliveries, o.Share}})
		notice := time.AfterFunc(b.opt.Lease+natsconn.QuietTrouble, func() { b.Warn(fmt.Sprintf("standing by: queue %s has another reader", o.Queue)) })
		err = s.awaitUnlessFailed(ctx, func(_ *state, me *member) bool { return me.Active })
		notice.Stop()
	}
	if err != nil {
		s.failSoon()
		_ = s.leave(leave{Clean: true})
		return nil, err
	}
	r := &reader{
		membership: s, window: semaphore.NewWeighted(bytesInFlight),
		plans: make(chan plan, chunksInFlight), chunks: make(chan download, chunksInFlight), events: make(chan queue.Event),
	}
	s.spawn(r.plan)
	s.spawn(r.deliver)
	if name, dead := strings.CutSuffix(r.q.name, queue.DeadSuffix); dead {
		s.spawn(func() error { return r.endDeadQueue(name) })
	}
	return r, nil
}

// rollCall waits until each reader that has notes has sent a new message, or has lost its lease. A server does not say
// when a client dies, and a pipeline that is restarted at once must still inherit the notes of its last run.
func (s *membership) rollCall(ctx context.Context) error {
	absent := map[frame.ID]uint64{}
	s.view(func(st *state) {
		for _, m := range st.Members {
			if len(m.Notes) > 0 {
				absent[m.ID] = m.N
			}
		}
	})
	notice := time.AfterFunc(natsconn.QuietTrouble, func() {
		s.q.b.Warn(fmt.Sprintf("waiting: a reader of queue %s has gone silent; this one takes over when its lease has passed", s.q.name))
	})
	defer notice.Stop()
	return s.await(ctx, func(st *state, _ *member) bool {
		// Wait for two messages, since a dead reader's last one may still have been on its way.
		return !slices.ContainsFunc(st.Members, func(m *member) bool { return absent[m.ID] > 0 && m.N < absent[m.ID]+2 })
	})
}

func (r *reader) Notes() (notes []checkpoint.Note, err error) {
	var mine []note
	if err := r.await(r.ctx, func(_ *state, me *member) bool { mine = me.Notes; return true }); err != nil {
		return nil, err
	}
	var chunk []byte
	for _, n := range mine {
		got := checkpoint.NewNote(n.Note)
		notes = append(notes, got)
		for _, seq := range n.Data.Chunks {
			block, err := r.download(seq, maxChunk)
			if err == nil {
				chunk, err = appendChunk(chunk[:0], block)
				if err != nil {
					err = r.altered("a note", err)
				}
			}
			if err == nil {
				_, err = got.Data.Write(chunk)
			}
			if err != nil {
				checkpoint.CloseNotes(notes)
				return nil, err
			}
		}
	}
	return notes, nil
}

func (r *reader) Pieces() bool { return r.q.version != version1 }

func (r *reader) plan() error {
	var (
		ticket         queue.Ticket
		drain, version uint64
		shape          = -1 // of the last header
		started        bool
	)
	for {
		var p plan
		if err := r.awaitUnlessFailed(r.ctx, func(s *state, me *member) bool {
			want := shape
			i := me.after(ticket)
			if i < len(me.Held) {
				want = me.Held[i].Shape
			} else if shape < 0 { // the first that has a format, so that the pipeline can check its fields
				want = slices.IndexFunc(s.Shapes, func(sh books.Shape) bool { return len(sh.Format) > 0 })
			}
			if want >= 0 && want < len(s.Shapes) {
				p.shape = s.Shapes[want]
			}
			switch {
			case !started || want != shape || version != s.Books.Version:
				started, shape, version = true, want, s.Books.Version
				p.event.Header = s.Books.Header(p.shape)
			case i < len(me.Held):
				p.item, ticket = new(*me.Held[i]), me.Held[i].Ticket
			case s.Ended:
				p.event.End, p.event.Late = new(s.Books.End()), me.EndWasTaken
			case me.Drain > drain:
				p.event.Drain, drain = me.Drain, me.Drain
			default:
				return false
			}
			return true
		}); err != nil {
			return err
		}
		if err := chans.Send(r.ctx, r.plans, p); err != nil || p.event.End != nil {
			return err
		}
		if p.item != nil {
			if err := r.prefetch(p.item.blob); err != nil {
				return err
			}
		}
	}
}

func (r *reader) prefetch(b blob) error {
	for _, seq := range b.Chunks {
		d := download{make(chan []byte, 1), weight(b.Size / int64(len(b.Chunks)))}
		if r.window.Acquire(r.ctx, d.cost) != nil {
			return context.Cause(r.ctx)
		}
		r.spawn(func() error {
			data, err := r.download(seq, b.Size/int64(len(b.Chunks)))
			if err == nil {
				d.data <- data
			}
			return err
		})
		if err := chans.Send(r.ctx, r.chunks, d); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) deliver() error {
	for {
		p, err := chans.Receive(r.ctx, r.plans)
		if err != nil {
			return err
		}
		emit := func(b *frame.Batch) error {
			b.Alone = b.Alone || p.item.Alone
			return chans.Send(r.ctx, r.events, queue.Event{Batch: b, Ticket: p.item.Ticket, Suspect: p.item.Suspect})
		}
		switch {
		case p.item == nil:
			err = chans.Send(r.ctx, r.events, p.event)
		case p.item.Dead:
			err = r.bury(p, emit)
		default:
			err = r.decode(p.item, emit)
		}
		if err != nil {
			return err
		}
	}
}

// decode calls emit with each part of a batch. A part's frame fills a whole number of chunks. The part stays valid
// until emit has returned for the next part.
func (r *reader) decode(it *item, emit func(*frame.Batch) error) error {
	for left := len(it.Chunks); left > 0; left-- {
		block, err := r.nextBlock()
		if err != nil {
			return err
		}
		r.filling, err = appendChunk(r.filling, block)
		if err != nil {
			return r.altered("a batch", err)
		}
		f, rest, err := frame.Parse(r.filling)
		if errors.Is(err, frame.ErrCut) && left > 1 {
			continue
		}
		b := new(frame.Batch)
		if err == nil {
			err = b.Decode(f)
		}
		if err == nil && (b.Place != it.Place || len(rest) > 0 || b.More != (left > 1)) {
			err = errors.New("it is not the one that the books name")
		}
		if err != nil {
			return r.altered("a batch", err)
		}
		if err := emit(b); err != nil {
			return err
		}
		r.filling, r.lent = r.lent[:0], r.filling
	}
	return nil
}

func (r *reader) altered(what string, how error) error {
	return fmt.Errorf("queue %s: %s in JetStream is not as it was written: %w", r.q.name, what, how)
}

func (r *reader) nextBlock() ([]byte, error) {
	d, err := chans.Receive(r.ctx, r.chunks)
	if err != nil {
		return nil, err
	}
	defer r.window.Release(d.cost)
	return chans.Receive(r.ctx, d.data)
}

func (r *reader) Next(ctx context.Context) (queue.Event, error) {
	idle := time.NewTimer(idleNotice)
	defer idle.Stop()
	for r.ctx.Err() == nil {
		select {
		case e := <-r.events:
			return e, nil
		case <-idle.C:
			before := r.waiting
			r.view(func(s *state) { r.waiting = s.waitsFor() })
			if r.waiting != before && r.waiting != "" {
				return queue.Event{Waiting: r.waiting}, nil
			}
			idle.Reset(time.Second)
		case <-r.ctx.Done():
		case <-ctx.Done():
			return queue.Event{}, context.Cause(ctx)
		}
	}
	return queue.Event{}, context.Cause(r.ctx)
}

func (r *reader) Credit(n int) error {
	r.submit(step{Credit: n})
	return context.Cause(r.ctx)
}

func (r *reader) Try(t queue.Ticket) error { return r.awaitStored(r.ctx, r.submit(step{Try: t})) }

func (r *reader) Passed(t queue.Ticket) error {
	r.submit(step{Passed: t, ResetsTries: r.q.version != version1})
	return context.Cause(r.ctx)
}

func (r *reader) Ack(c queue.Checkpoint) error {
	r.acking.Lock()
	defer r.acking.Unlock()
	a := &ack{Drain: c.Drain, Buried: c.Buried}
	for _, t := range c.Tickets {
		a.Tickets.Add(frame.Range{From: uint64(t), To: uint64(t) + 1})
	}
	for _, n := range c.Notes {
		data, err := r.uploadNote(n)
		if err != nil {
			return err
		}
		a.Notes = append(a.Notes, note{n.Note, data})
	}
	last := r.submit(step{Ack: a})
	if len(c.Notes) == 0 {
		return context.Cause(r.ctx)
	}
	return r.awaitStored(r.ctx, last)
}

func (r *reader) uploadNote(n checkpoint.Note) (blob, error) {
	size := int64(r.q.b.chunkSize())
	b := blob{Owner: r.id, Size: n.Data.Len()}
	b.Chunks = make([]uint64, (b.Size+size-1)/size)
	var group errgroup.Group
	group.SetLimit(bytesInFlight / maxChunk)
	for i := range b.Chunks {
		group.Go(func() (err error) {
			at := int64(i) * size
			data := make([]byte, min(size, b.Size-at))
			if _, err = io.ReadFull(io.NewSectionReader(n.Data, at, size), data); err == nil {
				b.Chunks[i], err = r.upload(data)
			}
			return err
		})
	}
	return b, group.Wait()
}

// RoundTrip counts two trips: one for the credit, and one for the download.
func (r *reader) RoundTrip() time.Duration { return 2 * time.Duration(r.roundTrip.Load()) }

func (r *reader) Close(failure *queue.Failure) error {
	return r.leave(leave{Clean: failure == nil, Failure: failure, Version1: r.q.version == version1})
}
