package quantile

import (
	"encoding/binary"
	"math"

	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/aggregate/exact"
)

// A chunk is a row of numbers, in any order. Each is stored like this:
//
//	+--------------------------+------------------+------------------------------+
//	| n<<4 | counted<<3 | form | body             | count, if counted; else 1    |
//	| varint                   | as the form says | unsigned varint, below 2^32  |
//	+--------------------------+------------------+------------------------------+
//
// Notes hold chunks, so this never changes.
const (
	formWhole       = 0 // the number is n
	formThousandths = 1 // the number is n / 1000
	formFloat       = 2 // the body is a float64, in eight bytes with the lowest first
	formInt         = 3 // the body is an int64, likewise
	formDigits      = 4 // the body is an integer beyond 64 bits, as n bytes of text

	formMask   = 1<<3 - 1
	countedBit = 1 << 3
	headShift  = 4
)

// chunkSize is the size at which a chunk ends. Its last number may take it a few hundred bytes further.
const chunkSize = 32 << 10

// Chunks passes the stored form of s to do, in pieces that it builds in buf. It passes none if s is empty.
// A chunk lasts only until do returns. Nothing is allocated if buf has room for 33 KiB. It may reorder s.
func (s *Samples) Chunks(buf []byte, do func(chunk []byte) error) error {
	if s.count > int64(len(s.entries)) { // numbers that have repeated before will have done so since
		s.fold()
	}
	for rest := s.entries; len(rest) > 0; {
		buf = buf[:0]
		for ; len(rest) > 0 && len(buf) < chunkSize; rest = rest[1:] {
			buf = appendNumber(buf, s.valueOf(rest[0]), rest[0].count)
		}
		if err := do(buf); err != nil {
			return err
		}
	}
	return nil
}

// ReadChunk adds the numbers in a chunk. If that is damaged, it adds those before the damage and returns false.
func (s *Samples) ReadChunk(chunk []byte) (ok bool) {
	for len(chunk) > 0 {
		v, count, size := readNumber(chunk)
		if size == 0 {
			return false
		}
		s.add(v, count)
		chunk = chunk[size:]
	}
	return true
}

func appendNumber(dst []byte, v value.Value, count uint32) []byte {
	var counted int64
	if count > 1 {
		counted = countedBit
	}
	f := v.Float()
	thousandths := math.RoundToEven(f * 1000)
	switch {
	case f == math.Trunc(f) && !isLarge(f):
		dst = binary.AppendVarint(dst, int64(f)<<headShift|counted|formWhole)
	case thousandths/1000 == f && !isLarge(thousandths):
		dst = binary.AppendVarint(dst, int64(thousandths)<<headShift|counted|formThousandths)
	case v.Kind() == value.Int:
		dst = binary.AppendVarint(dst, counted|formInt)
		dst = binary.LittleEndian.AppendUint64(dst, uint64(v.Int()))
	case exact.HasDigits(v):
		dst = binary.AppendVarint(dst, int64(len(v.Bytes()))<<headShift|counted|formDigits)
		dst = append(dst, v.Bytes()...)
	default:
		dst = binary.AppendVarint(dst, counted|formFloat)
		dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(f))
	}
	if count > 1 {
		dst = binary.AppendUvarint(dst, uint64(count))
	}
	return dst
}

// readNumber reads the number at the start of data. Its size in bytes is 0 if it is damaged.
func readNumber(data []byte) (v value.Value, count uint32, size int) {
	head, size := binary.Varint(data)
	if size <= 0 {
		return v, 0, 0
	}
	n, body := head>>headShift, data[size:]
	switch form := head & formMask; {
	case form == formWhole:
		v = value.OfInt(n)
	case form == formThousandths:
		v = value.OfFloat(float64(n) / 1000)
	case form == formFloat && len(body) >= 8:
		v = value.OfFloat(math.Float64frombits(binary.LittleEndian.Uint64(body)))
		size += 8
	case form == formInt && len(body) >= 8:
		v = value.OfInt(int64(binary.LittleEndian.Uint64(body)))
		size += 8
	case form == formDigits && n > 0 && n <= int64(len(body)):
		v, _ = value.ParseNumber(body[:n])
		if !exact.HasDigits(v) {
			return v, 0, 0
		}
		size += int(n)
	default:
		return v, 0, 0
	}
	if f := v.Float(); math.IsNaN(f) || math.IsInf(f, 0) {
		return v, 0, 0
	}
	if head&countedBit == 0 {
		return v, 1, size
	}
	repeats, countSize := binary.Uvarint(data[size:])
	if countSize <= 0 || repeats == 0 || repeats > math.MaxUint32 {
		return v, 0, 0
	}
	return v, uint32(repeats), size + countSize
}
