package home

import (
	"slices"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue/books"
)

// A worker that reads with --no-wait acknowledges a batch before its result is in the next queue, so the ends of other
// workers do not prove that its share has arrived. A worker that has been dealt a batch is called a taker. The next
// queue waits for every taker, and gives up with a fault when one has been missing for a lease.

// addTaker records r as a taker, if it reads with --no-wait.
func (q *state) addTaker(r *reader) {
	if id := r.options.Share; id != 0 && q.Books.Expected() != frame.Forever && !slices.Contains(q.Takers, id) {
		q.Takers = append(q.Takers, id)
		q.saveMeta()
	}
}

// heardOf reports whether a writer has announced the share to any queue.
func (h *Home) heardOf(share frame.ID) bool {
	for _, q := range h.queues {
		if slices.ContainsFunc(q.Books.Feeds, func(e *books.FeedEntry) bool { return e.Reader == share }) {
			return true
		}
	}
	return false
}

// awaitTakers makes q wait for those takers of the given feeds that no queue has heard of yet.
func (q *state) awaitTakers(feeds []frame.Feed) {
	for _, from := range q.h.queues {
		own := from.Books.Feed()
		if !slices.ContainsFunc(feeds, func(f frame.Feed) bool { return f.ID == own.ID && f.Part == own.Part }) {
			continue
		}
		for _, id := range from.Takers {
			if !q.h.heardOf(id) && !slices.Contains(q.Books.Unheard, id) {
				q.Books.Unheard, q.unheardFor = append(q.Books.Unheard, id), 0
			}
		}
	}
}

func (q *state) giveUpOnTakers(elapsed time.Duration) {
	before := len(q.Books.Unheard)
	q.Books.Unheard = slices.DeleteFunc(q.Books.Unheard, q.h.heardOf)
	q.unheardFor += elapsed
	if len(q.Books.Unheard) > 0 && q.unheardFor > q.h.cfg.Lease {
		q.Books.Unheard, q.Books.Missed = nil, true
	}
	if len(q.Books.Unheard) != before {
		q.saveMeta()
	}
}

// giveUpOnLostWorkers fails each lost writer of a --no-wait worker that has not come back within a lease.
func (q *state) giveUpOnLostWorkers(elapsed time.Duration) {
	q.lostWorkers = slices.DeleteFunc(q.lostWorkers, func(w *writer) bool {
		if slices.ContainsFunc(q.writers, func(other *writer) bool { return other.id == w.id }) {
			return true
		}
		if m := q.h.hubs[w.talk.link.hub.ID]; m == nil || m.link != nil {
			w.missed += elapsed
		}
		if w.missed > q.h.cfg.Lease {
			q.finish(w, frame.End{Status: frame.Failed, Message: "its writer was lost"})
		}
		return w.ended
	})
}
