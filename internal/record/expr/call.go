package expr

import (
	"fmt"
	"slices"
	"strings"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/expr/builtin"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

// call reads a function or an aggregate, with its arguments.
func (p *parser) call() (n *node, err error) {
	n = &node{token: p.token, start: p.token.from, function: builtin.Lookup(p.token.text)}
	switch {
	case n.function != nil:
		n.kind, err = callToken, p.arguments(n)
	case isAggregate(n.text):
		err = p.aggregate(n)
	default:
		err = p.fault(n.from, "there is no function %s; %s", n.text, p.suggestFunction(n.text))
	}
	n.source = p.text[n.from:max(n.from, p.done)]
	if err == nil && n.function != nil && !n.function.Accepts(len(n.args)) {
		err = p.fault(n.from, "%s cannot take %s; write %s", n.text, countArguments(len(n.args)), n.function.Usage)
	}
	return n, err
}

// arguments moves past the name of n, and reads the list in parentheses after it.
func (p *parser) arguments(n *node) error {
	if err := p.next(); err != nil {
		return err
	}
	if p.peek().is(")") {
		return p.skip(2)
	}
	for {
		inner, err := p.prefixed(0)
		if err != nil {
			return err
		}
		n.args = append(n.args, inner.left)
		if !p.token.is(",") {
			return p.expect(")", "an operator, a comma or )")
		}
	}
}

func (p *parser) suggestFunction(name string) string {
	if ours := builtin.Instead(name); ours != "" {
		return "write " + ours
	}
	names := builtin.Names()
	if p.ofRows {
		names = slices.Concat(aggregateNames, []string{"p50", "p90", "p95", "p99"}, names)
	}
	if nearest := lex.Nearest(name, names); nearest != "" {
		return "did you mean " + nearest + "?"
	}
	return "there are: " + strings.Join(names, " ")
}

func countArguments(n int) string {
	if n == 1 {
		return "1 argument"
	}
	return fmt.Sprintf("%d arguments", n)
}

func (p *Program) call(n *node) term {
	switch n.text {
	case "if":
		return p.either(n.args)
	case "coalesce":
		return p.coalesce(n.args)
	}
	c := n.function.NewCall(p.format, len(n.args), p.meaningOf(n) == record.MeansUntyped)
	for i, arg := range n.args {
		if err := p.bind(c, n, i); err != nil && p.err == nil {
			p.err = p.expr.place(arg, fmt.Errorf("in %s, %w", n.function.Usage, err))
		}
	}
	var result value.Value
	evaluate := func() *value.Value {
		var err error
		result, err = c.Evaluate()
		if err != nil {
			result = value.Value{}
			p.fail(n, err)
		}
		return &result
	}
	switch {
	case p.err != nil: // the program is refused, and c may be unfit to run
	case n.varies():
		return evaluate
	default:
		evaluate()
	}
	return func() *value.Value { return &result }
}

// bind checks argument i of n, and gives it to c.
func (p *Program) bind(c *builtin.Call, n *node, i int) error {
	arg := n.args[i]
	if n.function.TakesText(i) {
		p.refuseHyphen(arg)
	}
	if err := c.Check(i, arg.source, p.kindOf(arg)); err != nil {
		return err
	}
	get := p.term(arg)
	if !arg.varies() {
		return c.SetConstant(i, *get())
	}
	c.SetVarying(i, get)
	return nil
}

func (p *Program) either(args []*node) term {
	holds, yes, no := p.test(args[0]), p.term(args[1]), p.term(args[2])
	return func() *value.Value {
		if holds() {
			return yes()
		}
		return no()
	}
}

// coalesce passes over blank untyped text too, as that is how a table says that it has no value.
func (p *Program) coalesce(args []*node) term {
	var choices []term
	for _, arg := range args {
		choices = append(choices, p.term(arg))
	}
	return func() (v *value.Value) {
		for _, choice := range choices {
			v = choice()
			if !v.IsNull() && !v.IsEmptyCell() {
				break
			}
		}
		return v
	}
}
