package value_test

import (
	"math"
	"regexp"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/record/value"
)

var ordinary = regexp.MustCompile(`^-?[1-9][0-9]{0,7}(\.[0-9]{1,6})?$`)

// checkShortNumber holds the short ways to read and write a number against the long ones.
func checkShortNumber(t interface{ Fatalf(string, ...any) }, text string) {
	if got, ok := value.ParseShort([]byte(text)); ok {
		if want, err := strconv.ParseFloat(text, 64); err != nil || math.Float64bits(got.Float()) != math.Float64bits(want) {
			t.Fatalf("%q is read as %v, want %v, %v", text, got, want, err)
		}
		if _, err := strconv.ParseInt(text, 10, 64); (err == nil) != (got.Kind() == value.Int) {
			t.Fatalf("%q is read as a value of kind %v", text, got.Kind())
		}
	} else if ordinary.MatchString(text) {
		t.Fatalf("%q is not read in the short way", text)
	}
	for _, typ := range []value.NumberType{{Kind: value.Int}, {Kind: value.Float}, {Kind: value.Float, Wary: true}, {Kind: value.Float, Mark: ","}, {Kind: value.Time}} {
		if !typ.IsCanonical([]byte(text)) {
			continue
		}
		if v, err := typ.Parse([]byte(text)); err != nil || string(v.AppendJSON(nil)) != text {
			t.Fatalf("%q as %v is written as %v, %v", text, typ, v, err)
		}
	}
}

func TestShortNumbers(t *testing.T) {
	for _, text := range []string{
		"", "-", ".", "-.", "5.", ".5", "-0", "0", "00", "-0.0", "1.50", "1.234", "0.000001", "0.0000009", "9007199254740993",
		"--1", "+-1", "1-", "1.2.3", "1:2", "1/2", "9\xba9", "12345678", "1234567.", ".1234567",
	} {
		checkShortNumber(t, text)
	}
	number := rapid.StringMatching(`[-+]?[0-9]{0,9}\.?0{0,7}[0-9]{0,9}`)
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			checkShortNumber(t, number.Draw(t, "text"))
		}
	})
}

func FuzzShortNumber(f *testing.F) {
	f.Add("-19.99")
	f.Fuzz(func(t *testing.T, text string) { checkShortNumber(t, text) })
}

func BenchmarkParseDecimal(b *testing.B) {
	cells := make([][]byte, 1<<14)
	for i := range cells {
		cells[i] = strconv.AppendFloat(nil, float64(i*i%99991)/100, 'f', 2, 64)
	}
	for i := 0; b.Loop(); i++ {
		value.ParseDecimal(cells[i%(1<<14)])
	}
}
