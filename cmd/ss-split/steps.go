package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"

	"shellstreaming/internal/cli"
	"shellstreaming/internal/cli/formatflag"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/expr"
	"shellstreaming/internal/stage/split/lookup"
	"shellstreaming/internal/stage/split/reshape"
)

// These are the format options that describe one record, and those that describe only a file.
var (
	recordOptions = []string{"format", "columns", "sep", "pattern", "log-format", "escape", "null-as", "type", "tz"}
	fileOptions   = []string{"items", "skip", "comment", "encoding"}
)

// steps gathers the options that reshape records, in the order of the command line.
type steps struct {
	list         []*step
	drop, fields []string
}

// step is one assignment, or one --parse or --lookup with the options that follow it.
type step struct {
	assignment *expr.Named
	// flag is parse or lookup, and operand its value.
	flag, operand string
	on            string
	options       *pflag.FlagSet
	format        *formatflag.Flags
}

func newStep(flag, operand string) *step {
	s := &step{flag: flag, operand: operand, options: pflag.NewFlagSet("", pflag.ContinueOnError)}
	s.format = formatflag.Add(s.options, false)
	return s
}

func (s *steps) addFlags(fs *pflag.FlagSet) {
	fs.Func("set", "add or replace a field: `NAME=EXPR`, or several with commas between", s.addAssignments)
	fs.Func("parse", "read the text of `FIELD` by the format options that follow, and add its fields", s.starter("parse"))
	fs.Func("lookup", "add the other columns of a row in `FILE`, a table or JSON Lines", s.starter("lookup"))
	fs.Func("on", "with --lookup: find the row by `FIELD[=COLUMN]`", s.setOn)
	fs.Func("drop", "last of all, remove the fields `F1,F2`", func(list string) error { return appendNames(&s.drop, list) })
	fs.Func("fields", "last of all, keep only the fields `F1,F2`", func(list string) error { return appendNames(&s.fields, list) })
}

// addFormatFlags declares the format options. Each goes to the --parse or --lookup before it.
func (s *steps) addFormatFlags(fs *pflag.FlagSet) {
	declared := newStep("", "").options
	for _, name := range slices.Concat(recordOptions, fileOptions) {
		usage := strings.TrimSuffix(declared.Lookup(name).Usage, " (default lines)")
		if name == "tz" {
			usage = "the `ZONE` of times that name none (default: that of the stream)"
		}
		fs.Func(name, usage, func(value string) error { return s.setFormatOption(name, value) })
	}
}

func (s *steps) addAssignments(text string) error {
	assignments, err := expr.ParseAssignments(text)
	for i := range assignments {
		s.list = append(s.list, &step{assignment: &assignments[i]})
	}
	return err
}

func (s *steps) starter(flag string) func(string) error {
	return func(operand string) error {
		if operand == "" {
			return errors.New("it is empty")
		}
		s.list = append(s.list, newStep(flag, operand))
		return nil
	}
}

// last returns the latest step, or an empty one.
func (s *steps) last() *step {
	if len(s.list) == 0 {
		return new(step)
	}
	return s.list[len(s.list)-1]
}

func (s *steps) setOn(on string) error {
	last := s.last()
	switch field, column, named := strings.Cut(on, "="); {
	case last.flag != "lookup":
		return errors.New("it must follow --lookup FILE")
	case last.on != "":
		return fmt.Errorf("--lookup %s has --on %s already; for a key of several fields, join them first with --set and concat()", last.operand, last.on)
	case field == "" || named && column == "":
		return errors.New("it is not FIELD or FIELD=COLUMN")
	}
	last.on = on
	return nil
}

func (s *steps) setFormatOption(name, value string) error {
	last := s.last()
	switch {
	case last.flag == "":
		return errors.New("it must follow --parse FIELD or --lookup FILE; the format of the stream is given to ss-source")
	case last.flag == "parse" && slices.Contains(fileOptions, name):
		return errors.New("it describes a file, and --parse reads one record")
	}
	if f := last.options.Lookup(name); f.Changed && f.Value.Type() == "string" {
		return fmt.Errorf("--%s %s has --%s %s already", last.flag, last.operand, name, f.Value)
	}
	return last.options.Set(name, value)
}

