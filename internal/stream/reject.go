package stream

import (
	"errors"
	"fmt"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/rows"
)

// Reject is a record that a tool cannot handle.
type Reject struct {
	Reason string
	// Where is where the record came from; see [frame.Meta.Where].
	Where string
	// Record is its text, without its end.
	Record []byte
	// Command is set if a command failed on it.
	Command *CommandFailure
	// Output says that it is a record of a command's output, not of the input.
	Output bool
}

// CommandFailure is how a command failed.
type CommandFailure struct {
	Status int
	Stderr []byte
}

func (r Reject) Error() string {
	if r.Where == "" {
		return r.Reason
	}
	return r.Where + ": " + r.Reason
}

// RowStage is what an operator needs of its [Stage] to read fields.
type RowStage interface {
	Format(h *frame.Header) (*record.Format, error)
	RejectRow(r rows.Reject) error
}

// RejectRow is Reject for a row. A field that is gone is no fault of the record, and stops the tool.
func (s *Stage) RejectRow(r rows.Reject) error {
	if gone, ok := errors.AsType[*record.GoneError](r.Reason); ok {
		return Usage(gone)
	}
	return s.Reject(Reject{Reason: r.Reason.Error(), Where: r.Where, Record: r.Record})
}

// SavesRejects reports whether rejects are stored, and not only shown.
func (s *Stage) SavesRejects() bool { return s.SaveReject != nil }

// Reject saves or shows r. An error means that the tool must stop. Call it in
// the order of the output, before the batch that the record would have been in:
// then a checkpoint covers just the rejects before it.
func (s *Stage) Reject(r Reject) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Rejects.Add(1)
	if r.Output {
		s.OutputRejects.Add(1)
	}
	if s.SaveReject != nil {
		if err := s.SaveReject(r); err != nil {
			s.ShowReject(r)
			return err
		}
	} else if !s.Strict {
		s.addUnsaved(1)
		s.ShowReject(r)
	}
	if s.Strict {
		return fmt.Errorf("%w; --strict stops at the first reject: %.200q", r, r.Record)
	}
	return nil
}

// AllRejected reports whether there were records, and all were rejects.
func (s *Stage) AllRejected() bool {
	n := s.Rejects.Load()
	return n > 0 && !s.Retrying.Load() && s.Out.Records.Load() == 0 && (n >= s.In.Records.Load() || s.OutputRejects.Load() > 0)
}

func (s *Stage) addUnsaved(n uint64) {
	s.Unsaved.Add(n)
	s.toReport.Add(n)
}
