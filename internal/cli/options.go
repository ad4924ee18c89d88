package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"

	"shellstreaming/internal/frame"
)

// Command describes a tool's command line.
type Command struct {
	// Usage is what follows the tool's name; several forms go on several lines.
	Usage   string
	Summary string
	// Examples end the help.
	Examples []string
	// In and Out add -i and -o, for one endpoint each.
	In, Out bool
	// Bare leaves out the options that are about streams.
	Bare bool
	// Foreign holds options that users bring from other tools, with what to write in their place.
	Foreign map[string]string
}

type sharedOptions struct {
	in, out       endpointFlag
	rejects       string
	maxRecord     Size
	stats         bool
	help, version bool
}

// Parse adds the shared options, reads the command line, and returns its operands.
func (t *Tool) Parse(c Command) ([]string, error) {
	o := &t.options
	o.maxRecord = frame.DefaultMaxRecord
	t.addShared(c)
	t.Flags.SortFlags = false
	t.Flags.SetOutput(io.Discard) // pflag would print its own errors and help, on stderr
	if err := t.Flags.ParseAll(os.Args[1:], t.setFlag); err != nil {
		return nil, t.explain(err, c)
	}
	t.parsed = true
	switch {
	case o.help:
		return nil, show(t.help(c))
	case o.version:
		return nil, show(fmt.Sprintf("%s (shellstreaming) %s\n", t.Self.Tool, Version))
	case o.maxRecord < 1 || o.maxRecord > frame.MaxRecord:
		return nil, Usagef("--max-record must be from 1 to 1G")
	}
	t.log.who = t.Who()
	t.MaxRecord = int(o.maxRecord)
	t.ShowReject = t.showReject
	if o.rejects != "" {
		t.saveRejects(o.rejects)
	}
	return t.Flags.Args(), nil
}

// setFlag refuses a second value for a flag that takes one string. Whoever writes --key a --key b means both, and
// must not silently get the last.
func (t *Tool) setFlag(f *pflag.Flag, value string) error {
	if f.Changed && f.Value.Type() == "string" && f.Value.String() != value {
		return fmt.Errorf("--%s takes one value, but has both %q and %q", f.Name, f.Value, value)
	}
	return t.Flags.Set(f.Name, value)
}

// explain words an error of pflag as our other messages are worded.
func (t *Tool) explain(err error, c Command) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return Usagef("--%s '%s': %w", invalid.GetFlag().Name, invalid.GetValue(), invalid.Unwrap())
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && c.Foreign[unknown.GetSpecifiedName()] != "" {
		return Usagef("%w; write %s", err, c.Foreign[unknown.GetSpecifiedName()])
	}
	return Usagef("%w; see %s --help", err, t.Self.Tool)
}

func (t *Tool) addShared(c Command) {
	o, f := &t.options, t.Flags
	if c.In {
		f.VarP(&o.in, "in", "i", "read frames from `ENDPOINT` (default stdin)")
	}
	if c.Out {
		f.VarP(&o.out, "out", "o", "write frames to `ENDPOINT` (default stdout)")
	}
	if !c.Bare {
		if f.Lookup("in") != nil {
			f.BoolVar(&t.Endpoints.Read.NoWait, "no-wait", false, "count a queue's batch as done once it is written")
		}
		f.StringVar(&o.rejects, "rejects", "", "append records that cannot be handled to `FILE`")
		f.BoolVar(&t.Strict, "strict", false, "stop at the first reject")
		f.Var(&o.maxRecord, "max-record", "allow records of up to `SIZE`")
		f.StringVar(&t.Self.Name, "name", "", "call this stage `TEXT` in messages and status")
		f.BoolVar(&o.stats, "stats", false, "print the counters at the end, as JSON on stderr")
	}
	f.BoolVarP(&t.log.verbose, "verbose", "v", false, "say more")
	f.BoolVarP(&t.log.quiet, "quiet", "q", false, "show no warnings")
	f.BoolVarP(&o.help, "help", "h", false, "show this help")
	f.BoolVar(&o.version, "version", false, "show the version")
}

// Quiet reports whether the user asked for no warnings and no progress.
func (t *Tool) Quiet() bool { return t.log.quiet }
