package record_test

import (
	"testing"

	"shellstreaming/internal/record/recordtest"
)

func TestNumbers(t *testing.T) {
	for _, c := range [][3]string{
		{"int", " +007 ", "7"},
		{"int", "-9223372036854775808", "-9223372036854775808"},
		{"int", "9223372036854775808", `"9223372036854775808" is too large for an int`},
		{"int", "1.000", `"1.000" may have a decimal mark or a thousands mark; name…`},
		{"int", "\u221212.0", "-12"},
		{"int", "12.5", `"12.5" is not an int`},
		{"int", "1,000", `"1,000" may have a decimal mark or a thousands mark; name…`},
		{"int", "0x10", `"0x10" is not an int`},
		{"int:,", "1.234.567", "1234567"},
		{"int:.", "12,34,567", "1234567"},
		{"int:.", "1,5", `"1,5" is not an int with…`},
		{"float", "-.5e1", "-5"},
		{"float", "1,5", `"1,5" is not a float; name the decimal mark…`},
		{"float", "NaN", `"NaN" is not a float; if it stands for null…`},
		{"float", "1e999", `"1e999" is not a float`},
		{"float", " ", ""},
		{"float:,", "-1\u00a0234,5", "-1234.5"},
		{"float:,", "1.5", `"1.5" is not a float with…`},
		{"float:,", "0.125", `"0.125" is not a float with…`},
		{"float:,", "1,234.5", `"1,234.5" is not a float with…`},
		{"float:.", "1'234.5", "1234.5"},
	} {
		typ := recordtest.Types(t, "x", c[0])["x"]
		v, err := typ.Parse([]byte(c[1]), nil)
		got := v.String()
		if err != nil {
			got = err.Error()
		}
		if !recordtest.Matches(got, c[2]) {
			t.Errorf("%q as %s is %s, want %s", c[1], c[0], got, c[2])
		}
	}
}
