package lex

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

// SizeUnits holds the letters of the units of size. Each is 1024 times the one before.
const SizeUnits = "KMGT"

// ParseSize reads a number of bytes. K is 1024; KB and KiB mean the same.
func ParseSize(text string) (int64, error) {
	number := strings.TrimSuffix(strings.ToUpper(text), "B")
	unit := 1.0
	for i, u := range SizeUnits {
		if n, ok := strings.CutSuffix(strings.TrimSuffix(number, "I"), string(u)); ok {
			number, unit = n, math.Pow(1024, float64(i+1))
			break
		}
	}
	n, err := strconv.ParseFloat(number, 64)
	if err != nil || strings.Trim(number, "0123456789.") != "" || n*unit >= math.MaxInt64 {
		return 0, errors.New("not a size, such as 512K, 16M or 2G")
	}
	return int64(n * unit), nil
}

// ParseDuration reads a span of time that is not negative. A day is 24 hours.
func ParseDuration(text string) (time.Duration, error) {
	errNot := errors.New("not a duration, such as 250ms, 10s, 5m, 1h or 1d")
	var days time.Duration
	if number, rest, ok := strings.Cut(text, "d"); ok {
		hours, err := time.ParseDuration(number + "h")
		if err != nil || strings.Trim(number, "0123456789.") != "" || hours > math.MaxInt64/24 {
			return 0, errNot
		}
		days, text = 24*hours, rest
		if rest == "" {
			return days, nil
		}
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 || d > math.MaxInt64-days {
		return 0, errNot
	}
	return days + d, nil
}

// FormatDuration writes d as people do: 1m, not 1m0s.
func FormatDuration(d time.Duration) string {
	text := d.String()
	for _, zero := range []string{"m0s", "h0m"} {
		if strings.HasSuffix(text, zero) {
			text = text[:len(text)-2]
		}
	}
	return text
}
