package pool

import (
	"context"
	"errors"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/shell/fresh"
	"shellstreaming/internal/stage/shell/pile"
	"shellstreaming/internal/stage/shell/protocol"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/chans"
)

// intake is the part of a pool that belongs to the input's goroutine.
type intake struct {
	// formats belong to the latest header. last is the batch whose last part has yet to come, or nil.
	formats *protocol.Formats
	last    *entry
	// unfinished holds the answers of earlier commands that wait for their last batch.
	unfinished map[frame.Strand]*entry
	// toldOfUnfinished says that the user has been told why nothing comes out while such an answer is gathered.
	toldOfUnfinished bool
	// replayDue says that the last run's backlog has yet to be taken in.
	replayDue bool
}

// admit waits for room if wait is set, and then calls add, under the lock, to change what waits.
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
	p.formats, err = p.FormatsOf(h)
	if err != nil {
		return err
	}
	// After a signal, no more commands start on a finite input. A stream with batches from a queue never counts as
	// finite, even in a merge with files, or else the next queue would take half an answer for the whole.
	p.finite.Store(!h.Endless && h.Replay != frame.ReplayQueue)
	return p.admit(true, func() {
		p.waiting = append(p.waiting, &entry{Formats: p.formats})
		p.fixedBatches = p.Mode == protocol.PerHandful && (h.Windowed || h.Sized)
		p.started = true
		p.startJobs()
	})
}

