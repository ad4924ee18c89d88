package spool

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// The folder holds "lock", "reserve" (see space.go) and the segments, named
// NNNNNNNNNNNNNNNN.seg. Only the last is written to. Integers are little-endian.
//
// A segment is a header and records:
//
//	| magic: 8 | version: 4 | marker: 4 | census record | record | record | …
//
// A record:
//
//	 0  marker    4  random, the segment's: finds the next record after a bad one
//	 4  type      1
//	 5  kind      1  the entry's
//	 6  key size  2
//	 8  meta size 4
//	12  body size 4
//	16  id        8  the entry's; in a census, the last that was given out
//	24  synced    8  how much of this segment was durable when this was written
//	32  body sum  8  xxhash64
//	40  head sum  8  xxhash64 of bytes 0-39, key and meta, seeded with the record's offset
//	48  key, meta, body
//
// The live entries are those in the last segment's census, plus that segment's
// entries, less its releases. So an older segment matters only for the live
// entries in it, and can go as soon as it has none. An entry that was moved
// keeps its id, and the later copy counts.
//
// A segment is synced before the next one appears, which happens by a rename, complete with its census. So only the
// last segment can be torn, and only past the greatest "synced" in it. Any other bad byte is damage.
const (
	magic   = "\x89sspool\n"
	version = 1

	segmentHeader = 16
	recordHeader  = 48
	headSumAt     = 40
)

type recordType byte

const (
	typeCensus  recordType = 1 + iota // body: the live ids, as runs
	typeEntry                         // key, meta and body are the caller's
	typeRelease                       // body: the released ids, as runs
	typeReceipt                       // follows each fsync, only to record the new "synced"
)

// Limits of one entry.
const (
	maxKey  = 1<<16 - 1
	maxMeta = 1 << 20
	maxBody = 128 << 20
)

var le = binary.LittleEndian

// recordHead is a record without its body.
type recordHead struct {
	typ      recordType
	kind     byte
	key      string
	meta     []byte
	bodySize int
	id       ID
	synced   int64
	bodySum  uint64
}

func (h recordHead) size() int { return recordHeader + len(h.key) + len(h.meta) }

func (h recordHead) withBody(body []byte) recordHead {
	h.bodySize, h.bodySum = len(body), xxhash.Sum64(body)
	return h
}

func appendHead(b []byte, h recordHead, marker uint32, offset int64) []byte {
	start := len(b)
	b = append(le.AppendUint32(b, marker), byte(h.typ), h.kind)
	b = le.AppendUint16(b, uint16(len(h.key)))
	b = le.AppendUint32(le.AppendUint32(b, uint32(len(h.meta))), uint32(h.bodySize))
	for _, v := range [...]uint64{uint64(h.id), uint64(h.synced), h.bodySum, 0} {
		b = le.AppendUint64(b, v)
	}
	b = append(append(b, h.key...), h.meta...)
	le.PutUint64(b[start+headSumAt:], headSum(b[start:], offset))
	return b
}

func headSum(b []byte, offset int64) uint64 {
	var d xxhash.Digest
	d.ResetWithSeed(uint64(offset))
	_, _ = d.Write(b[:headSumAt])
	_, _ = d.Write(b[recordHeader:])
	return d.Sum64()
}

// headSize reads the fixed header in b, and returns 0 if it cannot be one.
func headSize(b []byte, marker uint32) int {
	if len(b) < recordHeader || le.Uint32(b) != marker || le.Uint32(b[8:]) > maxMeta || le.Uint32(b[12:]) > maxBody {
		return 0
	}
	return recordHeader + int(le.Uint16(b[6:])) + int(le.Uint32(b[8:]))
}

// parseHead copies what it keeps from b.
func parseHead(b []byte, marker uint32, offset int64) (recordHead, bool) {
	size := headSize(b, marker)
	if size == 0 || len(b) < size || le.Uint64(b[headSumAt:]) != headSum(b[:size], offset) {
		return recordHead{}, false
	}
	keyEnd := recordHeader + int(le.Uint16(b[6:]))
	return recordHead{
		typ: recordType(b[4]), kind: b[5],
		key: string(b[recordHeader:keyEnd]), meta: slices.Clone(b[keyEnd:size]),
		bodySize: int(le.Uint32(b[12:])),
		id:       ID(le.Uint64(b[16:])), synced: int64(le.Uint64(b[24:])), bodySum: le.Uint64(b[32:]),
	}, true
}

// A run is the ids from first up to end. Runs are stored as pairs of uvarints:
// the gap since the last run's end, and the length.
type run struct{ first, end ID }

type runs []run

// encodeRuns returns ids in the stored form of runs. It sorts ids in place.
func encodeRuns(ids []ID) []byte {
	slices.Sort(ids)
	var b []byte
	var end ID
	for len(ids) > 0 {
		n := 1
		for n < len(ids) && ids[n] == ids[0]+ID(n) {
			n++
		}
		b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(ids[0]-end)), uint64(n))
		end, ids = ids[0]+ID(n), ids[n:]
	}
	return b
}

func decodeRuns(b []byte) (rs runs, ok bool) {
	var end ID
	for len(b) > 0 {
		gap, n := binary.Uvarint(b)
		if n <= 0 {
			return nil, false
		}
		length, m := binary.Uvarint(b[n:])
		r := run{end + ID(gap), end + ID(gap) + ID(length)}
		if m <= 0 || r.first < end || r.end <= r.first {
			return nil, false
		}
		rs, end, b = append(rs, r), r.end, b[n+m:]
	}
	return rs, true
}

func (rs runs) has(id ID) bool {
	i := sort.Search(len(rs), func(i int) bool { return rs[i].end > id })
	return i < len(rs) && rs[i].first <= id
}

func segmentName(number uint64) string { return fmt.Sprintf("%016d.seg", number) }

func segmentNumber(name string) (uint64, bool) {
	number, err := strconv.ParseUint(strings.TrimSuffix(name, ".seg"), 10, 64)
	return number, err == nil && name == segmentName(number)
}
