package main

import (
	"fmt"
	"slices"

	"shellstreaming/internal/cli"
	"shellstreaming/internal/endpoint"
	"shellstreaming/internal/frame"
	"shellstreaming/internal/record/keys"
)

const maxPartitions = 256

type options struct {
	in, out      []string
	key          *keys.List
	direct       string
	all, ordered bool
	partitions   cli.Int
	pull         string
	nats         *natsOptions
}

var command = cli.Command{
	Usage:   "[OPTION]... [-i ENDPOINT]... [-o ENDPOINT]...",
	Summary: "Merge the inputs, and give each batch of records to the next output that has room.\nUse it to write a queue, such as ss:NAME, or to read one.",
	Examples: []string{
		"ss-route -i ss:work | ss-shell -- ./parse | ss-route -o ss:done",
		"ss-source words.txt | ss-route --key line --partitions 4 -o ss:words",
	},
}

func parse(t *cli.Tool) (*options, error) {
	o, f, read := new(options), t.Flags, &t.Endpoints.Read
	f.StringArrayVarP(&o.in, "in", "i", nil, "read frames from `ENDPOINT`; repeatable (default stdin)")
	f.StringArrayVarP(&o.out, "out", "o", nil, "write frames to `ENDPOINT`; repeatable (default stdout)")
	keyTexts := f.StringArray("key", nil, "send records with the same `KEYS` to the same output: fields, or NAME=EXPR")
	f.StringVar(&o.direct, "direct", "", "send each record to the output whose number is in `FIELD`")
	f.BoolVar(&o.all, "all", false, "send everything to every output")
	f.Var(&o.partitions, "partitions", "write to QUEUE/0 ... QUEUE/N-1")
	f.Var(&numberOr{&t.Endpoints.Write.Sources, "forever", frame.Forever}, "sources", "end the queue after N sources (default: those behind the input)")
	f.BoolVar(&o.ordered, "ordered", false, "put each source's batches back in order")
	f.Var(&numberOr{&read.Prefetch, "auto", 0}, "prefetch", "how many batches this reader may have at once")
	f.Var(&numberOr{&read.Aggregate, "auto", 0}, "aggregate", "how many batches to fetch at a time from another hub")
	f.StringVar(&o.pull, "pull", "local-first", "which hub to take batches from first: `local-first|random`")
	o.nats = natsFlags(t)
	args, err := t.Parse(command)
	if err != nil {
		return nil, err
	}
	if len(args) > 0 {
		return nil, cli.Usagef("%q is not an option; name an input with -i, and an output with -o", args[0])
	}
	o.key, err = keys.Parse(*keyTexts...)
	if err != nil {
		return nil, cli.Usagef("%v", err)
	}
	if len(o.in) == 0 {
		o.in = []string{"-"}
	}
	if len(o.out) == 0 {
		o.out = []string{"-"}
	}
	read.Random, t.Endpoints.Write.Parts = o.pull == "random", int(o.partitions)
	return o, o.check(t)
}

func (o *options) check(t *cli.Tool) error {
	given := func(names ...string) []string {
		return slices.DeleteFunc(names, func(name string) bool { return !t.Flags.Changed(name) })
	}
	groupings := given("key", "direct", "all")
	switch {
	case len(groupings) > 1:
		return cli.Usagef("--%s and --%s are two ways to choose an output; give one", groupings[0], groupings[1])
	case t.Flags.Changed("direct") && o.direct == "":
		return cli.Usagef("--direct needs the name of a field")
	case o.pull != "local-first" && o.pull != "random":
		return cli.Usagef("--pull is local-first or random, not %q", o.pull)
	case t.Flags.Changed("sources") && !slices.ContainsFunc(o.out, endpoint.IsQueue):
		return cli.Usagef("--sources is for a queue's writers; give it to the ss-route that has -o ss:QUEUE")
	case !t.Flags.Changed("partitions"):
		return nil
	case o.partitions < 1 || o.partitions > maxPartitions:
		return cli.Usagef("--partitions must be from 1 to %d", maxPartitions)
	case len(o.out) != 1 || !endpoint.IsQueue(o.out[0]):
		return cli.Usagef("--partitions needs one output, a queue, as in -o ss:words; its readers name ss:words/0 and so on")
	}
	return nil
}

// numberOr is a flag's value: a number from 1 up, or one word.
type numberOr struct {
	n       *int
	word    string
	meaning int
}

func (v *numberOr) Type() string { return "N|" + v.word }

func (v *numberOr) String() string {
	if *v.n == v.meaning {
		return v.word
	}
	return fmt.Sprint(*v.n)
}

func (v *numberOr) Set(text string) error {
	var n cli.Int
	if text == v.word {
		*v.n = v.meaning
	} else if err := n.Set(text); err != nil || n < 1 || n > 1e6 {
		return fmt.Errorf("not %s or a number from 1 to a million", v.word)
	} else {
		*v.n = int(n)
	}
	return nil
}
