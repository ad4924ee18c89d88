package jetstream

import (
	"errors"
	"fmt"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/sys/backoff"
)

// deadFeeds returns the only feed of a dead queue, which is the queue that it belongs to.
func deadFeeds(scope, name string) []frame.Feed {
	return []frame.Feed{{ID: scope + "/" + name, Sources: 1}}
}

// bury copies a batch to the dead queue, and then emits an empty batch in its place. If this reader dies meanwhile, the
// next reader buries the batch again, and the dead queue drops the repeat.
func (r *reader) bury(p plan, emit func(*frame.Batch) error) error {
	name := r.q.name + queue.DeadSuffix
	w, err := r.q.b.openWriter(r.ctx, queue.WriterOptions{Queue: name, Burial: true})
	if err != nil {
		return err
	}
	r.lent = nil // the pipeline may still be using this buffer, so decode must not reuse it
	var gap frame.Batch
	err = w.Announce(&frame.Header{
		Format: p.shape.Format, Windowed: p.shape.Windowed, MaxRecord: p.shape.MaxRecord,
		Feeds: deadFeeds(r.q.scope, r.q.name),
	})
	if err == nil {
		err = r.decode(p.item, func(b *frame.Batch) error {
			gap.Meta = b.Meta
			return w.Put(b)
		})
	}
	if err = errors.Join(err, w.close(step{})); err != nil {
		return err
	}
	r.q.b.Warn(fmt.Sprintf("queue %s: a batch kept making its readers fail; it is now in %s", r.q.name, name))
	return emit(&gap)
}

// endDeadQueue ends QUEUE.dead once QUEUE, which has the given name, has ended, failed or gone.
func (r *reader) endDeadQueue(name string) error {
	for seen := false; ; {
		r.view(func(s *state) { seen = seen || len(s.Books.Feeds) > 0 })
		owner, err := r.q.b.peek(r.ctx, name)
		gone := errors.Is(err, errNoQueue)
		if err != nil && !gone {
			return err
		}
		if gone && seen || !gone && (owner.state.Ended || owner.state.Books.Failure != "") {
			feeds := deadFeeds(r.q.scope, name)
			r.submit(step{Announce: &announce{Header: frame.Header{Feeds: feeds}}})
			r.submit(step{Finish: &finish{feeds, frame.End{Status: frame.Complete}}})
			return nil
		}
		seen = seen || !gone
		if err := backoff.Sleep(r.ctx, time.Second); err != nil {
			return err
		}
	}
}
