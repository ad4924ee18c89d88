package sink

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/stage/sink/outfile"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/pack"
	"shellstreaming/internal/sys/posix"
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
	number  uint32 // counts the targets before it
	buf     []byte
	waits   bool   // it is in sink.waiting
	parked  bool   // it has text in sink.parked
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
	t = &target{name: string(name), number: uint32(len(s.targets))}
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
	if len(text) >= directSize && s.only != nil && s.packer == nil {
		if err := s.flush(); err != nil {
			return err
		}
		return s.write(t, text)
	}
	s.hold(t, text)
	switch {
	case s.packer != nil && len(t.buf) >= memberSize && !t.parked:
		return s.pack(t)
	case s.held >= heldSize:
		return s.makeRoom()
	}
	return nil
}

// makeRoom frees memory when the buffers are full.
func (s *sink) makeRoom() error {
	// Where there is no room for a temporary file, the text is written all the same, only more slowly.
	if s.parked.wants(s.held, len(s.waiting)) && s.parked.add(s.waiting) == nil {
		return s.emptyBuffers(func(*target, []byte) error { return nil })
	}
	if s.packer != nil && s.parked.size == 0 {
		// Short texts shrink badly, so those of less than the average length wait for more.
		return s.packAll(s.held / len(s.waiting))
	}
	return s.flush()
}

func (s *sink) hold(t *target, text []byte) {
	if !t.waits && len(text) > 0 {
		t.waits, s.waiting = true, append(s.waiting, t)
	}
	t.buf = append(t.buf, text...)
	s.held += len(text)
}

func (s *sink) flush() error {
	write := s.write
	if s.packer != nil {
		write = func(t *target, text []byte) error { return s.compress(t, bytes.Clone(text)) }
	}
	err := s.parked.drain(write)
	if err != nil {
		write = func(*target, []byte) error { return nil } // no text may follow a gap
	}
	err = cmp.Or(err, s.emptyBuffers(write))
	for err == nil && s.packer != nil && len(s.packer.chunks) > 0 {
		err = s.writeChunk()
	}
	return err
}

// emptyBuffers passes the text in each buffer to write.
func (s *sink) emptyBuffers(write func(t *target, text []byte) error) error {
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
		if err := write(t, text); err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) write(t *target, text []byte) error {
	if len(text) == 0 {
		return nil
	}
	f, err := s.open(t)
	if err != nil {
		return err
	}
	var w io.Writer = f
	if f == nil {
		w = s.Writer
	}
	_, err = w.Write(text)
	return posix.WriteError(err)
}

const (
	// memberSize is how much text is gathered to be compressed at once. More would hardly shrink it further.
	memberSize = 1 << 20
	// gatherTime is how long a trickle of text may wait for more to be compressed with.
	gatherTime = 500 * time.Millisecond
)

// packer compresses texts on several cores, while the next are read and rendered.
type packer struct {
	packing *pack.Packing
	chunks  []*chunk // in the order in which they must be written
	size    int      // the bytes of their texts
}

// chunk is some text for a target. Its members are ready when done is closed.
type chunk struct {
	to            *target
	text, members []byte
	done          chan struct{}
}

// next waits until the oldest chunk is compressed, and removes it.
func (p *packer) next() *chunk {
	first := p.chunks[0]
	p.chunks[0], p.chunks, p.size = nil, p.chunks[1:], p.size-len(first.text)
	<-first.done
	return first
}

// pack starts to compress the text that t holds.
func (s *sink) pack(t *target) error {
	text := t.buf
	t.buf, s.held = nil, s.held-len(text)
	return s.compress(t, text)
}

// compress starts to compress text, which it keeps. It writes the oldest chunks while the cores have enough to do.
func (s *sink) compress(t *target, text []byte) error {
	if len(text) == 0 {
		return nil
	}
	p, c := s.packer, &chunk{to: t, text: text, done: make(chan struct{})}
	p.chunks, p.size = append(p.chunks, c), p.size+len(c.text)
	go func() {
		defer close(c.done)
		c.members = p.packing.Pack(make([]byte, 0, len(c.text)/4), c.text)
	}()
	for len(p.chunks) > runtime.GOMAXPROCS(0) || p.size > heldSize {
		if err := s.writeChunk(); err != nil {
			return err
		}
	}
	return nil
}

// packAll calls pack for each target that holds at least this many bytes.
func (s *sink) packAll(least int) error {
	waiting := s.waiting
	s.waiting = nil
	for _, t := range waiting {
		if len(t.buf) < least {
			s.waiting = append(s.waiting, t)
			continue
		}
		t.waits = false
		if err := s.pack(t); err != nil {
			return err
		}
	}
	return nil
}

// writeChunk writes the oldest chunk. If that fails the rest are dropped, since they must not follow a gap.
func (s *sink) writeChunk() error {
	p := s.packer.next()
	f, err := s.open(p.to)
	if err == nil {
		_, err = f.WritePacked(p.text, p.members)
	}
	for err != nil && len(s.packer.chunks) > 0 {
		s.packer.next()
	}
	return posix.WriteError(err)
}

// choosePacking looks at the first records. If a command has compressed them already, as the name promises, they are
// written as they are. Otherwise the name must promise a compression that can be written.
func (s *sink) choosePacking(recs frame.Records) error {
	if s.packer == nil || s.packingChosen || recs.Count == 0 {
		return nil
	}
	s.packingChosen = true
	if s.asIs() && s.packer.packing.Starts(recs.Data) {
		s.packer, s.verbatim, s.end = nil, true, nil
		return nil
	}
	err := s.packer.packing.Check(s.Path.String())
	if err != nil && s.file != nil {
		s.file.Discard()
	}
	return stream.Usage(err)
}
