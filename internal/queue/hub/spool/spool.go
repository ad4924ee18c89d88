// Package spool is a log on disk of entries that stay until they are released.
//
// After a crash, the log holds the effect of all Appends and Releases up to some point, in the order of the calls. That
// point is no earlier than the last call confirmed by Wait or Sync. So a caller can append a snapshot, and at once
// release what it replaces. Package disk says what is assumed of the disk, and format.go has the layout.
package spool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"

	"shellstreaming/internal/sys/chans"
	"shellstreaming/internal/sys/disk"
)

// An ID names an entry, also across restarts. IDs count up from 1.
type ID uint64

// An Entry is what Append stores. Kind, Key and Meta mean nothing to the log; Open returns them.
type Entry struct {
	Kind byte
	Key  string
	Meta []byte
	Body []byte
	// Urgent lets the entry pass Options.MaxBytes, and use a small reserve on a
	// full disk. It is for what must be written before anything can be released.
	Urgent bool
}

// Stored is a live entry, as Open finds it.
type Stored struct {
	ID   ID
	Kind byte
	Key  string
	Meta []byte
	Size int // of the body
}

// Options may be left zero.
type Options struct {
	FS           disk.FS // default: the real one
	MaxBytes     int64   // for the whole folder; default: no limit
	SegmentBytes int64   // default: a sixteenth of MaxBytes, from 4 KiB to 64 MiB
}

var (
	// ErrFull marks a write that was refused, by MaxBytes or by the disk, and has
	// changed nothing. Try again after WaitRoom.
	ErrFull = errors.New("no room")
	// ErrReleased is what Read returns for an ID that is not live.
	ErrReleased = errors.New("no such entry")
	// ErrClosed is what a closed log returns.
	ErrClosed = errors.New("the log is closed")
)

// DamageError reports bytes that were once durable, and are now wrong or missing.
type DamageError struct {
	Path   string
	Offset int64
	What   string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged at byte %d: %s; restore the folder from a copy, or move it away and run its jobs again", e.Path, e.Offset, e.What)
}

// A Log may be used from many goroutines. After an I/O error other than a full
// disk, all writes fail: it is sound on disk, but must be opened again.
type Log struct {
	dir  string
	opt  Options
	lock io.Closer

	wakeSyncer, wakeCleaner chan struct{}
	closing                 chan struct{}
	closeOnce               sync.Once
	workers                 sync.WaitGroup

	// Locks are taken in this order: writeMu, syncMu, a segment's inUse, mu.
	writeMu  sync.Mutex
	scratch  []byte
	reserved bool // the reserve file is whole

	syncMu sync.Mutex // an fsync's error goes to one caller only, so one runs at a time

	mu        sync.Mutex
	segments  []*segment // the last is written to; it changes under writeMu too
	index     map[ID]location
	released  []ID // not yet written
	lastID    ID   // changes under writeMu too
	durable   ID
	written   uint64 // counts records, receipts aside
	flushed   uint64 // how many of those are durable
	stats     Stats
	needsRoom bool // an Append was refused since the cleaner last looked
	err       error
	synced    chan struct{} // closed and replaced when flushed or err changes
	freed     chan struct{} // closed and replaced when a segment goes
}

type segment struct {
	number uint64
	path   string
	marker uint32

	inUse sync.RWMutex // held to write only while file is closed
	file  disk.File    // nil after that

	// Guarded by Log.mu.
	start, size, synced int64 // start is the end of the census
	live                int64 // bytes of live records
	ids                 []ID  // of all its entries, live or not
}

// location says where an entry's record is.
type location struct {
	seg                *segment
	offset             int64
	headSize, bodySize int32
	bodySum            uint64
}

func (p location) size() int64 { return int64(p.headSize) + int64(p.bodySize) }

// Stats are a log's counters.
type Stats struct {
	LiveBytes int64
	DiskBytes int64
	TornBytes int64 // cut from the tail by Open; none of them had been confirmed
	Syncs     int64
}

// Stats returns the counters.
func (l *Log) Stats() Stats {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stats
}

