// Package resume has the keepers of a pool of jobs: the state that goes into checkpoints, for the next run.
package resume

import (
	"fmt"
	"io"
	"sync/atomic"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream/checkpoint"
)

// Count numbers records for {#}. Under --state it goes on where the last
// run ended, so that a file that is named after its number is not overwritten.
type Count struct {
	// Earlier counts the records that earlier runs have numbered.
	Earlier atomic.Uint64
	// Passed counts the records of this run that have gone out. Only the goroutine that takes notes may set it.
	Passed  uint64
	enabled bool
}

// countNote is the format of the note: the version, then the count.
const countNote, countVersion = "count %d %d\n", 1

// Restore implements checkpoint.Keeper.
func (c *Count) Restore(h *frame.Header, note io.Reader) error {
	c.enabled = h.Replay == frame.ReplayState
	if note == nil {
		return nil
	}
	var version int
	var earlier uint64
	if _, err := fmt.Fscanf(note, countNote, &version, &earlier); err != nil {
		return checkpoint.DamagedError{Cause: err}
	}
	c.Earlier.Store(earlier)
	return checkpoint.CheckVersion(version, countVersion)
}

// Note implements checkpoint.Keeper.
func (c *Count) Note(w io.Writer) (holds bool, err error) {
	if c.enabled {
		_, err = fmt.Fprintf(w, countNote, countVersion, c.Earlier.Load()+c.Passed)
	}
	return false, err
}

// Holding implements checkpoint.Keeper.
func (c *Count) Holding() bool { return false }

// Stateful records whether a --stateful daemon has had records. If so the next run must fail, as it cannot know them.
type Stateful struct {
	Name string `json:"-"`
	// Fed says that the daemon has had records. It is all that the note holds.
	Fed bool `json:"fed"`
}

const statefulVersion = 1

// Holding implements checkpoint.Keeper.
func (s *Stateful) Holding() bool { return false }

// Note implements checkpoint.Keeper.
func (s *Stateful) Note(w io.Writer) (holds bool, err error) {
	return false, checkpoint.WriteJSON(w, statefulVersion, s)
}

// Restore implements checkpoint.Keeper.
func (s *Stateful) Restore(_ *frame.Header, r io.Reader) error {
	if r == nil {
		return nil
	}
	var last Stateful
	if err := checkpoint.ReadJSON(r, statefulVersion, &last); err != nil {
		return err
	}
	if last.Fed {
		return fmt.Errorf("%s is --stateful, and what it knew ended with the last run; start over with a new --state file or $SS_JOB, "+
			"or drop --stateful to go on without it", s.Name)
	}
	return nil
}
