package shell

import (
	"encoding/json"
	"fmt"
	"io"

	"shellstreaming/internal/frame"
)

// statefulKeeper notes whether a daemon knows something that a successor would not.
type statefulKeeper struct {
	name string
	fed  *bool
}

type statefulNote struct {
	Version int  `json:"version"`
	Fed     bool `json:"fed"`
}

const statefulVersion = 1

func (k statefulKeeper) Holding() bool { return false }

func (k statefulKeeper) Note(w io.Writer) (holds bool, err error) {
	return false, json.NewEncoder(w).Encode(statefulNote{Version: statefulVersion, Fed: *k.fed})
}

func (k statefulKeeper) Restore(_ *frame.Header, r io.Reader) error {
	if r == nil {
		return nil
	}
	var note statefulNote
	switch err := json.NewDecoder(r).Decode(&note); {
	case err != nil:
		return fmt.Errorf("the note of the last run is damaged: %w", err)
	case note.Version != statefulVersion:
		return fmt.Errorf("the note of the last run has version %d; upgrade shellstreaming on this host", note.Version)
	case note.Fed:
		return fmt.Errorf("%s is --stateful, and what it knew ended with the last run; start over with a new --state file or $SS_JOB, "+
			"or drop --stateful to go on without it", k.name)
	}
	return nil
}
