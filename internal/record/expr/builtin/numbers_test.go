package builtin

import (
	"fmt"
	"math/big"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/record/value"
)

func TestRoundGoesByDecimalDigits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := fmt.Sprintf("%de-%d", rapid.Int64Range(-1e14, 1e14).Draw(t, "digits"), rapid.IntRange(0, 9).Draw(t, "scale"))
		digits := rapid.IntRange(0, 10).Draw(t, "keep")
		exact, _ := new(big.Rat).SetString(number)
		want, _ := strconv.ParseFloat(exact.FloatString(digits), 64) // FloatString rounds halves away from zero
		x, _ := value.ParseNumber([]byte(number))
		if got, err := round(&Call{args: []value.Value{x, value.OfInt(int64(digits))}}); err != nil || got.Float() != want {
			t.Fatalf("round(%s, %d) is %v and %v, want %v", number, digits, got, err, want)
		}
	})
}
