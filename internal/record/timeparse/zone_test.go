package timeparse_test

import (
	"encoding/base64"
	"os"
	"strings"
	"testing"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/timeparse"
)

func TestZones(t *testing.T) {
	for tz, want := range map[string]string{
		":Asia/Tokyo":                   "+09:00",
		"posix/Asia/Tokyo":              "+09:00",
		"CET-1CEST,M3.5.0,M10.5.0/3":    "+02:00",
		"GMT-8":                         "+08:00",
		"UTC+3:30":                      "-03:30",
		"utc-2":                         "+02:00",
		"GMT-1BST,M3.5.0/1,M10.5.0":     "+02:00",
		"<+0545>-5:45":                  "+05:45",
		"NZST-12NZDT,M9.5.0,M4.1.0/3":   "+12:00",
		"<-02>2<-01>,M3.5.0/-1,M10.5.0": "-01:00",
		"+05:30":                        "Z",
		"":                              "Z",
		"Local":                         "Z",
		"Nowhere/Land":                  "Z",
		"/dev/zero":                     "Z",
	} {
		t.Setenv("TZ", tz)
		zone := timeparse.LocalZone()
		t.Setenv("TZ", "America/Lima") // as on another host
		if got := readTime(t, zone, "", "2026-07-01 12:00"); got != "2026-07-01T12:00:00"+want {
			t.Errorf("TZ=%s gives %s, want %s", tz, got, want)
		}
	}
	if got := readTime(t, "-03:30", "", "2026-07-01"); got != "2026-07-01T00:00:00-03:30" {
		t.Errorf("an offset gives %s", got)
	}
	for name, want := range map[string]string{"Nowhere/Land": "unknown", "UTC+2": "give an offset", timeparse.CarriedZone + "AAAA": "file"} {
		if _, err := timeparse.LoadZone(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the zone %s gives %v", name, err)
		}
	}
}

// A stream's header can hold any zone, and no time in it may panic.
func FuzzZone(f *testing.F) {
	f.Add([]byte("<GMT>-1BST,M3.5.0/1,J300/-2"), "2025-10-26 02:30")
	if data, err := os.ReadFile("/usr/share/zoneinfo/Asia/Tokyo"); err == nil {
		f.Add(data, "Sep  9 00:30:00")
	}
	f.Fuzz(func(t *testing.T, data []byte, text string) {
		for _, zone := range []string{"<" + string(data), timeparse.CarriedZone + base64.StdEncoding.EncodeToString(data)} {
			format, err := record.New(record.Spec{Zone: zone})
			if err != nil {
				continue
			}
			if !timeparse.SameZone(format.Location(), format.Location()) {
				t.Errorf("%q differs from itself", zone)
			}
			_, _ = format.TimeParser().Parse([]byte(text), "")
		}
	})
}
