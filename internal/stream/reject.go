package stream

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
)

// Reject is a record that a tool cannot handle.
type Reject struct {
	Reason string
	// Where is where the record came from; see Where.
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

// Where says, for a message, where a record of a batch came from. lines is the
// number of lines before it in the batch; it counts only if the batch is Exact.
func Where(m *frame.Meta, lines int) string {
	switch {
	case m.Window != nil && m.Window.Keyed:
		return fmt.Sprintf("window %s to %s of %.80q", m.Window.Start, m.Window.End, m.Window.Key)
	case m.Window != nil:
		return fmt.Sprintf("window %s to %s", m.Window.Start, m.Window.End)
	case m.Line == 0:
		return m.File
	case m.Exact:
		return m.File + ":" + strconv.FormatUint(m.Line+uint64(lines), 10)
	}
	return fmt.Sprintf("%s, line %d or later", m.File, m.Line)
}

// CountLines counts the lines of text, as a source numbers them: by the end that its records have.
func CountLines(f *record.Format, text []byte) int {
	if end := f.End(); len(end) > 0 {
		return bytes.Count(text, end)
	}
	return 0
}

// Rejecter rejects records of one batch, in their order, and finds the line of each.
type Rejecter struct {
	stage  *Stage
	batch  *frame.Batch
	format *record.Format
	// The batch has so many lines before the byte counted.
	counted, lines int
}

// Rejecter returns one for b, whose records have the format f.
func (s *Stage) Rejecter(b *frame.Batch, f *record.Format) Rejecter {
	return Rejecter{stage: s, batch: b, format: f}
}

// Reject is Stage.Reject for rec, which starts at that byte of the batch.
// A field that is gone is no fault of the record, and stops the tool.
func (r *Rejecter) Reject(at int, rec []byte, why error) error {
	if gone, ok := errors.AsType[*record.GoneError](why); ok {
		return Usage(gone)
	}
	r.lines, r.counted = r.lines+CountLines(r.format, r.batch.Records.Data[r.counted:at]), at
	return r.stage.Reject(Reject{Reason: why.Error(), Where: Where(&r.batch.Meta, r.lines), Record: r.format.Trim(rec)})
}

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
