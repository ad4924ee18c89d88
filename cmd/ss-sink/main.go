// Command ss-sink writes the records of a stream as text.
package main

import (
	"cmp"
	"slices"
	"strings"

	"shellstreaming/internal/cli"
	"shellstreaming/internal/stage/sink"
	"shellstreaming/internal/stream"
)

func main() { cli.Main("ss-sink", run) }

func run(t *cli.Tool) error {
	var c sink.Config
	to := t.Flags.String("to", "json", "the `FORM` to write: json, csv, tsv, table, chart, text or null")
	raw := t.Flags.BoolP("raw", "r", false, "write the records as they were read (--to text)")
	fields := t.Flags.StringArray("fields", nil, "write only the fields `F1,F2`, in this order")
	t.Flags.BoolVar(&c.KeepFormulas, "keep-formulas", false, "in CSV, put no ' before text that starts with = + - or @")
	t.Flags.BoolVarP(&c.Append, "append", "a", false, "append to FILE, rather than replace it")
	frames := t.Flags.Bool("frames", false, "describe each frame, for debugging")
	// Every other tool has -o, so users try it here too.
	out := t.Flags.StringP("out", "o", "", "")
	t.Flags.Lookup("out").Hidden = true
	args, err := t.Parse(cli.Command{
		Usage: "[OPTION]... [FILE]",
		Summary: "Write a stream's records to stdout, or to FILE, which is compressed if it ends in .gz or .zst.\n" +
			"A name such as x.csv or x.tsv chooses that form.\n" +
			"{FIELD} or {FIELD:%F} in FILE gives a file for each value or day.",
		Examples: []string{
			"ss-source --format clf access.log | ss-sink --to table --fields time,status,path",
			"ss-source --format clf access.log | ss-sink -r 'days/{time:%F}.log'",
		},
		Foreign: map[string]string{"table": "--to table", "chart": "--to chart", "csv": "--to csv", "json": "--to json", "format": "--to"},
		In:      true,
	})
	if err != nil {
		return err
	}
	if t.Flags.Changed("out") {
		return cli.Usagef("-o is for frames; give FILE as an argument, as in ss-sink %s", cmp.Or(*out, "FILE"))
	}
	c.To, err = form(strings.ToLower(*to), t.Flags.Changed("to"), *raw, *frames)
	if err != nil {
		return err
	}
	c.Fields, err = fieldNames(*fields)
	if err != nil {
		return err
	}
	if err := setOutput(t, &c, args); err != nil {
		return err
	}
	if c.To == sink.Frames && (c.Fields != nil || c.Path != nil && !c.Path.IsFixed()) {
		return cli.Usagef("--frames looks at no fields; drop --fields, and {FIELD} from FILE")
	}
	if c.Path != nil && c.To == sink.JSON && !t.Flags.Changed("to") {
		c.To = c.Path.Form()
	}
	if err := c.Check(); err != nil {
		return stream.Usage(err)
	}
	if c.Screen != nil {
		defer c.Screen.Close() // a sink that fails gets no end, at which it would do so itself
	}
	return t.RunSink(sink.New(t.Stage, c))
}

func form(to string, given, raw, frames bool) (sink.Form, error) {
	if to == "jsonl" {
		to = "json"
	}
	switch form := sink.Form(to); {
	case !slices.Contains([]sink.Form{sink.JSON, sink.CSV, sink.TSV, sink.Table, sink.Chart, sink.Text, sink.Null}, form):
		return "", cli.Usagef("--to %q: choose json, csv, tsv, table, chart, text or null", to)
	case frames && (given || raw):
		return "", cli.Usagef("--frames writes no records; drop it, or --to and -r")
	case frames:
		return sink.Frames, nil
	case raw && given && form != sink.Text:
		return "", cli.Usagef("-r means --to text; drop it, or --to %s", to)
	case raw:
		return sink.Text, nil
	default:
		return form, nil
	}
}

func fieldNames(lists []string) (names []string, err error) {
	for _, list := range lists {
		for name := range strings.SplitSeq(list, ",") {
			name = strings.Trim(strings.TrimSpace(name), "`")
			if name == "" {
				return nil, cli.Usagef("--fields %q has an empty name", list)
			}
			names = append(names, name)
		}
	}
	return names, nil
}
