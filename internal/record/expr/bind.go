package expr

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"shellstreaming/internal/record"
)

// Conditions are expressions that are tied to a format. They belong to one goroutine.
type Conditions struct {
	names  []string
	fields *record.Fields
	times  *record.TimeParser
	tests  []test

	values []record.Value // of the record in hand
	err    error          // the first fault of the test in hand
}

type (
	test func() bool
	// term returns a value that is good until its next call.
	term func() *record.Value
)

// Bind ties exprs to f; a nil one always holds. An error means that an expression
// can mean nothing for any record of f.
func Bind(f *record.Format, exprs ...*Expr) (*Conditions, error) {
	c := &Conditions{times: f.TimeParser()}
	var nodes []*node
	for _, e := range exprs {
		if e != nil {
			nodes = e.root.appendAll(nodes)
		}
	}
	for _, n := range nodes {
		if n.kind == fieldToken && !slices.Contains(c.names, n.text) {
			c.names = append(c.names, n.text)
		}
	}
	var err error
	c.fields, err = f.Fields(c.names...)
	if err != nil {
		return nil, suggestQuotes(err, f, nodes)
	}
	for _, e := range exprs {
		if e == nil {
			continue
		}
		if err := c.findMistake(f, e.root); err != nil {
			return nil, err
		}
	}
	for _, e := range exprs {
		t := func() bool { return true }
		if e != nil {
			t = c.test(e.root)
		}
		c.tests = append(c.tests, t)
	}
	return c, c.err
}

// Read takes the next record. An error makes it a reject.
func (c *Conditions) Read(rec []byte, ctx *record.Context) (err error) {
	c.values, err = c.fields.Read(rec, ctx)
	return err
}

// Holds reports whether expression i holds for that record. An error makes it a reject.
func (c *Conditions) Holds(i int) (bool, error) {
	c.err = nil
	holds := c.tests[i]()
	return holds, c.err
}

func (c *Conditions) fail(n *node, err error) {
	if c.err == nil {
		c.err = fmt.Errorf("%s: %w", n.source, err)
	}
}

// appendAll appends n, which may be nil, and all the nodes below it.
func (n *node) appendAll(nodes []*node) []*node {
	if n == nil {
		return nodes
	}
	return n.right.appendAll(n.left.appendAll(append(nodes, n)))
}

// suggestQuotes adds the likely cure to an error about a word that is no field, but is compared with one.
func suggestQuotes(err error, f *record.Format, nodes []*node) error {
	missing, ok := errors.AsType[*record.NoFieldError](err)
	if !ok {
		return err
	}
	for _, n := range nodes {
		if !n.is(levels[comparisons]...) || n.right == nil {
			continue
		}
		for _, sides := range [][2]*node{{n.left, n.right}, {n.right, n.left}} {
			if word, other := sides[0], sides[1]; word.source == missing.Name && other.kind == fieldToken {
				if _, otherErr := f.Fields(other.text); otherErr == nil {
					return fmt.Errorf("%s: text needs quotes, as in %q; there is %w", n.source, word.source, err)
				}
			}
		}
	}
	return err
}

// kindOf returns the kind that n has unless it is null: Null if that varies, and Float for any number.
func (c *Conditions) kindOf(n *node) (kind record.Kind) {
	switch {
	case n.kind == constantToken:
		kind = n.value.Kind()
	case n.kind == fieldToken:
		kind = c.fields.Kind(slices.Index(c.names, n.text))
	case !n.isArithmetic():
		kind = record.Bool
	case n.right == nil || !n.is("+", "-"):
		kind = record.Float
	}
	if kind == record.Int {
		return record.Float
	}
	return kind
}

