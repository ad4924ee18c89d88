package pool

import (
	"maps"
	"slices"
	"time"

	"shellstreaming/internal/stream"
	"shellstreaming/internal/stream/checkpoint"
)

// A head sends only so much ahead of the marks that have returned. A slow task holds up the marks behind it, and so could
// leave the other jobs without work. The pool then asks the heads for more.

// askAfter is how long the oldest task must have run before the heads are asked for more. The marks behind a quicker task
// return, and so earn credit, soon enough.
const askAfter = 20 * time.Millisecond

// holdMark records that a mark has come in. The marks of a head come and go in the order of their numbers.
func (p *pool) holdMark(m *stream.Mark) {
	held, some := p.held[m.Head]
	if !some {
		held.First = m.Seq
	}
	held.Last = m.Seq
	p.held[m.Head] = held
}

func (p *pool) releaseMark(m *stream.Mark) {
	if held := p.held[m.Head]; m.Seq < held.Last {
		p.held[m.Head] = checkpoint.HeldMarks{First: m.Seq + 1, Last: held.Last}
	} else {
		delete(p.held, m.Head)
	}
}

// starved reports whether jobs lack work only because an unfinished task holds marks back.
func (p *pool) starved() bool {
	return len(p.held) > 0 && p.records == 0 && len(p.order) > 0 && !p.order[0].done &&
		p.hasRoom() && !p.over() && (p.idle() > 0 || slices.ContainsFunc(p.working, func(j *Job) bool { return j.hungry }))
}

// askForWork asks the heads for more work whenever the pool is starved.
func (p *pool) askForWork() {
	var reporter checkpoint.IdleReporter
	defer reporter.Close()
	var told map[string]checkpoint.HeldMarks
	var later <-chan time.Time
	for {
		select {
		case <-p.ctx.Done():
			return
		case <-p.starving:
		case <-later:
		}
		var held map[string]checkpoint.HeldMarks
		p.locked(func() {
			if !p.starved() {
				return
			}
			if wait := askAfter - time.Since(p.order[0].taken); wait > 0 {
				later = time.After(wait)
			} else {
				held = maps.Clone(p.held)
			}
		})
		for head, marks := range held {
			if marks != told[head] {
				reporter.Report(head, marks)
			}
		}
		told = held
	}
}
