// Package quantile finds exact percentiles: of [Samples], which are in memory, and of a [Pile], which may outgrow it.
// It takes the numbers that package exact takes, and no result depends on their order.
package quantile

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"shellstreaming/internal/stage/window/aggregate/exact"
)

// Percent names a percentile, from 0 to 100. Equal ones are ==.
type Percent struct{ fraction exact.Fraction }

// maxDecimals is how many decimal places of a percentage a Fraction holds.
const maxDecimals = 16

// ParsePercent reads a number from 0 to 100, such as 95 or 99.9.
func ParsePercent(text string) (Percent, error) {
	whole, decimals, hasPoint := strings.Cut(text, ".")
	wellFormed := whole != "" && (decimals != "" || !hasPoint)
	decimals = strings.TrimRight(decimals, "0")
	padding := strings.Repeat("0", max(0, maxDecimals-len(decimals)))
	n, err := strconv.ParseUint(whole+decimals+padding, 10, 64)
	switch {
	case len(decimals) > maxDecimals && strings.Trim(decimals, "0123456789") == "":
		return Percent{}, fmt.Errorf("a percentile can have at most %d decimal places", maxDecimals)
	case !wellFormed || err != nil || n > uint64(exact.One):
		return Percent{}, fmt.Errorf("a percentile is a number from 0 to 100, such as 95 or 99.9, and %q is not", text)
	}
	return Percent{exact.Fraction(n)}, nil
}

// position returns where the percentile lies among count values in order: at a rank, which starts from 0, and then
// a fraction of the way to the next.
func (p Percent) position(count int64) (rank int64, fraction exact.Fraction) {
	high, low := bits.Mul64(uint64(count-1), uint64(p.fraction))
	quotient, remainder := bits.Div64(high, low, uint64(exact.One))
	return int64(quotient), exact.Fraction(remainder)
}
