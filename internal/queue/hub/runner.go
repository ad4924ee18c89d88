package hub

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"shellstreaming/internal/queue/hub/home"
	"shellstreaming/internal/queue/hub/spool"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/chans"
)

// booksVersion is the format of the log of books. Version 1 stored a queue's meta and a reader's notes only whole.
const booksVersion = 2

// The kinds of entry in the log of books. Their bodies are lines of JSON, and their meta starts with booksVersion.
const (
	kindChanges = 'c'
	kindPart    = 's' // of a snapshot
	kindWhole   = 'S' // the last part of a snapshot; its meta goes on with the number of parts, as a varint
)

var errBooks = errors.New("the books cannot be stored")

// runner runs the home's state machine. It serialises the calls, drives the clock, and stores the changes.
type runner struct {
	mu      sync.Mutex
	home    *home.Home
	planned time.Duration // how long tick means to sleep; hurry wakes it sooner
	hurry   chan struct{}

	log      *spool.Log
	dir      string
	warnings stream.Log
	dirty    chan struct{}
	live     []spool.ID
	// grown counts the bytes of changes since the last snapshot. When it passes limit, another snapshot is due.
	grown, limit, leastLimit int64
}

func newRunner(cfg home.Config, warnings stream.Log) *runner {
	return &runner{home: home.New(cfg), warnings: warnings, hurry: make(chan struct{}, 1), dirty: make(chan struct{}, 1)}
}

// do calls the state machine under its lock, and wakes the goroutines that have work as a result.
func (r *runner) do(call func(*home.Home)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	call(r.home)
	for r.log == nil && r.home.HasPending() {
		r.home.Stored(r.home.Take())
	}
	if r.home.HasPending() {
		chans.Notify(r.dirty)
	}
	if next := r.home.NextTick(); next < r.planned {
		r.planned = next
		chans.Notify(r.hurry)
	}
}

func (r *runner) tick(ctx context.Context) {
	var pause time.Duration
	for last := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-r.hurry:
		case <-time.After(pause):
		}
		// Cap the elapsed time: if this process was frozen, its readers must not lose their leases for that.
		now := time.Now()
		elapsed := min(now.Sub(last), 2*pause)
		last = now
		r.do(func(h *home.Home) {
			h.Tick(elapsed)
			r.planned = h.NextTick()
			pause = r.planned
		})
	}
}

// open reads the books back: the last whole snapshot, and the changes after it.
func (r *runner) open(dir string, opt spool.Options) (err error) {
	log, entries, err := spool.Open(dir, opt)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = log.Close()
		}
	}()
	from, snapshotEnd := 0, 0
	for i, e := range entries {
		if len(e.Meta) == 0 || e.Meta[0] > booksVersion {
			return fmt.Errorf("%s is in a format newer than version %d, which this hub reads; upgrade shellstreaming", dir, booksVersion)
		}
		if parts, _ := binary.Uvarint(e.Meta[1:]); e.Kind == kindWhole && parts <= uint64(i+1) {
			from, snapshotEnd = i+1-int(parts), i+1
		}
		r.live = append(r.live, e.ID)
	}
	var body []byte
	for i := from; i < len(entries); i++ {
		if i >= snapshotEnd && entries[i].Kind != kindChanges {
			continue
		}
		body, err = log.Read(entries[i].ID, body[:0])
		if err != nil {
			return err
		}
		if err := r.home.Replay(body); err != nil {
			return fmt.Errorf("the books in %s make no sense: %w", dir, err)
		}
		r.grown += int64(len(body))
	}
	if err := r.home.Resume(); err != nil {
		return fmt.Errorf("the books in %s make no sense: %w", dir, err)
	}
	r.log, r.dir, r.limit, r.leastLimit = log, dir, opt.SegmentBytes, opt.SegmentBytes
	return nil
}

// journal stores the home's changes until ctx ends. The changes that gather during one fsync share the next.
func (r *runner) journal(ctx context.Context) error {
	for {
		if _, err := chans.Receive(ctx, r.dirty); err != nil {
			return nil
		}
		var snapshot [][]byte
		r.mu.Lock()
		pending := r.home.Take()
		r.grown += int64(len(pending.Changes))
		if r.grown > r.limit {
			snapshot = r.home.Snapshot()
		}
		r.mu.Unlock()
		err := r.append(ctx, pending.Changes)
		if err == nil {
			r.do(func(h *home.Home) { h.Stored(pending) })
			err = r.replace(snapshot)
		}
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("%w: %w", errBooks, err)
		} else if err != nil {
			return nil
		}
	}
}

func (r *runner) append(ctx context.Context, changes []byte) error {
	if len(changes) == 0 {
		return nil
	}
	for said := false; ; said = true {
		id, err := r.log.Append(spool.Entry{Kind: kindChanges, Meta: []byte{booksVersion}, Body: changes, Urgent: true})
		if err == nil {
			r.live = append(r.live, id)
			return r.log.Wait(ctx, id)
		}
		if !errors.Is(err, spool.ErrFull) {
			return err
		}
		if !said {
			r.warnings.Warn(fmt.Sprintf("all queues wait until there is room on the disk for %s", r.dir))
		}
		if err := r.log.WaitRoom(ctx); err != nil {
			return err
		}
	}
}

// replace appends a snapshot and releases all earlier entries. It does nothing if the snapshot does not fit.
func (r *runner) replace(snapshot [][]byte) error {
	if snapshot == nil {
		return nil
	}
	var ids []spool.ID
	var size int64
	r.grown = 0
	for i, part := range snapshot {
		e := spool.Entry{Kind: kindPart, Meta: []byte{booksVersion}, Body: part}
		if i == len(snapshot)-1 {
			e.Kind, e.Meta = kindWhole, binary.AppendUvarint(e.Meta, uint64(len(snapshot)))
		}
		id, err := r.log.Append(e)
		if errors.Is(err, spool.ErrFull) {
			r.log.Release(ids...)
			return nil
		} else if err != nil {
			return err
		}
		ids, size = append(ids, id), size+int64(len(part))
	}
	r.log.Release(r.live...)
	r.live, r.limit = ids, max(r.leastLimit, 2*size)
	return nil
}