// appendNames adds the names in a list. A name that holds a comma stands in backquotes, as in an expression.
func appendNames(names *[]string, list string) error {
	for rest, more := list, true; more; {
		var name string
		rest = strings.TrimSpace(rest)
		if strings.HasPrefix(rest, "`") {
			quoted := expr.SplitList(rest)[0]
			e, err := expr.Parse(quoted)
			if err != nil {
				return err
			}
			name, _ = e.Field()
			_, rest, more = strings.Cut(rest[len(quoted):], ",")
		} else {
			name, rest, more = strings.Cut(rest, ",")
			name = strings.TrimSpace(name)
		}
		if name == "" {
			return errors.New("a name is missing; give a list such as host,status")
		}
		*names = append(*names, name)
	}
	return nil
}

// plan checks the steps, and reads their tables.
func (s *steps) plan(t *cli.Tool) (reshape.Plan, error) {
	p := reshape.Plan{Drop: s.drop, Fields: s.fields}
	unparsed := sync.OnceValue(func() *atomic.Int64 { return t.Counter("unparsed") })
	unmatched := sync.OnceValue(func() *atomic.Int64 { return t.Counter("unmatched") })
	for _, st := range s.list {
		switch st.flag {
		case "parse":
			spec, err := st.recordSpec()
			if err != nil {
				return p, cli.Usagef("--parse %s: %w", st.operand, err)
			}
			p.Steps = append(p.Steps, &reshape.Parse{Field: st.operand, Spec: spec, Unparsed: unparsed()})
		case "lookup":
			l, err := st.openTable(t)
			if err != nil {
				return p, err
			}
			l.Unmatched = unmatched()
			p.Steps = append(p.Steps, l)
		default:
			p.Steps = append(p.Steps, reshape.Set(*st.assignment))
		}
	}
	return p, nil
}

// recordSpec returns the format of a --parse.
func (s *step) recordSpec() (record.Spec, error) {
	spec, err := s.format.Spec()
	if err != nil {
		return spec, err
	}
	if !s.options.Changed("tz") {
		spec.Zone = ""
	}
	switch spec.Syntax {
	case "", record.SyntaxLines:
		if len(spec.Types) != 1 {
			return spec, errors.New("say how to read it: put --format, --pattern, --columns or one --type after it")
		}
		// The whole text is the one field that --type names.
		spec.Syntax, spec.Columns = record.SyntaxColumns, slices.Collect(maps.Keys(spec.Types))
	case record.SyntaxCSV, record.SyntaxTSV:
		if spec.Columns == nil {
			return spec, errors.New("a field has no header row; name its columns with --columns")
		}
		spec.Sep, spec.Verbatim = string(spec.Dialect().Sep), true
	}
	_, err = record.New(spec)
	return spec, err
}

func (s *step) openTable(t *cli.Tool) (*reshape.Lookup, error) {
	spec, err := s.format.Spec()
	switch {
	case err != nil:
		return nil, cli.Usagef("--lookup %s: %w", s.operand, err)
	case s.on == "":
		return nil, cli.Usagef("--lookup %s needs --on FIELD after it, or --on FIELD=COLUMN", s.operand)
	case s.operand == "-":
		return nil, cli.Usagef("--lookup cannot read stdin; name a file, or give it <(COMMAND)")
	}
	field, column, _ := strings.Cut(s.on, "=")
	c := lookup.Config{Path: s.operand, Column: cmp.Or(column, field), Spec: spec, Encoding: s.format.Encoding(), MaxRecord: t.MaxRecord}
	file, err := lookup.Open(c, t.Log, time.Now())
	if errors.As(err, new(*lookup.NoKeyError)) {
		return nil, cli.Usagef("%w", err)
	}
	return &reshape.Lookup{Field: field, File: file}, err
}
