package cut_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/record/recordtest"
	"shellstreaming/internal/record/timeparse"
)

var syslogInBerlin = record.Spec{Syntax: record.SyntaxSyslog, Zone: "Europe/Berlin"}

// datedTimes returns the times of a file's records as a later stage reads them: each alone, in the format of its header.
// The cutter gives limit records at a time. With resumes it is made anew each time, as after a restart.
func datedTimes(t testing.TB, s record.Spec, written time.Time, text string, limit int, resumes bool) (times []time.Time) {
	t.Helper()
	c := cut.NewCutter(recordtest.Format(t, s).AsOf(written), 0)
	for rest := []byte(text); len(rest) > 0; {
		if c.NeedsDate(written) {
			c.Date(written, strings.NewReader(string(rest)))
		}
		c.Limit = limit
		p, err := c.Cut(rest, cut.EOF)
		later, errLater := record.Parse(p.Format.JSON())
		if err != nil || errLater != nil || len(p.Rejects) > 0 {
			t.Fatal(err, errLater, p.Rejects)
		}
		fields, _ := later.Fields(later.TimeFields()...)
		for _, rec := range p.Records.All() {
			values, _ := fields.Read(rec, nil)
			for _, v := range values {
				times = append(times, v.Time())
			}
		}
		rest = rest[p.Used:]
		if resumes && !p.Again {
			saved, _ := record.Parse(c.Format().JSON())
			c = cut.NewCutter(saved, 0)
		}
	}
	return times
}

func syslogOf(stamps ...string) string {
	return strings.Join(stamps, " box app: hi\n") + " box app: hi\n"
}

func TestYearsTurnWithTheMonths(t *testing.T) {
	steady := func(month string, days int) (stamps []string) {
		for i := range days {
			stamps = append(stamps, fmt.Sprint(month, " ", i+1, " 10:00:00"))
		}
		return stamps
	}
	for name, c := range map[string]struct {
		stamps []string
		want   string
	}{
		"one year":             {[]string{"Apr 1", "Dec 31", "Jan 1", "Mar 9"}, "25 25 26 26"},
		"three years":          {[]string{"Nov 5", "Feb 29", "Sep 1", "Jan 9", "Dec 31", "Mar 9"}, "23 24 24 25 25 26"},
		"the same days":        {[]string{"Mar 1", "Sep 1", "Mar 1", "Sep 1"}, "24 24 25 25"},
		"a long rest":          {[]string{"Mar 4", "Feb 10"}, "25 26"},
		"a straggler":          {[]string{"Dec 31 23:59:58", "Jan 1 00:00:00", "Dec 31 23:59:59", "Jan 1 00:00:01"}, "25 26 25 26"},
		"months out of order":  {[]string{"Feb 1", "Jan 31", "Feb 27", "Feb 2"}, "26 26 26 26"},
		"newest first":         {[]string{"Jan 3", "Jan 1", "Dec 28"}, "26 26 25"},
		"an unset clock":       {[]string{"Feb 20 10:00:00", "Jan 1 00:00:05", "Jan 1 00:00:09", "Feb 20 10:01:00"}, "26 26 26 26"},
		"two wrong clocks":     {slices.Concat(slices.Repeat([]string{"Feb 20"}, 5), []string{"Jun 1", "Oct 1", "Feb 20"}), "26 26 26 26 26 25 25 26"},
		"a wrong clock at end": {[]string{"Mar 10", "Mar 10", "Mar 10", "Jan 1"}, "26 26 26 26"},
		"logs joined":          {slices.Concat(steady("Feb", 7), steady("Jan", 2)), "26 26 26 26 26 26 26 26 26"},
		"sparse, newest first": {[]string{"Feb 20", "Jan 2", "Nov 15", "Sep 1"}, "26 26 25 25"},
		"sorted as text":       {slices.Concat(steady("Apr", 7), steady("Dec", 7), steady("Jul", 7), steady("Mar", 7)), strings.Repeat("25 ", 21) + "26 26 26 26 26 26 26"},
		"shuffled":             {[]string{"Jun 1", "Feb 1", "Nov 1", "Jul 1", "Jan 5", "Oct 9", "May 5", "Mar 3"}, "25 26 25 25 26 25 25 26"},
	} {
		for i, stamp := range c.stamps {
			if !strings.Contains(stamp, ":") {
				c.stamps[i] += " 10:00:00"
			}
		}
		var got []string
		for _, when := range datedTimes(t, syslogInBerlin, time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC), syslogOf(c.stamps...), 0, false) {
			got = append(got, when.Format("06"))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: the years are %v, want %s", name, got, c.want)
		}
	}
}

