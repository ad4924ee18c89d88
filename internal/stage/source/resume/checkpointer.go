// Package resume takes the checkpoints of ss-source --state, and lets a run go on from the last one that was stored.
package resume

import (
	"context"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"sync"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/source/batcher"
	"shellstreaming/internal/stage/source/follow"
	"shellstreaming/internal/stage/source/statefile"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/stream/checkpoint"
	"shellstreaming/internal/sys/chans"
	"shellstreaming/internal/sys/disk"
)

// Checkpointer sends marks down a source's stream, as the pipeline's head, and stores the checkpoints that return.
// A source with no state file calls neither Open nor Start, and its Checkpointer then sends no marks.
type Checkpointer struct {
	// The source sets the first group of fields. Out is where its records go, and Sent counts those that have left.
	Out  *batcher.Batcher
	Sent *frame.Traffic
	// Wait is the source's own way to wait for a time or a channel. It calls Tick meanwhile.
	Wait func(until time.Time, ready <-chan struct{}) (bool, error)
	Stop <-chan struct{}
	Warn func(msg string)
	// Positions, if set, returns how far the files have been read, or false if no run could go on from there.
	Positions func() (follow.Snapshot, bool)

	// Last and notes are the checkpoint that the run started from. Resumed says that they came from the state file.
	Last    statefile.State
	notes   []checkpoint.Note
	Resumed bool
	File    *statefile.File
	head    *checkpoint.Head
	// News gets a value when Tick has something to do.
	News chan struct{}

	// noNotes says that no stage gives notes.
	noNotes bool
	// final lists the branches whose output no later run can take back.
	final []frame.Branch
	// streaming says that some stage, such as ss-shell --stream, declines every checkpoint from its first record to the
	// end of the run. declined says that it has declined the first.
	streaming, declined bool
	// outbox says that a tail holds batches until their checkpoint is stored.
	outbox bool
	// bytes is how much had been sent at the last checkpoint. noteBytes is the size of its notes, outboxes aside.
	bytes, noteBytes int64
	// saved is the number of the last checkpoint that is stored.
	saved uint64
	// closing is the run's closing checkpoint, once it is stored. closingDeclined says that it could not be.
	closing         *flight
	closingDeclined bool

	// running is set from the start mark to the last checkpoint.
	running bool
	// marks counts the marks that are under way, and checkpoints those of them that are checkpoints.
	marks, checkpoints int
	marked             uint64 // the number of records before the last mark
	credit             credit
	credited           chan struct{} // gets a value when there may be new credit
	gap                time.Duration // the least time between two checkpoints
	pacer              checkpoint.Pacer
	// dirty says that something has changed since the last checkpoint was sent.
	dirty   bool
	records uint64 // these two are compared with the batcher's counts, to set dirty
	quiets  int
	due     time.Time // no checkpoint is sent before this

	// For each mark that returns, the goroutine in store takes its flight from sent, and passes it to stored.
	sent   chan *flight
	stored chan *flight
	cancel context.CancelFunc
	wg     sync.WaitGroup
}

// flight follows one mark from when it is sent until it has returned and is stored.
type flight struct {
	// state is nil unless the mark is a checkpoint.
	state *statefile.State
	// closing says that the run waits for this mark, and stores it itself. Only then are its notes left open.
	closing bool
	// records counts the records since the mark before, and behind the portions that were under way at sending.
	records, behind int
	sent            time.Time

	// The remaining fields are set on the return.
	mark *stream.Mark
	took time.Duration
	gap  time.Duration
	// saved is the mark's number if it was stored. kept is the size of its notes, not counting outboxes.
	saved uint64
	kept  int64
	err   error
}

// Open locks and reads the state file, and refuses one of another job. With anySeed, a stored seed replaces the job's.
// Call Close even after an error.
func (c *Checkpointer) Open(path string, job statefile.Job, anySeed bool) (err error) {
	const room = 2 * maxWidth // for all the marks that can be under way
	c.sent, c.stored = make(chan *flight, room), make(chan *flight, room)
	c.News, c.credited = make(chan struct{}, 1), make(chan struct{}, 1)
	c.pacer.Out = c.Sent
	c.File, err = statefile.Lock(disk.OS{}, path)
	if err != nil {
		return err
	}
	last, notes, err := c.File.Load()
	if err != nil {
		return err
	}
	c.notes = notes
	if last != nil {
		if anySeed {
			job.Seed = last.Job.Seed
		}
		if how := last.Job.Differs(job); how == "" {
			c.Last, c.Resumed = *last, true
		} else if last.Pipeline != "" { // a run that never came to its first record does not count
			return c.foreign(how)
		}
	}
	c.Last.Job = job
	c.head, err = checkpoint.Listen()
	return err
}

