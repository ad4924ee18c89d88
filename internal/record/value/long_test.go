package value_test

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/record/value"
)

// checkLongNumber holds the reading of a JSON number to package strconv.
func checkLongNumber(t interface{ Fatalf(string, ...any) }, text string) {
	v, err := value.ParseJSON([]byte(text))
	if err != nil || !v.IsNumber() {
		return
	}
	text = strings.TrimSpace(text)
	if want, err := strconv.ParseInt(text, 10, 64); err == nil && text != "-0" {
		if v != value.OfInt(want) {
			t.Fatalf("%s is read as %#v", text, v)
		}
		return
	}
	want, err := strconv.ParseFloat(text, 64)
	if v.Kind() != value.Float || math.Float64bits(v.Float()) != math.Float64bits(want) || v.String() != text {
		t.Fatalf("%s is read as %v, not %v", text, v.Float(), want)
	}
	if got, _ := value.ParseFloat([]byte(text)); err == nil && got != want {
		t.Fatalf("ParseFloat reads %s as %v, not %v", text, got, want)
	}
}

func TestLongNumbersAreRoundedOnce(t *testing.T) {
	number := rapid.StringMatching(`(0|[1-9][0-9]{0,19})(\.0{0,7}[0-9]{1,19})?`)
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			checkLongNumber(t, number.Draw(t, "text"))
		}
	})
}

func FuzzLongNumber(f *testing.F) {
	// Some of these lie midway between two floats, or just beside that.
	for _, text := range []string{
		"9007199254740993.0", "9007199254740993.001", "9007199254740995.0", "4503599627370496.5", "4503599627370497.499",
		"0.000000000", "0.000000000000000001", "9999999999.999999999", "1716000000.0281723", "999999999999999999",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { checkLongNumber(t, text) })
}
