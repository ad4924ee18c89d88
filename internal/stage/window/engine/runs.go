package engine

import (
	"slices"

	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/stage/window/eventtime"
)

// Run is rows that follow each other, and go to one pane. It is valid only during the call that it is passed to.
type Run struct {
	// The rows are those of Rows from First on, one for each of Times.
	Rows  rows.Run
	First int
	Times []int64
	// Seq is the number of the first in the order of arrival, and Format is the number of their format.
	Seq    uint64
	Format int
}

// RunTaker is contents that can add many records to a pane at once.
type RunTaker[P any] interface {
	// TakesRuns reports whether AddRun may be called. Its answer never changes.
	TakesRuns() bool
	AddRun(to *P, run *Run) error
}

// Runner is an engine whose panes hold the records of all keys, so that it need not see each record.
type Runner interface {
	// Reach returns the times around t that go to one pane, which is already open. It may be empty.
	Reach(t, watermark int64) Reach
	// AddRun does what Add would do for each record of a run. The run must be within the latest Reach.
	AddRun(run *Run) error
}

// Reach is the times in [From, To). A record with such a time is not late, and no window closes, while the watermark is
// before Due.
type Reach struct{ From, To, Due int64 }

// RunnerOf returns e as a Runner, or nil if e or its contents must see each record.
func RunnerOf(e Engine) Runner {
	if r, ok := e.(interface {
		Runner
		takesRuns() bool
	}); ok && r.takesRuns() {
		return r
	}
	return nil
}

func (b *base[P]) takesRuns() bool { return b.runs != nil && b.runs.TakesRuns() }

func (s *spans[P]) Reach(t, watermark int64) Reach {
	p := s.recent
	if p == nil || t < p.from || t >= p.to {
		p, _ = s.paneAfter(t)
	}
	if p == nil || t < p.from || p.deadline <= watermark {
		return Reach{}
	}
	s.recent = p
	return Reach{From: p.from, To: p.to, Due: min(p.deadline, s.Due())}
}

func (s *spans[P]) AddRun(run *Run) error {
	return s.runs.AddRun(s.fill(&s.recent.pane, int64(len(run.Times))), run)
}

func (w *whole[P]) Reach(_, watermark int64) Reach {
	if w.pane.count == 0 || watermark > w.Until {
		return Reach{}
	}
	return Reach{From: eventtime.Unknown, To: eventtime.Never, Due: w.Due()}
}

func (w *whole[P]) AddRun(run *Run) error {
	// Only a range takes a bound from its records.
	if w.Since != eventtime.Unknown || w.Until != eventtime.Never {
		w.first, w.last = min(w.first, slices.Min(run.Times)), max(w.last, slices.Max(run.Times))
	}
	w.next += int64(len(run.Times))
	return w.runs.AddRun(w.fill(&w.pane, int64(len(run.Times))), run)
}
