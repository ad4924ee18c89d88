package shell

import (
	"context"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
)

// intake is the part of a pool that belongs to the input's goroutine.
type intake struct {
	// formats is that of the header in force, and last the batch that is open.
	formats *formats
	last    *entry
	// unfinished holds the answers of earlier commands that wait for their last batch.
	unfinished map[strand]*entry
	// toldOfUnfinished says that the user knows why nothing comes out meanwhile.
	toldOfUnfinished bool
	// replayDue says that the last run's backlog has yet to be taken in.
	replayDue bool
}

// admit waits for room, and then lets add change what waits.
func (p *pool) admit(wait bool, add func()) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for wait && p.full(1) && p.ctx.Err() == nil {
		p.load.Full = true
		p.room.Wait()
	}
	p.load.Full = false
	if p.ctx.Err() != nil {
		return context.Cause(p.ctx)
	}
	add()
	p.advance()
	return nil
}

func (p *pool) Header(h *frame.Header) (err error) {
	p.formats, err = p.formatsOf(h)
	if err != nil {
		return err
	}
	// A queue's batches are finished even in a merge with files: the next queue would take half an answer for the whole.
	p.finite.Store(!h.Endless && h.Replay != frame.ReplayQueue)
	return p.admit(true, func() {
		p.waiting = append(p.waiting, &entry{formats: p.formats})
		p.fixedBatches = p.Mode == PerHandful && (h.Windowed || h.Sized)
		if p.active == 0 {
			p.setJobs(p.MinJobs)
		}
	})
}

func (p *pool) Batch(b *frame.Batch) error {
	if err := p.replay(); err != nil {
		return err
	}
	if b.Uncut && p.dividesInput() && (b.Unfinished || p.unfinished[strandOf(b)] != nil) {
		return p.gather(b)
	}
	e, first := p.last, p.last == nil
	if first {
		e = p.newEntry(b)
	}
	p.last = nil
	if b.More {
		p.last = e
	}
	c, err := p.chunkOf(b, e)
	if err != nil {
		return err
	}
	return p.admit(first || !e.whole, func() {
		if first {
			p.waiting = append(p.waiting, e)
		}
		e.open = b.More
		if c.recs.Count > 0 {
			e.in.add(c)
		}
		// What goes in one piece counts once it can be taken.
		if !e.whole {
			p.arrived(c.recs.Count, c.size)
		} else if !e.open {
			p.arrived(e.in.count, e.in.size)
		}
	})
}

// newEntry returns the entry for the batch that starts with b. Its meta is that of the output.
func (p *pool) newEntry(b *frame.Batch) *entry {
	meta := b.Meta
	// All parts of the output must say the same, so what later parts may hold counts too.
	meta.Uncut = p.tiesLines(b, p.formats.in, b.More)
	meta.Unfinished = meta.Uncut && b.Unfinished
	whole := b.Window != nil && !p.answersEach() || b.Uncut && p.dividesInput()
	return &entry{formats: p.formats, meta: &meta, whole: whole, tied: b.Uncut}
}

// chunkOf takes the records of b, which is a part of e.
func (p *pool) chunkOf(b *frame.Batch, e *entry) (chunk, error) {
	if b.Records.Count == 0 {
		return chunk{}, nil
	}
	kept := b.Keep()
	meta := kept.Meta // a pointer into kept would hold its records in memory when they have gone to disk
	c := chunk{recs: kept.Records, size: len(kept.Records.Data), free: kept.Release, provenance: provenance{&meta, p.formats.in, e.lines}}
	if b.More {
		e.lines += c.linesIn(c.recs)
	}
	if e.whole {
		return p.store.hold(c)
	}
	return c, nil
}

func (p *pool) arrived(records, size int) {
	p.records, p.size, p.load.Arrived = p.records+records, p.size+size, p.load.Arrived+records
}

func (p *pool) Mark(m *stream.Mark) error {
	if err := p.replay(); err != nil {
		return err
	}
	p.replayDue = m.Start && p.backlog.due()
	return p.admit(true, func() {
		p.waiting = append(p.waiting, &entry{mark: m})
		p.holdMark(m)
	})
}

// replay takes in the last run's backlog, ahead of whatever follows the start mark. It
// does not do so at that mark: until the source has stored it, nothing may be run or written.
func (p *pool) replay() error {
	if !p.replayDue {
		return nil
	}
	p.replayDue = false
	select {
	case <-p.backlog.started:
	case <-p.ctx.Done():
		return context.Cause(p.ctx)
	}
	p.Retrying.Store(true)
	return p.backlog.replay(p.formats.header, p.Header, p.Batch)
}

// Flush implements stream.Sink. The emitter flushes whenever it has to wait.
func (p *pool) Flush() error { return nil }

func (p *pool) End(end frame.End) error {
	err := p.admit(false, func() {
		// A failure can cut a batch short. What came of it stays unfinished.
		if e := p.last; e != nil {
			p.waiting = p.waiting[:len(p.waiting)-1]
			if !e.whole {
				p.records, p.size = p.records-e.in.count, p.size-e.in.size
			}
		}
		p.ended = true
	})
	if err != nil {
		return err
	}
	select {
	case <-p.emitted:
		p.locked(p.ringAll) // nothing waits, so no job is added from here on
		p.workers.Wait()
	case <-p.ctx.Done():
	}
	if p.ctx.Err() != nil {
		return context.Cause(p.ctx)
	}
	if err := p.dropUnfinished(end); err != nil {
		return err
	}
	p.Host.Finish()
	return p.out.End(p.emitter.conclude(end))
}
