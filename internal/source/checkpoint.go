package source

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"shellstreaming/internal/disk"
	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
)

// keeper takes checkpoints, and keeps the last in the state file. A nil keeper does nothing.
type keeper struct {
	file *stateFile
	head *stream.Head
	// last is the state that the run started from, and notes go with it. resumed says that a file held them.
	last    state
	notes   []stream.Note
	resumed bool
	// files is nil for a generator.
	files *tracker

	// loose says that no stage gives notes.
	loose bool
	// running is set from the start mark to the last checkpoint.
	running bool
	// marks are under way, and checkpoints of them. marked is the number of records before the last.
	marks, checkpoints int
	marked             uint64
	credit             credit
	credited           chan struct{}
	gap                time.Duration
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
	state *state
	// records were sent since the mark before it, and behind portions were still out.
	records, behind int
	sent            time.Time

	took  time.Duration
	width int
	gap   time.Duration
	err   error
}

func cleanNames(names []string) (clean []string) {
	for _, name := range names {
		// Behind a symbolic link, .. does not undo the step before it.
		if !strings.Contains(name, "..") {
			name = filepath.Clean(name)
		}
		clean = append(clean, name)
	}
	return clean
}

// openKeeper locks and reads the state file, and refuses that of another job.
func (s *run) openKeeper() (*keeper, error) {
	now := job{Names: cleanNames(s.Files), Format: s.Format.JSON(), Encoding: s.Encoding}
	if g := s.Generator; g != nil {
		now.Generator, now.Seed = g.spec, g.Seed
	}
	file, err := lockState(disk.OS{}, s.State)
	if err != nil {
		return nil, err
	}
	const room = 2 * maxWidth // for all the marks that can be under way
	k := &keeper{
		file: file, sent: make(chan *flight, room), stored: make(chan *flight, room),
		ready: make(chan struct{}, 1), credited: make(chan struct{}, 1),
	}
	last, notes, err := file.load()
	if k.notes, k.resumed = notes, last != nil; k.resumed {
		if g := s.Generator; g != nil && !g.Seeded {
			g.Seed, now.Seed = last.Job.Seed, last.Job.Seed
		}
		switch how := last.Job.differs(now); {
		case how == "":
			k.last = *last
		case last.Shape == "": // that run never came to its first record
			k.resumed = false
		default:
			err = k.foreign(how)
		}
	}
	if k.last.Job = now; err == nil {
		k.head, err = stream.Listen()
	}
	if err != nil {
		k.close()
		return nil, err
	}
	return k, nil
}

// differs says how the job that was differs from now, if in any way that matters.
// Names may be added, and those of deleted files dropped, as the shell's globs do.
func (was job) differs(now job) string {
	named := make(map[string]bool, len(now.Names))
	for _, name := range now.Names {
		named[name] = true
	}
	dropped := slices.IndexFunc(was.Names, func(name string) bool {
		if named[name] {
			return false
		}
		_, err := os.Stat(name)
		return err == nil
	})
	switch {
	case was.Generator != "" && was.Generator != now.Generator:
		return "it read --gen " + was.Generator
	case was.Generator == "" && !slices.ContainsFunc(was.Names, func(name string) bool { return named[name] }):
		return fmt.Sprintf("it read %.200s", strings.Join(was.Names, " "))
	case dropped >= 0:
		return "it also read " + was.Names[dropped]
	case was.Seed != now.Seed:
		return "it had another --seed"
	case !bytes.Equal(was.Format, now.Format):
		return fmt.Sprintf("its format was %s, not %s", was.Format, now.Format)
	case !strings.EqualFold(was.Encoding, now.Encoding):
		return "its --encoding was " + cmp.Or(was.Encoding, "not given")
	}
	return ""
}

func (k *keeper) foreign(how string) error {
	return fmt.Errorf("the state file %s belongs to another pipeline: %s; name another, or, %s", k.file.path, how, startOver)
}

func (k *keeper) close() {
	if k.cancel != nil {
		k.cancel()
		k.wg.Wait()
	}
	if k.head != nil {
		k.head.Close()
	}
	stream.CloseNotes(k.notes)
	_ = k.file.lock.Close()
}

