package aggregate

import (
	"fmt"
	"math"
	"slices"

	"shellstreaming/internal/record/expr"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/aggregate/exact"
	"shellstreaming/internal/stage/window/aggregate/pick"
	"shellstreaming/internal/stage/window/aggregate/quantile"
)

// plan says what a group keeps, and how the aggregates follow from that. Aggregates share what they can: sum(x) and
// mean(x) have one total. The plan depends only on the options, because notes are laid out by it.
type plan struct {
	inputs []input
	// A group has one accumulator for each entry of these lists. An int is the index of the input that it is given.
	counts    []int
	totals    []totalOf
	picks     []pickOf
	samples   []int
	distincts []int

	results []result
	// keepsOrder says that a percentile must not reorder its samples. It is set for a draft, whose samples stay: the next
	// checkpoint would have to store them all again.
	keepsOrder bool
	// scratch is memory that any table may use within one call.
	scratch lex.Arena
}

// everyRecord is the input of count().
const everyRecord = -1

// input is the argument of some aggregates, as they need it.
type input struct {
	// call is the first aggregate that has this argument.
	call expr.Aggregate
	use  use
	// summed says that its numbers are added up, and looked that something else is done with them.
	summed, looked bool
}

// use says what an aggregate makes of its argument.
type use uint8

const (
	asItIs use = iota
	asNumber
	asOrdinal
	asCondition
)

type totalOf struct {
	input   int
	squares bool
}

type pickOf struct {
	input int
	rule  pick.Rule
}

// result works out one aggregate.
type result struct {
	call expr.Aggregate
	of   func(g group) (value.Value, error)
}

func newPlan(columns []expr.Named) (*plan, error) {
	p := &plan{}
	for _, column := range columns {
		for _, call := range column.Aggregates() {
			if p.resultOf(call) >= 0 {
				continue
			}
			of, err := p.add(call)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", call.Source, err)
			}
			p.results = append(p.results, result{call, of})
		}
	}
	return p, nil
}

func (p *plan) resultOf(call expr.Aggregate) int {
	return slices.IndexFunc(p.results, func(r result) bool { return r.call.Source == call.Source })
}

// add plans the accumulators of an aggregate, and returns the function that gives its value.
func (p *plan) add(call expr.Aggregate) (func(group) (value.Value, error), error) {
	switch call.Function {
	case "count":
		return p.count(p.input(call, asItIs)), nil
	case "count_if":
		return p.count(p.input(call, asCondition)), nil
	case "count_distinct":
		i := share(&p.distincts, p.input(call, asItIs))
		return func(g group) (value.Value, error) { return value.OfInt(g.distincts()[i]), nil }, nil
	case "sum":
		return p.total(call, func(_ group, t exact.Total) value.Value { return t.Sum.Value() }), nil
	case "mean":
		return p.total(call, func(_ group, t exact.Total) value.Value { return exact.Mean(&t.Sum, t.Count) }), nil
	case "stddev":
		i := share(&p.totals, totalOf{p.number(call), true})
		return p.total(call, func(g group, t exact.Total) value.Value {
			squares := g.total(i)
			return exact.StdDev(&t.Sum, &squares.Sum, t.Count)
		}), nil
	case "min":
		return p.pick(p.input(call, asOrdinal), pick.Least), nil
	case "max":
		return p.pick(p.input(call, asOrdinal), pick.Greatest), nil
	case "first":
		return p.pick(p.input(call, asItIs), pick.Earliest), nil
	case "last":
		return p.pick(p.input(call, asItIs), pick.Latest), nil
	}
	percent, err := quantile.ParsePercent(call.Percent)
	i := share(&p.samples, p.number(call))
	return func(g group) (value.Value, error) { return g.percentile(i, percent) }, err
}

func (p *plan) count(input int) func(group) (value.Value, error) {
	i := share(&p.counts, input)
	return func(g group) (value.Value, error) { return value.OfInt(g.counts()[i]), nil }
}

func (p *plan) total(call expr.Aggregate, of func(group, exact.Total) value.Value) func(group) (value.Value, error) {
	input := p.input(call, asNumber)
	p.inputs[input].summed = true
	i := share(&p.totals, totalOf{input: input})
	return func(g group) (value.Value, error) {
		if t := g.total(i); t.Count > 0 {
			return of(g, t), nil
		}
		return value.Value{}, nil
	}
}

func (p *plan) pick(input int, r pick.Rule) func(group) (value.Value, error) {
	i := share(&p.picks, pickOf{input, r})
	return func(g group) (value.Value, error) { return g.picks()[i].Value(), nil }
}

// number returns the input of an aggregate that needs each number as a value.
func (p *plan) number(call expr.Aggregate) int {
	input := p.input(call, asNumber)
	p.inputs[input].looked = true
	return input
}

// share returns the index of item in list, to which it is added if need be.
func share[T comparable](list *[]T, item T) int {
	if !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
	return slices.Index(*list, item)
}

func (p *plan) input(call expr.Aggregate, u use) int {
	if call.Argument == nil {
		return everyRecord
	}
	for i, in := range p.inputs {
		if in.use == u && in.call.Argument.String() == call.Argument.String() {
			return i
		}
	}
	p.inputs = append(p.inputs, input{call: call, use: u})
	return len(p.inputs) - 1
}

// convert returns what is aggregated of an argument's value. That is null for a value that is to be skipped.
func (u use) convert(v value.Value) (n value.Value, err error) {
	switch {
	case u == asNumber:
		var ok bool
		n, ok = v.Number()
		if !ok {
			n, err = expr.Number(v)
		}
		if err == nil && math.IsInf(n.Float(), 0) {
			err = fmt.Errorf("%.40s is too large", n.Text())
		}
		return n, err
	case u == asCondition && !v.Bool(), v.IsEmptyCell():
		return value.Value{}, nil
	case u == asOrdinal:
		return v.Ordinal(), nil
	}
	return v, nil
}
