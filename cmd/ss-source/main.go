// Command ss-source reads text from files, pipes, commands and generators, and writes frames.
package main

import (
	"math"
	"os"
	"slices"
	"strconv"
	"time"

	"shellstreaming/internal/cli"
	"shellstreaming/internal/cli/formatflag"
	"shellstreaming/internal/stage/source"
	"shellstreaming/internal/stage/source/generate"
	"shellstreaming/internal/sys/posix"
	"shellstreaming/internal/sys/progress"
)

func main() { cli.Main("ss-source", run) }

type options struct {
	source.Config
	script, gen, rate string
	max, batch, seed  cli.Int
	linger            cli.Duration
	format            *formatflag.Flags
}

func run(t *cli.Tool) error {
	o := &options{linger: cli.Duration(5 * time.Millisecond)}
	f := t.Flags
	f.BoolVarP(&o.Follow, "follow", "f", false, "keep reading as files grow, rotate and appear")
	f.BoolVar(&o.FromEnd, "from-end", false, "with -f, skip what the files hold at the start")
	f.StringVar(&o.script, "exec", "", "read the output of `CMD`; with -f, start it again when it ends")
	f.StringVar(&o.gen, "gen", "", "make records of this `KIND`: seq, int:MIN:MAX, sentence or time")
	f.Var(&o.seed, "seed", "with --gen, make the same random records for the same `N`")
	f.VarP(&o.max, "max", "n", "stop after `N` records")
	f.StringVar(&o.rate, "rate", "", "send at most `N` records a second")
	f.Var(&o.batch, "batch", "put at most `N` records in a batch")
	f.Var(&o.linger, "linger", "let a batch that is not full wait this long for more")
	f.StringVar(&o.State, "state", "", "keep in `FILE` what has reached the end of the pipeline, and go on from there")
	o.format = formatflag.Add(f, false)
	var err error
	o.Files, err = t.Parse(cli.Command{
		Usage: "[OPTION]... [FILE]...",
		Summary: "Start a pipeline: cut files or stdin into records, and pass those to the other tools.\n" +
			"Input may be compressed with gzip, zstd, xz or bzip2. A quoted FILE may be a glob, with ** for any depth.",
		Examples: []string{
			"ss-source --format clf access.log.gz | ss-sink",
			"ss-source -f --state app.state 'app.log*' | ss-split --if 'line =~ \"ERROR\"' | ss-sink -r errors.log",
		},
		Out: true,
	})
	if err != nil {
		return err
	}
	for _, step := range []func(*cli.Tool) error{o.checkInput, o.setInput, o.setPace} {
		if err := step(t); err != nil {
			return err
		}
	}
	if t.ShowsProgress() && o.Rate == 0 {
		o.Progress = &readProgress{line: progress.New(os.Stderr, progress.Bytes)}
	}
	o.Host, o.MaxRecord, o.Strict = t.Self.Host, t.MaxRecord, t.Strict
	o.Signals, o.Out = &t.Signals, &t.Out
	return t.RunSource(source.New(t.Stage, o.Config))
}

func (o *options) checkInput(t *cli.Tool) error {
	given := t.Flags.Changed
	for _, name := range []string{"exec", "state"} {
		if given(name) && t.Flags.Lookup(name).Value.String() == "" {
			return cli.Usagef("--%s is empty", name)
		}
	}
	stdin := !given("exec") && !given("gen") && (len(o.Files) == 0 || slices.Contains(o.Files, "-"))
	switch {
	case given("exec") && given("gen"), (given("exec") || given("gen")) && len(o.Files) > 0:
		return cli.Usagef("give only one of FILE, --exec and --gen; ss-route merges several sources")
	case given("seed") && !given("gen"):
		return cli.Usagef("--seed needs --gen")
	case given("gen") && o.Follow:
		return cli.Usagef("--gen goes on for ever by itself; drop -f")
	case given("gen") && o.format.Given():
		return cli.Usagef("--gen sets the format of its records; drop the options that describe text")
	case o.FromEnd && (!o.Follow || stdin || given("exec")):
		return cli.Usagef("--from-end needs -f and a FILE")
	case o.FromEnd && given("items"):
		return cli.Usagef("--items must see a document from its start; drop --from-end")
	case given("state") && given("exec"):
		return cli.Usagef("--state cannot read the output of --exec again; %s", source.QueueCure)
	case given("state") && stdin:
		return cli.Usagef("--state cannot read stdin again; name the file, or, %s", source.QueueCure)
	}
	return nil
}

func (o *options) setInput(t *cli.Tool) (err error) {
	o.Stdin, o.Stderr, o.Encoding = os.Stdin, os.Stderr, o.format.Encoding()
	if t.Flags.Changed("gen") {
		o.Generator, err = generate.Parse(o.gen)
		if err != nil {
			return cli.Usagef("--gen: %w", err)
		}
		if t.Flags.Changed("seed") {
			o.Generator.Seed, o.Generator.Seeded = uint64(o.seed), true
		}
		o.Format = o.Generator.Format
		return nil
	}
	if o.script != "" {
		o.Command = posix.Shell(o.script)
	}
	o.Format, err = o.format.Format()
	if err != nil {
		return cli.Usagef("%w", err)
	}
	o.Format = t.Watch(o.Format)
	if o.Format.Spec().Whole && o.Follow && len(o.Files) > 0 {
		return cli.Usagef("--whole waits for the end of a file, and a followed file has none; drop one of them")
	}
	return nil
}

func (o *options) setPace(t *cli.Tool) (err error) {
	o.Max, o.Batch, o.Linger = source.Unlimited, int(o.batch), time.Duration(o.linger)
	o.Prompt = !t.Flags.Changed("linger") && o.Batch == 0
	if t.Flags.Changed("max") {
		o.Max = uint64(o.max)
	}
	if t.Flags.Changed("batch") && o.Batch == 0 {
		return cli.Usagef("--batch must be 1 or more")
	}
	if t.Flags.Changed("rate") {
		o.Rate, err = strconv.ParseFloat(o.rate, 64)
		if err != nil || !(o.Rate > 0) || math.IsInf(o.Rate, 0) {
			return cli.Usagef("--rate %q is not a number above 0, such as 100 or 0.5", o.rate)
		}
	}
	return nil
}
