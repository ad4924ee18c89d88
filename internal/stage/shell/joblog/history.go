package joblog

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"sync"

	"shellstreaming/internal/stage/window/keymap"
)

// historyBudget is how much of a history is held in memory.
const historyBudget = 64 << 20

// history is what a log says of earlier jobs.
type history struct {
	// command is the hash of this job's command. strangers counts the records that another command has done.
	command   string
	strangers int
	// most is the size of the largest output of a record that is done, or -1 if none is.
	most int

	mu sync.Mutex
	// entries has two kinds of key. A record's digest gives its counts. A number gives the digest of the record that had
	// it, and then a byte that is 1 if that one is done.
	entries *keymap.Map
	// reordered says that some record has come under another's number.
	reordered bool
}

func newHistory(command string) *history {
	return &history{command: command, most: -1, entries: keymap.New(historyBudget, nil)}
}

func numberKey(number uint64) []byte { return binary.BigEndian.AppendUint64(nil, number) }

// add takes in the next line of the log.
func (h *history) add(l *line) error {
	if l.Record == nil {
		return nil
	}
	rec, done := l.digest(), byte(0)
	if l.done() {
		done = 1
		h.most = max(h.most, *cmp.Or(l.Bytes, new(1)))
		if l.Command != "" && l.Command != h.command {
			h.strangers++
		}
		if _, err := h.count(rec, +1, +1); err != nil {
			return err
		}
	}
	if l.Number == 0 {
		return nil
	}
	key := numberKey(l.Number)
	spot, err := h.entries.Find(key)
	if err != nil || done == 0 && bytes.HasPrefix(spot.Value, rec[:]) {
		return err
	}
	return h.entries.Set(spot, key, append(rec[:], done))
}

// count adds to a record's two counts, unless one would fall below 0, and reports whether it has. They say how often the
// record has been done, less the times that it has been skipped, and less the times that this has been foreseen.
func (h *history) count(rec digest, toSkip, toForesee int64) (bool, error) {
	spot, err := h.entries.Find(rec[:])
	if spot.Found {
		toSkip += int64(binary.BigEndian.Uint64(spot.Value))
		toForesee += int64(binary.BigEndian.Uint64(spot.Value[8:]))
	}
	if err != nil || toSkip < 0 || toForesee < 0 {
		return false, err
	}
	counts := binary.BigEndian.AppendUint64(nil, uint64(toSkip))
	return true, h.entries.Set(spot, rec[:], binary.BigEndian.AppendUint64(counts, uint64(toForesee)))
}

// take reports whether a record is done. A record that was done n times is done for the first n that ask.
//
// distinct says that equal records get different commands, as under {#}. It then matters which of them is skipped, so
// they go by their numbers, for as long as the input comes in the order that it had before.
func (h *history) take(rec digest, number uint64, distinct bool) (bool, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if distinct && !h.reordered {
		spot, err := h.entries.Find(numberKey(number))
		if err != nil {
			return false, err
		}
		h.reordered = spot.Found && !bytes.HasPrefix(spot.Value, rec[:])
		if !h.reordered && (!spot.Found || spot.Value[len(rec)] == 0) {
			return false, nil
		}
	}
	return h.count(rec, -1, 0)
}

// foresee is like take, but only predicts its answer. It keeps a count of its own.
func (h *history) foresee(rec digest) (bool, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.count(rec, 0, -1)
}
