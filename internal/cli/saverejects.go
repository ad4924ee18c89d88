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

func (t *Tool) saveRejects(path string) {
	file := &rejectsFile{File: outfile.New(path, outfile.Options{Append: true, Log: t.Log})}
	t.rejects = file
	t.Keep("rejects", file)
	save := file.save
	if packing, _ := pack.ByName(path); packing != nil {
		held := &heldRejects{file: file}
		save, t.FlushRejects = held.add, held.flush
	}
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	t.SaveReject = func(r stream.Reject) error {
		saved := savedReject{Tool: t.Self.Tool, Name: t.Self.Name, Reason: r.Reason, Where: r.Where, Record: string(r.Record)}
		if !utf8.Valid(r.Record) {
			saved.Base64 = r.Record
		}
		if c := r.Command; c != nil {
			saved.Status, saved.Stderr = &c.Status, new(string(c.Stderr))
		}
		line.Reset()
		if err := encoder.Encode(saved); err != nil {
			return err
		}
		return save(line.Bytes())
	}
}

// rejectsFile takes notes only under --state. Behind a queue it is appended to, so that workers can share it.
type rejectsFile struct {
	*outfile.File
	notes bool
	// failed says that the file lacks some of the rejects that it was given.
	failed atomic.Bool
}

func (f *rejectsFile) save(lines []byte) error {
	_, err := f.Write(lines)
	return f.check(err)
}

// check takes the result of a write, and adds to an error what it means.
func (f *rejectsFile) check(err error) error {
	if err == nil {
		return nil
	}
	f.failed.Store(true)
	// It is not wrapped, so that a FIFO with no reader does not pass for the pipeline's own quiet end.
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

// heldRejects gathers lines for a compressed file, since one on its own would grow rather than shrink.
type heldRejects struct {
	file  *rejectsFile
	mu    sync.Mutex
	lines []byte
}

func (h *heldRejects) add(line []byte) error {
	const most = 1 << 20
	h.mu.Lock()
	h.lines = append(h.lines, line...)
	full := len(h.lines) >= most
	h.mu.Unlock()
	if full {
		return h.flush()
	}
	return nil
}

func (h *heldRejects) flush() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.lines) == 0 {
		return nil
	}
	lines := h.lines
	h.lines = h.lines[:0]
	return h.file.save(lines)
}
