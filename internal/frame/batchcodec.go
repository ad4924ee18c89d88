package frame

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"
)

// A batch's payload is fields, a zero byte, and the records. A field is a tag,
// a length and a value, the first two as varints. Unknown tags are skipped.
const (
	tagPlace   = 1 // varints: source, origin, epoch, base, from, to
	tagBranch  = 2
	tagFlags   = 3
	tagFile    = 4
	tagHost    = 5
	tagLine    = 6
	tagInput   = 7
	tagQuiet   = 8 // milliseconds
	tagUnsaved = 9
	tagStart   = 10
	tagEnd     = 11
	tagKey     = 12
	tagKeyJSON = 13
	tagLens    = 14 // a varint for each record
	tagWaited  = 15 // microseconds
	tagField   = 16
	tagStamp   = 17
	tagDraft   = 18
)

// flags lists the switches of b and of its window w in the order of their bits under tagFlags, from the lowest.
func (b *Batch) flags(isWindow *bool, w *Window) [14]*bool {
	return [...]*bool{
		&b.More, &b.Exact, &b.InputDone, &b.Pending, &b.Last, &b.Alone,
		isWindow, &w.Counted, &w.Keyed, &b.Uncut, &b.Unfinished, &w.Untyped, &w.Partial, &w.Refreshed,
	}
}

// AppendBatchStart adds to dst the bytes that make a frame of b, if b.Records.Data follows them.
func AppendBatchStart(dst []byte, b *Batch) []byte {
	if raw := b.unchanged(); raw != nil {
		return append(dst, raw[:len(raw)-len(b.Records.Data)]...)
	}
	fields := appendFields(make([]byte, 0, 256), b)
	return append(appendHead(dst, KindBatch, fields, b.Records.Data), fields...)
}

// AppendBatch adds b to dst as one frame.
func AppendBatch(dst []byte, b *Batch) []byte {
	return append(AppendBatchStart(dst, b), b.Records.Data...)
}

func appendFields(dst []byte, b *Batch) []byte {
	p := b.Place
	dst = appendNumbers(dst, tagPlace, uint64(p.Origin.Source), uint64(p.Origin.ID), p.Origin.Epoch, p.Origin.Base, p.From, p.To)
	dst = appendText(dst, tagBranch, string(p.Branch))
	dst = appendText(dst, tagFile, b.File)
	dst = appendText(dst, tagHost, b.Host)
	dst = appendNumber(dst, tagLine, b.Line)
	dst = appendNumber(dst, tagInput, b.Input)
	dst = appendNumber(dst, tagQuiet, uint64((b.Quiet+time.Millisecond-1)/time.Millisecond))
	dst = appendNumber(dst, tagWaited, uint64(b.Waited.Microseconds()))
	dst = appendText(dst, tagField, b.Stamp.Field)
	dst = appendNumber(dst, tagStamp, uint64(b.Stamp.Time))
	dst = appendNumber(dst, tagUnsaved, b.Unsaved)
	w := cmp.Or(b.Window, &Window{})
	dst = appendText(dst, tagStart, w.Start)
	dst = appendText(dst, tagEnd, w.End)
	dst = appendText(dst, tagKey, w.Key)
	dst = appendText(dst, tagKeyJSON, w.KeyJSON)
	dst = appendNumber(dst, tagDraft, w.Draft)
	var flags uint64
	for bit, set := range b.flags(new(b.Window != nil), w) {
		if *set {
			flags |= 1 << bit
		}
	}
	dst = appendNumber(dst, tagFlags, flags)
	if len(b.Records.Lens) > 0 {
		dst = appendNumbers(dst, tagLens, b.Records.Lens...)
	}
	return append(dst, 0)
}

func appendText(dst []byte, tag byte, s string) []byte {
	if s == "" {
		return dst
	}
	return append(binary.AppendUvarint(append(dst, tag), uint64(len(s))), s...)
}

func appendNumber(dst []byte, tag byte, n uint64) []byte {
	if n == 0 {
		return dst
	}
	return appendNumbers(dst, tag, n)
}

