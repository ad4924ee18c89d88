package frame

import (
	"encoding/binary"
	"fmt"
	"os"
	"unsafe"

	"shellstreaming/internal/sys/shm"
)

// The payload of KindLent is a batch's fields, a zero byte, and then these varints in place of the records: their number,
// the arena, the start and length of the records and then of their offsets, and the offsets' width and layout.
// Their plan follows as text. Both ends have agreed on a version of this.

// Share lets w lend large batches through shared memory, if it writes to a pipe that another of the tools reads.
func (w *Writer) Share(pipe *os.File, debug func(message string)) {
	w.lender = shm.NewLender(pipe, func(message []byte) error {
		if message != nil {
			_ = w.Write(KindShare, message)
		}
		return w.Flush()
	}, debug)
}

// StopSharing frees what Share has taken. The batches that are on their way stay good.
func (w *Writer) StopSharing() { w.lender.Close() }

// Pause is Flush for when nothing more may come for a long time.
func (w *Writer) Pause() error {
	w.lender.Tidy()
	return w.Flush()
}

func (w *Writer) lend(b *Batch, loan shm.Loan) error {
	w.fields = appendFields(w.fields[:0], b)
	r := &b.Records
	for _, n := range [...]uint64{
		uint64(r.Count), loan.Arena, loan.Data.At, loan.Data.Len, loan.Extra.At, loan.Extra.Len, uint64(r.Offsets.Width), r.Offsets.Layout,
	} {
		w.fields = binary.AppendUvarint(w.fields, n)
	}
	w.fields = append(w.fields, r.Offsets.Plan...)
	if err := w.Write(KindLent, w.fields); err != nil || w.lender.Gathering() {
		return err
	}
	return w.Flush()
}

func (r *Reader) borrow(f Frame) (*Batch, error) {
	b := &r.batch
	plan := b.Records.Offsets.Plan
	rest, size, err := b.decodeFields(f.Payload())
	if err != nil {
		return nil, err
	}
	c := cursor{rest: rest}
	count := c.number()
	loan := shm.Loan{Arena: c.number(), Data: shm.Span{At: c.number(), Len: c.number()}, Extra: shm.Span{At: c.number(), Len: c.number()}}
	offsets := Offsets{Width: int(c.number()), Layout: c.number()}
	offsets.Plan = c.text(plan)
	if c.bad || loan.Extra.At%2 != 0 || count > PartSize || b.Records.Lens != nil && (size != loan.Data.Len || int(count) != b.Records.Count) {
		return nil, errMisfit
	}
	// The frame itself is no longer needed, and may have been large enough to have memory of its own.
	r.Release()
	var rows []byte
	r.held, b.Records.Data, rows, err = r.Borrower.Take(loan)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	b.buf, b.Records.Count = r.held, int(count)
	if len(rows) > 0 {
		offsets.Rows = rowsOf(rows)
		b.Records.Offsets = offsets
	}
	return b, nil
}

// offsetBytes returns the memory of r's offsets, if it has any.
func (r *Records) offsetBytes() []byte {
	if !r.HasOffsets() {
		return nil
	}
	return bytesOf(r.Offsets.Rows)
}

func bytesOf(rows []uint16) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(rows))), 2*len(rows))
}

func rowsOf(data []byte) []uint16 {
	return unsafe.Slice((*uint16)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/2)
}
