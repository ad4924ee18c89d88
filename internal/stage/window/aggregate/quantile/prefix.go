package quantile

import (
	"bytes"
	"encoding/binary"

	"shellstreaming/internal/record/value"
)

// A number is a row of digits of 16 bits: the four of its key, then those of its sort key, and then zeros.
const digitBits = 16

// histogram counts numbers by one of their digits.
type histogram [1 << digitBits]int64

// prefix is the first digits of a number.
type prefix struct {
	key, mask uint64 // the mask has the bits of key that are settled
	keyBits   int
	sortKey   []byte
	buf       []byte
}

func (p *prefix) extend(digit uint16) {
	if p.keyBits == 64 {
		p.sortKey = binary.BigEndian.AppendUint16(p.sortKey, digit)
		return
	}
	p.keyBits += digitBits
	p.key |= uint64(digit) << (64 - p.keyBits)
	p.mask = ^uint64(0) << (64 - p.keyBits)
}

// isComplete reports whether only one number can have the prefix.
func (p *prefix) isComplete() bool {
	const longestSortKey = 320
	return p.keyBits == 64 && (!isLarge(floatOf(p.key)) || len(p.sortKey) >= longestSortKey)
}

// nextDigit returns the digit of v that follows the prefix, if v has the prefix. Its key is known to match.
func (p *prefix) nextDigit(v value.Value) (digit uint16, ok bool) {
	switch {
	case p.keyBits < 64:
		return uint16(keyOf(v) >> (64 - digitBits - p.keyBits)), true
	case !isLarge(v.Float()):
		return 0, true
	}
	p.buf = appendSortKey(p.buf[:0], v)
	for len(p.buf) < len(p.sortKey)+2 {
		p.buf = append(p.buf, 0)
	}
	return binary.BigEndian.Uint16(p.buf[len(p.sortKey):]), bytes.HasPrefix(p.buf, p.sortKey)
}