// Close stops the Checkpointer, and releases the state file.
func (c *Checkpointer) Close() {
	if c.cancel != nil {
		c.cancel()
		c.wg.Wait()
	}
	if c.head != nil {
		c.head.Close()
	}
	if c.closing != nil {
		checkpoint.CloseNotes(c.closing.mark.Notes)
	}
	checkpoint.CloseNotes(c.notes)
	if c.File != nil {
		c.File.Close()
	}
}

// Start opens the stream, hands the stages their notes, and stores what they answer before any record is sent.
// idle says that the run has nothing new to send, and endless that it has no end. ok is false after a stop.
func (c *Checkpointer) Start(ctx context.Context, idle, endless bool) (ok bool, err error) {
	if c.Resumed {
		*c.Out.Numbering, c.Out.Records = c.Last.Numbering, c.Last.Records
		c.Out.Numbering.Resume()
		if c.Out.Header.Format == nil {
			c.Out.Header.Format = c.Last.Format
		}
	} else {
		// A queue counts the source from its first header on, so a restart must have the same ID.
		st, _ := c.snapshot()
		if err := c.File.Save(st, nil); err != nil {
			return false, err
		}
	}
	c.Out.Header.Heads, c.Out.Header.Replay, c.Out.Header.Notes = []string{c.head.Name}, frame.ReplayState, true
	if err := c.Out.Open(); err != nil {
		return false, err
	}
	var notes []checkpoint.Note
	notes, c.notes = chooseNotes(c.notes, idle)
	c.head.Idle = idle
	m, err := c.head.Start(ctx, c.Out.To, notes, c.Stop, c.Warn,
		"--state needs the pipeline to end in ss-sink, a queue or a file of frames")
	if err != nil || m == nil {
		return false, err
	}
	defer checkpoint.CloseNotes(m.Notes)
	if c.Last.Pipeline != "" && m.Pipeline != c.Last.Pipeline {
		return false, c.foreign(fmt.Sprintf("that was %q, and this is %q", c.Last.Pipeline, m.Pipeline))
	}
	if i := slices.IndexFunc(m.Notes, func(n checkpoint.Note) bool { return n.Given }); i >= 0 {
		return false, c.foreign(fmt.Sprintf("no stage of this one has a use for its note %q", m.Notes[i].Key))
	}
	c.Last.Pipeline, c.noNotes = m.Pipeline, len(m.Notes) == 0 && !m.Outbox
	c.final, c.streaming = m.Only, m.Final
	st, _ := c.snapshot()
	if idle {
		st.Ending = c.Last.Ending
		return true, c.File.Save(st, slices.Concat(m.Notes, c.notes))
	}
	began := time.Now()
	if err := c.File.Save(st, m.Notes); err != nil {
		return false, err
	}
	c.running, c.records, c.marked = true, c.Out.Records, c.Out.Records
	c.gap, c.credit = checkpoint.Gap(m, time.Since(began)), credit{width: min(m.Width, maxWidth), portion: 1}
	c.due = time.Now().Add(c.gap)
	ctx, c.cancel = context.WithCancel(ctx)
	c.wg.Go(func() { c.store(ctx) })
	switch {
	case !m.Outbox:
	case c.streaming && endless:
		// No checkpoint will be stored while the job runs, so the outboxes must not wait for one.
		c.saved = math.MaxUint64
		return true, c.sendMark(false)
	default:
		c.outbox = true
	}
	return true, nil
}

// snapshot returns the state as of all that has been sent. ok is false if no run could go on from this point.
func (c *Checkpointer) snapshot() (st *statefile.State, ok bool) {
	st = &statefile.State{Job: c.Last.Job, Pipeline: c.Last.Pipeline}
	st.Numbering, st.Records, st.Format = *c.Out.Numbering, c.Out.Records, c.Out.Header.Format
	if c.Positions == nil {
		return st, true
	}
	st.Snapshot, ok = c.Positions()
	return st, ok
}

