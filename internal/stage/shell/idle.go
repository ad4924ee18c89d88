package shell

import (
	"maps"
	"slices"
	"time"

	"shellstreaming/internal/stream"
)

// askAfter is how long the oldest task must have taken before idle jobs beg for work.
// Quicker ones return their credit soon enough.
const askAfter = 20 * time.Millisecond

// holdMark notes that a mark has come in. A head's marks come, and go, in the order of their numbers.
func (p *pool) holdMark(m *stream.Mark) {
	held, some := p.held[m.Head]
	if !some {
		held.First = m.Seq
	}
	held.Last = m.Seq
	p.held[m.Head] = held
}

// releaseMark notes that a mark goes out.
func (p *pool) releaseMark(m *stream.Mark) {
	if held := p.held[m.Head]; m.Seq < held.Last {
		p.held[m.Head] = stream.HeldMarks{First: m.Seq + 1, Last: held.Last}
	} else {
		delete(p.held, m.Head)
	}
}

// starved reports whether jobs lack work only because an unfinished task holds marks back.
func (p *pool) starved() bool {
	return len(p.held) > 0 && p.records == 0 && len(p.order) > 0 && !p.order[0].done &&
		p.hasRoom() && !p.over() && (p.idle() > 0 || slices.ContainsFunc(p.jobs, func(j *job) bool { return j.hungry }))
}

// askForWork asks the heads for more work whenever the pool is starved.
func (p *pool) askForWork() {
	var beggar stream.Beggar
	defer beggar.Close()
	var told map[string]stream.HeldMarks
	var later <-chan time.Time
	for {
		select {
		case <-p.ctx.Done():
			return
		case <-p.starving:
		case <-later:
		}
		var held map[string]stream.HeldMarks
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
				beggar.Report(head, marks)
			}
		}
		told = held
	}
}
