// Package exacttest makes awkward numbers, and says by slow and plain means what the results for them must be.
package exacttest

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"shellstreaming/internal/record/value"
)

// Number returns the value that text has in JSON.
func Number(text string) value.Value { return value.OfJSON(nil, []byte(text)) }

// Numbers returns n numbers of a few sorts, so that some lists are all alike and some mixed.
func Numbers(r *rand.Rand, n int) []value.Value {
	chosen := make([]func(*rand.Rand) value.Value, 1+r.IntN(3))
	for i := range chosen {
		chosen[i] = sorts[r.IntN(len(sorts))]
	}
	numbers := make([]value.Value, n)
	for i := range numbers {
		numbers[i] = chosen[r.IntN(len(chosen))](r)
	}
	return numbers
}

var sorts = []func(r *rand.Rand) value.Value{
	func(r *rand.Rand) value.Value { return value.OfInt(r.Int64N(7) - 3) },
	func(r *rand.Rand) value.Value { return value.OfInt(r.Int64N(2000)) },
	func(r *rand.Rand) value.Value { return value.OfInt(int64(r.Uint64()) >> r.IntN(64)) },
	func(r *rand.Rand) value.Value { return value.OfInt(1_700_000_000_000_000_000 + r.Int64N(3000)) },
	func(r *rand.Rand) value.Value { return value.OfInt(1<<53 - 4 + r.Int64N(9)) },
	func(r *rand.Rand) value.Value { return value.OfInt(math.MaxInt64 - 600 + r.Int64N(1200)) }, // half wrap to the least
	func(r *rand.Rand) value.Value { return value.OfFloat(float64(r.IntN(20000)-5000) / 100) },
	func(r *rand.Rand) value.Value { return value.OfFloat(r.NormFloat64() * 100) },
	func(r *rand.Rand) value.Value { return value.OfFloat(1 + float64(r.IntN(500))*0x1p-52) },
	func(r *rand.Rand) value.Value { return value.OfFloat(math.Ldexp(r.Float64()-0.5, r.IntN(2100)-1076)) },
	func(r *rand.Rand) value.Value {
		return Number(strconv.FormatInt(r.Int64()>>r.IntN(63), 10) + "e-" + strconv.Itoa(r.IntN(22)))
	},
	func(r *rand.Rand) value.Value { return Number(strconv.FormatUint(r.Uint64(), 10)) },
	func(r *rand.Rand) value.Value {
		return Number("-1" + strings.Repeat("0", 27) + strconv.Itoa(100+r.IntN(900)))
	},
	func(r *rand.Rand) value.Value { return Number(edges[r.IntN(len(edges))]) },
}

var edges = []string{
	"0", "-0", "0.0", "1.0", "5e-324", "-5e-324", "2.2250738585072014e-308", "1.7976931348623157e308", "-1.7976931348623157e308",
	"9223372036854775807", "9223372036854775808", "9.223372036854775808e18", "-9223372036854775808", "-9223372036854775809",
	"9007199254740992.0", "9007199254740993", "1.7e18", "1700000000000000000", "1e23", "1e300", "-1e300",
	"1e30", "1" + strings.Repeat("0", 30), "1" + strings.Repeat("0", 307) + "1", "1" + strings.Repeat("0", 307) + "2",
}

// Rat returns the number that v counts as.
func Rat(v value.Value) *big.Rat {
	text := v.String()
	if !IsInteger(v) {
		text = strconv.FormatFloat(v.Float(), 'e', -1, 64)
	}
	x, _ := new(big.Rat).SetString(text)
	return x
}

// IsInteger reports whether v is an Int, or has the digits of an integer as its own.
func IsInteger(v value.Value) bool {
	return v.Kind() == value.Int || len(v.Bytes()) > 0 && !strings.ContainsAny(v.String(), ".eE")
}

// IsVague reports whether v is a float beyond 64 bits.
func IsVague(v value.Value) bool { return !IsInteger(v) && math.Abs(v.Float()) >= 1<<63 }

// Expect fails the test unless got is want: in all its digits if it is whole, and otherwise as the nearest float.
// If vague, a whole number beyond 64 bits is a float too.
func Expect(t testing.TB, what string, got value.Value, want *big.Rat, vague bool) {
	t.Helper()
	f, _ := want.Float64()
	var ok bool
	switch {
	case want.IsInt() && (want.Num().IsInt64() || !vague):
		ok = got.String() == want.Num().String() && (got.Kind() == value.Int) == want.Num().IsInt64()
	case math.IsInf(f, 0):
		ok = got.String() == new(big.Float).SetPrec(53).SetRat(want).Text('e', -1)
	default:
		ok = got.IsNumber() && got.Float() == f && got.String() != "-0"
	}
	if !ok {
		t.Fatalf("%s is the %v %v, want %v, which is about %v", what, got.Kind(), got, want, f)
	}
}
