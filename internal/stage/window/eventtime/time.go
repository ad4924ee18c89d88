// Package eventtime works out how far the time of a stream has come, from the times in its records.
//
// Each input of each origin has a clock, which its records move. The time of the stream is that of the slowest
// input that is still awaited, and the watermark is that time less the lateness. Times are Unix nanoseconds.
package eventtime

import (
	"math"
	"slices"
	"time"

	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
)

// Limits of time.
const (
	// Never is after all times, and Unknown is before them.
	Never   = math.MaxInt64
	Unknown = math.MinInt64

	// Earliest and Latest bound the time of a record, and Years says the same in words.
	Earliest = -98615 * day
	Latest   = 98615 * day
	Years    = "the years 1700 to 2239"

	day = int64(24 * time.Hour)
)

// Possible reports whether a record can have the time t.
func Possible(t int64) bool { return Earliest <= t && t < Latest }

// Plus returns t+d, or the nearest time that 64 bits hold. Unknown stays Unknown.
func Plus(t, d int64) int64 {
	switch {
	case t == Unknown, d < 0 && t < Unknown-d:
		return Unknown
	case d > 0 && t > Never-d:
		return Never
	}
	return t + d
}

// FormatTime returns t in RFC 3339.
func FormatTime(t int64, zone *time.Location) string {
	return value.OfTime(time.Unix(0, t).In(zone)).String()
}

// One wrong timestamp must not make other records late. So a step forward of more than jump (or the lateness, if that is
// more) counts only when jumpWitnesses records in a row have taken it. A step of more than leap needs leapWitnesses.
const (
	jump          = 15 * time.Minute
	jumpWitnesses = 2
	leap          = 30 * day
	leapWitnesses = 10
)

// clock is the time of one input, as its records tell it.
type clock struct {
	Time int64 `json:"time"`
	// Ahead holds the times of the latest records, if they have jumped and are not yet believed.
	Ahead []int64 `json:"ahead,omitempty"`
	// Trail settles ambiguous local times in a field that is not typed as a time, which no earlier stage has settled.
	Trail timeparse.Trail `json:"trail,omitzero"`
}

// follow observes times for as long as they are before limit and near the clock's present time, and returns how many those are.
func (c *clock) follow(times []int64, near, limit int64) int {
	if len(c.Ahead) > 0 {
		return 0
	}
	n, latest, limit := 0, c.Time, min(limit, Plus(c.Time, near))
	for ; n < len(times) && times[n] < limit; n++ {
		latest = max(latest, times[n])
	}
	c.Time = latest
	return n
}

// observe takes the time of the next record. A step of up to near is believed at once.
func (c *clock) observe(t, near int64) {
	if t <= Plus(c.Time, near) {
		// A record near the present time refutes a jump, but a record from long ago does not.
		if len(c.Ahead) > 0 && t >= Plus(c.Time, -near) {
			c.Ahead = c.Ahead[:0]
		}
		c.Time = max(c.Time, t)
		return
	}
	c.Ahead = append(c.Ahead, t)
	if len(c.Ahead) < jumpWitnesses {
		return
	}
	agreed := slices.Min(c.Ahead[len(c.Ahead)-jumpWitnesses:])
	if c.Time != Unknown && agreed > Plus(c.Time, max(leap, near)) {
		if len(c.Ahead) < leapWitnesses {
			return
		}
		agreed = slices.Min(c.Ahead)
	}
	// The other times are judged again from here. A jump that came before the agreed time is forgotten.
	others, from := c.Ahead, slices.Index(c.Ahead, agreed)
	c.Time, c.Ahead = agreed, nil
	for i, t := range others {
		if i > from || t <= Plus(c.Time, near) {
			c.observe(t, near)
		}
	}
}
