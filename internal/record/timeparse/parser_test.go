package timeparse_test

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/recordtest"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
)

func readTime(t testing.TB, zone, layout, text string) string {
	t.Helper()
	f := recordtest.Format(t, record.Spec{Zone: zone}).AsOf(time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC))
	v, err := f.TimeParser().Parse([]byte(text), layout)
	if err != nil {
		return err.Error()
	}
	return v.String()
}

func TestTimeForms(t *testing.T) {
	for want, forms := range map[string][]string{
		"2026-03-04T15:06:07+01:00": {
			"2026-03-04T15:06:07+01:00", "2026-03-04 15:06:07", "2026-03-04t15:06:07+0100", "2026/3/4 3:06:07 PM", "20260304T150607",
			"2026-03-04 15:06:07 +01", "2026-03-04 15:06:07 +0100 CET", "2026-03-04T15:06:07+01:00[Europe/Berlin]",
			"04/Mar/2026:15:06:07 +0100", "[04/MAR/2026:15:06:07 +0100]", "Mar  4 15:06:07", "Wed Mar  4 15:06:07 CET 2026",
			"Wed, 04 Mar 2026 15:06:07 +0100", "March 4, 2026 3:06:07\u202fpm", "4 March 2026 15:06:07",
			"Wed Mar 04 2026 15:06:07 GMT+0100 (Central European Time)",
			"1772633167", "1772633167000", "1772633167000000", "1772633167000000000", "1.772633167e9",
		},
		"2026-03-04T15:06:07.25+01:00": {"2026-03-04 15:06:07,250", "1772633167.25", "1772633167250", "1772633167250.0"},
		"2026-03-04T15:06:00Z":         {"2026-03-04T15:06Z", "2026-03-04 15:06 UTC", "2026-03-04T15:06:00-00:00"},
		"2026-03-04T15:06:00-05:00":    {"2026-03-04 15:06 EST"},
		"2026-03-04T00:00:00+01:00":    {"2026-03-04", "4-Mar-2026", "Mar 4, 2026", "2026-03-03T24:00:00", "2026-03-04 12:00 AM"},
		"1970-01-01T00:59:58.5+01:00":  {"-1.5"},
		"2025-12-31T23:59:59+01:00":    {"Dec 31 23:59:59"},
		"2026-01-01T00:00:00+01:00":    {"Jan  1 00:00:00"},
		"2025-03-13T00:00:00+01:00":    {"Mar 13 00:00:00"},
		"2024-02-29T00:00:00+01:00":    {"Feb 29 00:00:00"},
		"2025-10-26T02:30:00+02:00":    {"2025-10-26 02:30:00"}, // shown twice
		"2025-10-26T02:30:00+01:00":    {"2025-10-26 02:30:00 CET"},
		"2025-03-30T02:30:00+01:00":    {"2025-03-30 02:30:00"}, // skipped
	} {
		for _, text := range forms {
			if got := readTime(t, "Europe/Berlin", "", text); got != want {
				t.Errorf("%q is %s, want %s", text, got, want)
			}
		}
	}
}

func TestTimesThatAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"03/04/2026":           "'FIELD:time:%d/%m/%Y' or 'FIELD:time:%m/%d/%Y'",
		"25.03.26 10:00":       "'FIELD:time:%d.%m.%y %H:%M' or 'FIELD:time:%m.%d.%y %H:%M'",
		"20260304":             "'FIELD:time:%Y%m%d' or 'FIELD:time:%s'",
		"202603":               "'FIELD:time:%Y%m' or 'FIELD:time:%s'",
		"2026":                 "'FIELD:time:%Y' or",
		"260304":               "%y%m%d",
		"2026063":              "%Y%j",
		"25032026":             "%d%m%Y",
		"2026030415":           "%Y%m%d%H'",
		"20260304150607.25":    "%Y%m%d%H%M%S",
		"20260304150607250":    "%Y%m%d%H%M%S%L",
		"20260304150607":       "%Y%m%d%H%M%S",
		"2026-02-29":           "day that does not exist",
		"Feb 30 10:00:00":      "day that does not exist",
		"2026-03-04T25:00:00Z": "time of day that does not exist",
		"2026-03-04 10:00 IST": "--tz",
		"2026-03-04 13:00 PM":  "known form",
		"4-Mar-26":             "known form",
		"1.77E+09":             "known form",
		"-99999999999":         "outside the years",
		"yesterday":            "known form",
	} {
		if got := readTime(t, "UTC", "", text); !strings.Contains(got, want) {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

func TestTimeLayouts(t *testing.T) {
	for _, c := range [][3]string{
		{"%d/%m/%Y", "3/4/2026", "2026-04-03T00:00:00+05:30"},
		{"%D %r", "03/04/26 12:05:00 am", "2026-03-04T00:05:00+05:30"},
		{"%F %T.%f %:z", "2026-03-04 10:00:00.123456789 -08:00", "2026-03-04T10:00:00.123456789-08:00"},
		{"%F %T %Z", "2026-03-04 10:00:00.5 IST", "2026-03-04T10:00:00.5+05:30"},
		{"%Y%j", "2024366", "2024-12-31T00:00:00+05:30"},
		{"%s", "20260304", "1970-08-23T17:21:44+05:30"},
		{"%m%d %H:%M", "1224 18:00", "2025-12-24T18:00:00+05:30"},
		{"%Y%m", "202603", "2026-03-01T00:00:00+05:30"},
		{"%T:%L", "22:15:35:11", "1970-01-01T22:15:35.011+05:30"},
		{"%T %L", "22:15:35 7", "1970-01-01T22:15:35.007+05:30"},
		{"%T:%L", "22:15:35:110", "1970-01-01T22:15:35.11+05:30"},
		{"%T.%L", "22:15:35.11", "1970-01-01T22:15:35.11+05:30"},
		{"%R", "18:00", "1970-01-01T18:00:00+05:30"},
		{"%Y%j", "2025366", `"2025366" names a day that does not exist`},
		{"%d/%m/%Y", "31/02/2026", `"31/02/2026" names a day that does not exist`},
		{"%d/%m/%Y", "03/04/26", `"03/04/26" is not a time in the layout %d/%m/%Y`},
	} {
		if got := readTime(t, "Asia/Kolkata", c[0], c[1]); got != c[2] {
			t.Errorf("%q as %s is %s, want %s", c[1], c[0], got, c[2])
		}
	}
	for _, typ := range []string{"time:%Q", "time:dd/MM/yyyy", "time:%", "int:x", "date"} {
		if _, err := record.ParseType(typ); err == nil {
			t.Errorf("the type %s is accepted", typ)
		}
	}
}

// A parser, with its caches, reads what package time writes, in any order.
func TestTimesAgreeWithPackageTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		loc, err := timeparse.LoadZone(rapid.SampledFrom([]string{"UTC", "Europe/Berlin", "America/St_Johns", "Australia/Lord_Howe"}).Draw(t, "zone"))
		if err != nil {
			t.Fatal(err)
		}
		p := timeparse.NewParser(loc, timeparse.Era{}, false)
		at := time.Unix(rapid.Int64Range(3e8, 5e9).Draw(t, "start"), rapid.Int64Range(0, 1e9-1).Draw(t, "nsec")).In(loc)
		walls, written := timeparse.NewParser(loc, timeparse.Era{}, false), value.TimeWriter{}
		steps := rapid.OneOf(rapid.IntRange(-40, 40), rapid.IntRange(-2e6, 8e6))
		for _, step := range rapid.SliceOfN(steps, 50, 50).Draw(t, "seconds") {
			at = at.Add(time.Duration(step) * time.Second)
			want := at.Format(time.RFC3339Nano)
			if v, err := p.Parse([]byte(want), ""); err != nil || !v.Time().Equal(at) || string(written.Append(nil, v)) != want {
				t.Fatalf("%s is read as %s, %v", want, v, err)
			}
			wall := at.Format(time.DateTime)
			v, err := walls.Parse([]byte(wall), "")
			if err != nil || v.Time().In(loc).Format(time.DateTime) != wall || v.Time().After(at) {
				t.Fatalf("%s is read as %s, %v; want %s", wall, v, err, want)
			}
		}
	})
}

