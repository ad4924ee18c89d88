package value

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"shellstreaming/internal/record/lex"
)

// AppendSortKey appends bytes that sort as [Compare] does. No key is the start
// of another, so keys can be joined, and inverted bytes sort in reverse.
func (v Value) AppendSortKey(dst []byte) []byte { return v.Ordinal().AppendKey(dst) }

// AppendKey appends bytes that two values share if and only if they are [Equal]. The keys sort like sort keys, except
// that all text sorts by its bytes. Saved windows hold these keys, so they must never change.
func (v Value) AppendKey(dst []byte) []byte {
	dst = append(dst, v.Kind().rank())
	switch v.Kind() {
	case String, Raw:
		for text := v.text; ; {
			i := strings.IndexByte(text, 0)
			if i < 0 {
				return append(append(dst, text...), 0, 0)
			}
			dst, text = append(append(dst, text[:i]...), 0, 1), text[i+1:]
		}
	case Int:
		if 0 < v.n && v.n < eightDigits {
			return appendShortKey(dst, uint64(v.n), 0)
		}
		return v.appendNumberKey(dst)
	case Float:
		return v.appendNumberKey(dst)
	case Bool:
		return append(dst, byte(v.n))
	case Time:
		dst = binary.BigEndian.AppendUint64(dst, uint64(v.n)^1<<63)
		return binary.BigEndian.AppendUint32(dst, uint32(v.nsec()))
	}
	return dst
}

// AppendKeyText appends the one spelling that v shares with all values that are [Equal]
// to it: a whole number in plain digits, another in the fewest, and a time in UTC.
// Partitions and the names of files go by it, so it never changes.
func (v Value) AppendKeyText(dst []byte) []byte {
	switch v.Kind() {
	case Time:
		v = OfUnix(v.n, int(v.nsec()), 0)
	case Float:
		f := v.Float()
		switch {
		case lex.IsInteger(v.Bytes()) && f != 0: // it may have more digits than f holds
		case f == 0:
			return append(dst, '0')
		case f == math.Trunc(f):
			return strconv.AppendFloat(dst, f, 'f', -1, 64)
		default:
			return appendFloat(dst, f)
		}
	}
	return v.AppendText(dst)
}

// The first byte of a number's key.
const nan, negative, zero, positive = 0, 1, 2, 3

// eightDigits is the least number that has more than eight digits.
const eightDigits = 1e8

// appendNumberKey appends a number's sign, decimal exponent and significant digits.
func (v Value) appendNumberKey(dst []byte) []byte {
	f, start := v.Float(), len(dst)
	thousandths := math.Round(math.Abs(f) * 1000)
	switch {
	case math.IsNaN(f):
		return append(dst, nan)
	case f == 0:
		return append(dst, zero)
	case thousandths < eightDigits && thousandths/1000 == math.Abs(f):
		// So few digits that give f back are the fewest that do, apart from their last zeros.
		dst = appendShortKey(dst, uint64(thousandths), 3)
	default:
		var buf [32]byte
		digits, exponent := v.decimal(buf[:0])
		dst = binary.BigEndian.AppendUint32(append(dst, positive), uint32(exponent)^1<<31)
		dst = append(append(dst, bytes.TrimRight(digits, "0")...), 0)
	}
	if f < 0 {
		for i := start; i < len(dst); i++ {
			dst[i] = ^dst[i]
		}
		dst[start] = negative
	}
	return dst
}

// appendShortKey is appendNumberKey for a positive number that has the digits of n, with so many of them after the point.
// n is less than eightDigits.
func appendShortKey(dst []byte, n uint64, places int) []byte {
	// Each step halves all the groups of digits at once, until each byte holds one digit, with the first in the lowest.
	digits := n/10000 | n%10000<<32
	high := digits * 10486 >> 20 & 0x0000007f_0000007f // each group divided by 100
	digits = high | (digits-100*high)<<16
	high = digits * 103 >> 10 & 0x000f_000f_000f_000f // and by 10
	digits = high | (digits-10*high)<<8

	leading, trailing := bits.TrailingZeros64(digits)/8, bits.LeadingZeros64(digits)/8
	dst = binary.BigEndian.AppendUint32(append(dst, positive), uint32(7-leading-places)^1<<31)
	dst = binary.LittleEndian.AppendUint64(dst, digits>>(8*leading)|0x30303030_30303030)
	return append(dst[:len(dst)-leading-trailing], 0)
}

// decimal returns the digits of a number that is not zero, and the power of ten of the first.
func (v Value) decimal(buf []byte) (digits []byte, exponent int32) {
	switch f := math.Abs(v.Float()); {
	case v.Kind() == Int:
		digits = strconv.AppendInt(buf, v.n, 10)
	case lex.IsInteger(v.Bytes()):
		digits = v.Bytes()
	case math.IsInf(f, 0):
		return nil, math.MaxInt32
	default:
		mantissa, power, _ := bytes.Cut(strconv.AppendFloat(buf, f, 'e', -1, 64), []byte{'e'})
		n, _ := lex.ParseInt(power)
		if len(mantissa) > 1 { // drop the decimal point
			mantissa[1] = mantissa[0]
			mantissa = mantissa[1:]
		}
		return mantissa, int32(n)
	}
	digits = digits[lex.SkipSign(digits, 0):]
	return digits, int32(len(digits) - 1)
}

// FromKey returns the String or the Int of which key is the whole key, if there is one. A String may point into key.
func FromKey(key []byte) (v Value, ok bool) {
	switch {
	case len(key) < 2:
		return Value{}, false
	case key[0] == Int.rank():
		n, ok := intOfKey(key[1:])
		return OfInt(n), ok
	case key[0] != String.rank():
		return Value{}, false
	}
	text, ok := bytes.CutSuffix(key[1:], []byte{0, 0})
	if bytes.IndexByte(text, 0) >= 0 {
		text = bytes.ReplaceAll(text, []byte{0, 1}, []byte{0})
	}
	return OfString(text), ok
}

// intOfKey reads what appendNumberKey wrote, if an Int can hold that.
func intOfKey(key []byte) (n int64, ok bool) {
	const head, mostDigits = 5, 19 // the head is the sign and the exponent
	if len(key) <= head || key[0] != positive && key[0] != negative {
		return 0, len(key) == 1 && key[0] == zero
	}
	var inverted uint32
	if key[0] == negative {
		inverted = math.MaxUint32
	}
	digits, whole := key[head:len(key)-1], int(int32(binary.BigEndian.Uint32(key[1:])^inverted^1<<31))+1
	if whole < len(digits) || whole > mostDigits {
		return 0, false
	}
	var magnitude uint64
	for i := range whole {
		magnitude *= 10
		if i < len(digits) {
			magnitude += uint64(digits[i] ^ byte(inverted) - '0')
		}
	}
	if key[0] == negative {
		return -int64(magnitude), magnitude <= 1<<63
	}
	return int64(magnitude), magnitude < 1<<63
}
