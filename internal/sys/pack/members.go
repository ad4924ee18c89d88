package pack

import (
	"bytes"
	"errors"
	"io"
	"iter"
)

// lastMemberSize is the most that one of our members takes, even if its text does not shrink.
const lastMemberSize = MaxMember + 64<<10

// lastBytes returns as much of a file's end as its last member may take, but nothing before from.
func lastBytes(file io.ReaderAt, from, size int64) ([]byte, error) {
	data := make([]byte, min(max(size-from, 0), lastMemberSize))
	_, err := file.ReadAt(data, size-int64(len(data)))
	return data, err
}

// starts yields the last few places in data at which a member may start, from the end back.
func (p *Packing) starts(data []byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at, tries := len(data)-1, 8; at >= 0 && tries > 0; at-- {
			if data[at] == p.magic[0] && p.MayStart(data[at:]) {
				tries--
				if !yield(at) {
					return
				}
			}
		}
	}
}

// TailOf returns at least the last n bytes of the text in a file, if it has so many, or else an error if the file does not end
// with a whole member. To read all of a large file would take long, so it first looks for such a member near the end, behind from.
func (p *Packing) TailOf(file io.ReaderAt, from, size int64, n int) ([]byte, error) {
	if size == 0 {
		return nil, nil
	}
	data, err := lastBytes(file, from, size)
	if err != nil {
		return nil, err
	}
	n = max(n, 1)
	for at := range p.starts(data) {
		tail, err := p.readTail(bytes.NewReader(data[at:]), n)
		if err == nil && len(tail) >= n {
			return tail, nil
		}
	}
	return p.readTail(io.NewSectionReader(file, 0, size), n)
}

// readTail unpacks members, and returns the last n bytes of their text, or of what comes before an error.
func (p *Packing) readTail(members io.Reader, n int) ([]byte, error) {
	text, err := p.Unpack(members)
	if err != nil {
		return nil, err
	}
	w := tailWriter{limit: n}
	_, err = io.Copy(&w, text)
	return w.tail, err
}

// tailWriter keeps the last bytes that it is given.
type tailWriter struct {
	tail  []byte
	limit int
}

func (w *tailWriter) Write(p []byte) (int, error) {
	w.tail = append(w.tail, p[max(0, len(p)-w.limit):]...)
	w.tail = w.tail[max(0, len(w.tail)-w.limit):]
	return len(p), nil
}

// TornMember finds where the last member of a file starts, and what can be read of it, if a crash
// has cut it short. cause is the error of TailOf. A member that is larger than ours is left alone.
func (p *Packing) TornMember(file io.ReaderAt, size int64, cause error) (start int64, text []byte, torn bool) {
	data, err := lastBytes(file, 0, size)
	if err != nil || !errors.Is(cause, io.ErrUnexpectedEOF) {
		return 0, nil, false
	}
	for at := range p.starts(data) {
		text, err := p.readTail(bytes.NewReader(data[at:]), MaxMember+1)
		if !errors.Is(err, io.ErrUnexpectedEOF) || len(text) > MaxMember || p.endsInScrap(data[at:]) {
			continue
		}
		start = size - int64(len(data)-at)
		if _, err := p.TailOf(file, 0, start, 1); err == nil {
			return start, text, true
		}
	}
	return 0, nil, false
}

// endsInScrap reports whether data is whole members and then a few other bytes, which a reader takes for half of a header.
func (p *Packing) endsInScrap(data []byte) bool {
	const headerSize = 10
	for n := len(data) - 1; n > max(0, len(data)-headerSize); n-- {
		if _, err := p.readTail(bytes.NewReader(data[:n]), 1); err == nil {
			return true
		}
	}
	return false
}