func TestTheHourThatIsShownTwice(t *testing.T) {
	// S is summer time, and W winter time.
	for _, line := range []string{
		"02:10S 02:50S 02:10W 02:50W",
		"01:59S 02:00S 02:59S 02:00W 02:59W 03:00W",
		"02:10S 02:50S 03:10W",
		"02:30S 02:29S 02:31S 02:31S 02:59S 02:01W 02:00W",
		"02:58S 02:59S 02:00W 02:59S 02:01W",
		"01:00S 02:00S 02:00W 03:00W",
		"01:00S 01:00S 02:00S 02:00S 02:00W 02:00W 03:00W",
		"02:00S 02:30S 02:00W 02:30W",
		"03:10W 02:50W 02:10W 02:50S 02:10S 01:50S",
		"04:00W 03:00W 02:00W 02:00S 01:00S",
		"02:59S 03:00W 02:59W",
		"02:00S 02:04S 02:08S 02:12S 02:03S 02:13S 02:04S 02:30S 02:59S 02:01W 02:30W",
		"01:58S 02:10S 02:03W 02:30W 02:59W 02:01W 02:30W",
		"02:10S 02:50S 02:10W 02:50W 03:10W 02:10S 02:50S 02:10W",
	} {
		for prefix, s := range map[string]record.Spec{
			"Oct 26 ":     syslogInBerlin,
			"2025-10-26T": syslogInBerlin,
			"26.10. ":     {Syntax: record.SyntaxPattern, Pattern: "(?P<t>.*) box", Zone: "Europe/Berlin", Types: recordtest.Types(t, "t", "time:%d.%m. %T")},
		} {
			var stamps []string
			for word := range strings.FieldsSeq(line) {
				stamps = append(stamps, prefix+word[:5]+":00")
			}
			for limit := range 3 {
				var got []string
				for _, when := range datedTimes(t, s, time.Date(2025, 11, 1, 0, 0, 0, 0, time.UTC), syslogOf(stamps...), limit, limit == 1) {
					got = append(got, strings.NewReplacer("+02", "S", "+01", "W").Replace(when.Format("15:04-07")))
				}
				if strings.Join(got, " ") != line {
					t.Errorf("%q, %d at a time:\n got %s\nwant %s", prefix, limit, strings.Join(got, " "), line)
				}
			}
		}
	}
}

func TestEachFieldHasItsOwnTrail(t *testing.T) {
	s := record.Spec{Syntax: record.SyntaxCSV, Sep: ",", Columns: []string{"a", "b"}, Zone: "Europe/Berlin", Types: recordtest.Types(t, "a", "time", "b", "time")}
	text := strings.ReplaceAll("@02:00,@02:30\n@02:30,@02:00\n@02:00,@02:30\n@02:30,@03:00\n", "@", "2025-10-26 ")
	times := datedTimes(t, s, time.Now(), text, 0, false)
	for i := 0; i < len(times); i += 2 {
		if times[i+1].Sub(times[i]) != 30*time.Minute || i > 0 && !times[i].Equal(times[i-1]) {
			t.Fatalf("the half hours are %v", times)
		}
	}
}

