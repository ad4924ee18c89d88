package value

import (
	"encoding/binary"

	"shellstreaming/internal/record/lex"
)

// The packed form of a value is a byte with its Kind, to which untyped text adds untypedBit, and then:
//
//	Int, Bool    n, in eight bytes
//	Float        its bits in eight bytes, and its own digits as text
//	Time         its seconds in eight bytes, and its offset and nanoseconds in eight more
//	String, Raw  text
//
// Numbers are little-endian, and text is an unsigned varint and that many bytes. Notes hold this form, so it never changes.
const untypedBit = 0x80

// AppendPacked appends v in a form from which [Unpack] gives back just the same value.
func (v Value) AppendPacked(dst []byte) []byte {
	kind := v.Kind()
	if v.IsUntyped() {
		dst = append(dst, byte(kind)|untypedBit)
	} else {
		dst = append(dst, byte(kind))
	}
	switch kind {
	case Null:
		return dst
	case Int, Bool:
		return binary.LittleEndian.AppendUint64(dst, uint64(v.n))
	case Time:
		return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, uint64(v.n)), uint64(v.tag))
	case Float:
		dst = binary.LittleEndian.AppendUint64(dst, uint64(v.n))
	}
	return append(binary.AppendUvarint(dst, uint64(len(v.text))), v.text...)
}

// Unpack reads what [Value.AppendPacked] wrote at the start of data, and returns the rest. The value points into data.
// ok is false if data is damaged.
func Unpack(data []byte) (v Value, rest []byte, ok bool) {
	if len(data) == 0 {
		return Value{}, nil, false
	}
	head, data := data[0], data[1:]
	v.tag = int64(head)
	switch Kind(head) {
	case Null:
		return v, data, true
	case Int, Bool, Float, Time:
		if len(data) < 8 {
			return Value{}, nil, false
		}
		v.n, data = int64(binary.LittleEndian.Uint64(data)), data[8:]
	case String | untypedBit:
		v.tag = int64(String) | untyped
	case String, Raw:
	default:
		return Value{}, nil, false
	}
	switch v.Kind() {
	case Int, Bool:
		return v, data, true
	case Time:
		if len(data) < 8 || data[0] != head || data[1] != 0 {
			return Value{}, nil, false
		}
		v.tag = int64(binary.LittleEndian.Uint64(data))
		return v, data[8:], true
	}
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) {
		return Value{}, nil, false
	}
	v.text = lex.String(data[n : n+int(size)])
	return v, data[n+int(size):], true
}
