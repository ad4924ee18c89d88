package value_test

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"shellstreaming/internal/record/value"
)

// anyValue draws from few values in many spellings, so that equal ones often meet.
func anyValue() *rapid.Generator[value.Value] {
	number := rapid.StringMatching(`-?(0|1|9|10|100|9007199254740992|9007199254740993|100000000000000000000000|100000000000000000000001)(\.0|\.5|\.50)?(e0|e1|E2|e-1|e23|e999)?`)
	text := rapid.OneOf(number, rapid.StringMatching(`[ +0]?[019a\x00]{0,2}`))
	return rapid.OneOf(
		rapid.Map(rapid.OneOf(number, rapid.SampledFrom([]string{"null", "true", "false", "[1]", "{}"})), func(s string) value.Value {
			v, _ := value.ParseJSON([]byte(s))
			return v
		}),
		rapid.Map(number, func(s string) value.Value {
			v, _ := value.NumberType{Kind: value.Float}.Parse([]byte(s))
			return v
		}),
		rapid.Map(text, func(s string) value.Value { return value.OfString([]byte(s)) }),
		rapid.Map(text, func(s string) value.Value { return value.OfUntyped([]byte(s)) }),
		rapid.Custom(func(t *rapid.T) value.Value {
			instant := time.Unix(3600*rapid.Int64Range(-1, 1).Draw(t, "hour"), rapid.Int64Range(0, 1).Draw(t, "nanosecond"))
			return value.OfTime(instant.In(time.FixedZone("", 3600*rapid.IntRange(-1, 1).Draw(t, "offset"))))
		}))
}

func TestOrderIsTotalAndAgreesWithEqualityAndKeys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(anyValue(), 30, 30).Draw(t, "values")
		for _, a := range values {
			for _, b := range values {
				require := func(ok bool, what string) {
					if !ok {
						t.Fatalf("%s %q and %s %q: %s", a.Kind(), a, b.Kind(), b, what)
					}
				}
				// Bytes are in a total order, so whatever agrees with them is too.
				sortA, sortB := a.AppendSortKey(nil), b.AppendSortKey(nil)
				order, equal := value.Compare(a, b), value.Equal(a, b)
				require(order == bytes.Compare(sortA, sortB), "the sort keys disagree with the order")
				require(order == 0 || !bytes.HasPrefix(sortA, sortB), "one sort key starts the other")
				require(equal == bytes.Equal(a.AppendKey(nil), b.AppendKey(nil)), "the keys disagree with equality")
				sameText := bytes.Equal(a.AppendKeyText(nil), b.AppendKeyText(nil))
				require(equal == (sameText && a.Kind().Rank() == b.Kind().Rank()), "the keys' texts disagree with equality")
				if a.IsUntyped() || b.IsUntyped() {
					require(!equal || order == 0 || a.IsUntyped() != b.IsUntyped(), "they are equal, but one is less")
				} else {
					require(equal == (order == 0), "the order disagrees with equality")
				}
			}
		}
	})
}

func TestUntypedNumbersComeBeforeOtherText(t *testing.T) {
	ascending := []string{"-3", ".5", " 9", "010", "1e2", "", "-", "0x1", "1a", "NaN", "a"}
	for i := range len(ascending) - 1 {
		if a, b := ascending[i], ascending[i+1]; value.Compare(value.OfUntyped([]byte(a)), value.OfUntyped([]byte(b))) >= 0 {
			t.Errorf("%q is not before %q", a, b)
		}
	}
}

func ExampleValue_AppendKeyText() {
	for _, text := range []string{"1e2", "-0.0", "1.50", "1e21", "0.0000001"} {
		v, _ := value.ParseJSON([]byte(text))
		fmt.Printf("%s\n", v.AppendKeyText(nil))
	}
	// Output:
	// 100
	// 0
	// 1.5
	// 1000000000000000000000
	// 1e-07
}

func TestOrder(t *testing.T) {
	ascending := []value.Value{{}, value.OfBool(false), value.OfBool(true), value.OfFloat(math.NaN())}
	for text := range strings.FieldsSeq(`-1e999 -18446744073709551617 -18446744073709551616 -10 -1.5 -1 0 1e-9 0.1 1 1.5 10
		9007199254740992.0 9007199254740993 9223372036854775807 9223372036854775808 9223372036854775809 1e30 1e999`) {
		v, err := value.ParseJSON([]byte(text))
		if err != nil || v.String() != text {
			t.Fatalf("%s is read as %s, %v", text, v, err)
		}
		ascending = append(ascending, v)
	}
	ascending = append(ascending, value.OfTime(time.Unix(-5, 0)), value.OfTime(time.Unix(5, 0)), value.OfTime(time.Unix(5, 1)))
	for _, s := range []string{"", "\x00", "\x00\x00", "\x01", "10", "9"} {
		ascending = append(ascending, value.OfString([]byte(s)))
	}
	for i, a := range ascending {
		for j, b := range ascending {
			keyA, keyB := a.AppendSortKey(nil), b.AppendSortKey(nil)
			if want := cmp.Compare(i, j); value.Compare(a, b) != want || bytes.Compare(keyA, keyB) != want || i != j && bytes.HasPrefix(keyA, keyB) {
				t.Errorf("%q and %q compare as %d, with keys %x and %x", a, b, value.Compare(a, b), keyA, keyB)
			}
		}
	}
}

func TestNumbersCompareExactly(t *testing.T) {
	number := rapid.OneOf(
		rapid.StringMatching(`-?0?(900719925474099|922337203685477580|1844674407370955161)[0-9]`),
		rapid.Map(rapid.Float64Range(-1e15, 1e15), func(f float64) string { return strconv.FormatFloat(f, 'g', -1, 64) }),
		rapid.Map(rapid.IntRange(-3, 3), strconv.Itoa))
	rapid.Check(t, func(t *rapid.T) {
		x, y := number.Draw(t, "x"), number.Draw(t, "y")
		a, _ := value.ParseNumber([]byte(x))
		b, _ := value.ParseNumber([]byte(y))
		exactA, _ := new(big.Rat).SetString(x)
		exactB, _ := new(big.Rat).SetString(y)
		if want := exactA.Cmp(exactB); value.Compare(a, b) != want || bytes.Compare(a.AppendSortKey(nil), b.AppendSortKey(nil)) != want {
			t.Fatalf("%s and %s do not compare as %d", x, y, want)
		}
	})
}
