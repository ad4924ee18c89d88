// Package window is the operator of ss-window, which groups a stream's records into windows.
//
// The operator reads each record's time and key, and gives the record to an engine (package engine), which places it
// in windows and closes them when the watermark (package eventtime) has passed. What a window contains is up to its
// contents: held records (package hold) or aggregates (package aggregate). They write each window that closes to the
// output, as one batch.
package window

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"shellstreaming/internal/record/expr"
	"shellstreaming/internal/record/keys"
	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/stage/window/eventtime"
	"shellstreaming/internal/stage/window/hold"
)

// Defaults and limits.
const (
	DefaultLateness   = time.Minute
	DefaultMaxWindows = 500_000
	// maxSpan keeps the bounds of any window within 64 bits of nanoseconds.
	maxSpan = 3660 * 24 * time.Hour
	// storeBudget is the memory for held records, and sortBudget is that for a window that is being sorted.
	storeBudget = 32 << 20
	sortBudget  = 24 << 20
)

// Config says how to group records. Its fields are the options of ss-window; a zero field is an option not given.
type Config struct {
	Size, Slide  engine.Extent
	Timeout, Gap time.Duration
	// Time names the field that holds a record's time. Without it, that is the time of arrival.
	Time           string
	Lateness, Idle time.Duration
	Zone           *time.Location
	Key            *keys.List
	Since, Until   *time.Time
	Sort           []hold.SortField
	MaxWindows     int
	// Agg holds the columns of the rows that replace the records.
	Agg           []expr.Named
	Top           int
	Empty, Closed bool
	Refresh       time.Duration
	// First and Changes make the stage a filter.
	First   bool
	Changes *keys.List
	// Initially holds the text of the values that each key starts with, under Changes.
	Initially []string
}

// Check says what is wrong with c, in terms of the command line.
func (c *Config) Check() error {
	switch {
	case c.Gap > 0 && (c.Size.Given() || c.Slide.Given()):
		return errors.New("a session has no fixed size; give --gap or --size, not both")
	case c.Slide.Given() && !c.Size.Given():
		return errors.New("--slide needs --size, which says how much each window holds")
	case c.Timeout > 0 && (c.Size.Count == 0 || c.Slide.Span > 0):
		return errors.New("--timeout closes a counted window early; it needs --size N, and no duration in --slide")
	case !c.bounded() && c.Key == nil && len(c.Sort) == 0 && c.Agg == nil && c.Top == 0 && !c.filters():
		return errors.New("say what a window is: --size, --gap, --since, --until, --key or --sort; or ask for --agg")
	case c.Since != nil && c.Until != nil && c.Until.Before(*c.Since):
		return errors.New("--until is before --since, so the range is empty")
	case max(c.Size.Span, c.Slide.Span, c.Gap, c.Timeout) > maxSpan:
		return errors.New("a window can span at most 3660d; to group the whole stream, give --key or --sort alone")
	}
	for _, t := range []*time.Time{c.Since, c.Until} {
		if t != nil && (t.Before(time.Unix(0, eventtime.Earliest)) || !t.Before(time.Unix(0, eventtime.Latest))) {
			return errors.New("--since and --until must lie in " + eventtime.Years)
		}
	}
	return cmp.Or(c.checkFilter(), c.checkAnswers())
}

// MemoryLimit is the heap that an operator with this configuration is made to fit in.
func (c *Config) MemoryLimit() int64 {
	// A table that grows takes tens of megabytes in one step, faster than the collector can follow.
	if c.Agg != nil && !c.ownBounds() && c.MaxWindows <= DefaultMaxWindows {
		return 175 << 20
	}
	return 210<<20 + int64(max(c.MaxWindows-DefaultMaxWindows, 0))*500
}

func (c *Config) ranged() bool { return c.Since != nil || c.Until != nil }

// bounds returns the range of times to keep, both ends included.
func (c *Config) bounds() (since, until int64) {
	since, until = eventtime.Unknown, eventtime.Never
	if c.Since != nil {
		since = c.Since.UnixNano()
	}
	if c.Until != nil {
		until = c.Until.UnixNano()
	}
	return since, until
}

// timed reports whether the passing of time closes windows.
func (c *Config) timed() bool {
	return c.Size.Span > 0 || c.Slide.Span > 0 || c.Gap > 0 || c.Timeout > 0 || c.Until != nil && !c.Size.Given()
}

// describe returns the options that a note depends on. A run with other options must not restore it.
func (c *Config) describe() string {
	var words []string
	add := func(given bool, option, value string) {
		if given {
			words = append(words, option, value)
		}
	}
	add(c.Size.Given(), "--size", c.Size.String())
	add(c.Slide != c.Size, "--slide", c.Slide.String())
	add(c.Timeout > 0, "--timeout", c.Timeout.String())
	add(c.Gap > 0, "--gap", c.Gap.String())
	add(c.Time != "", "--time", c.Time)
	add(c.Time != "", "--lateness", c.Lateness.String())
	add(c.Size.Span > 0 || c.Slide.Span > 0, "--tz", c.Zone.String())
	if c.Key != nil {
		add(true, "--key", c.Key.String())
	}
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
	for _, column := range c.Agg {
		add(true, "--agg", column.Name+"="+column.String())
	}
	if c.Empty {
		words = append(words, "--empty")
	}
	if c.First {
		words = append(words, "--first")
	}
	if c.Changes != nil {
		add(true, "--changes", c.Changes.String())
	}
	add(c.Initially != nil, "--initially", strings.Join(c.Initially, ","))
	return strings.Join(words, " ")
}
