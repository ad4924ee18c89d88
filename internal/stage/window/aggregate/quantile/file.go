package quantile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"shellstreaming/internal/sys/spill"
)

// file is chunks on disk, each after its length as an unsigned varint.
type file struct {
	buffer *spill.Buffer
	writer *bufio.Writer
	count  int64
	counts histogram // by the first digit
}

const bufferSize = 128 << 10

func newFile() *file {
	buffer := spill.NewPool(0).New()
	return &file{buffer: buffer, writer: bufio.NewWriterSize(buffer, bufferSize)}
}

func (f *file) write(chunk []byte) error {
	for rest := chunk; len(rest) > 0; {
		v, count, size := readNumber(rest)
		if size == 0 {
			return ErrDamaged
		}
		f.counts[keyOf(v)>>(64-digitBits)] += int64(count)
		f.count += int64(count)
		rest = rest[size:]
	}
	if _, err := f.writer.Write(binary.AppendUvarint(f.writer.AvailableBuffer(), uint64(len(chunk)))); err != nil {
		return err
	}
	_, err := f.writer.Write(chunk)
	return err
}

// scan passes each chunk to do.
func (f *file) scan(do func(chunk []byte) error) error {
	if err := f.writer.Flush(); err != nil {
		return err
	}
	reader := bufio.NewReader(f.buffer.Reader())
	var chunk []byte
	for {
		size, err := binary.ReadUvarint(reader)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		chunk = slices.Grow(chunk[:0], int(size))[:size]
		if _, err := io.ReadFull(reader, chunk); err != nil {
			return err
		}
		if err := do(chunk); err != nil {
			return err
		}
	}
}
