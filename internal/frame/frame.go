// Package frame is the wire format that joins the tools; ss-frame(5) describes it.
//
// A stream is eight bytes, then frames:
//
//	0x89 'S' 'S' 'F' '\r' '\n' major minor
//
//	0      1      2         4           8              16
//	| kind | zero | check 2 | length 4  | checksum 8   | payload ...
//
// Numbers are little-endian. checksum is the xxhash64 of the payload. check is the low 16 bits of the xxhash64 of
// the first eight bytes, taken with check as zero. It lets a reader refuse a damaged length at once, and not after
// a wait for bytes that never come.
package frame

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"
)

// The version that this package writes. A reader takes any minor version.
const (
	Major = 1
	Minor = 0
)

const (
	// HeadSize is the length of a frame before its payload.
	HeadSize = 16
	// PartSize is how many bytes of records a frame should hold at most. A
	// single record may be larger: it is never cut.
	PartSize = 1 << 20
	// DefaultMaxRecord is the record size that every reader accepts.
	DefaultMaxRecord = 64 << 20
	// MaxRecord is the most that the limit on a record can be raised to.
	MaxRecord = 1 << 30
	// Slack is how many bytes a frame may hold in addition to one record of the greatest size.
	Slack = 16 << 20

	magic = "\x89SSF\r\n"
)

// Kind says what a frame carries. Readers skip unknown kinds from KindOptional up.
type Kind uint8

// The kinds of frame.
const (
	KindHeader Kind = 1
	KindBatch  Kind = 2
	KindMark   Kind = 3
	KindNote   Kind = 4
	KindEnd    Kind = 5
	// KindLent is a batch whose records are in shared memory. It is only ever in a pipe between two tools.
	KindLent Kind = 6
	// KindPrivate to KindOptional-1 are for protocols that borrow this framing.
	KindPrivate  Kind = 0x40
	KindOptional Kind = 0x80
	// KindStopping says that the writer has had a signal, and that its end will follow.
	KindStopping Kind = 0x80
	// KindAsk goes from a tail to its head, and asks for a checkpoint.
	KindAsk Kind = 0x81
	// KindIdle goes from a stage to its head, and asks for work for its idle jobs.
	KindIdle Kind = 0x82
	// KindFailure goes from a stage or a tail to its head, and holds a failed end.
	KindFailure Kind = 0x83
	// KindShare holds a message from the writer of a pipe to its reader, about their shared memory.
	KindShare Kind = 0x84
)

// Every fault of a stream wraps one of these.
var (
	ErrEmpty     = errors.New("empty, with no frames")
	ErrNotFrames = errors.New("text, not frames")
	ErrCut       = errors.New("cut short")
	ErrDamaged   = errors.New("damaged")
	ErrVersion   = errors.New("of a newer format")
	ErrTooLarge  = errors.New("over the size limit")
)

// Frame is one frame whose checksums have been verified.
type Frame struct {
	Kind Kind
	// Raw is the whole frame, head included.
	Raw []byte
}

// Payload is what follows the frame's head.
func (f Frame) Payload() []byte { return f.Raw[HeadSize:] }

// Decode reads a frame whose payload is JSON.
func Decode[T any](f Frame) (*T, error) {
	v := new(T)
	if err := json.Unmarshal(f.Payload(), v); err != nil {
		return nil, fmt.Errorf("%w: a frame of kind %d: %w", ErrDamaged, f.Kind, err)
	}
	return v, nil
}

// Append adds to dst a frame whose payload is the given pieces.
func Append(dst []byte, kind Kind, pieces ...[]byte) []byte {
	dst = appendHead(dst, kind, pieces...)
	for _, p := range pieces {
		dst = append(dst, p...)
	}
	return dst
}

// Parse verifies the first frame of data, and returns it and what follows it.
func Parse(data []byte) (f Frame, rest []byte, err error) {
	if len(data) < HeadSize {
		return Frame{}, nil, ErrCut
	}
	size, err := frameSize(data)
	if err != nil {
		return Frame{}, nil, err
	}
	if size > len(data) {
		return Frame{}, nil, ErrCut
	}
	f, err = verify(data[:size])
	return f, data[size:], err
}

func appendHead(dst []byte, kind Kind, pieces ...[]byte) []byte {
	var sum xxhash.Digest
	sum.Reset()
	length := 0
	for _, p := range pieces {
		length += len(p)
		_, _ = sum.Write(p)
	}
	head := [HeadSize]byte{0: byte(kind)}
	binary.LittleEndian.PutUint32(head[4:], uint32(length))
	binary.LittleEndian.PutUint16(head[2:], headCheck(head[:]))
	binary.LittleEndian.PutUint64(head[8:], sum.Sum64())
	return append(dst, head[:]...)
}

func headCheck(head []byte) uint16 {
	first := [8]byte(head)
	first[2], first[3] = 0, 0
	return uint16(xxhash.Sum64(first[:]))
}

// frameSize returns the length of the whole frame that starts with head.
func frameSize(head []byte) (int, error) {
	if binary.LittleEndian.Uint16(head[2:]) != headCheck(head) {
		return 0, fmt.Errorf("%w: no frame starts here", ErrDamaged)
	}
	return HeadSize + int(binary.LittleEndian.Uint32(head[4:])), nil
}

func verify(raw []byte) (Frame, error) {
	if binary.LittleEndian.Uint64(raw[8:]) != xxhash.Sum64(raw[HeadSize:]) {
		return Frame{}, fmt.Errorf("%w: a frame's checksum is wrong", ErrDamaged)
	}
	return Frame{Kind: Kind(raw[0]), Raw: raw}, nil
}
