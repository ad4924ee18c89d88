package expr

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strings"
	"time"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
)

// call reads a function or an aggregate, with its arguments.
func (p *parser) call() (n *node, err error) {
	n = &node{token: p.token, start: p.token.from, function: functions[p.token.text]}
	switch {
	case n.function != nil:
		n.kind, err = callToken, p.arguments(n)
	case isAggregate(n.text):
		err = p.aggregate(n)
	default:
		err = p.fault(n.from, "there is no function %s; %s", n.text, p.suggestFunction(n.text))
	}
	n.source = p.text[n.from:max(n.from, p.done)]
	if err == nil && n.function != nil && !n.function.accepts(len(n.args)) {
		err = p.fault(n.from, "%s cannot take %s; write %s", n.text, countArguments(len(n.args)), n.function.usage)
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
	for names, ours := range foreign {
		if slices.Contains(strings.Fields(names), strings.ToLower(name)) {
			return "write " + ours
		}
	}
	names := slices.Sorted(maps.Keys(functions))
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

func (f *function) accepts(args int) bool {
	return args == len(f.takes) || f.optional && args == len(f.takes)-1 || f.repeats && args > len(f.takes)
}

func (f *function) parameter(i int) *parameter { return f.takes[min(i, len(f.takes)-1)] }

// parameter says how an argument is read.
type parameter struct {
	// isText says that any value is first turned into its text.
	isText bool
	// read returns the value as the function wants it, and may store what it makes of it in the call.
	// A constant is read only once, at the start. Neither read nor check is ever given null.
	read func(c *call, v value.Value) (value.Value, error)
	// check refuses an argument at the start, by its node and its kind.
	check func(n *node, kind value.Kind) error
}

var (
	aValue       = &parameter{}
	aCondition   = &parameter{}
	aText        = &parameter{isText: true, check: hyphenated}
	aTextOrJSON  = &parameter{read: (*call).readTextOrJSON, check: hyphenated}
	aSeparator   = &parameter{isText: true, read: readSeparator}
	aRegex       = &parameter{isText: true, read: (*call).readRegex}
	aReplacement = &parameter{isText: true, read: (*call).readReplacement}
	aNetwork     = &parameter{isText: true, read: (*call).readNetwork}
	aNumber      = &parameter{read: readNumber, check: checkNumber}
	aWhole       = &parameter{read: readWhole, check: checkNumber}
	aPosition    = &parameter{read: readWhole, check: checkPosition}
	aQuantity    = &parameter{read: readQuantity}
	aTime        = &parameter{read: (*call).readTime, check: checkTime}
	aReadLayout  = &parameter{isText: true, read: readLayout}
	aWriteLayout = &parameter{isText: true, read: (*call).readStrftime}
)

// call is one use of a function in a program.
type call struct {
	times   *timeparse.Parser
	zone    *time.Location
	args    []value.Value // are those of the present row, as their parameters have read them
	untyped bool          // says that a text result is untyped
	buf     []byte        // is for the result's text
	arena   lex.Arena     // is for the arguments' text

	// The parameters leave these here.
	search   *search
	searches map[string]*search
	network  netip.Prefix
	layout   timeparse.Strftime
	setting  string // is the text that network or layout was made from

	lastTime value.Value // is the time whose text is in buf
}

// text returns a result that is text.
func (c *call) text(text []byte) (value.Value, error) {
	if c.untyped {
		return value.OfUntyped(text), nil
	}
	return value.OfString(text), nil
}

func (c *call) asText(v value.Value) value.Value {
	if v.Kind() == value.String {
		return v
	}
	start := len(c.arena)
	c.arena = v.AppendText(c.arena)
	return value.OfString(c.arena[start:])
}

func (c *call) read(as *parameter, v value.Value) (value.Value, error) {
	if v.IsNull() {
		return v, nil
	}
	if as.isText {
		v = c.asText(v)
	}
	if as.read == nil {
		return v, nil
	}
	return as.read(c, v)
}

// argument is an argument that must be evaluated for each row.
type argument struct {
	index int
	as    *parameter
	value term
}

func (p *Program) call(n *node) term {
	f := n.function
	if f.choose != nil {
		return f.choose(p, n.args)
	}
	c := &call{
		times: p.format.TimeParser(), zone: p.format.Location(),
		args: make([]value.Value, len(n.args)), untyped: p.meaningOf(n) == record.MeansUntyped,
	}
	varying, hasNull := p.prepare(c, n)
	var result value.Value
	if hasNull || p.err != nil {
		return func() *value.Value { return &result }
	}
	evaluate := func() *value.Value {
		var err error
		result, err = c.evaluate(f, varying)
		if err != nil {
			result = value.Value{}
			p.fail(n, err)
		}
		return &result
	}
	if n.varies() {
		return evaluate
	}
	evaluate()
	return func() *value.Value { return &result }
}

// prepare checks the arguments of n, and reads the constant ones into c. hasNull says that one of those is null.
func (p *Program) prepare(c *call, n *node) (varying []argument, hasNull bool) {
	for i, arg := range n.args {
		as, evaluate := n.function.parameter(i), p.term(arg)
		var err error
		if as.check != nil {
			err = as.check(arg, p.kindOf(arg))
		}
		if arg.varies() {
			varying = append(varying, argument{i, as, evaluate})
		} else if err == nil {
			c.args[i], err = c.read(as, *evaluate())
			c.args[i], hasNull = c.args[i].Clone(), hasNull || c.args[i].IsNull()
		}
		if err != nil && p.err == nil {
			p.err = p.expr.place(arg, fmt.Errorf("in %s, %w", n.function.usage, err))
		}
	}
	return varying, hasNull
}

func (c *call) evaluate(f *function, varying []argument) (value.Value, error) {
	c.arena = c.arena[:0]
	for _, arg := range varying {
		v, err := c.read(arg.as, *arg.value())
		if err != nil || v.IsNull() {
			return value.Value{}, err
		}
		c.args[arg.index] = v
	}
	return f.eval(c)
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
			if !v.IsNull() && (!v.IsUntyped() || !isBlank(*v)) {
				break
			}
		}
		return v
	}
}

func readNumber(_ *call, v value.Value) (value.Value, error) { return Number(v) }

// readWhole reads a count or a position. One that is larger than any text is made smaller, so that sums of them cannot overflow.
func readWhole(_ *call, v value.Value) (value.Value, error) {
	const most = 1 << 40
	n, err := Number(v)
	switch f := n.Float(); {
	case err != nil || n.IsNull():
		return n, err
	case f != math.Trunc(f):
		return n, fmt.Errorf("%s is not a whole number", show(v))
	default:
		return value.OfInt(int64(max(-most, min(f, most)))), nil
	}
}

func checkNumber(n *node, kind value.Kind) error {
	switch kind {
	case value.Bool:
		return fmt.Errorf("%s is true or false, and not a number; int(%[1]s) is 1 or 0", n.source)
	case value.Time:
		return fmt.Errorf("%s is a time, and not a number; int(%[1]s) is its seconds since 1970", n.source)
	}
	return nil
}

func checkPosition(n *node, kind value.Kind) error {
	if n.source == "0" {
		return errors.New("positions count from 1, or back from -1")
	}
	return checkNumber(n, kind)
}

func checkTime(n *node, kind value.Kind) error {
	switch {
	case kind == value.Bool:
		return fmt.Errorf("%s is true or false, and not a time", n.source)
	case n.isText() && strings.Contains(n.source, "%"):
		return errors.New("the time comes first, and the layout second")
	}
	return nil
}
