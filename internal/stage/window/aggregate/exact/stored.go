package exact

import (
	"bytes"
	"encoding/binary"
	"math/big"
)

// A stored sum is ±magnitude × 10^exponent:
//
//	+----------+---------------------------------+------------------------------+
//	| exponent | length<<2 | vague<<1 | negative | magnitude                    |
//	| varint   | unsigned varint                 | length bytes, highest first  |
//	+----------+---------------------------------+------------------------------+
//
// The magnitude has no zero byte at its start, and is no multiple of ten. Zero has no bytes, no sign and the exponent 0.
// So equal sums have equal bytes, however they came about. Notes hold this form, so it never changes.
const (
	negativeBit = 1 << 0
	vagueBit    = 1 << 1
	lengthShift = 2
)

// These limits leave room for any sum of squares, whose digits lie between 1e-648 and 1e636.
const (
	maxExponent = 700
	maxLength   = 600
)

// Append appends the stored form of s.
func (s *Sum) Append(dst []byte) []byte {
	if s.overflow != nil {
		total := s.total()
		total.trim()
		return s.appendParts(dst, total.exponent, total.units.Sign() < 0, total.units.Bytes())
	}
	if s.units.isZero() {
		return s.appendParts(dst, 0, false, nil)
	}
	units, exponent := s.units, s.exponent
	for tenth, whole := units.tenth(); whole; tenth, whole = units.tenth() {
		units = tenth
		exponent++
	}
	magnitude := units.bytes()
	return s.appendParts(dst, exponent, units.isNegative(), bytes.TrimLeft(magnitude[:], "\x00"))
}

func (s *Sum) appendParts(dst []byte, exponent int32, negative bool, magnitude []byte) []byte {
	head := uint64(len(magnitude)) << lengthShift
	if negative {
		head |= negativeBit
	}
	if s.vague {
		head |= vagueBit
	}
	dst = binary.AppendVarint(dst, int64(exponent))
	dst = binary.AppendUvarint(dst, head)
	return append(dst, magnitude...)
}

// Read replaces s with the sum that [Sum.Append] wrote at the start of data, and returns the rest.
// ok is false if data is damaged.
func (s *Sum) Read(data []byte) (rest []byte, ok bool) {
	exponent, size := binary.Varint(data)
	if size <= 0 || exponent < -maxExponent || exponent > maxExponent {
		return nil, false
	}
	data = data[size:]
	head, size := binary.Uvarint(data)
	length := head >> lengthShift
	if size <= 0 || length > uint64(min(len(data)-size, maxLength)) {
		return nil, false
	}
	data = data[size:]
	magnitude, negative := data[:length], head&negativeBit != 0

	*s = Sum{exponent: int32(exponent), vague: head&vagueBit != 0}
	var padded [16]byte
	if len(magnitude) < len(padded) {
		copy(padded[len(padded)-len(magnitude):], magnitude)
		s.units = int128{binary.BigEndian.Uint64(padded[:8]), binary.BigEndian.Uint64(padded[8:])}.negatedIf(negative)
		return data[length:], true
	}
	units := new(big.Int).SetBytes(magnitude)
	if negative {
		units.Neg(units)
	}
	s.addBig(units, s.exponent)
	return data[length:], true
}
