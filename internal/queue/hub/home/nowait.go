package home

import (
	"slices"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue/books"
)

// A worker that reads with --no-wait acknowledges a batch before its result is in
// the next queue, so the ends of other workers prove nothing of its share. The
// next queue waits for it, and gives up aloud when it has been missed for a lease.

// noteTaker enters a reader that is given a batch.
func (q *state) noteTaker(r *reader) {
	if id := r.options.Share; id != 0 && q.Books.Expected() != frame.Forever && !slices.Contains(q.Takers, id) {
		q.Takers = append(q.Takers, id)
		q.saveHead()
	}
}

// heardOf reports whether a share has come to any queue.
func (h *Home) heardOf(share frame.ID) bool {
	for _, q := range h.queues {
		if slices.ContainsFunc(q.Books.Feeds, func(e *books.FeedEntry) bool { return e.Reader == share }) {
			return true
		}
	}
	return false
}

// awaitTakers makes q wait for the shares of these feeds that have come to no queue yet.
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
		q.saveHead()
	}
}

// giveUpOnStrays fails the writers that were lost with a share in hand.
func (q *state) giveUpOnStrays(elapsed time.Duration) {
	q.strays = slices.DeleteFunc(q.strays, func(w *writer) bool {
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
