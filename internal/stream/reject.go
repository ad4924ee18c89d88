package stream

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/rows"
)

// Reject is a record that a tool cannot handle.
type Reject struct {
	Reason string
	// Where is where the record came from; see [frame.Meta.Where].
	Where string
	// Record is the record's text, without its line end.
	Record []byte
	// Command is set if a command failed on it.
	Command *CommandFailure
	// Output says that the record is from a command's output, and not from the input.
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

// Rejecter counts the rejects of a stage, and saves or shows them.
type Rejecter struct {
	// Strict makes the first reject an error.
	Strict bool
	// SaveReject, if set, stores a reject. Otherwise ShowReject shows it, and it counts as unsaved.
	SaveReject func(Reject) error
	ShowReject func(Reject)
	// FlushRejects writes what SaveReject still holds. It is called at each pause and checkpoint, and at a good end.
	FlushRejects func() error

	// Rejects counts this tool's rejects, and OutputRejects those of them that were in a command's output.
	Rejects, OutputRejects atomic.Uint64
	// Unsaved counts the rejects that were not saved, here or further up.
	Unsaved atomic.Uint64
	// Retrying says that the tool tries records again that failed in an earlier run. They may well all fail again.
	Retrying atomic.Bool

	mu         sync.Mutex
	unreported atomic.Uint64
}

// RejectRow is Reject for a row. If the stream no longer has a field, the record is not at fault and the tool stops.
func (s *Rejecter) RejectRow(r rows.Reject) error {
	if gone, ok := errors.AsType[*record.GoneError](r.Reason); ok {
		return Usage(gone)
	}
	return s.Reject(Reject{Reason: r.Reason.Error(), Where: r.Where, Record: r.Record})
}

// SavesRejects reports whether rejects are stored, and not only shown.
func (s *Rejecter) SavesRejects() bool { return s.SaveReject != nil }

// Reject saves or shows r. An error means that the tool must stop. Call it in the order of the output, before the
// batch that the record would have been in, so that a checkpoint covers exactly the rejects before it.
func (s *Rejecter) Reject(r Reject) error {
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

func (s *Rejecter) addUnsaved(n uint64) {
	s.Unsaved.Add(n)
	s.unreported.Add(n)
}

// TakeUnsaved returns the number of unsaved rejects since the last call. The caller passes it on in a batch or an end.
func (s *Rejecter) TakeUnsaved() uint64 { return s.unreported.Swap(0) }
