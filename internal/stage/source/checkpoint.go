package source

import (
	"context"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"sync"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/source/statefile"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/chans"
	"shellstreaming/internal/sys/disk"
)

// checkpointer takes the checkpoints of --state, and stores each in the state file. This source is the pipeline's head.
type checkpointer struct {
	file *statefile.File
	head *stream.Head
	// last and notes are the checkpoint that the run started from. resumed says that they came from the state file.
	last    statefile.State
	notes   []stream.Note
	resumed bool
	// files is nil for a generator.
	files *tracker

	// noNotes says that no stage gives notes.
	noNotes bool
	// final lists the branches whose output no later run can take back.
	final []frame.Branch
	// streaming says that some stage, such as ss-shell --stream, declines every checkpoint from its first record to the
	// end of the run. declined says that it has declined the first.
	streaming, declined bool
	// outbox is nil unless a tail holds batches until their checkpoint is stored.
	outbox *outboxBudget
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
	thrift             stream.Thrift
	// dirty says that something has changed since the last checkpoint was sent.
	dirty   bool
	records uint64 // these two are compared with the batcher's counts, to set dirty
	quiets  int
	due     time.Time // no checkpoint is sent before this

	// For each mark that returns, the goroutine in store takes its flight from sent, and passes it to stored.
	sent   chan *flight
	stored chan *flight
	ready  chan struct{}
	cancel context.CancelFunc
	wg     sync.WaitGroup
}

// flight follows one mark from when it is sent until it has returned and is stored.
type flight struct {
	// state is nil unless the mark is a checkpoint.
	state *statefile.State
	// closing says that the run waits for this mark, and stores it itself. Only then is mark set, on its return.
	closing bool
	mark    *stream.Mark
	// records counts the records since the mark before, and behind the portions that were under way at sending.
	records, behind int
	sent            time.Time

	// The remaining fields are set on the return.
	took     time.Duration
	width    int
	gap      time.Duration
	declined bool
	// saved is the mark's number if it was stored. kept is the size of its notes, not counting outboxes.
	saved uint64
	kept  int64
	err   error
}

