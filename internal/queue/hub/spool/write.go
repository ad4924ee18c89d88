package spool

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"shellstreaming/internal/sys/chans"
	"shellstreaming/internal/sys/disk"
)

// copyBelow is the size under which a body is copied behind its head, to save a system call.
const copyBelow = 32 << 10

// last returns the segment that is written to, and its state. The caller holds writeMu.
func (l *Log) last() (s *segment, size, synced int64, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s = l.segments[len(l.segments)-1]
	return s, s.size, s.synced, l.err
}

// write adds a record, in a new segment if need be. The caller holds writeMu.
func (l *Log) write(h recordHead, body []byte, urgent bool) (at location, err error) {
	err = l.withReserve(urgent, func() error {
		s, size, _, err := l.last()
		if err == nil && size > s.start && size-s.start+int64(h.size()+len(body)) > l.opt.SegmentBytes {
			// What is urgent cannot wait for the room that a new segment needs.
			if err = l.rotate(); urgent && errors.Is(err, ErrFull) {
				err = nil
			}
		}
		if err == nil {
			at, err = l.writeHere(h, body)
		}
		return err
	})
	return at, err
}

func (l *Log) writeHere(h recordHead, body []byte) (location, error) {
	s, offset, synced, err := l.last()
	if err != nil {
		return location{}, err
	}
	h.synced = synced
	l.scratch = appendHead(l.scratch[:0], h, s.marker, offset)
	if len(body) < copyBelow {
		l.scratch, body = append(l.scratch, body...), nil
	}
	n, err := s.file.WriteAt(l.scratch, offset)
	if err == nil && body != nil {
		_, err = s.file.WriteAt(body, offset+int64(n))
	}
	if disk.IsFull(err) {
		// The cut is synced, or a crash could bring back an entry that was refused.
		if err := s.file.Truncate(offset); err != nil {
			return location{}, l.fail(err)
		}
		if err := l.fsync(s); err != nil {
			return location{}, err
		}
	}
	if err != nil {
		return location{}, l.classify(err)
	}

	at := location{s, offset, int32(h.size()), int32(h.bodySize), h.bodySum}
	l.mu.Lock()
	defer l.mu.Unlock()
	s.size += at.size()
	l.stats.DiskBytes += at.size()
	if h.typ != typeReceipt {
		l.written++
		chans.Notify(l.wakeSyncer)
	}
	return at, nil
}

// classify turns the error of a write that left no trace into ErrFull, or else fails the log.
func (l *Log) classify(err error) error {
	if disk.IsFull(err) {
		return fmt.Errorf("%w: the disk that holds %s is full", ErrFull, l.dir)
	}
	return l.fail(err)
}

// writeReleases records the Releases so far. The caller holds writeMu.
func (l *Log) writeReleases() error {
	l.mu.Lock()
	ids, err := slices.Clone(l.released), l.err
	l.mu.Unlock()
	if len(ids) == 0 || err != nil {
		return err
	}
	body := encodeRuns(ids)
	if _, err := l.write(recordHead{typ: typeRelease}.withBody(body), body, true); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.released = slices.Delete(l.released, 0, len(ids))
	return nil
}

// rotate starts a new segment. The caller holds writeMu.
func (l *Log) rotate() error {
	old, _, _, err := l.last()
	if err == nil {
		err = l.fsync(old)
	}
	if err != nil {
		return err
	}
	chans.Notify(l.wakeCleaner)
	return l.addSegment(old.number + 1)
}

func (l *Log) addSegment(number uint64) error {
	l.mu.Lock()
	// Releases that are not yet written keep their place in the order of calls.
	ids := slices.AppendSeq(slices.Clone(l.released), maps.Keys(l.index))
	l.mu.Unlock()
	census := encodeRuns(ids)

	var marker [4]byte
	_, _ = rand.Read(marker[:]) // never fails
	s := &segment{number: number, path: filepath.Join(l.dir, segmentName(number)), marker: le.Uint32(marker[:])}
	data := le.AppendUint32(le.AppendUint32([]byte(magic), version), s.marker)
	data = append(appendHead(data, recordHead{typ: typeCensus, id: l.lastID}.withBody(census), s.marker, segmentHeader), census...)

	failed := disk.Replace(l.opt.FS, s.path, data)
	var err error
	s.file, err = l.opt.FS.Open(s.path)
	switch {
	case failed != nil && errors.Is(err, fs.ErrNotExist):
		return l.classify(failed)
	case err != nil:
		return l.fail(err)
	case failed != nil: // the file is there, but its name may not survive a crash
		s.close()
		return l.fail(failed)
	}
	s.start, s.size, s.synced = int64(len(data)), int64(len(data)), int64(len(data))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments = append(l.segments, s)
	l.stats.DiskBytes += s.size
	return nil
}

// fsync fails the log on any error: the kernel may have dropped the pages, and would not say so twice.
func (l *Log) fsync(s *segment) error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.Lock()
	size, err := s.size, l.err
	l.mu.Unlock()
	if err != nil {
		return err
	}
	if err := s.use(disk.File.Sync); err != nil && !errors.Is(err, errGone) {
		return l.fail(err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	s.synced = size
	l.stats.Syncs++
	return nil
}

// Sync returns once all Appends and Releases so far are durable. It returns
// ErrFull if there was no room to record the Releases; the Appends are durable even so.
func (l *Log) Sync() error {
	l.writeMu.Lock()
	full := l.writeReleases()
	l.mu.Lock()
	s, written, lastID, done := l.segments[len(l.segments)-1], l.written, l.lastID, l.written == l.flushed
	l.mu.Unlock()
	l.writeMu.Unlock()
	if done {
		return full
	}
	if err := l.fsync(s); err != nil {
		return err
	}

	// The receipt lets Open tell damage to these records from a torn tail. They are safe without it.
	l.writeMu.Lock()
	_, _ = l.writeHere(recordHead{typ: typeReceipt}.withBody(nil), nil)
	l.writeMu.Unlock()

	l.mu.Lock()
	defer l.mu.Unlock()
	l.flushed, l.durable = max(l.flushed, written), max(l.durable, lastID)
	broadcast(&l.synced)
	return full
}

// syncer keeps one fsync going while there are writes. Writes that arrive during an fsync share the next one.
func (l *Log) syncer() {
	for {
		select {
		case <-l.closing:
			return
		case <-l.wakeSyncer:
			_ = l.Sync() // a failure is in l.err, and the cleaner tries again after ErrFull
		}
	}
}