// A log of any length is read back as it was written, if no rest in it takes months and its clock is seen to go back.
func TestLogsAreReadAsWritten(t *testing.T) {
	rapid.Check(t, func(t2 *rapid.T) {
		zone := rapid.SampledFrom([]string{"UTC", "Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe"}).Draw(t2, "zone")
		loc, _ := timeparse.LoadZone(zone)
		at := time.Unix(rapid.Int64Range(1e9, 1.6e9).Draw(t2, "start"), 0).In(loc)
		var want []time.Time
		var text strings.Builder
		write := func() {
			want = append(want, at)
			text.WriteString(syslogOf(at.Format(time.Stamp)))
		}
		for _, days := range rapid.SliceOfN(rapid.IntRange(3, 100), 1, 12).Draw(t2, "rests") {
			at = at.AddDate(0, 0, days)
			if _, change := at.ZoneBounds(); !change.IsZero() && change.Sub(at) < 60*24*time.Hour {
				at = change.Add(-2 * time.Hour)
			} else if since, _ := at.ZoneBounds(); at.Sub(since) < 2*time.Hour {
				at = at.Add(2 * time.Hour)
			}
			for step := rapid.IntRange(200, 700).Draw(t2, "step"); len(want)%70 != 69; at = at.Add(time.Duration(step) * time.Second) {
				write()
			}
			write()
		}
		got := datedTimes(t, record.Spec{Syntax: record.SyntaxSyslog, Zone: zone}, at, text.String(), rapid.SampledFrom([]int{0, 97}).Draw(t2, "limit"), rapid.Bool().Draw(t2, "resumes"))
		for i := range want {
			if !got[i].Equal(want[i]) {
				t2.Fatalf("record %d is at %v, want %v", i, got[i], want[i])
			}
		}
	})
}

type countingText struct {
	*strings.Reader
	read int
}

func (c *countingText) ReadAt(p []byte, offset int64) (int, error) {
	c.read += len(p)
	return c.Reader.ReadAt(p, offset)
}

func TestSurveySamplesABusyLog(t *testing.T) {
	var text strings.Builder
	at := time.Date(2023, 11, 1, 0, 0, 0, 0, time.UTC)
	for range 3 {
		at = at.AddDate(0, 7, 0)
		for range 30_000 {
			at = at.Add(time.Second)
			text.WriteString(at.Format(time.Stamp) + " box app: " + strings.Repeat("x", 100) + "\n")
		}
	}
	c, file := cut.NewCutter(recordtest.Format(t, record.Spec{Syntax: record.SyntaxSyslog}), 0), &countingText{Reader: strings.NewReader(text.String())}
	c.Date(at, file)
	c.Limit = 1
	var p cut.Piece
	for p.Records.Count == 0 {
		p, _ = c.Cut([]byte(text.String()), cut.More)
	}
	fields, _ := p.Format.Fields("time")
	values, _ := fields.Read(p.Records.Data, nil)
	if first := values[0].Time().Year(); first != 2024 || file.read > text.Len()/5 {
		t.Errorf("the first year is %d, from %d of %d bytes", first, file.read, text.Len())
	}
}

// Whatever the order of the times, a cut ends, loses no record, and dates none after its file.
func FuzzCalendar(f *testing.F) {
	f.Add([]byte{9, 25, 13, 9, 25, 17, 9, 25, 13, 0, 0, 0, 1, 28, 4}, uint8(1))
	written := time.Date(2025, 11, 1, 0, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, parts []byte, limit uint8) {
		stamps := []string{"Oct 26 02:30:00"}
		for ; len(parts) >= 3; parts = parts[3:] {
			stamps = append(stamps, time.Date(2000, time.Month(parts[0]%12+1), int(parts[1]%31+1), 0, 10*int(parts[2]%144), 0, 0, time.UTC).Format(time.Stamp))
		}
		text := syslogOf(stamps...)
		whole, parted := datedTimes(t, syslogInBerlin, written, text, 0, false), datedTimes(t, syslogInBerlin, written, text, int(limit), false)
		if len(whole) != len(stamps) || !slices.EqualFunc(whole, parted, time.Time.Equal) {
			t.Fatalf("%v, or in parts %v", whole, parted)
		}
		for i, when := range whole {
			if when.Format(time.Stamp) != stamps[i] || when.After(written.AddDate(0, 0, 3)) {
				t.Errorf("%s is %v", stamps[i], when)
			}
		}
	})
}
