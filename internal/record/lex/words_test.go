package lex

import (
	"strconv"
	"testing"
)

func FuzzLeadingNumber(f *testing.F) {
	const digits = "90817263549081726354"
	for n := range len(digits) + 1 {
		for _, rest := range []string{"", " 1234567", "/1234567", ":1234567", "\xb01234567", "\xff1234567"} {
			f.Add([]byte(digits[:n] + rest))
		}
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		length := min(SkipDigits(text, 0), 18)
		want, _ := strconv.ParseInt(string(text[:length]), 10, 64) // no digits give 0
		if got, n := LeadingNumber(text); got != want || n != length {
			t.Fatalf("%q starts with %d, of %d digits", text, got, n)
		}
	})
}
