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

// keeper takes checkpoints, and keeps the last in the state file. A nil keeper does nothing.
type keeper struct {
	file *statefile.File
	head *stream.Head
	// last is the state that the run started from, and notes go with it. resumed says that a file held them.
	last    statefile.State
	notes   []stream.Note
	resumed bool
	// files is nil for a generator.
	files *tracker

	// loose says that no stage gives notes.
	loose bool
	// final lists the branches whose output no later run can take back.
	final []frame.Branch
	// streams says that a stage declines every checkpoint from its first record to the end of the run.
	// declined says that it has begun to.
	streams, declined bool
	// outbox is nil unless a tail holds batches until their checkpoint is stored.
	outbox *outboxBudget
	// saved is the number of the last checkpoint that is stored.
	saved uint64
	// closing is the last checkpoint, once it is stored.
	closing *flight
	// held says that a stage has declined it.
	held bool

	// running is set from the start mark to the last checkpoint.
	running bool
	// marks are under way, and checkpoints of them. marked is the number of records before the last.
	marks, checkpoints int
	marked             uint64
	credit             credit
	credited           chan struct{}
	gap                time.Duration
	thrift             stream.Thrift
	// dirty says that something has happened since the last was sent.
	dirty   bool
	records uint64
	quiets  int
	due     time.Time

	// The goroutine in store takes a flight from sent for each mark that returns, and passes it to stored.
	sent   chan *flight
	stored chan *flight
	ready  chan struct{}
	cancel context.CancelFunc
	wg     sync.WaitGroup
}

// flight is one mark, and what became of it.
type flight struct {
	// state is nil unless it is a checkpoint.
	state *statefile.State
	// closing says that the run waits for this mark, and stores it itself. mark is then set on its return.
	closing bool
	mark    *stream.Mark
	// records were sent since the mark before it, and behind portions were still out.
	records, behind int
	sent            time.Time

	took     time.Duration
	width    int
	gap      time.Duration
	declined bool
	// saved is its number if it was stored, and kept the bytes of the notes that the next one will repeat.
	saved uint64
	kept  int64
	err   error
}

// openKeeper locks and reads the state file, and refuses that of another job.
func (s *run) openKeeper() (*keeper, error) {
	now := statefile.Job{Names: cleanNames(s.Files), Format: s.Format.Identity(), Encoding: s.Encoding}
	if g := s.Generator; g != nil {
		now.Generator, now.Seed = g.Spec, g.Seed
	}
	file, err := statefile.Lock(disk.OS{}, s.State)
	if err != nil {
		return nil, err
	}
	const room = 2 * maxWidth // for all the marks that can be under way
	k := &keeper{
		file: file, thrift: stream.Thrift{Out: &s.stage.Out}, sent: make(chan *flight, room), stored: make(chan *flight, room),
		ready: make(chan struct{}, 1), credited: make(chan struct{}, 1),
	}
	last, notes, err := file.Load()
	k.notes, k.resumed = notes, last != nil
	if k.resumed {
		if g := s.Generator; g != nil && !g.Seeded {
			g.Seed, now.Seed = last.Job.Seed, last.Job.Seed
		}
		switch how := last.Job.Differs(now); {
		case how == "":
			k.last = *last
		case last.Shape == "": // that run never came to its first record
			k.resumed = false
		default:
			err = k.foreign(how)
		}
	}
	k.last.Job = now
	if err == nil {
		k.head, err = stream.Listen()
	}
	if err != nil {
		k.close()
		return nil, err
	}
	return k, nil
}

func (k *keeper) close() {
	if k.cancel != nil {
		k.cancel()
		k.wg.Wait()
	}
	if k.head != nil {
		k.head.Close()
	}
	if k.closing != nil {
		stream.CloseNotes(k.closing.mark.Notes)
	}
	stream.CloseNotes(k.notes)
	k.file.Close()
}

