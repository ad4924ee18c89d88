// Package store holds the bytes of a hub's batches, as blobs: in memory up to a
// budget and then in a temporary file, or else in a log on disk. It is where
// writers wait for room.
package store

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue/hub/spool"
	"shellstreaming/internal/queue/hub/wire"
	"shellstreaming/internal/sys/spill"
)

const (
	pieceSize = 256 << 10
	// blobCost is the memory that a blob takes beside its bytes, here and in the home's books.
	blobCost = 1 << 10
)

// ErrMissing is what Send returns for a blob that the store does not have.
var ErrMissing = errors.New("the hub does not have it")

// UnreadableError is a blob that is there, but cannot be read back.
type UnreadableError struct{ error }

func (e UnreadableError) Unwrap() error { return e.error }

var (
	buffers = sync.Pool{New: func() any { return new([pieceSize]byte) }}
	spilled = spill.NewPool(0)
)

// piece is some of a blob's bytes: in memory, in the temporary file or in the log. It stays there while it is being
// sent.
type piece struct {
	size   int
	data   []byte
	onDisk *spill.Buffer
	logged spool.ID
}

type blob struct {
	wire.Blob
	queue  string
	pieces []piece
	memory int64
	// waiting says that the blob is whole, and that no reader has had it.
	waiting bool
	// evictable is the blob's element in Store.delivered, if it is in that list.
	evictable *list.Element
	users     int
	dropped   bool
}

// Store may be used from many goroutines.
type Store struct {
	id        frame.ID
	maxMemory int64
	log       *spool.Log

	mu        sync.Mutex
	blobs     map[wire.BlobID]*blob
	last      wire.BlobID
	memory    int64
	temporary int64 // bytes in the temporary file
	// waiting counts each queue's waiting blobs. delivered lists the blobs that may be evicted, oldest first.
	waiting   map[string]int
	delivered list.List
	// deliveredMemory is the part of memory that delivered takes.
	deliveredMemory int64
	changed         chan struct{} // made by a writer that waits
}

// New returns a store that lasts as long as the process.
func New(maxMemory int64) *Store {
	return &Store{id: frame.NewID(), maxMemory: maxMemory, blobs: map[wire.BlobID]*blob{}, waiting: map[string]int{}}
}

// ID is the same for as long as the blobs last.
func (s *Store) ID() frame.ID { return s.id }

// Usage returns the bytes in memory and on disk.
func (s *Store) Usage() (memory, disk int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.log != nil {
		return s.memory, s.log.Stats().DiskBytes
	}
	return s.memory, s.temporary
}

// Inventory lists the whole blobs, by queue.
func (s *Store) Inventory() map[string][]wire.BlobID {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := map[string][]wire.BlobID{}
	for id, b := range s.blobs {
		all[b.queue] = append(all[b.queue], id)
	}
	return all
}

// Drop forgets blobs.
func (s *Store) Drop(ids ...wire.BlobID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		if b := s.blobs[id]; b != nil {
			delete(s.blobs, id)
			s.stopWaiting(b)
			s.unmarkEvictable(b)
			b.dropped = true
			s.free(b)
		}
	}
}

// Taken counts blobs as delivered.
func (s *Store) Taken(ids ...wire.BlobID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		if b := s.blobs[id]; b != nil {
			s.stopWaiting(b)
			s.markEvictable(b)
		}
	}
}

func (s *Store) stopWaiting(b *blob) {
	if b.waiting {
		b.waiting = false
		s.waiting[b.queue]--
		if s.waiting[b.queue] == 0 {
			delete(s.waiting, b.queue)
		}
		s.wake()
	}
}

func (s *Store) unmarkEvictable(b *blob) {
	if b.evictable != nil {
		s.delivered.Remove(b.evictable)
		s.deliveredMemory -= b.memory
		b.evictable = nil
	}
}