// resume opens the stream, hands the stages their notes, and stores what they answer before any record is sent.
func (s *run) resume() error {
	k, out := s.keeper, s.out
	if k.resumed {
		*out.numbering, out.records = k.last.Numbering, k.last.Records
		out.numbering.Resume()
		if out.header.Format == nil {
			out.header.Format = k.last.Format
		}
	} else {
		// A queue counts the source from its first header on, so a restart must have the same ID.
		st, _ := s.snapshot()
		if err := k.file.save(st, nil); err != nil {
			return err
		}
	}
	out.header.Heads, out.header.Replay, out.header.Notes = []string{k.head.Name}, frame.ReplayState, true
	if err := out.open(); err != nil {
		return err
	}
	notes := k.notes
	k.notes = nil
	m, err := k.head.Start(s.ctx, s.stage, out.to, notes, "--state needs the pipeline to end in ss-sink, a queue or a file of frames")
	if err != nil {
		return err
	} else if m == nil {
		return errStopped
	}
	defer stream.CloseNotes(m.Notes)
	if k.last.Shape != "" && m.Shape != k.last.Shape {
		return k.foreign(fmt.Sprintf("that was %q, and this is %q", k.last.Shape, m.Shape))
	}
	if i := slices.IndexFunc(m.Notes, func(n stream.Note) bool { return n.Given }); i >= 0 {
		return k.foreign(fmt.Sprintf("no stage of this one has a use for its note %q", m.Notes[i].Key))
	}
	k.last.Shape, k.loose = m.Shape, len(m.Notes) == 0
	st, _ := s.snapshot()
	began := time.Now()
	if err := k.file.save(st, m.Notes); err != nil {
		return err
	}
	k.running, k.records, k.marked = true, out.records, out.records
	k.gap, k.credit = stream.CheckpointGap(m, time.Since(began)), credit{width: min(m.Width, maxWidth), portion: 1}
	k.due = time.Now().Add(k.gap)
	var ctx context.Context
	ctx, k.cancel = context.WithCancel(s.ctx)
	k.wg.Go(func() { k.store(ctx) })
	return nil
}

// snapshot returns the state behind all that has been shipped, unless no run could go on from there.
func (s *run) snapshot() (st *state, ok bool) {
	k := s.keeper
	st = &state{Job: k.last.Job, Shape: k.last.Shape, Numbering: *s.out.numbering, Records: s.out.records, Format: s.out.header.Format}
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
			if f.state != nil && !m.Declined && err == nil {
				err = k.file.save(f.state, m.Notes)
			}
			f.took, f.width, f.gap, f.err = now.Sub(f.sent), m.Width, stream.CheckpointGap(m, time.Since(began)), err
			stream.CloseNotes(m.Notes)
			k.stored <- f
		}
		if err != nil {
			k.stored <- &flight{err: err}
		}
		if signal(k.ready); err != nil {
			return
		}
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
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
	if k.marks--; f.state != nil {
		k.checkpoints--
		// The gap counts from its return, unless others are under way: slow work is worth saving often.
		if k.gap = f.gap; k.checkpoints == 0 {
			k.due = f.sent.Add(f.took + f.gap)
		}
	}
	if f.records > 0 {
		k.credit.width = min(f.width, maxWidth)
		k.credit.returned(f.records, f.behind, f.took)
		signal(k.credited)
	}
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
	quiets := bits.Len(uint(s.out.quiets))
	k.dirty = k.dirty || k.records != s.out.records || quiets > k.quiets
	switch k.records, k.quiets = s.out.records, quiets; {
	case k.checkpoints > 0 || !k.dirty:
		return time.Time{}, nil
	case time.Now().Before(k.due):
		return k.due, nil
	}
	return time.Time{}, s.sendMark(true)
}

// sendMark sends a mark behind all records: a checkpoint, if one is asked for and a run could go on from here.
func (s *run) sendMark(checkpoint bool) error {
	k := s.keeper
	if err := s.out.ship(); err != nil {
		return err
	}
	f := &flight{records: s.unmarked(), behind: k.credit.out}
	if checkpoint {
		k.dirty, k.records, k.due = false, s.out.records, time.Now().Add(k.gap)
		if st, ok := s.snapshot(); ok {
			f.state = st
			k.checkpoints++
		}
	}
	if k.marks++; f.records > 0 {
		k.credit.out++
	}
	k.marked, f.sent = s.out.records, time.Now()
	m := &stream.Mark{Mark: frame.Mark{Checkpoint: f.state != nil, Closing: !k.running, Loose: k.loose}}
	k.sent <- f
	if _, err := k.head.Send(s.out.to, m); err != nil {
		return err
	}
	return s.out.to.Flush()
}

// lastCheckpoint takes one and waits for it. Whatever is sent afterwards, the next run sends again.
func (s *run) lastCheckpoint() error {
	k := s.keeper
	if k == nil || !k.running {
		return nil
	}
	k.running = false
	err := s.sendMark(true)
	for err == nil && k.marks > 0 {
		select {
		case f := <-k.stored:
			err = k.landed(f)
		case <-s.ctx.Done():
			err = context.Cause(s.ctx)
		}
	}
	return err
}
