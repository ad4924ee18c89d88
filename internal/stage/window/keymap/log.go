package keymap

import (
	"math/bits"
	"slices"

	"shellstreaming/internal/sys/spill"
)

// log is bytes that can be added to and overwritten. The oldest are in a file, and the rest in chunks of memory.
type log struct {
	size int64
	file *spill.Buffer
	// chunks follow the file. All but the last have chunkSize bytes, which is 1<<chunkBits.
	chunks               [][]byte
	chunkSize, chunkBits int
	spare                []byte
	// copied holds the bytes from copiedAt on, where they could not be viewed in place.
	copied   []byte
	copiedAt int64
}

func newLog(budget int) log {
	chunkBits := min(max(bits.Len(uint(budget/64)), 4), 18)
	return log{file: spill.NewPool(0).New(), chunkSize: 1 << chunkBits, chunkBits: chunkBits}
}

func (l *log) close() {
	if l.file != nil {
		l.file.Close()
	}
}

func (l *log) append(p []byte) {
	l.size += int64(len(p))
	for len(p) > 0 {
		if n := len(l.chunks); n == 0 || len(l.chunks[n-1]) == l.chunkSize {
			l.chunks, l.spare = append(l.chunks, l.spare), nil
		}
		last := &l.chunks[len(l.chunks)-1]
		if len(l.chunks) > 1 && *last == nil {
			*last = make([]byte, 0, l.chunkSize)
		}
		n := min(len(p), l.chunkSize-len(*last))
		*last, p = append(*last, p[:n]...), p[n:]
	}
}

// shrink moves the oldest chunks to the file, until the others take no more than the given memory.
func (l *log) shrink(memory int) error {
	for len(l.chunks) > 1 && len(l.chunks)<<l.chunkBits > memory {
		if _, err := l.file.Write(l.chunks[0]); err != nil {
			return err
		}
		l.spare, l.chunks[0], l.chunks = l.chunks[0][:0], nil, l.chunks[1:]
	}
	return nil
}

// inMemory returns the rest of the chunk that holds a place, or nil if the place is in the file.
func (l *log) inMemory(at int64) []byte {
	at -= l.file.Len()
	if at < 0 {
		return nil
	}
	return l.chunks[at>>l.chunkBits][at&int64(l.chunkSize-1):]
}

// view returns at least size bytes from a place on, or all that there are. They last until the next call.
// If it must go to the file, it reads at least ahead bytes.
func (l *log) view(at int64, size, ahead int) ([]byte, error) {
	size = int(min(int64(size), l.size-at))
	text := l.inMemory(at)
	switch {
	case len(text) >= size:
		return text, nil
	case l.copiedAt <= at && at+int64(size) <= l.copiedAt+int64(len(l.copied)):
		return l.copied[at-l.copiedAt:], nil
	}
	filed := int(min(max(l.file.Len()-at, 0), int64(max(size, ahead))))
	size = max(size, filed)
	l.copied, l.copiedAt = slices.Grow(l.copied[:0], size)[:size], at
	if _, err := l.file.ReadAt(l.copied[:filed], at); err != nil {
		return nil, err
	}
	for done := filed; done < size; {
		done += copy(l.copied[done:], l.inMemory(at+int64(done)))
	}
	return l.copied, nil
}

// overwrite replaces the bytes from a place on with p.
func (l *log) overwrite(at int64, p []byte) error {
	l.copied = l.copied[:0]
	filed := int(min(max(l.file.Len()-at, 0), int64(len(p))))
	if err := l.file.Overwrite(p[:filed], at); err != nil {
		return err
	}
	for done := filed; done < len(p); {
		done += copy(l.inMemory(at+int64(done)), p[done:])
	}
	return nil
}
