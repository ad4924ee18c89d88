package spool

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"shellstreaming/internal/sys/disk"
)

const badRecord = "a record fails its checksum"

// Open locks dir, making it if need be, and returns its log and the live entries in the order of their Appends. It cuts
// off a torn tail. It reads only the bodies that may be torn, so damage to another body shows when that is Read. For
// all other damage it returns a *DamageError.
func Open(dir string, opt Options) (*Log, []Stored, error) {
	if opt.FS == nil {
		opt.FS = disk.OS{}
	}
	if opt.SegmentBytes == 0 {
		opt.SegmentBytes = min(max(cmp.Or(opt.MaxBytes, 1<<40)/16, 4<<10), 64<<20)
	}
	if err := opt.FS.MkdirAll(dir); err != nil {
		return nil, nil, err
	}
	lock, err := opt.FS.Lock(filepath.Join(dir, "lock"))
	if err != nil {
		return nil, nil, err
	}
	l := &Log{
		dir: dir, opt: opt, lock: lock, index: map[ID]location{},
		wakeSyncer: make(chan struct{}, 1), wakeCleaner: make(chan struct{}, 1),
		closing: make(chan struct{}), synced: make(chan struct{}), freed: make(chan struct{}),
	}
	stored, err := l.load()
	if err != nil {
		for _, s := range l.segments {
			s.close()
		}
		_ = lock.Close()
		return nil, nil, err
	}
	l.durable = l.lastID
	l.workers.Go(l.syncer)
	l.workers.Go(l.cleaner)
	return l, stored, nil
}

