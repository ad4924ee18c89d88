package main

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"shellstreaming/internal/cli"
	"shellstreaming/internal/cli/formatflag"
	"shellstreaming/internal/record/encode"
	"shellstreaming/internal/stage/shell"
	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stage/shell/command"
	"shellstreaming/internal/stage/shell/fleet"
	"shellstreaming/internal/stage/shell/protocol"
	"shellstreaming/internal/sys/posix"
)

// maxJobs bounds --jobs and --spares.
const maxJobs = fleet.MaxJobs

// options holds the flags, and the Config that they are turned into.
type options struct {
	shell.Config
	flags  *pflag.FlagSet
	output *formatflag.Flags
	where  hostFlags

	script, reply, marker, jobs, cpus, ok string
	send, sendSep, sendEnd, sendAs, keep  string
	each, daemon, stream, handfuls        bool
}

func addOptions(f *pflag.FlagSet) *options {
	o := &options{flags: f}
	f.SortFlags = false
	f.StringVarP(&o.script, "command", "c", "", "run `SCRIPT` with bash -o pipefail")
	f.BoolVar(&o.handfuls, "handfuls", false, "run once for each handful of records, even with one job")
	f.BoolVar(&o.each, "each", false, `run once for each record: the last argument, {} {.} {/} {//} {/.} {#}, or "$1"`)
	f.BoolVar(&o.daemon, "daemon", false, "keep the command alive; it prints one line for each record")
	f.StringVar(&o.reply, "reply", "", "a daemon ends each answer with `LINE`")
	f.StringVar(&o.marker, "marker", "", "send a daemon `LINE` after each handful, and read until it is back")
	f.BoolVar(&o.Stateful, "stateful", false, "the daemon remembers: one job, never started again")
	f.BoolVar(&o.stream, "stream", false, "run once for the whole stream, windows or not")
	f.StringVarP(&o.jobs, "jobs", "j", "", "commands at once: `N`, MIN:MAX or auto (default 1)")
	o.addHostFlags(f)
	f.StringVar(&o.send, "send", "", "send the fields `F1,F2`, not the record")
	f.StringVar(&o.sendSep, "send-sep", "", "put `STR` between them (default a tab)")
	f.StringVar(&o.sendEnd, "send-end", "", "put `STR` after each record (default a newline)")
	f.StringVar(&o.sendAs, "send-as", "", "send records in the notation `NAME`: json, csv or tsv")
	f.StringVar(&o.keep, "keep", "", "start each answer with the fields `F1,F2` of its record")
	f.StringVar(&o.ok, "ok", "", "the exit statuses `CODES` mean success (default 0, and a grep's 1)")
	f.Var((*cli.Duration)(&o.Timeout), "timeout", "fail a run or an answer after `DURATION`")
	f.Var((*cli.Int)(&o.Retries), "retries", "try a failed run or answer `N` more times")
	f.Var((*cli.Int)(&o.Spares), "spares", "start `N` commands ahead of their input")
	f.StringVar(&o.cpus, "cpus", "", "pin jobs to the cores in `LIST`, such as 0,2-5")
	o.addJobOptions(f)
	o.output = formatflag.Add(f, true)
	return o
}

// complete checks the options, and fills in the rest of the Config.
func (o *options) complete(args []string) (err error) {
	o.Encoding, o.OutputNamed = o.output.Encoding(), o.output.Named()
	o.Command, err = o.command(args)
	if err != nil {
		return err
	}
	o.Output, err = o.output.Format()
	if err != nil {
		return err
	}
	for _, step := range []func() error{o.setMode, o.setJobs, o.setHosts, o.setSend, o.setLists, o.check, o.setJobOptions} {
		if err := step(); err != nil {
			return err
		}
	}
	o.PreferStream = o.Mode == protocol.PerHandful && !o.needHandfuls()
	return nil
}

// needHandfuls reports whether the options ask for something that one run over the whole stream cannot give.
func (o *options) needHandfuls() bool {
	return o.handfuls || o.Spread || o.MaxJobs > 1 || o.jobs == "auto" || o.Retries > 0 || o.Timeout > 0 || o.Spares > 0 ||
		o.given("rejects") || o.Command.ReadsFile() || o.Command.WritesFile()
}

func (o *options) given(name string) bool { return o.flags.Changed(name) }

// text returns an option's value, or nil if it was not given.
func (o *options) text(name, value string) *string {
	if !o.given(name) {
		return nil
	}
	return &value
}

func (o *options) command(args []string) (*command.Command, error) {
	switch {
	case o.given("command") && len(args) > 0:
		return nil, fmt.Errorf("%q follows -c SCRIPT; put the whole script in one pair of quotes", args[0])
	case strings.TrimSpace(o.script) != "":
		return command.Script(posix.Shell(o.script)), nil
	case len(args) == 0 && o.each:
		return nil, errors.New("there is no command to run; give -c SCRIPT, or -- COMMAND; if each record is itself a line of shell, give -- bash -c")
	case len(args) == 0 || args[0] == "":
		return nil, errors.New("there is no command to run; give -c SCRIPT, or -- COMMAND")
	}
	return command.Program(args), nil
}

