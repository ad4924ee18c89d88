package engine

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/stage/window/eventtime"
)

func TestGridFollowsTheZone(t *testing.T) {
	const d = 24 * time.Hour
	for _, c := range []struct {
		zone           string
		step           time.Duration
		at, start, end string
	}{
		{"Europe/Berlin", d, "2025-03-30T12:00:00Z", "2025-03-30T00:00:00+01:00", "2025-03-31T00:00:00+02:00"},
		{"Europe/Berlin", d, "2025-10-26T22:30:00Z", "2025-10-26T00:00:00+02:00", "2025-10-27T00:00:00+01:00"},
		{"Europe/Berlin", time.Hour, "2025-10-26T00:30:00Z", "2025-10-26T02:00:00+02:00", "2025-10-26T02:00:00+01:00"},
		{"Europe/Berlin", time.Hour, "2025-10-26T01:30:00Z", "2025-10-26T02:00:00+01:00", "2025-10-26T03:00:00+01:00"},
		{"Europe/Berlin", 2 * time.Hour, "2025-03-30T01:30:00Z", "2025-03-30T03:00:00+02:00", "2025-03-30T04:00:00+02:00"},
		{"Europe/Berlin", 6 * time.Hour, "2025-10-26T04:30:00Z", "2025-10-26T00:00:00+02:00", "2025-10-26T06:00:00+01:00"},
		{"Asia/Kolkata", time.Hour, "2025-01-01T00:00:00Z", "2025-01-01T05:00:00+05:30", "2025-01-01T06:00:00+05:30"},
		{"America/Havana", d, "2025-03-09T12:00:00Z", "2025-03-09T01:00:00-04:00", "2025-03-10T00:00:00-04:00"},
		{"America/Havana", d, "2025-11-02T05:30:00Z", "2025-11-02T00:00:00-04:00", "2025-11-03T00:00:00-05:00"},
		{"Pacific/Apia", d, "2011-12-30T09:00:00Z", "2011-12-29T00:00:00-10:00", "2011-12-31T00:00:00+14:00"},
		{"UTC", 7 * d, "2025-06-01T12:00:00Z", "2025-05-26T00:00:00Z", "2025-06-02T00:00:00Z"},
		{"UTC", time.Minute, "1969-12-31T23:59:30Z", "1969-12-31T23:59:00Z", "1970-01-01T00:00:00Z"},
	} {
		zone, err := timeparse.LoadZone(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		when, _ := time.Parse(time.RFC3339, c.at)
		start, end := newGrid(c.step, zone).cell(when.UnixNano())
		if got, want := eventtime.FormatTime(start, zone)+" "+eventtime.FormatTime(end, zone), c.start+" "+c.end; got != want {
			t.Errorf("%v in %s at %s: got %s, want %s", c.step, c.zone, c.at, got, want)
		}
	}
}

// Around a change of the clocks, cells still cover all time once, and windows end in order.
func TestGridHasNoHoles(t *testing.T) {
	changes := [][2]string{
		{"Europe/Berlin", "2025-03-30T01:00:00Z"},
		{"Europe/Berlin", "2025-10-26T01:00:00Z"},
		{"Australia/Lord_Howe", "2025-04-05T15:00:00Z"},
		{"Australia/Lord_Howe", "2025-10-04T15:30:00Z"},
		{"America/Havana", "2025-11-02T05:00:00Z"},
		{"Pacific/Apia", "2011-12-30T10:00:00Z"},
	}
	minutes := rapid.SampledFrom([]int64{1, 7, 15, 45, 60, 90, 120, 300, 360, 1440, 2160, 2880})
	for range 10 {
		rapid.Check(t, func(t *rapid.T) {
			change := rapid.SampledFrom(changes).Draw(t, "change")
			zone, _ := timeparse.LoadZone(change[0])
			when, _ := time.Parse(time.RFC3339, change[1])
			g := newGrid(time.Duration(minutes.Draw(t, "step"))*time.Minute, zone)
			size := minutes.Draw(t, "size") * int64(time.Minute)
			now := when.UnixNano() + rapid.Int64Range(-400, 400).Draw(t, "minute")*int64(time.Minute)
			start, next := g.cell(now)
			if start > now || next <= now || g.floor(next) != next || g.floor(next-1) != start || g.next(start) != next {
				t.Fatalf("the cell of %s is %s to %s", eventtime.FormatTime(now, zone), eventtime.FormatTime(start, zone), eventtime.FormatTime(next, zone))
			}
			first := g.first(now, size)
			if g.end(first, size) <= now || g.end(g.floor(first-1), size) > now || g.end(next, size) < g.end(start, size) {
				t.Fatalf("the first window of %s starts at %s", eventtime.FormatTime(now, zone), eventtime.FormatTime(first, zone))
			}
		})
	}
}
