// Command ss-window groups a stream's records into windows.
package main

import (
	"errors"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"shellstreaming/internal/cli"
	"shellstreaming/internal/record/expr"
	"shellstreaming/internal/record/keys"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/stage/window"
	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/stage/window/hold"
	"shellstreaming/internal/stream"
)

func main() { cli.Main("ss-window", run) }

func run(t *cli.Tool) error {
	c := window.Config{Lateness: window.DefaultLateness, MaxWindows: window.DefaultMaxWindows}
	f := t.Flags
	f.Var((*extent)(&c.Size), "size", "a window holds N records, or a span of time")
	f.Var((*extent)(&c.Slide), "slide", "a window closes this often (default: its size)")
	f.Var((*cli.Duration)(&c.Timeout), "timeout", "also close a counted window this long after its first record")
	f.Var((*cli.Duration)(&c.Gap), "gap", "sessions: a window closes after this long with no record")
	f.StringVar(&c.Time, "time", "", "use the time in this `FIELD`, not the time of arrival")
	f.Var((*cli.Duration)(&c.Lateness), "lateness", "how far out of order records may be")
	f.Var((*cli.Duration)(&c.Idle), "idle", "stop waiting for a source that is silent for this long")
	zone := f.String("tz", "", "the `ZONE` of hours, days and bounds (default: the local zone)")
	keyTexts := f.StringArray("key", nil, "separate windows for each value of these `KEYS`: fields, or NAME=EXPR")
	since := f.String("since", "", "keep only records from this `TIME` on, by --time or else by arrival")
	until := f.String("until", "", "keep only records up to and including this `TIME`, or this whole day")
	sorts := f.StringArray("sort", nil, "sort the records of each window, or the rows of --agg, by `FIELD[:desc]`")
	aggregates := f.StringArray("agg", nil, "write a row of `NAME=EXPR,...` for each window and key, such as n=count()")
	f.Var((*cli.Int)(&c.Top), "top", "keep only the first N of those records or rows")
	f.BoolVar(&c.Empty, "empty", false, "with --agg: also a row for each span that has no records")
	f.Var((*cli.Duration)(&c.Refresh), "refresh", "with --agg: also write the rows so far, this often")
	f.BoolVar(&c.Closed, "closed", false, "write no window that the end of the input or a signal cuts short")
	f.BoolVar(&c.First, "first", false, "pass on only the first record of each window and key, at once")
	changes := f.StringArray("changes", nil, "pass on a record only if these `FIELDS` differ from its key's last")
	initially := f.String("initially", "", "with --changes: each key starts with these `VALUES`, such as false")
	f.Var((*cli.Int)(&c.MaxWindows), "max-windows", "fail if more windows than this are open at once")
	args, err := t.Parse(cli.Command{
		Usage: "[OPTION]...",
		Summary: "Group records into windows, by count, time, key or session. Pass each on whole, or aggregate it.\n" +
			"The aggregates are count, count_if, count_distinct, sum, mean, min, max, stddev, median,\n" +
			"p0 to p100, first and last; ss-aggregates(7) describes them.",
		Examples: []string{
			"ss-source --format clf access.log | ss-window --time time --size 1h --agg 'n=count()' | ss-sink",
			"ss-source -f app.log | ss-window --size 500 --timeout 2s | ss-shell -- ./upload | ss-sink -r",
		},
		Foreign: map[string]string{
			"group-by": "--key", "by": "--key", "g": "--key", "order-by": "--sort", "limit": "--top", "distinct": "--key FIELD --first",
			"if": "ss-split --if, before or after ss-window", "where": "ss-split --if before ss-window", "having": "ss-split --if after ss-window",
		},
		In: true, Out: true,
	})
	if err != nil {
		return err
	}
	if len(args) > 0 {
		return cli.Usagef("unexpected argument %q; ss-window reads frames: ss-source FILE | ss-window ...", args[0])
	}
	if err := checkGiven(t, &c); err != nil {
		return err
	}
	c.Key, err = keys.Parse(*keyTexts...)
	if err != nil {
		return stream.Usage(err)
	}
	c.Changes, err = keys.ParseOption("--changes", *changes...)
	if err != nil {
		return stream.Usage(err)
	}
	if f.Changed("initially") {
		c.Initially = strings.Split(*initially, ",")
	}
	for _, text := range *aggregates {
		columns, err := expr.ParseAggregates(text)
		if err != nil {
			return cli.Usagef("--agg: %s: %v", text, err)
		}
		c.Agg = append(c.Agg, columns...)
	}
	c.Zone, err = timeparse.LoadZone(*zone)
	if err != nil {
		return stream.Usage(err)
	}
	c.Since, err = parseTime(t, "since", *since, c.Zone)
	if err != nil {
		return err
	}
	c.Until, err = parseTime(t, "until", *until, c.Zone)
	if err != nil {
		return err
	}
	for _, text := range *sorts {
		name, desc := strings.CutSuffix(text, ":desc")
		if !desc {
			name = strings.TrimSuffix(name, ":asc")
		}
		if name == "" {
			return cli.Usagef("--sort needs the name of a field")
		}
		c.Sort = append(c.Sort, hold.SortField{Name: name, Desc: desc})
	}
	if err := c.Check(); err != nil {
		return stream.Usage(err)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(c.MemoryLimit())
	}
	return t.Run(window.New(t.Stage, c))
}

// checkGiven refuses options that were given, but would have no effect.
func checkGiven(t *cli.Tool, c *window.Config) error {
	const positive, field, timed = "must be more than 0", "needs the name of a field", "is about the records' own time; add --time FIELD"
	for _, o := range []struct {
		name    string
		wrong   bool
		problem string
	}{
		{"timeout", c.Timeout == 0, positive},
		{"gap", c.Gap == 0, positive},
		{"idle", c.Idle == 0, positive},
		{"top", c.Top == 0, positive},
		{"refresh", c.Refresh == 0, positive},
		{"max-windows", c.MaxWindows == 0, positive},
		{"time", c.Time == "", field},
		{"lateness", c.Time == "", timed},
		{"idle", c.Time == "", timed},
	} {
		if o.wrong && t.Flags.Changed(o.name) {
			return cli.Usagef("--%s %s", o.name, o.problem)
		}
	}
	return nil
}

func parseTime(t *cli.Tool, option, text string, zone *time.Location) (*time.Time, error) {
	if !t.Flags.Changed(option) {
		return nil, nil
	}
	// A date alone takes a time of day after it. As the end of a range, it stands for the whole day.
	if midnight, err := timeparse.Parse(text+" 24:00", zone); err == nil && option == "until" {
		return new(midnight.Add(-time.Nanosecond)), nil
	}
	when, err := timeparse.Parse(text, zone)
	if err != nil {
		return nil, cli.Usagef(`--%s: %q is not a time; write it as 2025-03-30, "2025-03-30 14:00" or 2025-03-30T14:00:00Z; `+
			`for an hour ago, write $(($(date +%%s) - 3600))`, option, text)
	}
	return &when, nil
}

// extent is a flag's value: a number of records, or a duration.
type extent engine.Extent

func (e *extent) Set(text string) error {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && n > 0 {
		*e = extent{Count: n}
	} else if d, err := lex.ParseDuration(text); err == nil && d > 0 {
		*e = extent{Span: d}
	} else {
		return errors.New("give a number of records, such as 100, or a duration, such as 10s, 5m, 1h or 1d; more than 0")
	}
	return nil
}

func (e *extent) String() string { return engine.Extent(*e).String() }

func (e *extent) Type() string { return "N|DURATION" }