func (c *Conditions) test(n *node) test {
	switch {
	case n.is("!"):
		inner := c.test(n.left)
		return func() bool { return !inner() }
	case n.is("&&"):
		left, right := c.test(n.left), c.test(n.right)
		return func() bool { return left() && right() }
	case n.is("||"):
		left, right := c.test(n.left), c.test(n.right)
		return func() bool { return left() || right() }
	case n.is("=~", "!~"):
		return c.match(n)
	case n.is(levels[comparisons]...):
		return c.comparison(n)
	}
	value := c.term(n)
	return func() bool { return isTrue(value()) }
}

func (c *Conditions) term(n *node) term {
	var result record.Value
	switch {
	case n.kind == constantToken:
		return func() *record.Value { return &n.value }
	case n.kind == fieldToken:
		i := slices.Index(c.names, n.text)
		return func() *record.Value { return &c.values[i] }
	case !n.isArithmetic():
		holds := c.test(n)
		return func() *record.Value {
			result = record.BoolValue(holds())
			return &result
		}
	}
	zero := record.IntValue(0)
	left, right := term(func() *record.Value { return &zero }), c.term(n.left)
	if n.right != nil {
		left, right = right, c.term(n.right)
	}
	return func() *record.Value {
		var err error
		result, err = calculate(n.text[0], *left(), *right(), c.times)
		if err != nil {
			c.fail(n, err)
		}
		return &result
	}
}

// refuseHyphen catches a name such as user-agent, which would be null for every record of JSON.
func (c *Conditions) refuseHyphen(n *node) {
	if n.is("-") && n.right != nil && n.right.kind == fieldToken && n.left.kind != constantToken && n.to == n.right.from {
		c.fail(n, fmt.Errorf("this is a subtraction; for the field, write `%s`", n.source))
	}
}

func (c *Conditions) match(n *node) test {
	c.refuseHyphen(n.left)
	subject, wanted, matches := c.term(n.left), n.is("=~"), matcher(n.pattern)
	var buf []byte
	return func() bool {
		switch v := subject(); v.Kind() {
		case record.Null:
			return !wanted
		case record.String:
			return matches(v.Bytes()) == wanted
		default:
			buf = v.AppendText(buf[:0])
			return matches(buf) == wanted
		}
	}
}

// outcomes holds, for each comparison, whether it holds in each order.
var outcomes = map[string][orders]bool{
	"==": {equal: true, bothNull: true},
	"!=": {less: true, greater: true, oneNull: true, unlike: true},
	"<":  {less: true},
	"<=": {less: true, equal: true},
	">":  {greater: true},
	">=": {greater: true, equal: true},
}

func (c *Conditions) comparison(n *node) test {
	left, right := c.operand(n, n.left, n.right), c.operand(n, n.right, n.left)
	holds, ordered := outcomes[n.text], !n.is("==", "!=")
	orderTexts := textOrder(n)
	return func() bool {
		a, b := left(), right()
		switch ka, kb := a.Kind(), b.Kind(); {
		case ka == record.Int && kb == record.Int:
			return holds[equal+order(cmp.Compare(a.Int(), b.Int()))]
		case ka == record.String && kb == record.String && ordered:
			return holds[orderTexts(a, b)]
		case ka == record.String && kb == record.String:
			return record.Equal(*a, *b) == holds[equal]
		}
		o, err := compare(*a, *b, c.times)
		if err == nil && o == unlike && ordered {
			err = fmt.Errorf("%s and %s have no order", show(*a), show(*b))
		}
		if err != nil {
			c.fail(n, err)
		}
		return holds[o]
	}
}

// operand returns one side of a comparison. A constant is read as the other side's kind once, where that is known.
func (c *Conditions) operand(comparison, side, other *node) term {
	if side.kind != constantToken {
		return c.term(side)
	}
	value, err := convert(side.value, c.kindOf(other), c.times)
	if err != nil {
		c.fail(comparison, record.ForConstant(err))
	}
	if _, err := convert(value, record.Float, c.times); err != nil {
		if _, err := convert(value, record.Time, c.times); err != nil {
			c.refuseHyphen(other)
		}
	}
	return func() *record.Value { return &value }
}
