package spool

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"shellstreaming/internal/sys/chans"
)

// Giving space back takes a little space: to record releases, and to start a
// segment. So the log keeps a reserve file, removes it when the disk is full, and
// takes only urgent entries until it can write it again.
const (
	reserveName = "reserve"
	maxReserve  = 1 << 20

	// retryEvery is how often a waiting writer looks for space that others have freed.
	retryEvery = 250 * time.Millisecond
	// A log that grew by less than quietBytes in a second has time to tidy up.
	quietBytes = 256 << 10
)

func (l *Log) reserveSize() int64 { return min(l.opt.SegmentBytes, maxReserve) }

// admit returns ErrFull if there is no room for an entry that is not urgent. The caller holds writeMu.
func (l *Log) admit(size int64) error {
	// A segment's worth is kept free, for the cleaner to move entries into.
	if limit := l.opt.MaxBytes; limit > 0 && l.Stats().DiskBytes+size+l.opt.SegmentBytes+l.reserveSize() > limit {
		return fmt.Errorf("%w: %s has reached its limit of %d bytes", ErrFull, l.dir, limit)
	}
	return l.reserve()
}

func (l *Log) reserve() error {
	if l.reserved {
		return nil
	}
	path := filepath.Join(l.dir, reserveName)
	f, err := l.opt.FS.Create(path)
	if err != nil {
		return l.classify(err)
	}
	noise := make([]byte, l.reserveSize()) // zeros take no room on a file system that compresses
	_, _ = rand.Read(noise)
	_, err = f.WriteAt(noise, 0)
	if err = errors.Join(err, f.Close()); err != nil {
		_ = l.opt.FS.Remove(path)
		return l.classify(err)
	}
	l.reserved = true
	return nil
}

// withReserve runs write. If the disk is full it frees the reserve, and if urgent tries again.
func (l *Log) withReserve(urgent bool, write func() error) error {
	err := write()
	if !errors.Is(err, ErrFull) {
		return err
	}
	l.reserved = false
	if err := l.opt.FS.Remove(filepath.Join(l.dir, reserveName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return l.fail(err)
	}
	if urgent {
		return write()
	}
	return err
}

// WaitRoom returns when it is worth trying again after ErrFull.
func (l *Log) WaitRoom(ctx context.Context) error {
	l.mu.Lock()
	freed := l.freed
	l.mu.Unlock()
	select {
	case <-freed:
	case <-time.After(retryEvery):
	case <-l.closing:
		return ErrClosed
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return nil
}

// cleaner removes segments, after moving the few live entries out of them.
func (l *Log) cleaner() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var before int64
	for {
		quiet := false
		select {
		case <-l.closing:
			return
		case <-l.wakeCleaner:
		case <-ticker.C:
			now := l.Stats().DiskBytes
			quiet, before = now >= before && now-before < quietBytes, now
			chans.Notify(l.wakeSyncer) // for releases that found the disk full
		}
		l.clean(quiet)
	}
}

func (l *Log) clean(quiet bool) {
	l.mu.Lock()
	needsRoom := l.needsRoom
	l.needsRoom = false
	l.mu.Unlock()
	for s := l.nextToEvict(quiet, needsRoom); s != nil; s = l.nextToEvict(quiet, needsRoom) {
		if err := l.evict(s); err != nil {
			if !errors.Is(err, ErrFull) && !errors.Is(err, ErrClosed) {
				_ = l.fail(err)
			}
			return
		}
	}
}

// nextToEvict picks the segment that is cheapest to remove, if any is worth it. Entries are mostly released in order,
// so a busy log that has room lets a segment empty by itself, unless most of the log is waste.
func (l *Log) nextToEvict(quiet, needsRoom bool) *segment {
	l.mu.Lock()
	defer l.mu.Unlock()
	wasteful := l.stats.DiskBytes > 2*l.stats.LiveBytes+4*l.opt.SegmentBytes
	var best *segment
	for i, s := range l.segments {
		sealed := i < len(l.segments)-1
		waste := s.size - s.start - s.live
		// The lower bounds keep a new segment from being picked just because of its receipts.
		worth := sealed && (s.live == 0 || wasteful && waste > s.live) ||
			quiet && waste > s.live && waste > min(l.opt.SegmentBytes/2, quietBytes) ||
			needsRoom && waste > s.live/3 && waste > min(l.opt.SegmentBytes/4, 4<<10)
		if worth && (best == nil || s.live < best.live) {
			best = s
		}
	}
	if l.err != nil {
		return nil
	}
	return best
}

func (l *Log) evict(s *segment) error {
	l.writeMu.Lock()
	last, _, _, err := l.last()
	if err == nil && s == last {
		err = l.withReserve(true, l.rotate)
	}
	l.writeMu.Unlock()
	if err != nil {
		return err
	}

	l.mu.Lock()
	ids, urgent := s.ids, s.live < l.reserveSize()/2
	l.mu.Unlock()
	var buf []byte
	for _, id := range ids {
		buf, err = l.move(id, s, urgent, buf)
		if err != nil {
			return err
		}
	}
	// The copies, and the releases that emptied s, must be safe before it goes.
	if err := l.Sync(); err != nil {
		return err
	}
	s.close()
	if err := l.opt.FS.Remove(s.path); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments = slices.DeleteFunc(l.segments, func(other *segment) bool { return other == s })
	l.stats.DiskBytes -= s.size
	broadcast(&l.freed)
	return nil
}

// move copies an entry to the end of the log, if it is still live in from. The
// body keeps its old checksum, so damage to it still shows when it is read.
func (l *Log) move(id ID, from *segment, urgent bool, buf []byte) ([]byte, error) {
	if chans.Closed(l.closing) {
		return buf, ErrClosed
	}
	locate := func() (location, bool) {
		l.mu.Lock()
		defer l.mu.Unlock()
		at := l.index[id]
		return at, at.seg == from
	}
	at, live := locate()
	if !live {
		return buf, nil
	}
	buf = slices.Grow(buf[:0], int(at.size()))[:at.size()]
	if err := from.read(buf, at.offset); err != nil {
		return buf, err
	}
	h, ok := parseHead(buf, from.marker, at.offset)
	if !ok {
		return buf, &DamageError{from.path, at.offset, badRecord}
	}

	l.writeMu.Lock()
	defer l.writeMu.Unlock()
	if _, live := locate(); !live { // a copy after the entry's release would bring it back to life
		return buf, nil
	}
	if !urgent {
		if err := l.reserve(); err != nil {
			return buf, err
		}
	}
	to, err := l.write(h, buf[at.headSize:], urgent)
	if err != nil {
		return buf, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, live := l.index[id]; live {
		l.put(id, to)
	}
	return buf, nil
}
