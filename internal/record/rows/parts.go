package rows

import (
	"encoding/binary"

	"shellstreaming/internal/frame"
)

// AppendPart is how a Deriver tells [Reader.Part] of a part that takes the row.
func AppendPart(dst []byte, part int) []byte {
	return binary.LittleEndian.AppendUint32(dst, uint32(part))
}

// Part adds each good record of b to those parts that the reader's Deriver names.
func (r *Reader) Part(b *frame.Batch, parts []frame.Selection, reject func(Reject) error) error {
	return r.Runs(b, reject, func(run Run) error {
		c := run.core
		for i := run.from; i < run.to; i++ {
			this, next := c.starts[i], c.starts[i+1]
			for at := this.text; at < next.text; at += 4 {
				parts[binary.LittleEndian.Uint32(c.text[at:])].Add(c.index+i, c.index+i+1, this.record, next.record)
			}
		}
		return nil
	})
}
