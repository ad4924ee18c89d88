package cut

import (
	"errors"
	"io"

	"shellstreaming/internal/record"
)

// Reader cuts what it reads into records. It starts small, so it is cheap to read only the header of each of many files.
type Reader struct {
	cutter     *Cutter
	in         io.Reader
	buf        []byte
	start, end int
	grow       bool // the last read filled the buffer
	again      bool // the last cut stopped where the format changes, or at its limit
	err        error
}

// NewReader returns a reader of records of at most maxRecord bytes.
func NewReader(f *record.Format, r io.Reader, maxRecord int) *Reader {
	return &Reader{cutter: NewCutter(f, maxRecord), in: r}
}

// OneByOne makes each piece hold at most one record, whose line is then always known.
func (r *Reader) OneByOne() { r.cutter.Limit = 1 }

// Format returns the format of the records so far, with a table's separator and columns.
func (r *Reader) Format() *record.Format { return r.cutter.Format().OfRecords() }

// Next returns the next piece that holds a record, a reject or a warning, as soon
// as one is complete. It lasts until the next call. At the end the error is [io.EOF].
func (r *Reader) Next() (Piece, error) {
	for r.err == nil || r.again {
		if !r.again {
			r.err = r.fill()
		}
		edge := More
		if errors.Is(r.err, io.EOF) {
			edge = EOF
		}
		p, err := r.cutter.Cut(r.buf[r.start:r.end], edge)
		r.start, r.again = r.start+p.Used, p.Again || p.Records.Count > 0 && p.Records.Count == r.cutter.Limit
		if err != nil {
			r.err = err
		}
		if p.Records.Count > 0 || len(p.Rejects) > 0 || len(p.Warnings) > 0 {
			return p, nil
		}
	}
	return Piece{}, r.err
}

func (r *Reader) fill() error {
	const least, most = 4 << 10, 1 << 20
	pending := r.buf[r.start:r.end]
	if len(pending) >= len(r.buf) || r.grow && len(r.buf) < most {
		r.buf = make([]byte, max(least, 2*len(r.buf)))
	}
	copy(r.buf, pending)
	n, err := r.in.Read(r.buf[len(pending):])
	r.start, r.end = 0, len(pending)+n
	r.grow = r.end == len(r.buf)
	return err
}
