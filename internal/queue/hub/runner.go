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

// booksVersion covers the entries in the log of books. Version 1 has no pieces of heads or of notes.
const booksVersion = 2

// The kinds of entry in the log of books. Their bodies are lines of JSON, and their meta starts with booksVersion.
const (
	kindChanges = 'c'
	kindPart    = 's' // of a snapshot
	kindWhole   = 'S' // the last part of a snapshot; its meta goes on with the number of parts, as a varint
)

var errBooks = errors.New("the books cannot be stored")

// keeper runs the home: it gives it one call at a time, a clock, and a disk.
type keeper struct {
	mu      sync.Mutex
	home    *home.Home
	planned time.Duration // the pause that tick is in
	hurry   chan struct{}

	log   *spool.Log
	dir   string
	user  stream.Log
	dirty chan struct{}
	live  []spool.ID
	// grown counts the changes since the last snapshot; at limit it is time for another.
	grown, limit, leastLimit int64
}

func newKeeper(cfg home.Config, user stream.Log) *keeper {
	return &keeper{home: home.New(cfg), user: user, hurry: make(chan struct{}, 1), dirty: make(chan struct{}, 1)}
}

func (k *keeper) do(call func(*home.Home)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	call(k.home)
	for k.log == nil && k.home.HasPending() {
		k.home.Stored(k.home.Take())
	}
	if k.home.HasPending() {
		chans.Notify(k.dirty)
	}
	if next := k.home.NextTick(); next < k.planned {
		k.planned = next
		chans.Notify(k.hurry)
	}
}

func (k *keeper) tick(ctx context.Context) {
	var pause time.Duration
	for last := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-k.hurry:
		case <-time.After(pause):
		}
		// A home that was itself frozen must not blame its readers for the silence.
		now := time.Now()
		elapsed := min(now.Sub(last), 2*pause)
		last = now
		k.do(func(h *home.Home) {
			h.Tick(elapsed)
			k.planned = h.NextTick()
			pause = k.planned
		})
	}
}

// open reads the books back: the last whole snapshot, and the changes after it.
func (k *keeper) open(dir string, opt spool.Options) (err error) {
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
		k.live = append(k.live, e.ID)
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
		if err := k.home.Replay(body); err != nil {
			return fmt.Errorf("the books in %s make no sense: %w", dir, err)
		}
		k.grown += int64(len(body))
	}
	if err := k.home.Resume(); err != nil {
		return fmt.Errorf("the books in %s make no sense: %w", dir, err)
	}
	k.log, k.dir, k.limit, k.leastLimit = log, dir, opt.SegmentBytes, opt.SegmentBytes
	return nil
}

// journal stores the home's changes. All that gather during one sync share the next.
func (k *keeper) journal(ctx context.Context) error {
	for {
		if _, err := chans.Receive(ctx, k.dirty); err != nil {
			return nil
		}
		var snapshot [][]byte
		k.mu.Lock()
		pending := k.home.Take()
		k.grown += int64(len(pending.Changes))
		if k.grown > k.limit {
			snapshot = k.home.Snapshot()
		}
		k.mu.Unlock()
		err := k.append(ctx, pending.Changes)
		if err == nil {
			k.do(func(h *home.Home) { h.Stored(pending) })
			err = k.replace(snapshot)
		}
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("%w: %w", errBooks, err)
		} else if err != nil {
			return nil
		}
	}
}

func (k *keeper) append(ctx context.Context, changes []byte) error {
	if len(changes) == 0 {
		return nil
	}
	for said := false; ; said = true {
		id, err := k.log.Append(spool.Entry{Kind: kindChanges, Meta: []byte{booksVersion}, Body: changes, Urgent: true})
		if err == nil {
			k.live = append(k.live, id)
			return k.log.Wait(ctx, id)
		}
		if !errors.Is(err, spool.ErrFull) {
			return err
		}
		if !said {
			k.user.Warn(fmt.Sprintf("all queues wait until there is room on the disk for %s", k.dir))
		}
		if err := k.log.WaitRoom(ctx); err != nil {
			return err
		}
	}
}

// replace puts a snapshot in the place of all entries, if there is room for it.
func (k *keeper) replace(snapshot [][]byte) error {
	if snapshot == nil {
		return nil
	}
	var ids []spool.ID
	var size int64
	k.grown = 0
	for i, part := range snapshot {
		e := spool.Entry{Kind: kindPart, Meta: []byte{booksVersion}, Body: part}
		if i == len(snapshot)-1 {
			e.Kind, e.Meta = kindWhole, binary.AppendUvarint(e.Meta, uint64(len(snapshot)))
		}
		id, err := k.log.Append(e)
		if errors.Is(err, spool.ErrFull) {
			k.log.Release(ids...)
			return nil
		} else if err != nil {
			return err
		}
		ids, size = append(ids, id), size+int64(len(part))
	}
	k.log.Release(k.live...)
	k.live, k.limit = ids, max(k.leastLimit, 2*size)
	return nil
}