// resume opens the stream, hands the stages their notes, and stores what they answer before any record is sent.
func (s *run) resume() error {
	k, out := s.keeper, s.out
	if k.resumed {
		*out.Numbering, out.Records = k.last.Numbering, k.last.Records
		out.Numbering.Resume()
		if out.Header.Format == nil {
			out.Header.Format = k.last.Format
		}
	} else {
		// A queue counts the source from its first header on, so a restart must have the same ID.
		st, _ := s.snapshot()
		if err := k.file.Save(st, nil); err != nil {
			return err
		}
	}
	out.Header.Heads, out.Header.Replay, out.Header.Notes = []string{k.head.Name}, frame.ReplayState, true
	if err := out.Open(); err != nil {
		return err
	}
	idle := s.nothingNew()
	var notes []stream.Note
	notes, k.notes = chooseNotes(k.notes, idle)
	m, err := k.head.Start(s.ctx, out.To, notes, s.stage.Stop, s.stage.Warn,
		"--state needs the pipeline to end in ss-sink, a queue or a file of frames")
	if err != nil {
		return err
	} else if m == nil {
		return errStopped
	}
	defer stream.CloseNotes(m.Notes)
	if k.last.Shape != "" && m.Pipeline != k.last.Shape {
		return k.foreign(fmt.Sprintf("that was %q, and this is %q", k.last.Shape, m.Pipeline))
	}
	if i := slices.IndexFunc(m.Notes, func(n stream.Note) bool { return n.Given }); i >= 0 {
		return k.foreign(fmt.Sprintf("no stage of this one has a use for its note %q", m.Notes[i].Key))
	}
	k.last.Shape, k.loose = m.Pipeline, len(m.Notes) == 0 && !m.Outbox
	k.final, k.streams = m.Only, m.Final
	st, _ := s.snapshot()
	if idle {
		st.Ending = k.last.Ending
		if err := k.file.Save(st, slices.Concat(m.Notes, k.notes)); err != nil {
			return err
		}
		return errEnough
	}
	began := time.Now()
	if err := k.file.Save(st, m.Notes); err != nil {
		return err
	}
	k.running, k.records, k.marked = true, out.Records, out.Records
	k.gap, k.credit = stream.CheckpointGap(m, time.Since(began)), credit{width: min(m.Width, maxWidth), portion: 1}
	k.due = time.Now().Add(k.gap)
	var ctx context.Context
	ctx, k.cancel = context.WithCancel(s.ctx)
	k.wg.Go(func() { k.store(ctx) })
	switch {
	case !m.Outbox:
	case k.streams && out.Header.Endless && s.Max == Unlimited:
		// No checkpoint will be stored while the job runs, so the outboxes must not wait for one.
		k.saved = math.MaxUint64
		return s.sendMark(false)
	default:
		k.outbox = new(outboxBudget)
	}
	return nil
}

// snapshot returns the state behind all that has been shipped, unless no run could go on from there.
func (s *run) snapshot() (st *statefile.State, ok bool) {
	k := s.keeper
	st = &statefile.State{Job: k.last.Job, Shape: k.last.Shape, Numbering: *s.out.Numbering, Records: s.out.Records, Format: s.out.Header.Format}
	if k.files == nil {
		return st, true
	}
	st.Snapshot, ok = k.files.snapshot()
	return st, ok
}

// store writes each checkpoint that returns, while records flow on.
func (k *keeper) store(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-k.head.Ready():
		}
		marks, err := k.head.Take()
		now := time.Now()
		for _, m := range marks {
			f, began := <-k.sent, time.Now()
			if f.state != nil && !f.closing && !m.Declined && err == nil {
				err = k.save(f, m)
			}
			f.took, f.width, f.gap, f.err = now.Sub(f.sent), m.Width, stream.CheckpointGap(m, time.Since(began)), err
			f.declined = m.Declined
			if f.closing {
				f.mark = m
			} else {
				stream.CloseNotes(m.Notes)
			}
			k.stored <- f
		}
		if err != nil {
			k.stored <- &flight{err: err}
		}
		if k.head.Starved() {
			chans.Notify(k.credited)
		}
		chans.Notify(k.ready)
		if err != nil {
			return
		}
	}
}

// save stores the checkpoint that f has brought back, and tells the outboxes.
func (k *keeper) save(f *flight, m *stream.Mark) error {
	if err := k.file.Save(f.state, m.Notes); err != nil {
		return err
	}
	k.head.Stored(m.Seq)
	f.saved = m.Seq
	for _, n := range m.Notes {
		if n.Key != stream.OutboxKey {
			f.kept += n.Data.Len()
		}
	}
	return nil
}

// news gets a value when checkpoint has something to do.
func (k *keeper) news() <-chan struct{} {
	if k == nil {
		return nil
	}
	return k.ready
}

