package frame

import "shellstreaming/internal/sys/shm"

// Selection is some of the records of a batch, in their order. It notes where they are, so that they need be copied only once,
// and neighbours in one step.
type Selection struct {
	spans []span
	// gathered lends its memory to the result of Gather.
	gathered Records
}

// span is the records from index first up to next, which lie between the bytes from and to.
type span struct{ first, next, from, to int }

// Reset empties s and keeps its memory.
func (s *Selection) Reset() { s.spans = s.spans[:0] }

// Add selects the records from index first up to next, which lie between the bytes from and to. They must come after all
// that are selected so far.
func (s *Selection) Add(first, next, from, to int) {
	if last := len(s.spans) - 1; last >= 0 && s.spans[last].next == first {
		s.spans[last].next, s.spans[last].to = next, to
		return
	}
	s.spans = append(s.spans, span{first, next, from, to})
}

// Join selects what later has selected too, all of which must come after what s has.
func (s *Selection) Join(later *Selection) {
	for _, span := range later.spans {
		s.Add(span.first, span.next, span.from, span.to)
	}
}

// AddAll selects every record of r.
func (s *Selection) AddAll(r *Records) { s.Add(0, r.Count, 0, len(r.Data)) }

// Gather returns the selected records of r. They last until the next call, or until the caller releases buf, which may be nil.
// If they are all neighbours they are not copied, and if they are many they are copied to where they can be lent from.
func (s *Selection) Gather(r *Records) (_ Records, buf *shm.Buffer) {
	switch len(s.spans) {
	case 0:
		return Records{}, nil
	case 1:
		one := s.spans[0]
		head, _ := r.cutAt(one.next, one.to)
		return head.After(one.first, one.from), nil
	}
	count, size := 0, 0
	for _, span := range s.spans {
		count, size = count+span.next-span.first, size+span.to-span.from
	}
	got := Records{Count: count}
	if size >= shm.LeastLoan {
		buf = shm.Get(size)
		got.Data = s.appendData(buf.Bytes()[:0], r.Data)
	} else {
		s.gathered.Data = s.appendData(s.gathered.Data[:0], r.Data)
		got.Data = s.gathered.Data
	}
	if r.Lens != nil {
		s.gathered.Lens = appendRows(s.gathered.Lens[:0], r.Lens, 1, s.spans)
		got.Lens = s.gathered.Lens
	}
	if r.HasOffsets() {
		s.gathered.Offsets.Rows = appendRows(s.gathered.Offsets.Rows[:0], r.Offsets.Rows, r.Offsets.Width, s.spans)
		got.Offsets = r.Offsets.with(s.gathered.Offsets.Rows)
	}
	return got, buf
}

func (s *Selection) appendData(dst, data []byte) []byte {
	for _, span := range s.spans {
		dst = append(dst, data[span.from:span.to]...)
	}
	return dst
}

// appendRows appends the rows of the spans, from a table that has width numbers for each record.
func appendRows[T uint16 | uint32](dst, table []T, width int, spans []span) []T {
	for _, span := range spans {
		dst = append(dst, table[span.first*width:span.next*width]...)
	}
	return dst
}
