package books

import (
	"cmp"
	"slices"
	"strings"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
)

// remembered is how many ended sources a queue that never ends keeps in its books, and how many earlier runs of each
// source. The queue recognises repeated batches only from those.
var remembered = 1000

// setSources enters the sources of the lanes that a feed has now. A source that is no longer among them has ended, or
// the previous queue has forgotten it.
func (b *Books) setSources(e *FeedEntry, lanes []frame.Lane) {
	b.Gone, e.Carries = append(b.Gone, e.Carries...), nil
	for _, lane := range lanes {
		e.Carries = append(e.Carries, lane.Source)
	}
}

// shared reports whether the feed is a queue and not a source, so that other writers may go on with it when one stops.
func (e *FeedEntry) shared() bool { return e.Reader == 0 && strings.Contains(e.ID, "/") }

// forget bounds the books of a queue that never ends. It keeps whatever an unacknowledged batch needs.
func (b *Books) forget() {
	b.forgetFeeds()
	b.forgetSources()
	b.forgetEpochs()
}

func (b *Books) forgetFeeds() {
	// The branches and partitions of a feed are forgotten together.
	stays, left := map[string]bool{}, 0
	for _, e := range slices.Backward(b.Feeds) {
		if e.Left {
			left++
		}
		stays[e.ID] = stays[e.ID] || e.Reader == 0 && (!e.Left || left <= remembered)
	}
	b.Feeds = slices.DeleteFunc(b.Feeds, func(e *FeedEntry) bool {
		if e.Left {
			left--
		}
		return e.Left && left >= remembered && (e.Reader != 0 || !stays[e.ID])
	})
}

func (b *Books) forgetSources() {
	listed := map[frame.ID]bool{}
	for _, e := range b.Feeds {
		for _, id := range e.Carries {
			listed[id] = true
		}
	}
	b.Gone = slices.DeleteFunc(b.Gone, func(id frame.ID) bool {
		again := listed[id]
		listed[id] = true
		return again
	})
	old := map[frame.ID]bool{}
	for _, id := range b.Gone[:max(0, len(b.Gone)-remembered)] {
		old[id] = true
	}
	for _, s := range b.Strands {
		if !s.settled() {
			delete(old, s.Origin.Source)
		}
	}
	b.Gone = slices.DeleteFunc(b.Gone, func(id frame.ID) bool { return old[id] })
	b.Lanes = slices.DeleteFunc(b.Lanes, func(l frame.Lane) bool { return old[l.Source] })
	b.Strands = slices.DeleteFunc(b.Strands, func(s *Strand) bool { return old[s.Origin.Source] })
}

func (b *Books) forgetEpochs() {
	runs, old := map[Lineage][]*Strand{}, map[*Strand]bool{}
	for _, s := range b.Strands {
		key := Lineage{s.Origin.ID, s.Branch}
		runs[key] = append(runs[key], s)
	}
	for _, run := range runs {
		slices.SortFunc(run, func(a, b *Strand) int { return cmp.Compare(a.Origin.Epoch, b.Origin.Epoch) })
		for ; len(run) > remembered+1 && run[0].settled(); run = run[1:] {
			old[run[0]] = true
			// A new --ordered reader must not wait for records before the oldest epoch that is left.
			if next := run[1]; next.Origin.Base > 0 {
				next.Done.Add(frame.Range{To: next.Origin.Base})
			}
		}
	}
	b.Strands = slices.DeleteFunc(b.Strands, func(s *Strand) bool { return old[s] })
}

// forgetRanges drops the oldest acknowledged ranges. It does not merge them, because a batch may still come for a gap.
func (s *Strand) forgetRanges() {
	for ; len(s.Seen) > queue.MaxRanges; s.Seen = s.Seen[1:] {
		if all, _ := s.Done.Has(s.Seen[0]); !all {
			return
		}
		for len(s.Done) > 0 && s.Done[0].To <= s.Seen[0].To {
			s.Done = s.Done[1:]
		}
	}
}

// settled reports whether all that was committed has been acknowledged.
func (s *Strand) settled() bool {
	return !slices.ContainsFunc(s.Seen, func(r frame.Range) bool {
		all, _ := s.Done.Has(r)
		return !all
	})
}
