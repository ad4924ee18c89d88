package exact_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/aggregate/exact"
	"shellstreaming/internal/stage/window/aggregate/exact/exacttest"
)

// checkSmall adds v to a Small until that is full, and compares the result with a Sum's. It reports whether v is small.
func checkSmall(t *testing.T, v value.Value) bool {
	t.Helper()
	var term [1]exact.Small
	if isSmall := exact.SmallsOf(term[:], []value.Value{v}, 1); isSmall != (term[0] != exact.NotSmall) {
		t.Fatalf("%q gives the term %d, and is small: %v", v, term[0], isSmall)
	} else if !isSmall {
		return false
	}
	number, ok := v.Number()
	if !ok {
		t.Fatalf("%q is no number, but is small", v)
	}
	var small exact.Small
	var got, want exact.Sum
	var count int64
	for ; !small.IsFull(); count++ {
		small += term[0]
		want.Add(number)
	}
	got.AddSmall(small)
	if small.Count() != count || !bytes.Equal(got.Append(nil), want.Append(nil)) || got.Value() != want.Value() {
		t.Fatalf("%d times %q is %s, but the Small has %s in %d terms", count, v, want.Value(), got.Value(), small.Count())
	}
	return true
}

func TestSmallSumsAreExact(t *testing.T) {
	for want, numbers := range map[bool]string{
		true:  "0 -1 19.99 -0.0001 3518437208 -3518437208.8831",
		false: "0.00001 3518437209 -3518437209 1844674407370955 9223372036854775807 1e300 0.30000000000000004",
	} {
		for text := range strings.FieldsSeq(numbers) {
			if checkSmall(t, exacttest.Number(text)) != want || checkSmall(t, value.OfUntyped([]byte(text))) != want {
				t.Errorf("%s should be small: %v", text, want)
			}
		}
	}
	random := rand.New(rand.NewPCG(5, 6))
	for range 100 {
		for _, v := range exacttest.Numbers(random, 3) {
			checkSmall(t, v)
			checkSmall(t, value.OfUntyped(v.Text()))
		}
	}
}

func FuzzSmall(f *testing.F) {
	f.Add("-12.5", 0.25, int64(7))
	f.Fuzz(func(t *testing.T, text string, x float64, n int64) {
		for _, v := range []value.Value{value.OfUntyped([]byte(text)), value.OfFloat(x), value.OfInt(n)} {
			checkSmall(t, v)
		}
	})
}