// FuzzRememberedTime reads a time by itself, and after another that the parser remembers.
func FuzzRememberedTime(f *testing.F) {
	for _, text := range []string{
		"2026-03-04T10:00:07.250Z", "2026-03-04 10:00:07.123456789+01:00", "2026-03-04T10:00:07.1234567891", "2026-03-04T10:00:07Z",
		"04/Mar/2026:15:06:07 +0100", "Mar  4 15:06:07", "2026-03-29 01:59:59", "2026-10-25 01:30:00", "2026-03-04T23:59:59-23:59",
	} {
		for i := range len(text) {
			f.Add(text, text[:i]+text[i+1:])
			f.Add(text, text[:i]+".5"+text[i:])
			for _, c := range "02469.,:Z " {
				f.Add(text, text[:i]+string(c)+text[i+1:])
				f.Add(text, text[:i]+string(c)+text[i:])
			}
		}
	}
	format := recordtest.Format(f, record.Spec{Zone: "Europe/Berlin", Era: timeparse.Era{AsOf: 1772614800}})
	f.Fuzz(func(t *testing.T, first, second string) {
		p := format.TimeParser()
		_, _ = p.Parse([]byte(first), "")
		p.Wary = false
		got, gotErr := p.Parse([]byte(second), "")
		fresh := format.TimeParser()
		fresh.Wary = false
		if want, wantErr := fresh.Parse([]byte(second), ""); (gotErr == nil) != (wantErr == nil) || got != want {
			t.Fatalf("%q after %q is %v, %v; want %v, %v", second, first, got, gotErr, want, wantErr)
		}
	})
}

// FuzzUsualEpoch holds the quick ways to an epoch time to the general one.
func FuzzUsualEpoch(f *testing.F) {
	for _, digits := range []string{"17726331671234567891", "20260304101112123456", "10000000000000000000", "99999999999999999999", "01772633167123456789"} {
		for i := range len(digits) {
			for _, fraction := range []string{"", ".", ".5", ".123456789", ".1234567891", ",5", ".5x"} {
				f.Add(digits[:i+1] + fraction)
			}
		}
	}
	format := recordtest.Format(f, record.Spec{Zone: "Europe/Berlin", Era: timeparse.Era{AsOf: 1772614800}})
	f.Fuzz(func(t *testing.T, text string) {
		values := []value.Value{value.OfString([]byte(strings.Trim(text, " \t\r\n")))}
		if number, err := value.ParseJSON([]byte(text)); err == nil && number.IsNumber() {
			values = append(values, number)
		}
		for _, v := range values {
			quick, general := format.TimeParser(), format.TimeParser()
			quick.Wary, general.Wary = false, false
			got, gotErr := quick.Time(v)
			if want, wantErr := timeparse.ParseAnew(general, v.Text(), ""); (gotErr == nil) != (wantErr == nil) || got != want {
				t.Fatalf("%q is %v, %v; want %v, %v", text, got, gotErr, want, wantErr)
			}
		}
	})
}

// FuzzTime writes every time that it reads as one that package time reads the same.
func FuzzTime(f *testing.F) {
	f.Add("2026-03-04T10:00:00.5+01:00", "")
	f.Add("Wed Mar  4 3:06:07 PM CET 2026", "")
	f.Add("-1772633167250.5", "")
	f.Add("4/3/26 063 10:00:00.5 am +01", "%d/%m/%y %j %r %z")
	format := recordtest.Format(f, record.Spec{Zone: "Europe/Berlin", Era: timeparse.Era{AsOf: 1772614800}})
	f.Fuzz(func(t *testing.T, text, layout string) {
		if timeparse.CheckLayout(layout) != nil {
			return
		}
		v, err := format.TimeParser().Parse([]byte(text), layout)
		if err != nil {
			return
		}
		if back, err := time.Parse(time.RFC3339Nano, v.String()); err != nil || !back.Equal(v.Time()) {
			t.Fatalf("written as %s: %v", v, err)
		}
		if want, err := time.Parse(time.RFC3339Nano, text); err == nil && layout == "" && !want.Equal(v.Time()) {
			t.Fatalf("read as %s", v)
		}
	})
}
