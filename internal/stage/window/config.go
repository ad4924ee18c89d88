// Package window groups a stream's records into windows.
//
// The operator reads each record's time, key and sort fields into an entry, and
// gives it to an engine: spans, sessions, counts or whole. The engine keeps
// entries in bags, which spill, until the watermark that progress works out
// closes their window. The output then sorts them if need be, and writes one
// batch for each window.
package window

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Defaults and limits.
const (
	DefaultLateness   = time.Minute
	DefaultMaxWindows = 500_000
	// maxSpan keeps the bounds of any window within 64 bits of nanoseconds.
	maxSpan = 3660 * 24 * time.Hour
)

// Extent is a number of records or a span of time. The zero Extent is neither.
type Extent struct {
	Count int64
	Span  time.Duration
}

func (e Extent) given() bool { return e != Extent{} }

func (e Extent) String() string {
	if e.Span != 0 {
		return e.Span.String()
	}
	return fmt.Sprint(e.Count)
}

// SortField is a field that a window's records are sorted by.
type SortField struct {
	Name string
	Desc bool
}

// Config says how to group records. Its fields are the options of ss-window; a zero one is not given.
type Config struct {
	Size, Slide  Extent
	Timeout, Gap time.Duration
	// Time names the field that holds a record's time. Without it, that is the time of arrival.
	Time           string
	Lateness, Idle time.Duration
	Zone           *time.Location
	Key            string
	Since, Until   *time.Time
	Sort           []SortField
	MaxWindows     int
}

// Check says what is wrong with c, in terms of the command line.
func (c *Config) Check() error {
	switch {
	case c.Gap > 0 && (c.Size.given() || c.Slide.given()):
		return errors.New("a session has no fixed size; give --gap or --size, not both")
	case c.Slide.given() && !c.Size.given():
		return errors.New("--slide needs --size, which says how much each window holds")
	case c.Timeout > 0 && (c.Size.Count == 0 || c.Slide.Span > 0):
		return errors.New("--timeout closes a counted window early; it needs --size N, and no duration in --slide")
	case !c.Size.given() && c.Gap == 0 && !c.ranged() && c.Key == "" && len(c.Sort) == 0:
		return errors.New("say what a window is: --size, --gap, --since, --until, --key or --sort")
	case c.Since != nil && c.Until != nil && c.Until.Before(*c.Since):
		return errors.New("--until is before --since, so the range is empty")
	case max(c.Size.Span, c.Slide.Span, c.Gap, c.Timeout) > maxSpan:
		return errors.New("a window can span at most 3660d; to group the whole stream, give --key or --sort alone")
	}
	for _, t := range []*time.Time{c.Since, c.Until} {
		if t != nil && (t.Before(time.Unix(0, earliest)) || !t.Before(time.Unix(0, latest))) {
			return errors.New("--since and --until must lie in " + years)
		}
	}
	return nil
}

func (c *Config) ranged() bool { return c.Since != nil || c.Until != nil }

// timed reports whether the passing of time closes windows.
func (c *Config) timed() bool {
	return c.Size.Span > 0 || c.Slide.Span > 0 || c.Gap > 0 || c.Timeout > 0 || c.Until != nil && !c.Size.given()
}

// describe returns the options that give a note its meaning.
func (c *Config) describe() string {
	var words []string
	add := func(given bool, option, value string) {
		if given {
			words = append(words, option, value)
		}
	}
	add(c.Size.given(), "--size", c.Size.String())
	add(c.Slide != c.Size, "--slide", c.Slide.String())
	add(c.Timeout > 0, "--timeout", c.Timeout.String())
	add(c.Gap > 0, "--gap", c.Gap.String())
	add(c.Time != "", "--time", c.Time)
	add(c.Time != "", "--lateness", c.Lateness.String())
	add(c.Size.Span > 0 || c.Slide.Span > 0, "--tz", c.Zone.String())
	add(c.Key != "", "--key", c.Key)
	if c.Since != nil {
		add(true, "--since", c.Since.UTC().Format(time.RFC3339Nano))
	}
	if c.Until != nil {
		add(true, "--until", c.Until.UTC().Format(time.RFC3339Nano))
	}
	for _, s := range c.Sort {
		add(s.Desc, "--sort", s.Name+":desc")
		add(!s.Desc, "--sort", s.Name)
	}
	return strings.Join(words, " ")
}
