// Command ss-split reshapes the records of a stream, and parts them among outputs by conditions on their fields.
package main

import (
	"errors"
	"fmt"
	"slices"

	"shellstreaming/internal/cli"
	"shellstreaming/internal/record/expr"
	"shellstreaming/internal/stage/split"
)

func main() { cli.Main("ss-split", run) }

func run(t *cli.Tool) error {
	var p plan
	var s steps
	t.Flags.Func("if", "give the next output, or stdout, the records for which `EXPR` holds", p.addCondition)
	t.Flags.FuncP("out", "o", "write frames to `ENDPOINT`; repeatable", p.addOutput)
	copies := t.Flags.Bool("copy", false, "give a record to every output that takes it, not just the first")
	s.addFlags(t.Flags)
	s.addFormatFlags(t.Flags)
	args, err := t.Parse(cli.Command{
		Usage: "[STEP]... [--copy] {[--if EXPR] -o ENDPOINT}... [--if EXPR]",
		Summary: "Filter records, change their fields, and give each to the first output whose condition holds.\n" +
			"A STEP is --set, --parse, --lookup, --drop or --fields. Any step makes the records JSON objects.\n" +
			"EXPR has fields, numbers, \"strings\", true false null, == != < <= > >=, =~ !~, && || !, + - * / %,\n" +
			"x in (a, b), and functions such as lower(s), extract(s, regex) and round(x); ss-expressions(7) lists them.",
		Examples: []string{
			"ss-source --format clf access.log |\n  ss-split --set 'kb=bytes/1024' --if 'kb > 50' --fields path,kb | ss-sink",
			"ss-source --format clf access.log |\n  ss-split --if 'status >= 500' -o 'exec:ss-sink errors.jsonl' -o - | ss-sink -r",
		},
		Foreign: map[string]string{"where": "--if", "filter": "--if", "put": "--set", "select": "--fields", "join": "--lookup FILE --on FIELD"},
		In:      true,
	})
	if err != nil {
		return err
	}
	if len(args) > 0 {
		return cli.Usagef("%q is no option; put a condition after --if, in single quotes, and an output after -o", args[0])
	}
	if p.pending != nil || len(p.outputs) == 0 && len(s.list)+len(s.drop)+len(s.fields) > 0 {
		_ = p.addOutput("-")
	}
	if len(p.outputs) == 0 {
		return cli.Usagef("give --if EXPR to filter, --set NAME=EXPR to compute a field, or -o ENDPOINT for each output; see ss-split --help")
	}
	if i := slices.Index(p.conditions, nil); i >= 0 && i < len(p.outputs)-1 && !*copies {
		return cli.Usagef("-o %s has no --if before it, so later outputs would get no records; move it to the end, or add --copy", p.outputs[i])
	}
	reshaping, err := s.plan(t)
	if err != nil {
		return err
	}
	if reshaping.IsEmpty() {
		return t.RunFork(nil, split.New(t.Stage, p.conditions, *copies), p.outputs)
	}
	r := split.NewReshaper(t.Stage, split.Config{Plan: reshaping, Conditions: p.conditions, Copies: *copies, MaxRecord: t.MaxRecord})
	return t.RunFork(r.Operator, r.Router(), p.outputs)
}

// plan is the outputs and their conditions, in the order of the command line.
type plan struct {
	outputs    []string
	conditions []*expr.Expr // nil takes all
	pending    *expr.Expr
}

func (p *plan) addCondition(text string) (err error) {
	if p.pending != nil {
		return fmt.Errorf("--if '%s' before it has no -o; join two conditions with && or ||", p.pending)
	}
	p.pending, err = expr.Parse(text)
	return err
}

func (p *plan) addOutput(endpoint string) error {
	if endpoint == "" {
		return errors.New("it is empty; - is stdout")
	}
	p.outputs, p.conditions, p.pending = append(p.outputs, endpoint), append(p.conditions, p.pending), nil
	return nil
}