// free gives a dropped blob's room back, once nobody reads the blob any more.
func (s *Store) free(b *blob) {
	if !b.dropped || b.users > 0 {
		return
	}
	// Release the last piece first. After a crash, a blob without its last piece is known to be incomplete.
	for i := len(b.pieces) - 1; i >= 0; i-- {
		switch p := b.pieces[i]; {
		case p.logged != 0:
			s.log.Release(p.logged)
		case p.onDisk != nil:
			p.onDisk.Close()
			s.temporary -= int64(p.size)
		default:
			recycle(p.data)
		}
	}
	s.memory -= b.memory + blobCost
	b.pieces, b.memory = nil, 0
	s.wake()
}

func allocate(size int) []byte {
	if size > pieceSize/4*3 {
		return buffers.Get().(*[pieceSize]byte)[:size]
	}
	return make([]byte, size)
}

func recycle(data []byte) {
	if cap(data) == pieceSize {
		buffers.Put((*[pieceSize]byte)(data[:pieceSize]))
	}
}

func (s *Store) wake() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// Send calls begin with a blob's size, and then writes it to w. From then on the blob counts as delivered.
func (s *Store) Send(id wire.BlobID, w *wire.Conn, begin func(size int64) error) error {
	s.mu.Lock()
	b := s.blobs[id]
	if b == nil {
		s.mu.Unlock()
		return ErrMissing
	}
	b.users++
	s.stopWaiting(b)
	s.unmarkEvictable(b)
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		b.users--
		s.free(b)
		s.markEvictable(b)
	}()

	if err := begin(b.Size); err != nil {
		return err
	}
	var buf []byte
	defer func() { recycle(buf) }()
	var ready [][]byte
	for _, p := range b.pieces {
		if p.data != nil {
			ready = append(ready, p.data)
			continue
		}
		if buf == nil {
			buf = allocate(pieceSize)
		}
		data, err := s.load(p, buf)
		if err != nil {
			return UnreadableError{err}
		}
		if err := w.WritePieces(append(ready, data)...); err != nil {
			return err
		}
		ready = ready[:0]
	}
	return w.WritePieces(ready...)
}

func (s *Store) load(p piece, buf []byte) ([]byte, error) {
	if p.logged != 0 {
		return s.log.Read(p.logged, buf[:0])
	}
	_, err := p.onDisk.ReadAt(buf[:p.size], 0)
	return buf[:p.size], err
}

// markEvictable lets a blob be moved out of memory, if it has been delivered and nobody is reading it.
func (s *Store) markEvictable(b *blob) {
	if !b.dropped && !b.waiting && b.users == 0 && b.memory > 0 && b.evictable == nil {
		b.evictable = s.delivered.PushBack(b)
		s.deliveredMemory += b.memory
		s.wake()
	}
}

// evict moves the oldest delivered blob to the temporary file, so that a large window or one slow batch cannot stop all
// writers. It does nothing while delivered blobs take little memory, since they will probably be dropped soon.
func (s *Store) evict() (bool, error) {
	if s.deliveredMemory <= s.maxMemory/4 {
		return false, nil
	}
	b := s.delivered.Front().Value.(*blob)
	s.unmarkEvictable(b)
	for i := range b.pieces {
		if p := &b.pieces[i]; p.data != nil {
			held := int64(cap(p.data))
			if err := s.spill(p); err != nil {
				return false, err
			}
			b.memory, s.memory = b.memory-held, s.memory-held
		}
	}
	return true, nil
}

func (s *Store) spill(p *piece) error {
	file := spilled.New()
	if _, err := file.Write(p.data); err != nil {
		return err
	}
	recycle(p.data)
	p.data, p.onDisk = nil, file
	s.temporary += int64(p.size)
	return nil
}

// Upload is a blob that is being written, by one goroutine.
type Upload struct {
	s     *Store
	b     *blob
	waits func(why error, waited time.Duration)
}

// ErrMemoryFull is why an upload waits at the limit on memory.
var ErrMemoryFull = errors.New("it has reached its --max-memory")

