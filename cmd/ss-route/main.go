// Command ss-route merges its inputs, and deals batches to its outputs.
package main

import (
	"fmt"
	"slices"

	"shellstreaming/internal/cli"
	"shellstreaming/internal/endpoint"
	"shellstreaming/internal/stage/route"
	"shellstreaming/internal/stream"
)

func main() { cli.Main("ss-route", run) }

func run(t *cli.Tool) error {
	o, err := parse(t)
	if err != nil {
		return err
	}
	t.Endpoints.Read.Collector = o.ordered
	if done, err := o.nats.apply(t, o.in); done || err != nil {
		return err
	}
	// A lone queue's reader restores the order itself.
	t.Endpoints.Read.Ordered = o.ordered && len(o.in) == 1 && endpoint.IsQueue(o.in[0])
	t.Endpoints.Read.Whole = o.ordered
	var sources []stream.Source
	for _, text := range o.in {
		src, err := t.Endpoints.Input(text)
		if err != nil {
			return err
		}
		sources = append(sources, src)
	}
	outs, err := t.Endpoints.Outputs(o.outputs())
	if err != nil {
		return err
	}
	var dealer *route.Dealer
	dst := outs[0]
	switch {
	case o.key != nil:
		dst = stream.NewFork(t.Stage, route.ByKey(t.Stage, o.key, len(outs)), outs)
	case o.direct != "":
		dst = stream.NewFork(t.Stage, route.Direct(t.Stage, o.direct, len(outs)), outs)
	case o.all:
		dst = stream.NewFork(t.Stage, route.All{}, outs)
	case len(outs) > 1:
		dealer = route.NewDealer(t.Stage, outs)
		dst = dealer
	}
	return t.RunBetween(stream.Merge(sources), func(out stream.Sink) (stream.Sink, error) {
		if dealer != nil {
			out = dealer.Barrier(out)
		}
		if o.ordered && !t.Endpoints.Read.Ordered {
			out = route.Ordered(out, t.Keep)
		}
		return out, nil
	}, dst)
}

// outputs returns the endpoints to write, with the partitions spelt out.
func (o *options) outputs() []string {
	if o.partitions == 0 {
		return o.out
	}
	outs := slices.Repeat(o.out, int(o.partitions))
	for i := range outs {
		outs[i] += fmt.Sprint("/", i)
	}
	return outs
}
