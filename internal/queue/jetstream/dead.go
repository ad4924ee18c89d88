package jetstream

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/sys/backoff"
)

// deadFeeds is the one source of a dead queue: the queue that it belongs to.
func deadFeeds(scope, name string) []frame.Feed {
	return []frame.Feed{{ID: scope + "/" + name, Sources: 1}}
}

// bury copies a batch to the dead queue, and then emits an empty one in its place.
// If this reader dies meanwhile the next does it again, and the repeat is dropped.
func (r *reader) bury(p plan, emit func(*frame.Batch) error) error {
	name := r.q.name + queue.DeadSuffix
	w, err := r.q.b.openWriter(r.ctx, queue.WriterOptions{Queue: name, Burial: true})
	if err != nil {
		return err
	}
	r.lent = nil // the pipeline may still have it, and these parts do not wait for it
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

// endDeadQueue, in the reader of a dead queue, ends that queue once its own has ended or is gone.
func (r *reader) endDeadQueue() error {
	name, dead := strings.CutSuffix(r.q.name, queue.DeadSuffix)
	for seen := false; dead; {
		r.view(func(s *state) { seen = seen || len(s.Books.Feeds) > 0 })
		owner, err := r.q.b.look(r.ctx, name)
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
	return nil
}
