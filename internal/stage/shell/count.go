package shell

import (
	"fmt"
	"io"
	"sync/atomic"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream/checkpoint"
)

// recordCount numbers records for {#}. Under --state it goes on where the last
// run ended, so that a file that is named after its number is not overwritten.
type recordCount struct {
	// earlier is how many the runs before this one have numbered.
	earlier atomic.Uint64
	// passed counts those that have reached the emitter, which is also where notes are taken.
	passed  uint64
	enabled bool
}

// countNote is the form of its note, which starts with a version.
const countNote, countVersion = "count %d %d\n", 1

// Restore implements stream.Keeper.
func (c *recordCount) Restore(h *frame.Header, note io.Reader) error {
	c.enabled = h.Replay == frame.ReplayState
	if note == nil {
		return nil
	}
	var version int
	var earlier uint64
	if _, err := fmt.Fscanf(note, countNote, &version, &earlier); err != nil {
		return checkpoint.DamagedError{Cause: err}
	}
	c.earlier.Store(earlier)
	return checkpoint.CheckVersion(version, countVersion)
}

// Note implements stream.Keeper.
func (c *recordCount) Note(w io.Writer) (holds bool, err error) {
	if c.enabled {
		_, err = fmt.Fprintf(w, countNote, countVersion, c.earlier.Load()+c.passed)
	}
	return false, err
}

// Holding implements stream.Keeper.
func (c *recordCount) Holding() bool { return false }