// newCheckpointer locks and reads the state file, and refuses one that belongs to another job.
func (s *run) newCheckpointer() (*checkpointer, error) {
	now := statefile.Job{Names: cleanNames(s.Files), Format: s.Format.Identity(), Encoding: s.Encoding}
	if g := s.Generator; g != nil {
		now.Generator, now.Seed = g.Spec, g.Seed
	}
	file, err := statefile.Lock(disk.OS{}, s.State)
	if err != nil {
		return nil, err
	}
	const room = 2 * maxWidth // for all the marks that can be under way
	c := &checkpointer{
		file: file, thrift: stream.Thrift{Out: s.Out}, sent: make(chan *flight, room), stored: make(chan *flight, room),
		ready: make(chan struct{}, 1), credited: make(chan struct{}, 1),
	}
	last, notes, err := file.Load()
	c.notes, c.resumed = notes, last != nil
	if c.resumed {
		if g := s.Generator; g != nil && !g.Seeded {
			g.Seed, now.Seed = last.Job.Seed, last.Job.Seed
		}
		switch how := last.Job.Differs(now); {
		case how == "":
			c.last = *last
		case last.Pipeline == "": // that run never came to its first record
			c.resumed = false
		default:
			err = c.foreign(how)
		}
	}
	c.last.Job = now
	if err == nil {
		c.head, err = stream.Listen()
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *checkpointer) close() {
	if c.cancel != nil {
		c.cancel()
		c.wg.Wait()
	}
	if c.head != nil {
		c.head.Close()
	}
	if c.closing != nil {
		stream.CloseNotes(c.closing.mark.Notes)
	}
	stream.CloseNotes(c.notes)
	c.file.Close()
}

// resume opens the stream, hands the stages their notes, and stores what they answer before any record is sent.
func (s *run) resume() error {
	c, out := s.checkpointer, s.out
	if c.resumed {
		*out.Numbering, out.Records = c.last.Numbering, c.last.Records
		out.Numbering.Resume()
		if out.Header.Format == nil {
			out.Header.Format = c.last.Format
		}
	} else {
		// A queue counts the source from its first header on, so a restart must have the same ID.
		st, _ := s.snapshot()
		if err := c.file.Save(st, nil); err != nil {
			return err
		}
	}
	out.Header.Heads, out.Header.Replay, out.Header.Notes = []string{c.head.Name}, frame.ReplayState, true
	if err := out.Open(); err != nil {
		return err
	}
	idle := s.nothingNew()
	var notes []stream.Note
	notes, c.notes = chooseNotes(c.notes, idle)
	m, err := c.head.Start(s.ctx, out.To, notes, s.Stop, s.stage.Warn,
		"--state needs the pipeline to end in ss-sink, a queue or a file of frames")
	if err != nil {
		return err
	} else if m == nil {
		return errStopped
	}
	defer stream.CloseNotes(m.Notes)
	if c.last.Pipeline != "" && m.Pipeline != c.last.Pipeline {
		return c.foreign(fmt.Sprintf("that was %q, and this is %q", c.last.Pipeline, m.Pipeline))
	}
	if i := slices.IndexFunc(m.Notes, func(n stream.Note) bool { return n.Given }); i >= 0 {
		return c.foreign(fmt.Sprintf("no stage of this one has a use for its note %q", m.Notes[i].Key))
	}
	c.last.Pipeline, c.noNotes = m.Pipeline, len(m.Notes) == 0 && !m.Outbox
	c.final, c.streaming = m.Only, m.Final
	st, _ := s.snapshot()
	if idle {
		st.Ending = c.last.Ending
		if err := c.file.Save(st, slices.Concat(m.Notes, c.notes)); err != nil {
			return err
		}
		return errEnough
	}
	began := time.Now()
	if err := c.file.Save(st, m.Notes); err != nil {
		return err
	}
	c.running, c.records, c.marked = true, out.Records, out.Records
	c.gap, c.credit = stream.CheckpointGap(m, time.Since(began)), credit{width: min(m.Width, maxWidth), portion: 1}
	c.due = time.Now().Add(c.gap)
	var ctx context.Context
	ctx, c.cancel = context.WithCancel(s.ctx)
	c.wg.Go(func() { c.store(ctx) })
	switch {
	case !m.Outbox:
	case c.streaming && out.Header.Endless && s.Max == Unlimited:
		// No checkpoint will be stored while the job runs, so the outboxes must not wait for one.
		c.saved = math.MaxUint64
		return s.sendMark(false)
	default:
		c.outbox = new(outboxBudget)
	}
	return nil
}

// snapshot returns the state as of all that has been sent. ok is false if no run could go on from this point.
func (s *run) snapshot() (st *statefile.State, ok bool) {
	c := s.checkpointer
	st = &statefile.State{Job: c.last.Job, Pipeline: c.last.Pipeline, Numbering: *s.out.Numbering, Records: s.out.Records, Format: s.out.Header.Format}
	if c.files == nil {
		return st, true
	}
	st.Snapshot, ok = c.files.snapshot()
	return st, ok
}

// store runs in a goroutine of its own, and saves each checkpoint that returns while records flow on.
func (c *checkpointer) store(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.head.Ready():
		}
		marks, err := c.head.Take()
		now := time.Now()
		for _, m := range marks {
			f, began := <-c.sent, time.Now()
			if f.state != nil && !f.closing && !m.Declined && err == nil {
				err = c.save(f, m)
			}
			f.took, f.width, f.gap, f.err = now.Sub(f.sent), m.Width, stream.CheckpointGap(m, time.Since(began)), err
			f.declined = m.Declined
			if f.closing {
				f.mark = m
			} else {
				stream.CloseNotes(m.Notes)
			}
			c.stored <- f
		}
		if err != nil {
			c.stored <- &flight{err: err}
		}
		if c.head.Starved() {
			chans.Notify(c.credited)
		}
		chans.Notify(c.ready)
		if err != nil {
			return
		}
	}
}

// save stores the checkpoint that f has brought back, and tells the outboxes.
func (c *checkpointer) save(f *flight, m *stream.Mark) error {
	if err := c.file.Save(f.state, m.Notes); err != nil {
		return err
	}
	c.head.Stored(m.Seq)
	f.saved = m.Seq
	for _, n := range m.Notes {
		if n.Key != stream.OutboxKey {
			f.kept += n.Data.Len()
		}
	}
	return nil
}

// news returns a channel that gets a value when run.checkpoint has something to do. A nil checkpointer has none.
func (c *checkpointer) news() <-chan struct{} {
	if c == nil {
		return nil
	}
	return c.ready
}

// moved records that the position in some file has changed. It does nothing for a nil checkpointer.
func (c *checkpointer) moved() {
	if c != nil {
		c.dirty = true
	}
}