// Append writes e, and keeps none of its slices. The entry can be read at once,
// and is durable after Wait. Append waits for no fsync, except at a segment's end.
func (l *Log) Append(e Entry) (ID, error) {
	if len(e.Key) > maxKey || len(e.Meta) > maxMeta || len(e.Body) > maxBody {
		return 0, fmt.Errorf("an entry is too large for the log: key %d, meta %d and body %d bytes; the limits are %d, %d and %d",
			len(e.Key), len(e.Meta), len(e.Body), maxKey, maxMeta, maxBody)
	}
	h := recordHead{typ: typeEntry, kind: e.Kind, key: e.Key, meta: e.Meta}.withBody(e.Body)
	l.writeMu.Lock()
	defer l.writeMu.Unlock()
	err := l.writeReleases()
	if err == nil && !e.Urgent {
		err = l.admit(int64(h.size() + h.bodySize))
	}
	var at location
	h.id = l.lastID + 1
	if err == nil {
		at, err = l.write(h, e.Body, e.Urgent)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.needsRoom = true
		chans.Notify(l.wakeCleaner)
		return 0, err
	}
	l.lastID = h.id
	l.put(h.id, at)
	return h.id, nil
}

// put and drop keep the index and the counts of live bytes, under mu.
func (l *Log) put(id ID, at location) {
	l.drop(id)
	l.index[id] = at
	at.seg.ids = append(at.seg.ids, id)
	at.seg.live += at.size()
	l.stats.LiveBytes += at.size()
}

func (l *Log) drop(id ID) bool {
	at, ok := l.index[id]
	if ok {
		delete(l.index, id)
		at.seg.live -= at.size()
		l.stats.LiveBytes -= at.size()
		if at.seg.live == 0 {
			chans.Notify(l.wakeCleaner)
		}
	}
	return ok
}

// Release gives up entries. It does no I/O. IDs that are not live are ignored.
func (l *Log) Release(ids ...ID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range ids {
		if l.drop(id) {
			l.released = append(l.released, id)
		}
	}
	chans.Notify(l.wakeSyncer)
}

// Wait returns once the entry id, and all before it, are durable. Waiters share fsyncs.
func (l *Log) Wait(ctx context.Context, id ID) error {
	for {
		l.mu.Lock()
		durable, changed, err := l.durable, l.synced, l.err
		l.mu.Unlock()
		if durable >= id {
			return nil
		}
		if err != nil {
			return err
		}
		if _, err := chans.Receive(ctx, changed); err != nil {
			return err
		}
	}
}

// Read appends the body of an entry to buf. A body that fails its checksum is a *DamageError.
func (l *Log) Read(id ID, buf []byte) ([]byte, error) {
	for {
		l.mu.Lock()
		at, ok := l.index[id]
		l.mu.Unlock()
		if chans.Closed(l.closing) {
			return buf, ErrClosed
		}
		if !ok {
			return buf, ErrReleased
		}
		all := slices.Grow(buf, int(at.bodySize))[:len(buf)+int(at.bodySize)]
		body := all[len(buf):]
		switch err := at.seg.read(body, at.offset+int64(at.headSize)); {
		case errors.Is(err, errGone): // moved meanwhile
		case err != nil:
			return buf, err
		case xxhash.Sum64(body) != at.bodySum:
			return buf, &DamageError{at.seg.path, at.offset, "an entry fails its checksum"}
		default:
			return all, nil
		}
	}
}

var errGone = errors.New("the segment is gone")

func (s *segment) use(do func(disk.File) error) error {
	s.inUse.RLock()
	defer s.inUse.RUnlock()
	if s.file == nil {
		return errGone
	}
	return do(s.file)
}

func (s *segment) read(p []byte, offset int64) error {
	return s.use(func(f disk.File) error {
		n, err := f.ReadAt(p, offset)
		switch {
		case n == len(p):
			return nil
		case errors.Is(err, io.EOF):
			return &DamageError{s.path, offset + int64(n), "it ends too soon"}
		}
		return err
	})
}

func (s *segment) close() {
	s.inUse.Lock()
	defer s.inUse.Unlock()
	if s.file != nil {
		_ = s.file.Close() // Sync has reported what there was to report
		s.file = nil
	}
}

// Close syncs the log, and unlocks its folder.
func (l *Log) Close() (err error) {
	l.closeOnce.Do(func() {
		close(l.closing)
		l.workers.Wait()
		err = l.Sync()
		l.writeMu.Lock()
		defer l.writeMu.Unlock()
		_ = l.fail(ErrClosed)
		for _, s := range l.segments {
			s.close()
		}
		err = errors.Join(err, l.lock.Close())
	})
	return err
}

// fail makes all further writes fail with err, unless they already fail with another error. It returns that error.
func (l *Log) fail(err error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil {
		l.err = err
		broadcast(&l.synced)
	}
	return l.err
}

func broadcast(c *chan struct{}) {
	close(*c)
	*c = make(chan struct{})
}
