package frame

import (
	"encoding/json"
	"io"

	"shellstreaming/internal/sys/shm"
)

// Writer writes frames. It gathers small ones until Flush. After an error, every call returns it.
type Writer struct {
	dst    io.Writer
	lender *shm.Lender // may be nil
	buf    []byte
	fields []byte
	err    error
}

// NewWriter returns a Writer. Call Start to open a stream.
func NewWriter(dst io.Writer) *Writer { return &Writer{dst: dst} }

// Start writes the bytes that open a stream.
func (w *Writer) Start() { w.buf = append(append(w.buf, magic...), Major, Minor) }

// Write writes a frame whose payload is the given pieces.
func (w *Writer) Write(kind Kind, pieces ...[]byte) error {
	w.buf = appendHead(w.buf, kind, pieces...)
	for _, p := range pieces {
		_ = w.Raw(p)
	}
	return w.err
}

// Raw writes bytes that are frames already.
func (w *Writer) Raw(p []byte) error {
	if len(p) >= bufferSize/2 {
		if w.Flush() == nil {
			_, w.err = w.dst.Write(p)
		}
		return w.err
	}
	w.buf = append(w.buf, p...)
	if len(w.buf) >= bufferSize {
		return w.Flush()
	}
	return w.err
}

// Batch writes b, in several parts if it is large.
func (w *Writer) Batch(b *Batch) error {
	return b.Parts(func(part *Batch) error {
		if loan, ok := w.lender.Lend(part.Records.Data, part.Records.offsetBytes()); ok {
			return w.lend(part, loan)
		}
		if raw := part.unchanged(); raw != nil {
			return w.Raw(raw)
		}
		w.fields = appendFields(w.fields[:0], part)
		return w.Write(KindBatch, w.fields, part.Records.Data)
	})
}

// Note writes the next bytes of a note.
func (w *Writer) Note(n Note, data []byte) error {
	meta, err := json.Marshal(n)
	if err != nil {
		return err
	}
	return w.Write(KindNote, append(meta, '\n'), data)
}

// WriteJSON writes a frame whose payload is v as JSON.
func WriteJSON[T any](w *Writer, kind Kind, v T) error {
	payload, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return w.Write(kind, payload)
}

// Flush writes what has been gathered.
func (w *Writer) Flush() error {
	if w.err == nil && len(w.buf) > 0 {
		_, w.err = w.dst.Write(w.buf)
	}
	w.buf = w.buf[:0]
	return w.err
}
