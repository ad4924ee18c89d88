package frame

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"shellstreaming/internal/sys/shm"
)

const bufferSize = 64 << 10

// Reader reads frames. What it returns is valid until its next call.
type Reader struct {
	// Limit is the largest payload that is accepted.
	Limit int
	// Idle is called before a read that may have to wait.
	Idle func() error
	// Borrower, if set, lets the writer lend its records through shared memory.
	Borrower *shm.Borrower

	src      io.Reader
	buf      []byte
	pos, end int
	// held is the memory of the last frame if that did not fit buf, or of the records that it lent.
	held   *shm.Buffer
	offset int64
	batch  Batch
}

// NewReader returns a Reader with the default limit.
func NewReader(src io.Reader) *Reader {
	return &Reader{Limit: DefaultMaxRecord + Slack, Idle: func() error { return nil }, src: src, buf: make([]byte, bufferSize)}
}

// Offset is the number of bytes before the next frame.
func (r *Reader) Offset() int64 { return r.offset }

// Start reads the bytes that open a stream. It returns ErrEmpty if there are none.
func (r *Reader) Start() error {
	const size = len(magic) + 2
	// It reads byte by byte, so that a short line of text is refused without waiting for more.
	for n := 1; n <= size; n++ {
		err := r.fill(n)
		switch {
		case errors.Is(err, io.EOF) && n == 1:
			return ErrEmpty
		case err != nil:
			return cut(err)
		case !strings.HasPrefix(magic, string(r.buf[r.pos:r.pos+min(n, len(magic))])):
			return ErrNotFrames
		}
	}
	if major := r.buf[r.pos+len(magic)]; major != Major {
		return fmt.Errorf("%w: it has frame version %d, and this tool reads version %d; upgrade shellstreaming on this host", ErrVersion, major, Major)
	}
	r.pos += size
	r.offset += int64(size)
	return nil
}

// Next returns the next frame, or io.EOF if the input ends between two frames.
func (r *Reader) Next() (Frame, error) {
	r.Release()
	if err := r.fill(HeadSize); err != nil {
		if r.pos == r.end {
			return Frame{}, err
		}
		return Frame{}, cut(err)
	}
	size, err := frameSize(r.buf[r.pos:])
	if err != nil {
		return Frame{}, err
	}
	if size-HeadSize > r.Limit {
		return Frame{}, fmt.Errorf("%w: a frame has %d bytes; raise --max-record", ErrTooLarge, size)
	}
	raw, err := r.take(size)
	if err != nil {
		return Frame{}, cut(err)
	}
	f, err := verify(raw)
	if err != nil {
		return Frame{}, err
	}
	r.offset += int64(size)
	if f.Kind == KindShare {
		r.Borrower.Hear(f.Payload())
	}
	return f, nil
}

// Batch decodes the frame of KindBatch or KindLent that Next has just returned.
func (r *Reader) Batch(f Frame) (*Batch, error) {
	if f.Kind == KindLent {
		return r.borrow(f)
	}
	b := &r.batch
	if err := b.Decode(f); err != nil {
		return nil, err
	}
	b.buf = r.held
	if r.held != nil && b.Records.Lens == nil && b.Records.Count > 0 {
		b.read = &original{f.Raw, b.Meta, b.More, b.Records.Data}
	}
	return b, nil
}

// Release lets go of the last frame's memory. Call it when the reader is dropped before the end of its input.
func (r *Reader) Release() {
	r.held.Release()
	r.held = nil
}

func (r *Reader) take(size int) ([]byte, error) {
	if size <= len(r.buf) {
		if err := r.fill(size); err != nil {
			return nil, err
		}
		r.pos += size
		return r.buf[r.pos-size : r.pos], nil
	}
	if err := r.Idle(); err != nil {
		return nil, err
	}
	r.held = shm.Get(size)
	raw := r.held.Bytes()
	n := copy(raw, r.buf[r.pos:r.end])
	r.pos, r.end = 0, 0
	_, err := io.ReadFull(r.src, raw[n:])
	return raw, err
}

// fill reads until n bytes are buffered.
func (r *Reader) fill(n int) error {
	if r.end-r.pos >= n {
		return nil
	}
	if err := r.Idle(); err != nil {
		return err
	}
	r.pos, r.end = 0, copy(r.buf, r.buf[r.pos:r.end])
	got, err := io.ReadAtLeast(r.src, r.buf[r.end:], n-r.end)
	r.end += got
	return err
}

func cut(err error) error {
	if err == io.EOF || err == io.ErrUnexpectedEOF { //nolint:errorlint // only the bare errors come from the source
		return ErrCut
	}
	return err
}

// ReadBatches passes on each of the batch frames that this process has put aside with [AppendBatch].
func ReadBatches(parts io.Reader, emit func(*Batch) error) error {
	frames := NewReader(parts)
	frames.Limit = MaxRecord + Slack
	defer frames.Release()
	for {
		f, err := frames.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		b, err := frames.Batch(f)
		if err == nil {
			err = emit(b)
		}
		if err != nil {
			return err
		}
	}
}
