package expr

import (
	"math/big"
	"testing"

	"pgregory.net/rapid"
)

func TestArithmeticOnPricesIsRoundedOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		price := func(label string) (*big.Rat, float64) {
			r := big.NewRat(rapid.Int64Range(1, 999_999).Draw(t, label), rapid.SampledFrom([]int64{1, -10, 100, 1000}).Draw(t, "scale"))
			f, _ := r.Float64()
			return r, f
		}
		x, a := price("a")
		y, b := price("b")
		for op, exact := range map[byte]*big.Rat{
			'+': new(big.Rat).Add(x, y), '-': new(big.Rat).Sub(x, y), '*': new(big.Rat).Mul(x, y), '/': new(big.Rat).Quo(x, y),
		} {
			want, _ := exact.Float64()
			if got, err := calculateFloats(op, a, b); err != nil || got.Float() != want {
				t.Fatalf("%v %c %v is %v, %v; want %v", a, op, b, got, err, want)
			}
		}
	})
}
