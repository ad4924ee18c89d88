package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf8"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/outfile"
	"shellstreaming/internal/stream"
)

func (t *Tool) showReject(r stream.Reject) {
	const longest = 2000
	switch {
	case len(r.Record) > longest:
		t.log.say(fmt.Sprintf("%v: %s... (%d bytes)", r, r.Record[:longest], len(r.Record)))
	case len(r.Record) > 0:
		t.log.say(fmt.Sprintf("%v: %s", r, r.Record))
	default:
		t.log.say(r.Error())
	}
}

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
	t.Keep("rejects", file)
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
		_, err := file.Write(line.Bytes())
		return err
	}
}

// rejectsFile takes notes only under --state. Behind a queue it is appended to, so that workers can share it.
type rejectsFile struct {
	*outfile.File
	notes bool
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
	return f.File.Note(w)
}
