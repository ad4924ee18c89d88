package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/sink/outfile"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/pack"
)

// savedReject is one line of a --rejects file.
type savedReject struct {
	Tool   string `json:"tool"`
	Name   string `json:"name,omitempty"`
	Reason string `json:"reason"`
	Where  string `json:"where"`
	Record string `json:"record"`
	// Base64 holds the exact bytes of a record that JSON text cannot.
	Base64 []byte  `json:"record_base64,omitempty"`
	Status *int    `json:"status,omitempty"`
	Stderr *string `json:"stderr,omitempty"`
}

// rejectsFile is the keeper of the --rejects file. It writes notes only under --state. Behind a queue the file is
// only appended to, so that workers can share it.
type rejectsFile struct {
	*outfile.File
	stage frame.Stage
	notes bool
	// failed says that the file lacks some of the rejects that it was given.
	failed atomic.Bool

	mu sync.Mutex
	// lines are written once they have gather bytes.
	lines  bytes.Buffer
	gather int
}

func (t *Tool) saveRejects(path string) {
	t.rejects = &rejectsFile{File: outfile.New(path, outfile.Options{Append: true, Log: t.Log}), stage: t.Self}
	t.Keep("rejects", t.rejects)
	t.SaveReject = t.rejects.save
	if packing, _ := pack.ByName(path); packing != nil {
		// A line that is compressed on its own would grow rather than shrink.
		t.rejects.gather, t.FlushRejects = 1<<20, t.rejects.flush
	}
}

func (f *rejectsFile) save(r stream.Reject) error {
	saved := savedReject{Tool: f.stage.Tool, Name: f.stage.Name, Reason: r.Reason, Where: r.Where, Record: string(r.Record)}
	if !utf8.Valid(r.Record) {
		saved.Base64 = r.Record
	}
	if c := r.Command; c != nil {
		saved.Status, saved.Stderr = &c.Status, new(string(c.Stderr))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	encoder := json.NewEncoder(&f.lines)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(saved); err != nil || f.lines.Len() < f.gather {
		return err
	}
	return f.writeLines()
}

func (f *rejectsFile) flush() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.writeLines()
}

func (f *rejectsFile) writeLines() error {
	defer f.lines.Reset() // after an error too, so that it is reported only once
	_, err := f.lines.WriteTo(f.File)
	return f.check(err)
}

// check records a failed write, and explains its error to the user.
func (f *rejectsFile) check(err error) error {
	if err == nil {
		return nil
	}
	f.failed.Store(true)
	// The error is not wrapped: EPIPE from a FIFO must not be taken for the quiet exit of the pipeline's reader.
	return fmt.Errorf("rejects were not saved: %s; make room, or give --rejects another file", err.Error())
}

func (f *rejectsFile) Restore(h *frame.Header, note io.Reader) error {
	h = h.Clone()
	h.Notes = h.Notes && h.Replay == frame.ReplayState
	f.notes = h.Notes
	return f.File.Restore(h, note)
}

func (f *rejectsFile) Note(w io.Writer) (holds bool, err error) {
	if !f.notes {
		return false, nil
	}
	holds, err = f.File.Note(w)
	return holds, f.check(err)
}
