package hold

import (
	"encoding/binary"
	"errors"
	"math/bits"

	"shellstreaming/internal/stage/window/engine"
)

// An entry is an engine.Record as it is stored in a bag, in a sorted run or in a note:
//
//	length of the rest, Seq, Time, Format, KeyLen, len(Order), len(Label), Order, Label, Data
//
// Seq and Time take eight bytes each, little-endian, and the other numbers are unsigned varints.

var errEntry = errors.New("a held record is damaged")

// bodySize returns the length of e as an entry, without the leading length.
func bodySize(e *engine.Record) int {
	head := 16 + uvarintLen(e.Format) + uvarintLen(e.KeyLen) + uvarintLen(len(e.Order)) + uvarintLen(len(e.Label))
	return head + len(e.Order) + len(e.Label) + len(e.Data)
}

// entryRoom is at least the number of bytes that AppendEntry adds.
func entryRoom(e *engine.Record) int { return binary.MaxVarintLen32 + bodySize(e) }

// uvarintLen returns the number of bytes that n takes as an unsigned varint.
func uvarintLen(n int) int { return int(uint(bits.Len(uint(n)|1)+6) / 7) }

// AppendEntry appends e as an entry.
func AppendEntry(dst []byte, e *engine.Record) []byte {
	dst = binary.AppendUvarint(dst, uint64(bodySize(e)))
	dst = binary.LittleEndian.AppendUint64(dst, e.Seq)
	dst = binary.LittleEndian.AppendUint64(dst, uint64(e.Time))
	dst = binary.AppendUvarint(dst, uint64(e.Format))
	dst = binary.AppendUvarint(dst, uint64(e.KeyLen))
	dst = binary.AppendUvarint(dst, uint64(len(e.Order)))
	dst = binary.AppendUvarint(dst, uint64(len(e.Label)))
	if len(e.Order) > 0 {
		dst = append(append(dst, e.Order...), e.Label...)
	}
	return append(dst, e.Data...)
}

// DecodeEntry reads the entry that data starts with, and returns what follows. It does not copy.
func DecodeEntry(e *engine.Record, data []byte) (rest []byte, err error) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) {
		return nil, errEntry
	}
	return data[n+int(size):], decodeBody(e, data[n:n+int(size)])
}

// decodeBody reads an entry without its leading length.
func decodeBody(e *engine.Record, body []byte) error {
	if len(body) < 16 {
		return errEntry
	}
	e.Seq, e.Time, body = binary.LittleEndian.Uint64(body), int64(binary.LittleEndian.Uint64(body[8:])), body[16:]
	var head [4]uint64
	for i := range head {
		// Nearly all these numbers take one byte, and this loop runs for every record that is written out.
		if len(body) > 0 && body[0] < 0x80 {
			head[i], body = uint64(body[0]), body[1:]
			continue
		}
		v, n := binary.Uvarint(body)
		if n <= 0 {
			return errEntry
		}
		head[i], body = v, body[n:]
	}
	keyLen, order, label := head[1], head[2], head[3]
	if size := uint64(len(body)); keyLen > order || order > size || label > size-order || head[0] >= maxFormats {
		return errEntry
	}
	e.Format, e.KeyLen = int(head[0]), int(keyLen)
	e.Order, e.Label, e.Data = body[:order], body[order:order+label], body[order+label:]
	return nil
}

// eachEntry calls do with each entry of a block. The entry is valid only during the call.
func eachEntry(block []byte, e *engine.Record, do func(*engine.Record) error) (err error) {
	for len(block) > 0 && err == nil {
		block, err = DecodeEntry(e, block)
		if err == nil {
			err = do(e)
		}
	}
	return err
}