// store runs in a goroutine of its own, and saves each checkpoint that returns while records flow on.
func (c *Checkpointer) store(ctx context.Context) {
	for {
		if _, err := chans.Receive(ctx, c.head.Ready()); err != nil {
			return
		}
		marks, err := c.head.Take()
		now := time.Now()
		for _, m := range marks {
			f, began := <-c.sent, time.Now()
			f.mark = m
			if f.state != nil && !f.closing && !m.Declined && err == nil {
				err = c.save(f)
			}
			f.took, f.gap, f.err = now.Sub(f.sent), checkpoint.Gap(m, time.Since(began)), err
			if !f.closing {
				checkpoint.CloseNotes(m.Notes)
			}
			c.stored <- f
		}
		if err != nil {
			c.stored <- &flight{mark: new(stream.Mark), err: err}
		}
		if c.head.Starved() {
			chans.Notify(c.credited)
		}
		chans.Notify(c.News)
		if err != nil {
			return
		}
	}
}

// save stores the checkpoint that f has brought back, and tells the outboxes.
func (c *Checkpointer) save(f *flight) error {
	if err := c.File.Save(f.state, f.mark.Notes); err != nil {
		return err
	}
	c.head.Stored(f.mark.Seq)
	f.saved = f.mark.Seq
	for _, n := range f.mark.Notes {
		if n.Key != checkpoint.OutboxKey {
			f.kept += n.Data.Len()
		}
	}
	return nil
}

// Moved records that the position in some file has changed.
func (c *Checkpointer) Moved() { c.dirty = true }

// landed takes in a mark that has returned and, if it is a checkpoint, has been stored.
func (c *Checkpointer) landed(f *flight) error {
	c.marks--
	if f.state != nil {
		c.checkpoints--
		// The gap counts from the return, unless other checkpoints are under way: slow work is worth saving often.
		c.gap = f.gap
		if c.checkpoints == 0 {
			c.due = c.pacer.Next(f.sent.Add(f.took), f.gap)
		}
	}
	c.declined = c.declined || c.streaming && f.mark.Declined
	c.saved = max(c.saved, f.saved)
	if f.saved > 0 {
		c.noteBytes = f.kept
	}
	if f.records > 0 {
		c.credit.width = min(f.mark.Width, maxWidth)
		c.credit.returned(f.records, f.behind, f.took)
	}
	chans.Notify(c.credited)
	return f.err
}

// Tick takes in the marks that have returned, and sends a checkpoint if one is due. It returns when to call it again, or
// zero if that depends on News.
func (c *Checkpointer) Tick() (time.Time, error) {
	if !c.running {
		return time.Time{}, nil
	}
	for len(c.stored) > 0 {
		if err := c.landed(<-c.stored); err != nil {
			return time.Time{}, err
		}
	}
	// A quiet input closes windows, which calls for checkpoints too. They get ever rarer, to let the disk rest.
	quiets := bits.Len(uint(c.Out.Quiets))
	c.dirty = c.dirty || c.records != c.Out.Records || quiets > c.quiets
	if c.head.Asked() {
		c.dirty = true
	}
	c.records, c.quiets = c.Out.Records, quiets
	switch {
	case c.checkpoints > 0 || !c.dirty || c.declined:
		return time.Time{}, nil
	case time.Now().Before(c.due):
		return c.due, nil
	}
	return time.Time{}, c.sendMark(true)
}

// sendMark sends a mark behind all records. It is a checkpoint if one is wanted and a run could go on from here.
func (c *Checkpointer) sendMark(wanted bool) error {
	_, err := c.send(frame.Mark{Checkpoint: wanted && !c.declined})
	return err
}

func (c *Checkpointer) send(m frame.Mark) (*flight, error) {
	if err := c.Out.Ship(); err != nil {
		return nil, err
	}
	f := &flight{records: c.recordsSinceMark(), behind: c.credit.out, closing: m.Closing}
	if m.Checkpoint {
		c.dirty, c.due = false, time.Now().Add(c.gap)
		c.records, c.bytes = c.Out.Records, c.Out.Bytes
		if st, ok := c.snapshot(); ok {
			f.state = st
			c.checkpoints++
		}
	}
	c.marks++
	if f.records > 0 {
		c.credit.out++
	}
	c.marked, f.sent = c.Out.Records, time.Now()
	m.Checkpoint, m.Loose, m.Stored = f.state != nil, c.noNotes, c.saved
	c.sent <- f
	if _, err := c.head.Send(c.Out.To, &stream.Mark{Mark: m}); err != nil {
		return nil, err
	}
	return f, c.Out.To.Flush()
}

func (c *Checkpointer) foreign(how string) error {
	return fmt.Errorf("the state file %s belongs to another pipeline: %s; name another, or, %s", c.File.Paths()[0], how, statefile.StartOver)
}
