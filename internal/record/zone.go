package record

import (
	"encoding/binary"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // a stream's zone must be known on hosts that have no zone files
)

// LoadZone returns a zone by its name (Europe/Berlin), its offset (+05:30), its POSIX
// rule (CET-1CEST,M3.5.0,M10.5.0/3) or what [LocalZone] gave. An empty name is the local zone.
func LoadZone(name string) (*time.Location, error) {
	switch strings.ToLower(name) {
	case "", "local":
		return LoadZone(LocalZone())
	case "utc", "z":
		return time.UTC, nil
	}
	if encoded, ok := strings.CutPrefix(name, carriedZone); ok {
		return loadCarriedZone(encoded)
	}
	c := cursor{text: []byte(name)}
	if offset, ok := c.offset(); ok && c.done() {
		return time.FixedZone(name, offset), nil
	}
	if loc, err := time.LoadLocation(name); err == nil {
		return loc, nil
	}
	if isTwoFaced(name) {
		return nil, fmt.Errorf("the time zone %q is east of Greenwich to some programs and west to others; give an offset such as +05:30, which is east", name)
	}
	if loc := ruleZone(name); loc != nil {
		return loc, nil
	}
	return nil, fmt.Errorf("unknown time zone %q; give a name such as Europe/Berlin or UTC, or an offset such as +05:30", name)
}

// isTwoFaced reports whether name is like UTC+2, which is two hours west in POSIX, and east to everybody else.
func isTwoFaced(name string) bool {
	return len(name) > 3 && (strings.EqualFold(name[:3], "UTC") || strings.EqualFold(name[:3], "GMT")) && (name[3] == '+' || name[3] == '-')
}

// ruleZone returns the zone of a POSIX rule, or nil. Package time reads such a
// rule only at the end of a zone file, so it gets a file that holds nothing else.
func ruleZone(rule string) *time.Location {
	part := append([]byte("TZif2"), make([]byte, 15)...)
	for _, count := range []uint32{0, 0, 0, 0, 1, 2} { // one kind of local time, with a name of 2 bytes
		part = binary.BigEndian.AppendUint32(part, count)
	}
	part = append(part, 0, 0, 0, 0, 0, 0, '?', 0)
	loc, err := time.LoadLocationFromTZData(rule, fmt.Appendf(nil, "%s%s\n%s\n", part, part, rule))
	if err != nil {
		return nil
	}
	if name, _ := time.Unix(0, 0).In(loc).Zone(); name == "?" {
		return nil
	}
	return loc
}

// zoneCache finds a zone's offsets, and remembers the span in which the last one holds.
type zoneCache struct {
	loc      *time.Location
	from, to int64
	offset   int
}

// at returns the offset at a Unix time.
func (z *zoneCache) at(unix int64) int {
	if unix < z.from || unix >= z.to {
		t := time.Unix(unix, 0).In(z.loc)
		_, z.offset = t.Zone()
		from, to := t.ZoneBounds()
		z.from, z.to = from.Unix(), to.Unix()
		if to.IsZero() {
			z.to = maxUnix
		}
	}
	return z.offset
}

// ofWall returns the offset of a wall-clock time, given in seconds as if it were UTC.
// A time that the clock skips has the old offset. So has one that it shows twice, and fold is
// then the seconds between the two. nearChange says that the offset changes within a day.
func (z *zoneCache) ofWall(wall int64) (offset int, fold int64, nearChange bool) {
	if wall-day >= z.from && wall+day < z.to {
		return z.offset, 0, false
	}
	before, after := z.at(wall-day), z.at(wall+day)
	switch {
	case before == after || z.at(wall-int64(after)) != after:
		return before, 0, before != after
	case z.at(wall-int64(before)) != before:
		return after, 0, true
	}
	return before, int64(before - after), true
}

// ofName returns the offset that an abbreviation such as CEST stands for near a
// wall-clock time. Those that mean several things are known only in their own zone.
func (z *zoneCache) ofName(name []byte, wall int64) (int, bool) {
	for _, near := range [...]int64{wall - day, wall + day, wall - 183*day, wall + 183*day} {
		if own, offset := time.Unix(near, 0).In(z.loc).Zone(); own == string(name) {
			return offset, true
		}
	}
	hours, known := zoneHours[string(name)]
	return hours * 3600, known
}

// zoneHours holds the offsets of the abbreviations that are taken to mean the same in every zone.
var zoneHours = map[string]int{
	"WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9,
	"EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8,
}