func (o *options) setMode() error {
	modes := slices.DeleteFunc([]string{"handfuls", "each", "daemon", "stream"}, func(name string) bool { return o.flags.Lookup(name).Value.String() == "false" })
	o.Reply, o.Marker = o.text("reply", o.reply), o.text("marker", o.marker)
	switch {
	case len(modes) > 1:
		return fmt.Errorf("--%s and --%s are two ways to run the command; give one", modes[0], modes[1])
	case strings.Contains(o.reply+o.marker, "\n"):
		return errors.New("--reply and --marker are one line each, with no newline")
	case o.each:
		o.Mode = protocol.PerRecord
		return o.Command.CheckEach()
	case o.daemon:
		o.Mode = protocol.Daemon
	case o.stream:
		o.Mode = protocol.Stream
	}
	return nil
}

func (o *options) setJobs() error {
	o.MinJobs, o.MaxJobs = 1, 1
	if o.jobs == "auto" {
		o.MaxJobs = runtime.GOMAXPROCS(0)
	} else if o.given("jobs") {
		var ok bool
		o.MinJobs, o.MaxJobs, ok = parseRange(o.jobs, ":")
		if !ok || o.MinJobs < 1 || o.MaxJobs > maxJobs {
			return fmt.Errorf("--jobs %q is not N, MIN:MAX or auto, with numbers from 1 to %d and the lesser first", o.jobs, maxJobs)
		}
	}
	if o.Spares > maxJobs {
		return fmt.Errorf("--spares is at most %d", maxJobs)
	}
	return nil
}

func (o *options) setSend() error {
	o.Send.Sep, o.Send.End = "\t", o.text("send-end", formatflag.Unescape(o.sendEnd))
	if o.given("send-sep") {
		o.Send.Sep = formatflag.Unescape(o.sendSep)
	}
	if o.given("send-as") {
		to, ok := map[string]encode.Notation{"json": encode.JSON, "csv": encode.CSV, "tsv": encode.TSV}[o.sendAs]
		if !ok {
			return fmt.Errorf("--send-as %q is not json, csv or tsv", o.sendAs)
		}
		o.Send.As = &to
	}
	return nil
}

func (o *options) setLists() error {
	if err := cmp.Or(
		o.names("send", o.send, &o.Send.Fields), o.names("keep", o.keep, &o.Keep),
		o.numbers("ok", o.ok, 255, &o.Child.OK), o.numbers("cpus", o.cpus, 1023, &o.Child.CPUs),
	); err != nil {
		return err
	}
	if o.Spread { // each host checks its own cores
		return nil
	}
	for _, cpu := range o.Child.CPUs {
		if err := child.CheckCPU(cpu); err != nil {
			return fmt.Errorf("--cpus: %w", err)
		}
	}
	return nil
}

func (o *options) names(option, list string, names *[]string) error {
	if !o.given(option) {
		return nil
	}
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if name == "" {
			return fmt.Errorf("--%s %q has a field with no name", option, list)
		}
		*names = append(*names, name)
	}
	return nil
}

func (o *options) numbers(option, list string, most int, numbers *[]int) error {
	if !o.given(option) {
		return nil
	}
	for item := range strings.SplitSeq(list, ",") {
		from, to, ok := parseRange(strings.TrimSpace(item), "-")
		if !ok || to > most {
			return fmt.Errorf("--%s %q is not a list of numbers from 0 to %d, such as 0,2-5", option, list, most)
		}
		for n := from; n <= to; n++ {
			*numbers = append(*numbers, n)
		}
	}
	return nil
}

// parseRange reads one number, or two with sep between them.
func parseRange(text, sep string) (from, to int, ok bool) {
	first, second, two := strings.Cut(text, sep)
	if !two {
		second = first
	}
	a, errA := strconv.ParseUint(first, 10, 31)
	b, errB := strconv.ParseUint(second, 10, 31)
	return int(a), int(b), errA == nil && errB == nil && a <= b
}

// check refuses options that would have no effect, or a wrong one.
func (o *options) check() error {
	for _, name := range []string{"reply", "marker", "stateful"} {
		if o.given(name) && !o.daemon {
			return fmt.Errorf("--%s describes a daemon; add --daemon", name)
		}
	}
	encoding := strings.ReplaceAll(strings.ToLower(o.Encoding), "-", "")
	files := o.Command.ReadsFile() || o.Command.WritesFile()
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{o.Stateful && (o.MaxJobs > 1 || o.jobs == "auto"), "a --stateful daemon is one job; drop --jobs, and scale it with ss-route --key FIELD --partitions N"},
		{o.Stateful && o.Retries > 0, "a --stateful daemon is never started again; drop --retries"},
		{o.stream && (o.MaxJobs > 1 || o.Retries > 0 || o.Spares > 0), "--stream runs the command once; drop --jobs, --retries and --spares"},
		{o.daemon && files, "a daemon reads stdin and writes stdout, not temporary files; drop --daemon"},
		{o.daemon && (strings.HasPrefix(encoding, "utf16") || strings.HasPrefix(encoding, "utf32")), "a daemon's lines cannot be told apart in that --encoding; drop --daemon"},
		{o.Spares > 0 && (o.each || files), "--spares starts commands before their input, which --each and temporary files need first; drop --spares"},
		{o.Keep != nil && !o.each && !o.daemon, "--keep needs an answer for each record: use --each, or --daemon, with --marker for one that takes many at once"},
		{o.given("send-sep") && (o.Send.Fields == nil || o.Send.As != nil), "--send-sep parts the fields of --send, and has no use without it or with --send-as"},
		{o.each && o.Send.End != nil && !o.Command.ReadsFile(), "under --each a record is an argument, which has no end; drop --send-end"},
	} {
		if rule.broken {
			return errors.New(rule.message)
		}
	}
	return nil
}