func (l *Log) load() ([]Stored, error) {
	names, err := l.opt.FS.List(l.dir)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		path := filepath.Join(l.dir, name)
		number, ours := segmentNumber(strings.TrimSuffix(name, disk.TempSuffix))
		switch {
		case !ours:
		case strings.HasSuffix(name, disk.TempSuffix):
			err = l.opt.FS.Remove(path)
		default:
			s := &segment{number: number, path: path}
			s.file, err = l.opt.FS.Open(path)
			if err == nil {
				l.segments = append(l.segments, s)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	if len(l.segments) == 0 {
		if slices.Contains(names, reserveName) { // which is made after the first segment
			return nil, &DamageError{l.dir, 0, "its segments are missing"}
		}
		return nil, l.addSegment(1)
	}

	sealed, last := l.segments[:len(l.segments)-1], l.segments[len(l.segments)-1]
	tail, err := l.loadLast(last)
	if err != nil {
		return nil, err
	}
	found := make([][]record, len(sealed), len(l.segments))
	var group errgroup.Group
	group.SetLimit(16) // the reads are small and scattered, and a disk serves many at once
	for i, s := range sealed {
		group.Go(func() (err error) {
			found[i], err = loadSealed(s, tail.census)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	live := map[ID]record{}
	for _, records := range append(found, tail.entries) {
		for _, r := range records {
			live[r.id] = r
		}
	}
	if err := tail.settle(live, last); err != nil {
		return nil, err
	}

	// The log is sound, so it may be changed now. Sync it, since after kill -9 what was read may not be on the disk yet.
	if l.stats.TornBytes > 0 {
		if err := last.file.Truncate(last.size); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(l.fsync(last), l.opt.FS.SyncDir(l.dir)); err != nil {
		return nil, err
	}
	for _, s := range l.segments {
		l.stats.DiskBytes += s.size
	}
	stored := make([]Stored, 0, len(live))
	for _, id := range slices.Sorted(maps.Keys(live)) {
		r := live[id]
		l.put(id, r.location)
		stored = append(stored, Stored{id, r.kind, r.key, r.meta, r.bodySize})
	}
	return stored, nil
}

// record is a recordHead, and where it was found.
type record struct {
	recordHead
	location location
}

func (r record) end() int64 { return r.location.offset + r.location.size() }

// lastSegment is what the last segment says of the whole log.
type lastSegment struct {
	census, released runs
	entries          []record
}

// settle takes the released entries out of live, and checks that none of the others is missing.
func (t lastSegment) settle(live map[ID]record, last *segment) error {
	// The runs of released overlap nowhere, as an entry is released once.
	slices.SortFunc(t.released, func(a, b run) int { return cmp.Compare(a.first, b.first) })
	maps.DeleteFunc(live, func(id ID, _ record) bool { return t.released.has(id) })
	gone := t.released
	for _, r := range t.census {
		for id := r.first; id < r.end; id++ {
			for len(gone) > 0 && gone[0].end <= id {
				gone = gone[1:]
			}
			if len(gone) > 0 && gone[0].first <= id {
				id = gone[0].end - 1
			} else if _, ok := live[id]; !ok {
				return &DamageError{last.path, segmentHeader, fmt.Sprintf("it needs entry %d from an earlier segment, which is missing or cut short", id)}
			}
		}
	}
	return nil
}

func loadSealed(s *segment, census runs) ([]record, error) {
	sc, _, err := newScanner(s)
	if err != nil {
		return nil, err
	}
	var live []record
	for offset := s.start; offset < s.size; {
		r, ok := sc.recordAt(offset)
		if !ok || r.end() > s.size {
			return nil, cmp.Or[error](sc.err, &DamageError{s.path, offset, badRecord})
		}
		offset = r.end()
		if r.typ == typeEntry && census.has(r.id) {
			live = append(live, r)
		}
	}
	return live, nil
}

func (l *Log) loadLast(s *segment) (t lastSegment, err error) {
	sc, census, err := newScanner(s)
	if err != nil {
		return t, err
	}
	var ok bool
	t.census, ok = sc.runsIn(census)
	if !ok {
		return t, cmp.Or[error](sc.err, &DamageError{s.path, segmentHeader, badRecord})
	}
	l.lastID = census.id

	// Find every record, also behind bad ones, to learn how much was durable.
	var records []record
	synced := s.start
	for offset := s.start; offset < s.size; {
		if r, ok := sc.recordAt(offset); ok {
			records, synced, offset = append(records, r), max(synced, r.synced), r.end()
		} else {
			offset = sc.nextMarker(offset + 1)
		}
	}
	end := s.start
	for _, r := range records {
		if r.location.offset != end || r.end() > s.size {
			break
		}
		if r.typ == typeRelease {
			released, ok := sc.runsIn(r)
			if !ok {
				break
			}
			t.released = append(t.released, released...)
		} else if r.typ == typeEntry {
			if r.end() > synced && !sc.bodyIsSound(r) {
				break
			}
			t.entries, l.lastID = append(t.entries, r), max(l.lastID, r.id)
		}
		end = r.end()
	}
	if sc.err != nil || end < synced {
		return t, cmp.Or[error](sc.err, &DamageError{s.path, end, badRecord})
	}
	l.stats.TornBytes, s.size = s.size-end, end
	return t, nil
}

// scanner reads a segment's records through a buffer. After an I/O error it finds none.
type scanner struct {
	seg      *segment
	buf      []byte
	bufAt    int64
	longRead bool // the last record was small, so the next ones are probably near
	err      error
}

// newScanner checks the header of s, fills in its fields, and returns its census record.
func newScanner(s *segment) (sc *scanner, census record, err error) {
	s.size, err = s.file.Size()
	if err != nil {
		return nil, census, err
	}
	sc = &scanner{seg: s}
	header := sc.bytesAt(0, segmentHeader)
	if len(header) < segmentHeader || string(header[:len(magic)]) != magic {
		return nil, census, cmp.Or[error](sc.err, &DamageError{s.path, 0, "it does not start as a segment does"})
	}
	if v := le.Uint32(header[len(magic):]); v != version {
		return nil, census, fmt.Errorf("%s has format version %d, and this ss-hub reads version %d; use the ss-hub that wrote it", s.path, v, version)
	}
	s.marker = le.Uint32(header[len(magic)+4:])
	census, ok := sc.recordAt(segmentHeader)
	if !ok || census.typ != typeCensus || census.end() > s.size {
		return nil, census, cmp.Or[error](sc.err, &DamageError{s.path, segmentHeader, badRecord})
	}
	s.start = census.end()
	return sc, census, nil
}

// bytesAt returns n bytes, or fewer at the end of the file. They are valid until the next call.
func (sc *scanner) bytesAt(offset int64, n int) []byte {
	left := max(sc.seg.size-offset, 0)
	end := offset + min(int64(n), left)
	if sc.err == nil && (offset < sc.bufAt || end > sc.bufAt+int64(len(sc.buf))) {
		ahead := 512
		if sc.longRead {
			ahead = 64 << 10
		}
		size := int(min(int64(max(n, ahead)), left))
		sc.buf, sc.bufAt = slices.Grow(sc.buf[:0], size)[:size], offset
		sc.err = sc.seg.read(sc.buf, offset)
	}
	if sc.err != nil {
		return nil
	}
	return sc.buf[offset-sc.bufAt : end-sc.bufAt]
}

func (sc *scanner) recordAt(offset int64) (record, bool) {
	size := headSize(sc.bytesAt(offset, recordHeader), sc.seg.marker)
	h, ok := parseHead(sc.bytesAt(offset, size), sc.seg.marker, offset)
	if h.typ == typeEntry {
		sc.longRead = h.bodySize < 4<<10
	}
	return record{h, location{sc.seg, offset, int32(size), int32(h.bodySize), h.bodySum}}, ok
}

// nextMarker returns where a record may next start, or the end of the file.
func (sc *scanner) nextMarker(offset int64) int64 {
	marker := le.AppendUint32(nil, sc.seg.marker)
	for {
		b := sc.bytesAt(offset, 4<<10)
		if i := bytes.Index(b, marker); i >= 0 {
			return offset + int64(i)
		}
		if len(b) < recordHeader {
			return sc.seg.size
		}
		offset += int64(len(b) - len(marker) + 1)
	}
}

func (sc *scanner) body(r record) []byte {
	return sc.bytesAt(r.location.offset+int64(r.location.headSize), r.bodySize)
}

func (sc *scanner) bodyIsSound(r record) bool { return xxhash.Sum64(sc.body(r)) == r.bodySum }

func (sc *scanner) runsIn(r record) (runs, bool) {
	if !sc.bodyIsSound(r) {
		return nil, false
	}
	return decodeRuns(sc.body(r))
}
