package jetstream

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue/books"
	"shellstreaming/internal/queue/jetstream/natsconn"
	"shellstreaming/internal/sys/backoff"
)

// awaitTakers delays a writer's end. A worker that reads with --no-wait acknowledges a batch before its result is in
// the next queue, so this writer's end does not prove that the other workers' shares have arrived. It is enough to wait
// until each share is announced to some queue, whose books then wait for its end. missed says that one was not.
func (w *writer) awaitTakers() (missed bool, err error) {
	unheard, err := w.takers()
	if err != nil {
		return false, err
	}
	dropHeard := func(s *state) {
		unheard = slices.DeleteFunc(unheard, func(share frame.ID) bool {
			return slices.ContainsFunc(s.Books.Feeds, func(e *books.FeedEntry) bool { return e.Reader == share })
		})
	}
	b := w.q.b
	for start := time.Now(); ; {
		w.view(dropHeard)
		if len(unheard) == 0 {
			return false, nil
		}
		// The worker may write to another queue.
		names, err := b.names(w.ctx)
		if err != nil {
			return false, err
		}
		for name := range names {
			if other, err := b.peek(w.ctx, name); err == nil { // else it is gone, or of another version
				other.view(dropHeard)
			}
		}
		if len(unheard) == 0 || time.Since(start) > b.opt.Lease {
			return len(unheard) > 0, nil
		}
		if time.Since(start) > natsconn.QuietTrouble {
			b.Warn(fmt.Sprintf("waiting: a worker that reads with --no-wait has yet to reach queue %s", w.q.name))
		}
		if err := backoff.Sleep(w.ctx, 500*time.Millisecond); err != nil {
			return false, err
		}
	}
}

// takers returns the shares of the --no-wait workers on those of the writer's feeds that are queues of this cluster.
func (w *writer) takers() (shares []frame.ID, err error) {
	for _, f := range w.feeds {
		name, ours := strings.CutPrefix(f.ID, w.q.scope+"/")
		if !ours || f.Reader != 0 { // a share's queue has another entry in feeds
			continue
		}
		if f.Parts > 0 {
			name = fmt.Sprint(name, "/", f.Part)
		}
		switch from, err := w.q.b.peek(w.ctx, name); {
		case err == nil:
			shares = append(shares, from.state.Takers...)
		case !errors.Is(err, errNoQueue):
			return nil, err
		}
	}
	return shares, nil
}