// moved notes that a position has changed.
func (k *keeper) moved() {
	if k != nil {
		k.dirty = true
	}
}

func (k *keeper) landed(f *flight) error {
	k.marks--
	if f.state != nil {
		k.checkpoints--
		// The gap counts from its return, unless others are under way: slow work is worth saving often.
		k.gap = f.gap
		if k.checkpoints == 0 {
			k.due = k.thrift.Next(f.sent.Add(f.took), f.gap)
		}
	}
	k.declined = k.declined || k.streams && f.declined
	k.saved = max(k.saved, f.saved)
	if f.saved > 0 && k.outbox != nil {
		k.outbox.notes = f.kept
	}
	if f.records > 0 {
		k.credit.width = min(f.width, maxWidth)
		k.credit.returned(f.records, f.behind, f.took)
	}
	chans.Notify(k.credited)
	return f.err
}

// checkpoint sends one if it is due. It returns when to call it again, or zero if that depends on news.
func (s *run) checkpoint() (time.Time, error) {
	k := s.keeper
	if k == nil || !k.running {
		return time.Time{}, nil
	}
	for len(k.stored) > 0 {
		if err := k.landed(<-k.stored); err != nil {
			return time.Time{}, err
		}
	}
	// Quiet closes windows, so it calls for checkpoints too; ever fewer, to let a disk rest.
	quiets := bits.Len(uint(s.out.Quiets))
	k.dirty = k.dirty || k.records != s.out.Records || quiets > k.quiets
	if k.head.Asked() {
		k.dirty = true
	}
	k.records, k.quiets = s.out.Records, quiets
	switch {
	case k.checkpoints > 0 || !k.dirty || k.declined:
		return time.Time{}, nil
	case time.Now().Before(k.due):
		return k.due, nil
	}
	return time.Time{}, s.sendMark(true)
}

// sendMark sends a mark behind all records: a checkpoint, if one is asked for and a run could go on from here.
func (s *run) sendMark(checkpoint bool) error {
	_, err := s.send(frame.Mark{Checkpoint: checkpoint && !s.keeper.declined})
	return err
}

func (s *run) send(m frame.Mark) (*flight, error) {
	k := s.keeper
	if err := s.out.Ship(); err != nil {
		return nil, err
	}
	f := &flight{records: s.unmarked(), behind: k.credit.out, closing: m.Closing}
	if m.Checkpoint {
		k.dirty, k.records, k.due = false, s.out.Records, time.Now().Add(k.gap)
		if k.outbox != nil {
			k.outbox.from = s.out.Bytes
		}
		if st, ok := s.snapshot(); ok {
			f.state = st
			k.checkpoints++
		}
	}
	k.marks++
	if f.records > 0 {
		k.credit.out++
	}
	k.marked, f.sent = s.out.Records, time.Now()
	m.Checkpoint, m.Loose, m.Stored = f.state != nil, k.loose, k.saved
	k.sent <- f
	if _, err := k.head.Send(s.out.To, &stream.Mark{Mark: m}); err != nil {
		return nil, err
	}
	return f, s.out.To.Flush()
}

// outboxBudget keeps a flood from piling up in outboxes, which hold all that comes between two checkpoints.
type outboxBudget struct {
	// from is how many bytes the source had sent at the last checkpoint, and notes the size of that one's other notes.
	from, notes int64
}

// spent allows so much that the other notes stay a small part of a checkpoint.
func (b *outboxBudget) spent(sent int64) bool { return sent-b.from >= max(6<<20, 4*b.notes) }

// emptyOutboxes sends a checkpoint ahead of its time if the outboxes have enough, once the one before is stored.
func (s *run) emptyOutboxes() error {
	k := s.keeper
	for k != nil && k.running && k.outbox != nil && !k.declined && k.outbox.spent(s.out.Bytes) && s.out.Held() == 0 {
		if k.checkpoints == 0 {
			return s.sendMark(true)
		}
		if _, err := s.wait(time.Now().Add(time.Hour), k.credited); err != nil {
			return err
		}
	}
	return nil
}

func (k *keeper) foreign(how string) error {
	return fmt.Errorf("the state file %s belongs to another pipeline: %s; name another, or, %s", k.file.Paths()[0], how, statefile.StartOver)
}