func (p *pool) Batch(b *frame.Batch) error {
	if err := p.replay(); err != nil {
		return err
	}
	if err := p.foresee(b); err != nil {
		return err
	}
	if b.Uncut && p.dividesInput() && (b.Unfinished || p.unfinished[b.Place.Strand()] != nil) {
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
	return p.admit(first || !e.Whole, func() {
		if first {
			p.waiting = append(p.waiting, e)
		}
		e.open = b.More
		if c.Recs.Count > 0 {
			e.In.Add(c)
		}
		// A batch that goes in one piece is counted only once it is complete, since no job can take it before.
		if !e.Whole {
			p.arrived(c.Recs.Count, c.Size)
		} else if !e.open {
			p.arrived(e.In.Count, e.In.Size)
		}
	})
}

// newEntry returns the entry for the batch that starts with b. Its meta is that of the output.
func (p *pool) newEntry(b *frame.Batch) *entry {
	meta := b.Meta
	// All parts of an output batch must have the same Meta, so assume that later parts may hold records of several lines.
	meta.Uncut = p.TiesLines(b, p.formats.In, b.More)
	meta.Unfinished = meta.Uncut && b.Unfinished
	whole := b.Window != nil && !p.AnswersEach() || b.Uncut && p.dividesInput()
	return &entry{Formats: p.formats, Meta: &meta, Whole: whole, tied: b.Uncut}
}

func (p *pool) chunkOf(b *frame.Batch, e *entry) (pile.Chunk, error) {
	if b.Records.Count == 0 {
		return pile.Chunk{}, nil
	}
	c := p.keep(b)
	c.Provenance = pile.Provenance{Meta: new(b.Meta), Format: p.formats.In, Line: e.lines}
	if b.More {
		e.lines += c.LinesIn(c.Recs)
	}
	if e.Whole {
		return p.store.Hold(c)
	}
	return c, nil
}

// keep returns b's records in memory that lasts. Those that will be lent to a command's pipe have to be copied once. To
// do that now frees b's block of shared memory, so the writer gets by with a few blocks, which stay in the cache.
// Nothing is lent to another host.
func (p *pool) keep(b *frame.Batch) pile.Chunk {
	if b.Records.Lens == nil && p.SendsRecords() && !p.Command.ReadsFile() && !p.Spread {
		if text, free := fresh.Copy(b.Records.Data); text != nil {
			return pile.Chunk{Recs: frame.Records{Data: text, Count: b.Records.Count}, Size: len(text), Free: free}
		}
	}
	kept := b.Keep()
	return pile.Chunk{Recs: kept.Records, Size: len(kept.Records.Data), Free: kept.Release}
}

func (p *pool) arrived(records, size int) {
	p.records, p.size, p.load.Arrived = p.records+records, p.size+size, p.load.Arrived+records
}

func (p *pool) Mark(m *stream.Mark) error {
	if err := p.replay(); err != nil {
		return err
	}
	p.replayDue = m.Start && p.backlog.Due()
	return p.admit(true, func() {
		p.waiting = append(p.waiting, &entry{mark: m})
		p.holdMark(m)
	})
}

// replay takes in the last run's backlog, ahead of whatever follows the start mark. It cannot do so at the mark itself:
// until the source has stored that mark, nothing may be run or written.
func (p *pool) replay() error {
	if !p.replayDue {
		return nil
	}
	p.replayDue = false
	if _, err := chans.Receive(p.ctx, p.backlog.Started); err != nil {
		return err
	}
	p.Retrying.Store(true)
	return p.backlog.Replay(p.formats.Header, p.Header, p.Batch)
}

// Flush does nothing: the emitter flushes whenever it has to wait.
func (p *pool) Flush() error { return nil }

func (p *pool) End(end frame.End) error {
	err := p.admit(false, func() {
		// A failure upstream can cut a batch short. Its remaining records are dropped, and its output stays unfinished.
		if e := p.last; e != nil {
			p.waiting = p.waiting[:len(p.waiting)-1]
			if !e.Whole {
				p.records, p.size = p.records-e.In.Count, p.size-e.In.Size
			}
		}
		p.ended = true
	})
	if err != nil {
		return err
	}
	// A wrong command or host must show even on a day with no input, as a wrong command does here.
	if end.Status == frame.Complete {
		select {
		case <-p.staffed:
		case <-p.Stop:
		case <-p.ctx.Done():
		}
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
	p.locked(func() {
		for _, s := range p.sites {
			s.Host.Finish()
		}
	})
	return p.out.End(p.emitter.conclude(end))
}

const cureUncut = "tell the earlier ss-shell what a record of its output is, as with --format same, --format lines or --record-lines"

// dividesInput reports whether the pool is free to choose which records a process gets together.
// It is not under --each, which gives a process one record. Nor is it with a single daemon that answers record by
// record, since that process gets them all.
func (p *pool) dividesInput() bool {
	return !p.AnswersEach() || p.Mode == protocol.Daemon && !p.Stateful && (p.MaxJobs > 1 || p.Spread)
}

// gather makes one entry of an uncut answer that comes in several batches, as the answer of a single run does. Marks may
// overtake it, because the stage that makes it declines checkpoints until it is finished.
func (p *pool) gather(b *frame.Batch) error {
	if !p.finite.Load() {
		return stream.Usage(errors.New("its input is one endless answer to records of several lines, which cannot be parted among runs; " + cureUncut))
	}
	if b.Quiet > 0 && !p.toldOfUnfinished {
		p.toldOfUnfinished = true
		p.stage.Warn("waiting for the end of its input, which is one answer to records of several lines; to go on as it comes, " + cureUncut)
	}
	e := p.unfinished[b.Place.Strand()]
	if e == nil {
		e = p.newEntry(b)
		p.unfinished[b.Place.Strand()] = e
	}
	c, err := p.chunkOf(b, e)
	if err != nil {
		return err
	}
	if c.Recs.Count > 0 {
		e.In.Add(c)
	}
	if b.Unfinished || b.More {
		return nil
	}
	delete(p.unfinished, b.Place.Strand())
	e.Meta.Place.To, e.Meta.Unfinished = b.Place.To, false
	e.Meta.Quiet, e.Meta.InputDone = 0, b.InputDone
	return p.admit(true, func() {
		p.waiting = append(p.waiting, e)
		p.arrived(e.In.Count, e.In.Size)
	})
}

// dropUnfinished gives up on the answers whose last batch has not come by the end.
func (p *pool) dropUnfinished(end frame.End) error {
	for _, e := range p.unfinished {
		if end.Status == frame.Complete {
			return errors.New("its input ended in the middle of an answer to records of several lines; " + cureUncut)
		}
		if end.Status == frame.Stopped {
			p.emitter.skipped += e.In.Count
		}
		e.In.Release()
	}
	return nil
}
