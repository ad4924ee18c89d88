package window

import (
	"encoding/binary"
	"errors"
	"math/bits"
)

// entry is a record with all that is needed to place it in a window. In a bag or a note it is
//
//	length of the rest, seq, time, format, keyLen, len(order), len(label), order, label, record
//
// where seq and time take eight bytes, little-endian, and the other numbers are unsigned varints.
type entry struct {
	// seq is its place in the order of arrival.
	seq  uint64
	time int64
	// format is an index into the operator's formats.
	format int
	// order sorts bytewise: keyLen bytes for the key, and then the sort fields.
	order  []byte
	keyLen int
	// label is the key as it is to be written; see appendLabel.
	label  []byte
	record []byte
}

const maxEntryHead = 16 + 5*binary.MaxVarintLen32

var errEntry = errors.New("a held record is damaged")

func (e *entry) key() []byte { return e.order[:e.keyLen] }

// room is at least the number of bytes that appendTo adds.
func (e *entry) room() int { return maxEntryHead + len(e.order) + len(e.label) + len(e.record) }

func (e *entry) appendTo(dst []byte) []byte {
	small := [...]int{e.format, e.keyLen, len(e.order), len(e.label)}
	size := 16 + len(e.order) + len(e.label) + len(e.record)
	for _, n := range small {
		size += (bits.Len(uint(n)|1) + 6) / 7
	}
	dst = binary.AppendUvarint(dst, uint64(size))
	dst = binary.LittleEndian.AppendUint64(dst, e.seq)
	dst = binary.LittleEndian.AppendUint64(dst, uint64(e.time))
	for _, n := range small {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	if len(e.order) > 0 {
		dst = append(append(dst, e.order...), e.label...)
	}
	return append(dst, e.record...)
}

// decode reads the entry that data starts with, and returns what follows. It does not copy.
func (e *entry) decode(data []byte) (rest []byte, err error) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) {
		return nil, errEntry
	}
	return data[n+int(size):], e.decodeBody(data[n : n+int(size)])
}

// decodeBody reads an entry from after its length.
func (e *entry) decodeBody(body []byte) error {
	if len(body) < 16 {
		return errEntry
	}
	e.seq, e.time, body = binary.LittleEndian.Uint64(body), int64(binary.LittleEndian.Uint64(body[8:])), body[16:]
	var head [4]uint64
	for i := range head {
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
	e.format, e.keyLen = int(head[0]), int(keyLen)
	e.order, e.label, e.record = body[:order], body[order:order+label], body[order+label:]
	return nil
}

// eachEntry calls do with each entry of a block. The entry is good only during the call.
func eachEntry(block []byte, e *entry, do func(*entry) error) (err error) {
	for len(block) > 0 && err == nil {
		block, err = e.decode(block)
		if err == nil {
			err = do(e)
		}
	}
	return err
}
