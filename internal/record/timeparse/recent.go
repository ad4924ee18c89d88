package timeparse

import (
	"encoding/binary"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

// recent remembers the last time that was read in a common form, because most times in a log differ from the one before
// only in their clock, as in 10:04:59, and in the fraction after it. It compares and reads whole words.
type recent struct {
	// clockAt is where the clock stands, from 7 to 16. It is 0 until there is a time to remember.
	clockAt int
	// head holds the first and the last eight bytes of the text up to the clock's first digit, but for that digit.
	head [2]uint64
	// clock has the digits of the clock. Only those may differ that fixed does not cover.
	clock, fixed uint64
	// zone holds what follows the clock and its fraction, as the highest bytes of a word.
	zone, zoneMask uint64
	zoneSize       int
	// fractions says that the form allows them.
	fractions bool
	midnight  value.Value
}

const (
	clockSize = len("00:00:00")
	// A clock's digits are left when its text is XORed with zeroClock.
	zeroClock = 0x30303a30303a3030
	// Adding tooHigh sets the highest bit of each byte that is too great for its place in 29:59:59, or was no colon.
	tooHigh = 0x767a7f767a7f767d
)

// headOf returns what [recent.head] would be for text.
func headOf(text []byte, clockAt int) (first, last uint64) {
	last = binary.LittleEndian.Uint64(text[clockAt-7:]) << 8
	if clockAt < 8 {
		return 0, last
	}
	return binary.LittleEndian.Uint64(text), last
}

// remember keeps text, which was read as v by way of t.
func (r *recent) remember(text []byte, t *civil, v value.Value) {
	end := t.clockAt + clockSize
	if lex.HasPrefix(text[end:], ".") {
		end = lex.SkipDigits(text, end+1)
	}
	if len(text)-end > 8 {
		*r = recent{}
		return
	}
	*r = recent{clockAt: t.clockAt, zoneSize: len(text) - end, fractions: t.mayHaveFraction, midnight: v.Add(-t.sinceMidnight())}
	r.head[0], r.head[1] = headOf(text, t.clockAt)
	r.clock = binary.LittleEndian.Uint64(text[t.clockAt:]) ^ zeroClock
	if !t.hasOffset {
		r.fixed = 1<<(8*len("00:00")) - 1 // A local clock may be set forward or back at any minute.
	}
	r.zoneMask = ^uint64(0) << (64 - 8*r.zoneSize)
	r.zone = binary.LittleEndian.Uint64(text[len(text)-8:]) & r.zoneMask
}

// read returns the time that text is, if it is like the one that r has.
func (r *recent) read(text []byte) (value.Value, bool) {
	at, end := r.clockAt, len(text)-r.zoneSize
	if at == 0 || end < at+clockSize {
		return value.Value{}, false
	}
	first, last := headOf(text, at)
	clock := binary.LittleEndian.Uint64(text[at:]) ^ zeroClock
	zone := binary.LittleEndian.Uint64(text[len(text)-8:]) & r.zoneMask
	differ := (first ^ r.head[0]) | (last ^ r.head[1]) | (zone ^ r.zone) | (clock^r.clock)&r.fixed | (clock+tooHigh|clock)&lex.Highs
	pairs := clock*10 + clock>>8
	hour := pairs & 0xff
	if differ != 0 || hour > 23 {
		return value.Value{}, false
	}
	v := r.midnight.Add(int64(hour*3600 + pairs>>24&0xff*60 + pairs>>48&0xff))

	point := at + clockSize
	if point == end {
		return v.WithNanoseconds(0), true
	}
	digits := uint(end - point - 1)
	if digits-1 >= 9 || text[point] != '.' || !r.fractions {
		return value.Value{}, false
	}
	// The word gets the first eight digits, and zeros for those that are lacking.
	var ninth byte
	if digits == 9 {
		ninth, end, digits = text[end-1]-'0', end-1, 8
	}
	word := (binary.LittleEndian.Uint64(text[end-8:]) ^ lex.Ones*'0') >> ((64 - 8*digits) % 64)
	return v.WithNanoseconds(lex.JoinDigits(word)*10 + int64(ninth)), (word+lex.Ones*(0x80-10)|word)&lex.Highs == 0 && ninth < 10
}
