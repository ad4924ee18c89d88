package cli

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"shellstreaming/internal/record/lex"
)

// Size is a flag's value: a number of bytes, such as 512K, 16M or 2G.
type Size int64

// Set implements pflag.Value.
func (s *Size) Set(text string) error {
	n, err := lex.ParseSize(text)
	*s = Size(n)
	return err
}

// Type implements pflag.Value.
func (s *Size) Type() string { return "SIZE" }

func (s *Size) String() string {
	n, unit := int64(*s), ""
	for i := 0; n != 0 && n%1024 == 0 && i < len(lex.SizeUnits); i++ {
		n, unit = n/1024, lex.SizeUnits[i:i+1]
	}
	return strconv.FormatInt(n, 10) + unit
}

// Duration is a flag's value: a span of time, such as 250ms, 10s, 5m, 1h, 1d or 1h30m.
type Duration time.Duration

// Set implements pflag.Value.
func (d *Duration) Set(text string) error {
	v, err := lex.ParseDuration(text)
	*d = Duration(v)
	return err
}

// Type implements pflag.Value.
func (d *Duration) Type() string { return "DURATION" }

func (d *Duration) String() string {
	if *d == 0 {
		return "0"
	}
	return lex.FormatDuration(time.Duration(*d))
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
