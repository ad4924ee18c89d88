package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/books"
)

// maxWaiting bounds the batches that wait in a queue, since every member has an entry for each in its state.
const maxWaiting = 200_000

// writer uploads several chunks at a time, and commits the batches in order, each once all of its chunks are stored.
type writer struct {
	*membership
	caller    context.Context
	options   queue.WriterOptions
	feeds     []frame.Feed
	announced announced
	batch     *upload // the one whose last part is still to come

	window      *semaphore.Weighted
	uncommitted atomic.Int64 // bytes
	// tasks run in order. They leave any waiting for the server to confirms, so that it holds up no later commit.
	tasks    chan func()
	confirms chan func()
	pipeline sync.WaitGroup
	lastStep uint64 // the last step that a task has submitted
}

// upload is a batch on its way.
type upload struct {
	item   item
	chunks []*uint64
	stored sync.WaitGroup
}

// OpenWriter implements queue.Backend.
func (b *Backend) OpenWriter(ctx context.Context, o queue.WriterOptions) (queue.Writer, error) {
	w, err := b.openWriter(ctx, o)
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (b *Backend) openWriter(ctx context.Context, o queue.WriterOptions) (*writer, error) {
	s, err := b.join(ctx, o.Queue, join{Lease: max(writerLease, b.opt.Lease), Writer: true})
	if err != nil {
		return nil, err
	}
	w := &writer{
		membership: s, caller: ctx, options: o, window: semaphore.NewWeighted(bytesInFlight),
		tasks: make(chan func(), 4*chunksInFlight), confirms: make(chan func(), 4*chunksInFlight),
	}
	w.pipeline.Go(func() {
		defer close(w.confirms)
		for task := range w.tasks {
			task()
		}
	})
	w.pipeline.Go(func() {
		for confirm := range w.confirms {
			confirm()
		}
	})
	// Once the caller has given up, nothing may wait long for the server.
	stop := context.AfterFunc(ctx, func() { s.failSoon() })
	context.AfterFunc(s.ctx, func() { stop() })
	return w, nil
}

func (w *writer) Confirm(done func(error)) {
	w.tasks <- func() {
		last := w.lastStep
		w.confirms <- func() { done(w.awaitUnlessFailed(w.ctx, func(*state, *member) bool { return w.stored >= last })) }
	}
}

// settle submits a step after all commits so far, and waits until it is stored.
func (w *writer) settle(st step) error {
	w.tasks <- func() {
		if w.ctx.Err() == nil { // else a commit before it may have been left out
			w.lastStep = w.submit(st)
		}
	}
	result := make(chan error, 1)
	w.Confirm(func(err error) { result <- err })
	return <-result
}

func (w *writer) Announce(h *frame.Header) error {
	w.feeds = h.Feeds
	kept := *h
	kept.Stages, kept.Heads = nil, nil
	a := &announce{Options: w.options, Header: kept}
	if w.q.version != version1 {
		w.announced.shorten(a)
	}
	return w.settle(step{Announce: a})
}

func (w *writer) Put(b *frame.Batch) error {
	if w.batch == nil {
		if err := w.awaitRoom(); err != nil {
			return err
		}
		w.batch = &upload{item: item{blob: blob{Owner: w.id}, Place: b.Place, Empty: true}}
	}
	u := w.batch
	u.item.Empty = u.item.Empty && b.Records.Count == 0
	if err := b.Parts(func(part *frame.Batch) error { return w.store(u, part) }); err != nil || b.More {
		return err
	}
	w.batch = nil
	w.tasks <- func() {
		u.stored.Wait()
		if w.ctx.Err() != nil {
			return
		}
		for _, seq := range u.chunks {
			u.item.Chunks = append(u.item.Chunks, *seq)
		}
		last := w.submit(step{Commit: &u.item})
		w.lastStep = last
		w.confirms <- func() {
			_ = w.awaitStored(w.ctx, last) // an error ends the membership anyway
			w.update(func() { w.uncommitted.Add(-u.item.Size) })
		}
	}
	return nil
}

// awaitRoom waits while the queue is full. An empty queue takes a batch of any size.
func (w *writer) awaitRoom() error {
	limit := w.q.b.opt.Size
	unread := false
	room := func(s *state, _ *member) bool {
		unread = !slices.ContainsFunc(s.Members, func(m *member) bool { return m.Active })
		return w.options.Burial || s.WaitingBytes+w.uncommitted.Load() < limit && len(s.Waiting) < maxWaiting
	}
	for {
		ctx, cancel := context.WithTimeout(w.caller, 10*time.Second)
		err := w.awaitUnlessFailed(ctx, room)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || w.caller.Err() != nil || w.ctx.Err() != nil {
			return err
		}
		if unread {
			w.q.b.Warn(fmt.Sprintf("waiting: queue %s is full, and has no reader; start one, or raise --nats-size", w.q.name))
		}
	}
}

// store starts the upload of one frame, in chunks of about equal size.
func (w *writer) store(u *upload, part *frame.Batch) error {
	buf := buffers.Get().(*[]byte)
	*buf = frame.AppendBatch((*buf)[:0], part)
	size := len(*buf)
	u.item.Size += int64(size)
	w.uncommitted.Add(int64(size))

	var left atomic.Int64
	left.Store(int64(size))
	limit := w.q.b.chunkSize()
	count := (size + limit - 1) / limit
	for chunk := range slices.Chunk(*buf, (size+count-1)/count) {
		cost := weight(int64(len(chunk)))
		if w.window.Acquire(w.ctx, cost) != nil {
			return context.Cause(w.ctx)
		}
		seq := new(uint64)
		u.chunks = append(u.chunks, seq)
		u.stored.Go(func() {
			defer w.window.Release(cost)
			var err error
			*seq, err = w.upload(chunk)
			if err != nil {
				w.fail(err)
			}
			if left.Add(-int64(len(chunk))) == 0 && size < 2*frame.PartSize {
				buffers.Put(buf)
			}
		})
	}
	return nil
}

// Flush has nothing to do: Put holds nothing back.
func (w *writer) Flush() error { return context.Cause(w.ctx) }

func (w *writer) End(e frame.End) error {
	switch e.Status {
	case frame.Failed:
		defer w.failSoon().Stop()
	case frame.Complete:
		if missed, err := w.awaitTakers(); err != nil {
			w.fail(err)
		} else if missed {
			e = e.Join(frame.End{Status: frame.Complete, Fault: fmt.Sprintf("the result lacks the share of a worker that reads with --no-wait, which did not reach queue %s within --nats-lease", w.q.name)})
		}
	}
	return w.close(step{Finish: &finish{w.feeds, e}})
}

// close takes a last step, which may be empty, and leaves.
func (w *writer) close(last step) error {
	err := w.settle(last)
	close(w.tasks)
	w.pipeline.Wait()
	if w.batch != nil {
		w.batch.stored.Wait()
	}
	leaveErr := w.leave(leave{Clean: err == nil && w.batch == nil})
	return cmp.Or(err, leaveErr)
}

// announced is what a writer's last header had. After a queue that never ends, each new source brings a header that
// names all remembered sources. To keep the log small, the writer announces only what is new.
type announced struct {
	lanes []frame.Lane
	// skipped are the lineages in the header's Skip. The books ignore a later Skip for the same lineage.
	skipped map[books.Lineage]bool
}

// shorten removes from a what the last announcement has already said.
func (last *announced) shorten(a *announce) {
	h := &a.Header
	fresh := map[frame.Lane]bool{}
	for _, lane := range h.Lanes {
		fresh[lane] = true
	}
	for i, lane := range last.lanes {
		if fresh[lane] {
			delete(fresh, lane)
			a.Keep.Add(frame.Range{From: uint64(i), To: uint64(i) + 1})
		}
	}
	h.Lanes = slices.DeleteFunc(slices.Clone(h.Lanes), func(lane frame.Lane) bool { return !fresh[lane] })
	last.lanes = a.lanes(last.lanes)

	skipped := map[books.Lineage]bool{}
	h.Skip = slices.DeleteFunc(slices.Clone(h.Skip), func(p frame.Place) bool {
		s := books.Lineage{Origin: p.Origin.ID, Branch: p.Branch}
		skipped[s] = true
		return last.skipped[s]
	})
	last.skipped = skipped
}

// lanes returns all the lanes of a, given those of its writer's announcement before it.
func (a *announce) lanes(before []frame.Lane) (all []frame.Lane) {
	for i, lane := range before {
		if kept, _ := a.Keep.Has(frame.Range{From: uint64(i), To: uint64(i) + 1}); kept {
			all = append(all, lane)
		}
	}
	return append(all, a.Header.Lanes...)
}
