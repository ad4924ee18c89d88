package exact

import (
	"encoding/binary"
	"math/big"
	"math/bits"
)

var powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// maxPower is the greatest power of ten that an int64 holds.
const maxPower = int32(len(powersOfTen) - 1)

// int128 is an integer in two's complement. A method that returns a bool says by it whether the result fits.
type int128 struct{ high, low uint64 }

func int128Of(n int64) int128 { return int128{uint64(n >> 63), uint64(n)} }

func product(a, b int64) int128 {
	high, low := bits.Mul64(uint64(a), uint64(b))
	return int128{high - uint64(a>>63&b) - uint64(b>>63&a), low}
}

func (x int128) isZero() bool { return x.high|x.low == 0 }

func (x int128) isNegative() bool { return int64(x.high) < 0 }

func (x int128) int64() (int64, bool) { return int64(x.low), x == int128Of(int64(x.low)) }

func (x int128) negatedIf(negate bool) int128 {
	if !negate {
		return x
	}
	low, borrow := bits.Sub64(0, x.low, 0)
	return int128{-x.high - borrow, low}
}

// magnitude returns the absolute value, which is to be read as unsigned.
func (x int128) magnitude() int128 { return x.negatedIf(x.isNegative()) }

func (x int128) plus(y int128) (int128, bool) {
	low, carry := bits.Add64(x.low, y.low, 0)
	high := x.high + y.high + carry
	return int128{high, low}, int64((x.high^high)&(y.high^high)) >= 0
}

// times multiplies by a factor that is not negative.
func (x int128) times(factor int64) (int128, bool) {
	m := x.magnitude()
	carried, low := bits.Mul64(m.low, uint64(factor))
	lost, high := bits.Mul64(m.high, uint64(factor))
	high, carry := bits.Add64(high, carried, 0)
	return int128{high, low}.negatedIf(x.isNegative()), lost|carry|high>>63 == 0
}

func (x int128) timesPowerOfTen(n int32) (int128, bool) {
	ok := true
	for ; n > 0 && ok; n -= maxPower {
		x, ok = x.times(powersOfTen[min(n, maxPower)])
	}
	return x, ok
}

// tenth returns x / 10, and whether that is whole.
func (x int128) tenth() (int128, bool) {
	if n, ok := x.int64(); ok {
		return int128Of(n / 10), n%10 == 0
	}
	m := x.magnitude()
	low, remainder := bits.Div64(m.high%10, m.low, 10)
	return int128{m.high / 10, low}.negatedIf(x.isNegative()), remainder == 0
}

// bytes returns the magnitude, with its highest byte first.
func (x int128) bytes() (b [16]byte) {
	m := x.magnitude()
	binary.BigEndian.PutUint64(b[:8], m.high)
	binary.BigEndian.PutUint64(b[8:], m.low)
	return b
}

func (x int128) big() *big.Int {
	magnitude := x.bytes()
	n := new(big.Int).SetBytes(magnitude[:])
	if x.isNegative() {
		n.Neg(n)
	}
	return n
}