// Begin starts a blob of a queue. Notes use the queue "": they never count as waiting, and wait only for a full disk.
// While the upload waits for room, it calls waits now and then, with the reason and the time so far.
func (s *Store) Begin(queue string, waits func(why error, waited time.Duration)) *Upload {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.memory += blobCost
	return &Upload{s: s, b: &blob{queue: queue}, waits: waits}
}

// Append adds size bytes of r, waiting for room. With last, the blob is whole, and Append returns it.
func (u *Upload) Append(ctx context.Context, r io.Reader, size int64, last bool) (wire.Blob, error) {
	s, b := u.s, u.b
	for size > 0 {
		p := piece{size: int(min(size, pieceSize))}
		p.data = allocate(p.size)
		size -= int64(p.size)
		if _, err := io.ReadFull(r, p.data); err != nil {
			return wire.Blob{}, err
		}
		if err := u.place(ctx, p, last && size == 0); err != nil {
			return wire.Blob{}, err
		}
	}
	if !last {
		return wire.Blob{}, nil
	}
	if len(b.pieces) == 0 {
		return wire.Blob{}, fmt.Errorf("%w: a batch of no bytes", wire.ErrGarbled)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last++
	b.ID = s.last
	if s.log != nil {
		b.ID = wire.BlobID(b.pieces[len(b.pieces)-1].logged)
	}
	s.enter(b)
	u.b = nil
	return b.Blob, nil
}

func (s *Store) enter(b *blob) {
	s.blobs[b.ID] = b
	b.waiting = b.queue != ""
	if b.waiting {
		s.waiting[b.queue]++
	}
	s.markEvictable(b)
}

// Abort gives up a blob that is not whole.
func (u *Upload) Abort() {
	if u == nil || u.b == nil {
		return
	}
	u.s.mu.Lock()
	defer u.s.mu.Unlock()
	u.b.dropped = true
	u.s.free(u.b)
	u.b = nil
}

// place finds room for p, and adds it to the blob.
func (u *Upload) place(ctx context.Context, p piece, last bool) error {
	var began time.Time
	for {
		changed, err := u.try(&p, last)
		if changed == nil {
			if err == nil {
				u.b.pieces, u.b.Size = append(u.b.pieces, p), u.b.Size+int64(p.size)
			}
			return err
		}
		if began.IsZero() {
			began = time.Now()
		} else {
			u.waits(err, time.Since(began))
		}
		// The log gives no sign when its cleaner, or another program, has made room.
		pause := time.Second
		if errors.Is(err, spool.ErrFull) {
			pause = 20 * time.Millisecond
		}
		select {
		case <-changed:
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// try stores p, or returns a channel to wait on and the reason. A queue that has no waiting blob on this hub may always
// exceed the limits. Otherwise its readers could starve, because another queue or their own open windows fill the hub.
func (u *Upload) try(p *piece, last bool) (changed <-chan struct{}, why error) {
	s := u.s
	s.mu.Lock()
	defer s.mu.Unlock()
	noBacklog := s.waiting[u.b.queue] == 0
	need := int64(cap(p.data))
	if s.log != nil {
		need = 0
	}
	for evicted := true; evicted && s.memory+need > s.maxMemory; {
		evicted, why = s.evict()
		if why != nil {
			return s.await(), why
		}
	}
	switch fits := s.memory+need <= s.maxMemory; {
	case !fits && !noBacklog:
		why = ErrMemoryFull
	case s.log != nil:
		s.mu.Unlock()
		why = u.log(p, last, noBacklog)
		s.mu.Lock()
		if why != nil && !errors.Is(why, spool.ErrFull) {
			return nil, UnwritableError{why}
		}
	case fits:
		s.memory, u.b.memory = s.memory+need, u.b.memory+need
	default:
		why = s.spill(p)
	}
	if why != nil {
		return s.await(), why
	}
	return nil, nil
}

func (s *Store) await() <-chan struct{} {
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}
