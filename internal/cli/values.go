package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Size is a flag's value: a number of bytes, such as 512K, 16M or 2G.
type Size int64

const sizeUnits = "KMGT"

// Set implements pflag.Value. K is 1024; KB and KiB mean the same.
func (s *Size) Set(text string) error {
	number := strings.TrimSuffix(strings.ToUpper(text), "B")
	unit := 1.0
	for i, u := range sizeUnits {
		if n, ok := strings.CutSuffix(strings.TrimSuffix(number, "I"), string(u)); ok {
			number, unit = n, math.Pow(1024, float64(i+1))
			break
		}
	}
	n, err := strconv.ParseFloat(number, 64)
	if err != nil || strings.Trim(number, "0123456789.") != "" || n*unit >= math.MaxInt64 {
		return errors.New("not a size, such as 512K, 16M or 2G")
	}
	*s = Size(n * unit)
	return nil
}

// Type implements pflag.Value.
func (s *Size) Type() string { return "SIZE" }

func (s *Size) String() string {
	n, unit := int64(*s), ""
	for i := 0; n != 0 && n%1024 == 0 && i < len(sizeUnits); i++ {
		n, unit = n/1024, sizeUnits[i:i+1]
	}
	return strconv.FormatInt(n, 10) + unit
}

// Duration is a flag's value: a span of time, such as 250ms, 10s, 5m, 1h, 1d or 1h30m.
type Duration time.Duration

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

// Set implements pflag.Value.
func (d *Duration) Set(text string) error {
	v, err := ParseDuration(text)
	*d = Duration(v)
	return err
}

// Type implements pflag.Value.
func (d *Duration) Type() string { return "DURATION" }

func (d *Duration) String() string {
	if *d == 0 {
		return "0"
	}
	text := time.Duration(*d).String()
	for _, zero := range []string{"m0s", "h0m"} {
		if strings.HasSuffix(text, zero) {
			text = text[:len(text)-2]
		}
	}
	return text
}

// Int is a flag's value: a whole number that is not negative, always read as decimal. pflag's own would read 010 as 8.
type Int int

// Set implements pflag.Value.
func (n *Int) Set(text string) error {
	v, err := strconv.ParseUint(text, 10, strconv.IntSize-1)
	if err != nil {
		return errors.New("not a whole number from 0 up")
	}
	*n = Int(v)
	return nil
}

// Type implements pflag.Value.
func (n *Int) Type() string { return "N" }

func (n *Int) String() string { return strconv.Itoa(int(*n)) }

// endpointFlag is the value of -i or -o. It refuses a second use, which would silently undo the first.
type endpointFlag struct{ text string }

func (o *endpointFlag) String() string { return o.text }
func (o *endpointFlag) Type() string   { return "ENDPOINT" }

func (o *endpointFlag) Set(text string) error {
	if o.text != "" {
		return fmt.Errorf("there is already %q; ss-route merges inputs and copies to outputs", o.text)
	}
	if text == "" {
		return errors.New("it is empty; - is stdin or stdout")
	}
	o.text = text
	return nil
}