func appendNumbers[N uint32 | uint64](dst []byte, tag byte, ns ...N) []byte {
	size := len(ns)
	for _, n := range ns {
		for ; n >= 0x80; n >>= 7 {
			size++
		}
	}
	dst = binary.AppendUvarint(append(dst, tag), uint64(size))
	for _, n := range ns {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return dst
}

// cursor reads varints and remembers whether any was broken.
type cursor struct {
	rest []byte
	bad  bool
}

func (c *cursor) number() uint64 {
	n, size := binary.Uvarint(c.rest)
	if size <= 0 {
		c.rest, c.bad = nil, true
		return 0
	}
	c.rest = c.rest[size:]
	return n
}

func (c *cursor) field() cursor {
	n := c.number()
	if n > uint64(len(c.rest)) {
		c.rest, c.bad = nil, true
		return cursor{}
	}
	value := cursor{rest: c.rest[:n]}
	c.rest = c.rest[n:]
	return value
}

// text returns the rest as a string. It returns prev if that is equal, which spares an allocation.
func (c *cursor) text(prev string) string {
	if string(c.rest) == prev {
		return prev
	}
	return string(c.rest)
}

// Decode fills b from a batch frame, whose memory the records then share.
func (b *Batch) Decode(f Frame) error {
	data, size, err := b.decodeFields(f.Payload())
	if err != nil {
		return err
	}
	if b.Records.Lens == nil {
		b.Records = Lines(data)
	} else if size != uint64(len(data)) {
		return errMisfit
	}
	b.Records.Data = data
	return nil
}

var errMisfit = fmt.Errorf("%w: a batch's fields do not fit it", ErrDamaged)

// decodeFields fills all of b but the records' bytes. It returns what follows the fields, and the sum of any lengths in them.
func (b *Batch) decodeFields(payload []byte) (rest []byte, size uint64, err error) {
	prev := b.Meta
	*b = Batch{}
	var (
		w     Window
		flags uint64
		lens  []uint32
	)
	c := cursor{rest: payload}
	for tag := c.number(); tag != 0; tag = c.number() {
		v := c.field()
		switch tag {
		case tagPlace:
			b.Place.Origin = Origin{ID(v.number()), ID(v.number()), v.number(), v.number()}
			b.Place.Range = Range{v.number(), v.number()}
		case tagBranch:
			b.Place.Branch = Branch(v.text(string(prev.Place.Branch)))
		case tagFlags:
			flags = v.number()
		case tagFile:
			b.File = v.text(prev.File)
		case tagHost:
			b.Host = v.text(prev.Host)
		case tagLine:
			b.Line = v.number()
		case tagInput:
			b.Input = v.number()
		case tagQuiet:
			b.Quiet = time.Duration(min(v.number(), math.MaxInt64/uint64(time.Millisecond)-1)) * time.Millisecond
		case tagWaited:
			b.Waited = time.Duration(min(v.number(), math.MaxInt64/uint64(time.Microsecond))) * time.Microsecond
		case tagField:
			b.Stamp.Field = v.text(prev.Stamp.Field)
		case tagStamp:
			b.Stamp.Time = int64(v.number())
		case tagUnsaved:
			b.Unsaved = v.number()
		case tagStart:
			w.Start = string(v.rest)
		case tagEnd:
			w.End = string(v.rest)
		case tagKey:
			w.Key = string(v.rest)
		case tagKeyJSON:
			w.KeyJSON = string(v.rest)
		case tagDraft:
			w.Draft = v.number()
		case tagLens:
			lens = slices.Grow(lens, len(v.rest)) // each takes at least a byte
			for len(v.rest) > 0 {
				n := min(v.number(), math.MaxUint32)
				lens, size = append(lens, uint32(n)), size+n
			}
		}
		c.bad = c.bad || v.bad
	}
	if c.bad || b.Place.To <= b.Place.From {
		return nil, 0, errMisfit
	}
	var isWindow bool
	for bit, set := range b.flags(&isWindow, &w) {
		*set = flags&(1<<bit) != 0
	}
	if isWindow {
		b.Window = new(w)
	}
	b.Records = Records{Count: len(lens), Lens: lens}
	return c.rest, size, nil
}
