package expr

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/value"
)

// Aggregate is a call such as sum(bytes), which makes one value of many records.
type Aggregate struct {
	// Function is count, count_if, count_distinct, sum, mean, min, max, stddev, first or last, or
	// "percentile" for median and p0 to p100.
	Function string
	// Percent is a percentile's number in decimal, such as "50" or "99.9".
	Percent string
	// Argument is nil for count().
	Argument *Expr
	// Source is the call as it was written.
	Source string
}

var (
	aggregateNames = []string{"count", "count_if", "count_distinct", "sum", "mean", "min", "max", "stddev", "median", "first", "last"}
	percentileName = regexp.MustCompile(`^p\d+(\.\d+)?$`)
	// ofTwo has a further cure for the names that other languages also use for plain functions.
	ofTwo = map[string]string{"min": "; the less of two values is if(a < b, a, b)", "max": "; the greater of two values is if(a > b, a, b)"}
)

func isAggregate(name string) bool {
	return slices.Contains(aggregateNames, name) || percentileName.MatchString(name)
}

// aggregate reads the arguments of an aggregate, whose name is in n.
func (p *parser) aggregate(n *node) error {
	switch {
	case p.inAggregate:
		return p.fault(n.from, "%s stands inside another aggregate; for an aggregate of aggregates, add a second ss-window --agg", n.text)
	case !p.ofRows:
		return p.fault(n.from, "%s is an aggregate of many records, and only ss-window --agg takes those%s", n.text, ofTwo[n.text])
	}
	if err := p.refuseSQL(); err != nil {
		return err
	}
	p.inAggregate = true
	err := p.arguments(n)
	p.inAggregate = false
	if err != nil {
		return err
	}
	a := &Aggregate{Function: n.text, Source: p.text[n.from:p.done]}
	switch {
	case n.text == "median":
		a.Function, a.Percent = "percentile", "50"
	case percentileName.MatchString(n.text):
		a.Function, a.Percent = "percentile", n.text[1:]
		if percent, ok := new(big.Rat).SetString(a.Percent); !ok || percent.Cmp(big.NewRat(100, 1)) > 0 {
			return p.fault(n.from, "there is no %s; percentiles go from p0 to p100, as in p95 or p99.9", n.text)
		}
	}
	switch {
	case len(n.args) == 1:
		a.Argument = &Expr{n.args[0], p.text}
	case len(n.args) > 1 || n.text != "count":
		return p.fault(n.from, "%s cannot take %s; write %[1]s(x)%[3]s", n.text, countArguments(len(n.args)), ofTwo[n.text])
	}
	n.kind, n.aggregate, n.args = aggregateToken, a, nil
	return nil
}

// refuseSQL names the cure for count(*) and count(distinct x). The token is the aggregate's name.
func (p *parser) refuseSQL() error {
	ahead := *p
	if err := ahead.skip(2); err != nil {
		return err
	}
	switch next := ahead.peek(); {
	case ahead.token.is("*"):
		return p.fault(ahead.token.from, "* is no argument; count() counts all records")
	case ahead.isWord("distinct") && (next.kind == fieldToken || next.is("(")):
		return p.fault(ahead.token.from, "distinct is no operator; count_distinct(x) counts the different values")
	}
	return nil
}

// Aggregates returns the aggregates in e, from left to right.
func (e *Expr) Aggregates() (all []Aggregate) {
	for _, n := range e.root.appendAll(nil) {
		if n.kind == aggregateToken {
			all = append(all, *n.aggregate)
		}
	}
	return all
}

// RowScope is the scope of a row of aggregates. Its fields are the names that may stand outside an aggregate.
type RowScope interface {
	Scope
	// Aggregate returns the column that holds an aggregate's result, and its kind as Want does.
	Aggregate(Aggregate) (column int, kind value.Kind, meaning record.Meaning, err error)
}

// CompileRow compiles what e does with the results of its aggregates. Here a division by zero gives null.
func CompileRow(s RowScope, e *Expr) (*Program, error) {
	p := newProgram(s, e)
	p.ofRows = true
	for _, n := range e.root.appendAll(nil) {
		if n.kind != aggregateToken {
			continue
		}
		column, kind, meaning, err := s.Aggregate(*n.aggregate)
		if err != nil {
			return nil, err
		}
		p.columns[n] = field{column, kind, meaning}
	}
	return p.compile(s)
}

// CompileArgument compiles the argument of an aggregate, and refuses one whose kind is known to be
// wrong. The value of count_if's argument is true or false. For count(), the program is nil.
func CompileArgument(s Scope, a Aggregate) (*Program, error) {
	switch {
	case a.Argument == nil:
		return nil, nil
	case a.Function == "count_if":
		p, err := CompileCondition(s, a.Argument)
		if err != nil {
			return nil, err
		}
		p.value, p.kind, p.meaning = boolTerm(p.holds), value.Bool, record.MeansString
		return p, nil
	}
	p, err := Compile(s, a.Argument)
	if err != nil {
		return nil, err
	}
	if err := p.wrongArgument(a); err != nil {
		return nil, a.Argument.place(a.Argument.root, fmt.Errorf("in %s, %w", a.Source, err))
	}
	return p, nil
}

func (p *Program) wrongArgument(a Aggregate) error {
	n := a.Argument.root
	needsNumber := slices.Contains([]string{"sum", "mean", "stddev", "percentile"}, a.Function)
	switch {
	case a.Function == "count" && p.kind == value.Bool && n.kind != fieldToken:
		return fmt.Errorf("false would be counted too; write count_if(%s)", n.source)
	case n.isText():
		return fmt.Errorf("%s is text; write a field's name with no quotes, or in backquotes", n.source)
	case !needsNumber:
		return nil
	case p.kind == value.Bool:
		return fmt.Errorf("true or false is not a number; to count where it holds, write count_if(%s)", n.source)
	case p.kind == value.Time:
		return errors.New("a time is not a number; min, max, first and last take times")
	}
	return nil
}
