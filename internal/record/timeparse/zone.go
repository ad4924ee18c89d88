package timeparse

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
	_ "time/tzdata" // a stream's zone must be known on hosts that have no zone files

	"shellstreaming/internal/record/lex"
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

// isTwoFaced reports whether name is like UTC+2, which is two hours west of Greenwich in POSIX, and east to everybody
// else.
func isTwoFaced(name string) bool {
	return len(name) > 3 && (strings.EqualFold(name[:3], "UTC") || strings.EqualFold(name[:3], "GMT")) && (name[3] == '+' || name[3] == '-')
}

// ruleZone returns the zone of a POSIX rule, or nil. Package time reads such a
// rule only at the end of a zone file, so it gets a file that holds nothing else.
func ruleZone(rule string) *time.Location {
	part := append([]byte("TZif2"), make([]byte, 15)...)
	part, _ = binary.Append(part, binary.BigEndian, []uint32{0, 0, 0, 0, 1, 2}) // one kind of local time, with a name of 2 bytes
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

// ofWall returns the offset of a wall-clock time, which is given in seconds as if it were UTC. A time that the clock
// skips or shows twice gets the offset from before the change. If it is shown twice, fold is the seconds between the two
// showings. nearChange says that the offset changes within a day.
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

// ofName returns the offset that an abbreviation such as CEST stands for near a wall-clock time. An abbreviation with
// several meanings, such as IST, is known only if the zone itself uses it.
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

const (
	localZoneFile = "/etc/localtime"
	// carriedZone starts a zone that is given as its whole file, in base64.
	carriedZone = "TZif:"
	// maxZoneFile is several times the size of any real one.
	maxZoneFile = 16 << 10
)

// LocalZone returns the zone that the C library would use, as a text that means the same zone on any host.
func LocalZone() string {
	name, set := os.LookupEnv("TZ")
	name = strings.TrimPrefix(name, ":")
	if !set || name == "localtime" {
		name = localZoneFile
	}
	path := name
	if dir := os.Getenv("TZDIR"); dir != "" && !filepath.IsAbs(name) {
		path = filepath.Join(dir, name)
	}
	if zone, ok := zoneOfFile(path); ok {
		return zone
	}
	name = plainZoneName(name)
	if _, err := time.LoadLocation(name); err == nil && name != "" && name != "Local" {
		return name
	}
	if isTwoFaced(name) {
		name = "<" + name[:3] + ">" + name[3:]
	}
	// A POSIX rule starts with an abbreviation. The C library takes anything that is not a rule for UTC.
	if name == "" || !lex.IsLetter(name[0]) && name[0] != '<' || ruleZone(name) == nil {
		return "UTC"
	}
	return name
}

// IsNamelessZone reports whether a zone from [LocalZone] is spelt out, for want of a name.
func IsNamelessZone(zone string) bool {
	return strings.HasPrefix(zone, carriedZone) || strings.HasPrefix(zone, "<")
}

// plainZoneName returns the name that every host knows a zone by.
func plainZoneName(name string) string {
	name = strings.TrimPrefix(strings.TrimPrefix(name, "posix/"), "right/")
	if name == "Etc/UTC" {
		return "UTC"
	}
	return name
}

// zoneOfFile returns the name in a zone file's path, if the file really holds that zone. Otherwise it returns the whole
// file, in the form of carriedZone.
func zoneOfFile(path string) (zone string, ok bool) {
	info, err := os.Stat(path)
	if !filepath.IsAbs(path) || err != nil || !info.Mode().IsRegular() || info.Size() > maxZoneFile {
		return "", false
	}
	data, _ := os.ReadFile(path) // a file that cannot be read fails as a zone below
	loc, err := time.LoadLocationFromTZData(path, data)
	if err != nil {
		return "", false
	}
	target, _ := filepath.EvalSymlinks(path)
	if _, name, found := strings.Cut(target, "/zoneinfo/"); found {
		name = plainZoneName(name)
		named, err := time.LoadLocation(name)
		if err == nil && sameZone(loc, named) && !isReplaced(target, info) {
			return name, true
		}
	}
	if sameZone(loc, time.UTC) {
		return "UTC", true
	}
	return carriedZone + base64.StdEncoding.EncodeToString(data), true
}

// isReplaced reports whether a file of the zone database has been mounted over or written to. That happens when someone
// mounts over or writes to a link to it, such as /etc/localtime.
func isReplaced(path string, info os.FileInfo) bool {
	mounts, _ := os.ReadFile("/proc/self/mountinfo") // only Linux mounts single files
	folder, err := os.Stat(filepath.Dir(path))
	return bytes.Contains(mounts, []byte(" "+path+" ")) || err != nil || info.ModTime().After(folder.ModTime().Add(time.Minute))
}

// sameZone reports whether two zones have the same offsets, from 1970 to 2037.
func sameZone(a, b *time.Location) bool {
	for t := time.Unix(0, 0); t.Year() < 2038; {
		_, inA := t.In(a).Zone()
		_, inB := t.In(b).Zone()
		if inA != inB {
			return false
		}
		next := t.AddDate(1, 0, 0)
		for _, loc := range []*time.Location{a, b} {
			if _, end := t.In(loc).ZoneBounds(); end.After(t) && end.Before(next) {
				next = end
			}
		}
		t = next
	}
	return true
}

// loadCarriedZone reads a zone file in base64. The zone is called by the rule that ends the file.
func loadCarriedZone(encoded string) (*time.Location, error) {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, fmt.Errorf("the time zone's file: %w", err)
	}
	lines := bytes.TrimSuffix(data, []byte{'\n'})
	loc, err := time.LoadLocationFromTZData(string(lines[bytes.LastIndexByte(lines, '\n')+1:]), data)
	if err != nil {
		return nil, fmt.Errorf("the time zone's file: %w", err)
	}
	return loc, nil
}