// landed takes in a mark that has returned and, if it is a checkpoint, has been stored.
func (c *checkpointer) landed(f *flight) error {
	c.marks--
	if f.state != nil {
		c.checkpoints--
		// The gap counts from the return, unless other checkpoints are under way: slow work is worth saving often.
		c.gap = f.gap
		if c.checkpoints == 0 {
			c.due = c.thrift.Next(f.sent.Add(f.took), f.gap)
		}
	}
	c.declined = c.declined || c.streaming && f.declined
	c.saved = max(c.saved, f.saved)
	if f.saved > 0 && c.outbox != nil {
		c.outbox.notes = f.kept
	}
	if f.records > 0 {
		c.credit.width = min(f.width, maxWidth)
		c.credit.returned(f.records, f.behind, f.took)
	}
	chans.Notify(c.credited)
	return f.err
}

// checkpoint takes in the marks that have returned, and sends a checkpoint if one is due. It returns when to call it
// again, or zero if that depends on news.
func (s *run) checkpoint() (time.Time, error) {
	c := s.checkpointer
	if c == nil || !c.running {
		return time.Time{}, nil
	}
	for len(c.stored) > 0 {
		if err := c.landed(<-c.stored); err != nil {
			return time.Time{}, err
		}
	}
	// A quiet input closes windows, which calls for checkpoints too. They get ever rarer, to let the disk rest.
	quiets := bits.Len(uint(s.out.Quiets))
	c.dirty = c.dirty || c.records != s.out.Records || quiets > c.quiets
	if c.head.Asked() {
		c.dirty = true
	}
	c.records, c.quiets = s.out.Records, quiets
	switch {
	case c.checkpoints > 0 || !c.dirty || c.declined:
		return time.Time{}, nil
	case time.Now().Before(c.due):
		return c.due, nil
	}
	return time.Time{}, s.sendMark(true)
}

// sendMark sends a mark behind all records. It is a checkpoint if one is asked for and a run could go on from here.
func (s *run) sendMark(checkpoint bool) error {
	_, err := s.send(frame.Mark{Checkpoint: checkpoint && !s.checkpointer.declined})
	return err
}

func (s *run) send(m frame.Mark) (*flight, error) {
	c := s.checkpointer
	if err := s.out.Ship(); err != nil {
		return nil, err
	}
	f := &flight{records: s.unmarked(), behind: c.credit.out, closing: m.Closing}
	if m.Checkpoint {
		c.dirty, c.records, c.due = false, s.out.Records, time.Now().Add(c.gap)
		if c.outbox != nil {
			c.outbox.from = s.out.Bytes
		}
		if st, ok := s.snapshot(); ok {
			f.state = st
			c.checkpoints++
		}
	}
	c.marks++
	if f.records > 0 {
		c.credit.out++
	}
	c.marked, f.sent = s.out.Records, time.Now()
	m.Checkpoint, m.Loose, m.Stored = f.state != nil, c.noNotes, c.saved
	c.sent <- f
	if _, err := c.head.Send(s.out.To, &stream.Mark{Mark: m}); err != nil {
		return nil, err
	}
	return f, s.out.To.Flush()
}

// outboxBudget keeps a flood from piling up in outboxes, which hold all that comes between two checkpoints.
type outboxBudget struct {
	// from is how many bytes the source had sent at the last checkpoint. notes is the size of the other notes in it.
	from, notes int64
}

// spent reports whether the outboxes hold enough. The limit keeps the other notes a small part of a checkpoint.
func (b *outboxBudget) spent(sent int64) bool { return sent-b.from >= max(6<<20, 4*b.notes) }

// emptyOutboxes sends a checkpoint early if the outboxes hold enough. It first waits for the one before to be stored.
func (s *run) emptyOutboxes() error {
	c := s.checkpointer
	for c != nil && c.running && c.outbox != nil && !c.declined && c.outbox.spent(s.out.Bytes) && s.out.Held() == 0 {
		if c.checkpoints == 0 {
			return s.sendMark(true)
		}
		if _, err := s.wait(time.Now().Add(time.Hour), c.credited); err != nil {
			return err
		}
	}
	return nil
}

func (c *checkpointer) foreign(how string) error {
	return fmt.Errorf("the state file %s belongs to another pipeline: %s; name another, or, %s", c.file.Paths()[0], how, statefile.StartOver)
}
