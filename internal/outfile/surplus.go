package outfile

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// A surplus is the records that a file holds beyond a checkpoint, where that file
// is not to be cut back: it has been rotated, or the output has another name now.
// They are a short last window, half a line, or what came just before a crash.
//
// The next run makes them again. As long as its records are in the surplus, they
// are not written; from the first that is not, all are. So no record is lost,
// and none repeats unless it has changed, as the count of a window that has grown.
//
// It counts the records by their hashes.
type surplus map[uint64]int

// maxSurplus is the most records that are taken from one file.
const maxSurplus = 1 << 20

// MarshalJSON writes the hashes back to back.
func (s surplus) MarshalJSON() ([]byte, error) {
	var data []byte
	for _, sum := range slices.Sorted(maps.Keys(s)) {
		for range s[sum] {
			data = binary.LittleEndian.AppendUint64(data, sum)
		}
	}
	return json.Marshal(data)
}

// UnmarshalJSON undoes MarshalJSON.
func (s *surplus) UnmarshalJSON(text []byte) error {
	var data []byte
	if err := json.Unmarshal(text, &data); err != nil {
		return err
	}
	if len(data)%8 != 0 {
		return errors.New("a hash is cut short")
	}
	*s = surplus{}
	for sum := range slices.Chunk(data, 8) {
		(*s)[binary.LittleEndian.Uint64(sum)]++
	}
	return nil
}

func (l *lineage) addSurplus(heir string, sum uint64, count int) {
	if l.surplus[heir] == nil {
		l.surplus[heir] = surplus{}
	}
	l.surplus[heir][sum] += count
}

// firstRecord returns the first record of text without its end, and its length with it.
// The real end is not known when a run starts, and taking both of the usual ones does no harm.
func (l *lineage) firstRecord(text []byte) (rec []byte, length int) {
	quoted := false
	for i, c := range text {
		if c == '"' && l.Quoted {
			quoted = !quoted
		} else if (c == '\n' || c == 0) && !quoted {
			return text[:i], i + 1
		}
	}
	return text, len(text)
}

// skipSurplus returns p without the first records, if an earlier file holds those.
func (f *File) skipSurplus(p []byte) []byte {
	if f.caughtUp || len(f.surplus) == 0 {
		return p
	}
	heir := escape(f.name)
	if f.surplus[heir] == nil {
		heir = ""
	}
	held := f.surplus[heir]
	for len(p) > 0 {
		rec, length := f.firstRecord(p)
		sum := xxhash.Sum64(rec)
		if held[sum] == 0 {
			f.caughtUp, f.anyCaughtUp = true, true
			delete(f.surplus, escape(f.name))
			break
		}
		held[sum]--
		p = p[length:]
	}
	return p
}
