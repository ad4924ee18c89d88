package frame

import (
	"bytes"
	"iter"
)

// Records is a run of records, back to back, each with its end.
type Records struct {
	Data  []byte
	Count int
	// Lens holds the length of each record, its end included. It is nil when
	// every record is one line; only the last may then lack its newline.
	Lens []uint32
	// Offsets may be empty. Whoever changes Data or Count by hand must keep it right, or reset it.
	Offsets Offsets
}

// Lines returns the records that the lines of data are. It does not copy.
func Lines(data []byte) Records {
	n := bytes.Count(data, []byte{'\n'})
	if len(data) > 0 && data[len(data)-1] != '\n' {
		n++
	}
	return Records{Data: data, Count: n}
}

// All yields each record, with its end, and its index.
func (r Records) All() iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		data := r.Data
		for i := range r.Count {
			n := r.LenAt(i, data)
			if !yield(i, data[:n:n]) {
				return
			}
			data = data[n:]
		}
	}
}

// LenAt returns the length of record i, which starts rest.
func (r *Records) LenAt(i int, rest []byte) int {
	if r.Lens != nil {
		return int(r.Lens[i])
	}
	if r.HasOffsets() {
		if n := r.Offsets.Rows[i*r.Offsets.Width]; n > 0 {
			return int(n)
		}
	}
	if n := bytes.IndexByte(rest, '\n'); n >= 0 {
		return n + 1
	}
	return len(rest)
}

// Cut returns the first n records and the rest, in time proportional to n. It does not copy.
func (r Records) Cut(n int) (head, tail Records) {
	if n >= r.Count {
		return r, Records{}
	}
	at := 0
	for i := range n {
		at += r.LenAt(i, r.Data[at:])
	}
	return r.cutAt(n, at)
}

// CutSize is Cut for as many records as fit in size bytes, and at least one.
func (r Records) CutSize(size int) (head, tail Records) {
	if len(r.Data) <= size {
		return r, Records{}
	}
	n, at := 0, 0
	if r.Lens == nil && !r.HasOffsets() {
		at = bytes.LastIndexByte(r.Data[:size], '\n') + 1
		n = bytes.Count(r.Data[:at], []byte{'\n'})
	} else {
		for end := r.LenAt(0, r.Data); end <= size; end += r.LenAt(n, r.Data[at:]) {
			n, at = n+1, end
		}
	}
	if n == 0 {
		return r.Cut(1)
	}
	return r.cutAt(n, at)
}

// After returns what follows the first n records, which hold size bytes.
func (r Records) After(n, size int) Records {
	_, tail := r.cutAt(n, size)
	return tail
}

func (r Records) cutAt(n, at int) (head, tail Records) {
	head = Records{Data: r.Data[:at:at], Count: n}
	tail = Records{Data: r.Data[at:], Count: r.Count - n}
	if r.Lens != nil {
		head.Lens, tail.Lens = r.Lens[:n:n], r.Lens[n:]
	}
	if r.HasOffsets() {
		head.Offsets, tail.Offsets = r.Offsets.Slice(0, n), r.Offsets.Slice(n, r.Count)
	}
	return head, tail
}

// Last returns the last record, without a walk through the others. There must be one.
func (r Records) Last() []byte {
	if r.Lens != nil {
		return r.Data[len(r.Data)-int(r.Lens[r.Count-1]):]
	}
	return r.Data[bytes.LastIndexByte(r.Data[:len(r.Data)-1], '\n')+1:]
}

// Slice returns records i to j-1. It does not copy.
func (r Records) Slice(i, j int) Records {
	_, r = r.Cut(i)
	r, _ = r.Cut(j - i)
	return r
}

// Append copies one record in. It stays one record whatever it holds, and no end is added.
func (r *Records) Append(rec []byte) {
	nl := bytes.IndexByte(rec, '\n')
	isLine := len(rec) > 0 && (nl < 0 || nl == len(rec)-1)
	if r.Lens != nil || !isLine || r.lacksNewline() {
		r.Lens = append(r.table(), uint32(len(rec)))
	}
	r.Offsets.Reset()
	r.Data = append(r.Data, rec...)
	r.Count++
}

// AppendAll copies all of more in.
func (r *Records) AppendAll(more Records) {
	if more.Count == 0 {
		return
	}
	if r.Lens != nil || more.Lens != nil || r.lacksNewline() {
		r.Lens = append(r.table(), more.table()...)
	}
	r.appendOffsets(&more)
	r.Data = append(r.Data, more.Data...)
	r.Count += more.Count
}

// Reset empties r and keeps its memory.
func (r *Records) Reset() { *r = Records{Data: r.Data[:0], Offsets: Offsets{Rows: r.Offsets.Rows[:0]}} }

// lacksNewline reports whether the last record lacks a newline.
func (r *Records) lacksNewline() bool { return len(r.Data) > 0 && r.Data[len(r.Data)-1] != '\n' }

// table returns Lens, made from the lines if there is none.
func (r *Records) table() []uint32 {
	if r.Lens != nil {
		return r.Lens
	}
	lens := make([]uint32, 0, r.Count+1)
	for _, rec := range r.All() {
		lens = append(lens, uint32(len(rec)))
	}
	return lens
}
