// Package codec writes and reads the two kinds of value that the note of ss-window is made of.
// An int is a signed varint. Bytes are their length, as an int, followed by the bytes themselves.
package codec

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
)

// Writer writes values to To. It keeps the first error in Err, and then does nothing.
type Writer struct {
	To      io.Writer
	Err     error
	scratch []byte
}

func (n *Writer) write(p []byte) {
	if n.Err == nil {
		_, n.Err = n.To.Write(p)
	}
}

// Ints writes each value as an int.
func (n *Writer) Ints(values ...int64) {
	n.scratch = n.scratch[:0]
	for _, v := range values {
		n.scratch = binary.AppendVarint(n.scratch, v)
	}
	n.write(n.scratch)
}

// Bytes writes p with its length.
func (n *Writer) Bytes(p []byte) {
	n.Ints(int64(len(p)))
	n.write(p)
}

var errDamaged = errors.New("their note is damaged; start afresh with a new state file or queue")

// Reader reads values from From. It keeps the first error in Err, and then reads nothing.
type Reader struct {
	From    *bufio.Reader
	Err     error
	scratch bytes.Buffer
}

// Fail makes err, which may be nil, the reader's error unless it has one. An early end counts as damage.
func (n *Reader) Fail(err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errDamaged
	}
	n.Err = cmp.Or(n.Err, err)
}

// Check reports the note as damaged unless ok is true.
func (n *Reader) Check(ok bool) {
	if !ok {
		n.Fail(errDamaged)
	}
}

// Ints reads an int into each of values.
func (n *Reader) Ints(values ...*int64) {
	for _, v := range values {
		if n.Err == nil {
			var err error
			*v, err = binary.ReadVarint(n.From)
			n.Fail(err)
		}
	}
}

// List is an iterator. It reads the length of a list, and yields once for each item, which the caller reads.
func (n *Reader) List(yield func() bool) {
	var count int64
	n.Ints(&count)
	for count > 0 && n.Err == nil && yield() {
		count--
	}
}

// Bytes reads bytes, which are valid until the next call.
func (n *Reader) Bytes() []byte {
	var size int64
	n.Ints(&size)
	n.Check(size >= 0)
	n.scratch.Reset()
	if n.Err == nil {
		_, err := io.CopyN(&n.scratch, n.From, size)
		n.Fail(err)
	}
	return n.scratch.Bytes()
}
