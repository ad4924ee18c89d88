package shell

import (
	"fmt"
	"io"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream/checkpoint"
)

// stateful notes whether a daemon knows something that a successor would not.
type stateful struct {
	name string
	// fed says that the daemon has had records.
	fed bool
}

type statefulNote struct {
	Fed bool `json:"fed"`
}

const statefulVersion = 1

func (k *stateful) Holding() bool { return false }

func (k *stateful) Note(w io.Writer) (holds bool, err error) {
	return false, checkpoint.WriteJSON(w, statefulVersion, &statefulNote{Fed: k.fed})
}

func (k *stateful) Restore(_ *frame.Header, r io.Reader) error {
	if r == nil {
		return nil
	}
	var note statefulNote
	if err := checkpoint.ReadJSON(r, statefulVersion, &note); err != nil {
		return err
	}
	if note.Fed {
		return fmt.Errorf("%s is --stateful, and what it knew ended with the last run; start over with a new --state file or $SS_JOB, "+
			"or drop --stateful to go on without it", k.name)
	}
	return nil
}
