package sink

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/stage/sink/outfile"
	"shellstreaming/internal/stream"
)

const (
	// maxFiles is how many files one Template may name in a run.
	maxFiles = 200_000
	// directSize is the least text that is written without a copy into a buffer.
	directSize = 32 << 10
	// heldSize is the most bytes that wait in all the buffers together.
	heldSize = 16 << 20
)

// target is one place that text goes to.
type target struct {
	name    string // its name within the outfile.Set
	buf     []byte
	waits   bool   // it is in sink.waiting
	missing []byte // the end that its last record lacks

	format  *record.Format // the format that it was last prepared for
	columns []string       // the columns of its table
	row     []byte         // the last header row that it has, without the end
}

// targetOf returns the prepared target of a row, or the fault that makes it a reject.
func (s *sink) targetOf(row rows.Row) (t *target, fault, err error) {
	name, fault := s.namer.name(row)
	if fault != nil {
		return nil, fault, nil
	}
	t = s.targets[string(name)]
	if t != nil {
		return t, nil, s.prepare(t)
	}
	if len(s.targets) == maxFiles {
		return nil, nil, errors.Join(fmt.Errorf("%s names more than %d files, which is the limit; choose a field with fewer values", s.Path, maxFiles), s.flush())
	}
	t = &target{name: string(name)}
	if err := s.prepare(t); errors.As(err, new(outfile.NameError)) {
		return nil, err, nil
	} else if err != nil {
		return nil, nil, err
	}
	s.targets[t.name] = t
	return t, nil, nil
}

// open returns the file of t, or nil if it is the Writer.
func (s *sink) open(t *target) (*outfile.File, error) {
	if s.files != nil {
		return s.files.Open(t.name)
	}
	return s.file, nil
}

// put adds whole records to t.
func (s *sink) put(t *target, text []byte) error {
	s.hold(t, t.missing)
	t.missing = nil
	if !bytes.HasSuffix(text, s.end) {
		t.missing = s.end
	}
	if s.packer != nil {
		return s.gather(t, text)
	}
	if len(text) < directSize {
		s.hold(t, text)
		if s.held < heldSize {
			return nil
		}
		return s.flush()
	}
	if err := s.flush(); err != nil {
		return err
	}
	return s.write(t, text)
}

func (s *sink) hold(t *target, text []byte) {
	if !t.waits && len(text) > 0 {
		t.waits, s.waiting = true, append(s.waiting, t)
	}
	t.buf = append(t.buf, text...)
	s.held += len(text)
}

func (s *sink) flush() error {
	if s.packer != nil {
		err := s.packAll(0)
		for err == nil && len(s.packer.chunks) > 0 {
			err = s.writeChunk()
		}
		return err
	}
	waiting := s.waiting
	s.waiting, s.held = s.waiting[:0], 0
	for _, t := range waiting {
		text := t.buf
		t.waits = false
		// A target keeps its buffer unless that is larger than its share of the memory.
		t.buf = t.buf[:0]
		if cap(t.buf)*len(s.targets) > 2*heldSize {
			t.buf = nil
		}
		if err := s.write(t, text); err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) write(t *target, text []byte) error {
	f, err := s.open(t)
	if err != nil {
		return err
	}
	var w io.Writer = f
	if f == nil {
		w = s.Writer
	}
	_, err = w.Write(text)
	return stream.WriteError(err)
}
