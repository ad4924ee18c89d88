package rows

import (
	"encoding/binary"

	"shellstreaming/internal/frame"
)

// AppendPart is how a Deriver tells [Reader.Part] of a part that takes the row.
func AppendPart(dst []byte, part int) []byte {
	return binary.LittleEndian.AppendUint32(dst, uint32(part))
}

// span is the records of a batch from index first up to next, which lie between the offsets from and to.
type span struct{ first, next, from, to int }

// Part adds each good record of b to those parts that the reader's Deriver names. They must be empty to begin with.
// It copies neighbours in one step, and a whole batch not at all.
func (r *Reader) Part(b *frame.Batch, parts []frame.Records, reject func(Reject) error) error {
	// Each part has a span of records that it has taken, and that are still to be copied.
	pending := make([]span, len(parts))
	err := r.Runs(b, reject, func(run Run) error {
		c := run.core
		for i := run.from; i < run.to; i++ {
			for at := c.starts[i].text; at < c.starts[i+1].text; at += 4 {
				part := binary.LittleEndian.Uint32(c.text[at:])
				s := &pending[part]
				if index := c.index + i; index != s.next {
					s.copy(&parts[part], &b.Records)
					s.first, s.next, s.from = index, index, c.starts[i].record
				}
				s.next, s.to = s.next+1, c.starts[i+1].record
			}
		}
		return nil
	})
	for i, s := range pending {
		if s.next-s.first == b.Records.Count {
			parts[i] = b.Records
		} else {
			s.copy(&parts[i], &b.Records)
		}
	}
	return err
}

func (s *span) copy(part, batch *frame.Records) {
	if s.first == s.next {
		return
	}
	more := frame.Records{Data: batch.Data[s.from:s.to], Count: s.next - s.first}
	if batch.Lens != nil {
		more.Lens = batch.Lens[s.first:s.next]
	}
	if batch.HasOffsets() {
		more.Offsets = batch.Offsets.Slice(s.first, s.next)
	}
	part.AppendAll(more)
}
