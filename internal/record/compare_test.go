package record

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// anyValue draws from few values in many spellings, so that equal ones often meet.
func anyValue() *rapid.Generator[Value] {
	number := rapid.StringMatching(`-?(0|1|9|10|100|9007199254740992|9007199254740993|100000000000000000000000|100000000000000000000001)(\.0|\.5|\.50)?(e0|e1|E2|e-1|e23|e999)?`)
	text := rapid.OneOf(number, rapid.StringMatching(`[ +0]?[019a\x00]{0,2}`))
	return rapid.OneOf(
		rapid.Map(rapid.OneOf(number, rapid.SampledFrom([]string{"null", "true", "false", "[1]", "{}"})), func(s string) Value {
			v, _ := ParseJSON([]byte(s))
			return v
		}),
		rapid.Map(number, func(s string) Value {
			v, _ := NumberType{Kind: Float}.Parse([]byte(s))
			return v
		}),
		rapid.Map(text, func(s string) Value { return StringValue([]byte(s)) }),
		rapid.Map(text, func(s string) Value { return UntypedValue([]byte(s)) }),
		rapid.Custom(func(t *rapid.T) Value {
			instant := time.Unix(3600*rapid.Int64Range(-1, 1).Draw(t, "hour"), rapid.Int64Range(0, 1).Draw(t, "nanosecond"))
			return TimeValue(instant.In(time.FixedZone("", 3600*rapid.IntRange(-1, 1).Draw(t, "offset"))))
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
				order, equal := Compare(a, b), Equal(a, b)
				require(order == bytes.Compare(sortA, sortB), "the sort keys disagree with the order")
				require(order == 0 || !bytes.HasPrefix(sortA, sortB), "one sort key starts the other")
				require(equal == bytes.Equal(a.AppendKey(nil), b.AppendKey(nil)), "the keys disagree with equality")
				sameText := bytes.Equal(a.AppendKeyText(nil), b.AppendKeyText(nil))
				require(equal == (sameText && a.Kind().rank() == b.Kind().rank()), "the keys' texts disagree with equality")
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
		if a, b := ascending[i], ascending[i+1]; Compare(UntypedValue([]byte(a)), UntypedValue([]byte(b))) >= 0 {
			t.Errorf("%q is not before %q", a, b)
		}
	}
}

func ExampleValue_AppendKeyText() {
	for _, text := range []string{"1e2", "-0.0", "1.50", "1e21", "0.0000001"} {
		v, _ := ParseJSON([]byte(text))
		fmt.Printf("%s\n", v.AppendKeyText(nil))
	}
	// Output:
	// 100
	// 0
	// 1.5
	// 1000000000000000000000
	// 1e-07
}
