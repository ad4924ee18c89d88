package expr

import (
	"cmp"
	"errors"
	"fmt"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
)

// Program is an expression that has been compiled for the rows of one reader. It belongs to one goroutine.
type Program struct {
	fields map[string]field
	times  *timeparse.Parser
	value  term
	holds  test

	row rows.Row // is being evaluated
	err error    // is the first fault that its evaluation has met
}

// field says where a reader has a field, and its kind as in [Program.kindOf].
type field struct {
	column int
	kind   value.Kind
}

type (
	// term evaluates a node. The value lasts until the term's next call.
	term func() *value.Value
	// test evaluates a node as a condition, which saves making a value of each true or false.
	test func() bool
)

// Compile asks r for the fields that e needs, and returns e's program. An error means that e
// can mean nothing for any record of r's format.
func Compile(r *rows.Reader, e *Expr) (*Program, error) {
	p := &Program{fields: map[string]field{}, times: r.Format().TimeParser()}
	nodes := e.root.appendAll(nil)
	for _, n := range nodes {
		if n.kind != fieldToken {
			continue
		}
		column, kind, err := r.Want(n.text)
		if err != nil {
			return nil, suggestQuotes(err, r, nodes)
		}
		p.fields[n.text] = field{column, kind}
	}
	p.value, p.holds = p.term(e.root), p.test(e.root)
	return p, p.err
}

// CompileCondition is like Compile, but also refuses a condition that by mistake is the same for all records.
func CompileCondition(r *rows.Reader, e *Expr) (*Program, error) {
	p, err := Compile(r, e)
	if p == nil {
		return nil, err
	}
	// A mistake is often the cause of the other error.
	return p, cmp.Or(p.findMistake(r.Format(), e.root), err)
}

// Value evaluates the program for a row. The value lasts until the next call. An error makes the row a reject.
func (p *Program) Value(row rows.Row) (*value.Value, error) {
	p.row, p.err = row, nil
	v := p.value()
	return v, p.err
}

// Holds reports whether the program's value for a row counts as true.
func (p *Program) Holds(row rows.Row) (bool, error) {
	p.row, p.err = row, nil
	holds := p.holds()
	return holds, p.err
}

func (p *Program) fail(n *node, err error) {
	if p.err == nil {
		p.err = fmt.Errorf("%s: %w", n.source, err)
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
func suggestQuotes(err error, r *rows.Reader, nodes []*node) error {
	missing, ok := errors.AsType[*record.NoFieldError](err)
	if !ok {
		return err
	}
	for _, n := range nodes {
		if !n.isComparison() || n.right == nil {
			continue
		}
		for _, sides := range [][2]*node{{n.left, n.right}, {n.right, n.left}} {
			if word, other := sides[0], sides[1]; word.source == missing.Name && other.kind == fieldToken {
				if _, _, otherErr := r.Want(other.text); otherErr == nil {
					return fmt.Errorf("%s: text needs quotes, as in %q; there is %w", n.source, word.source, err)
				}
			}
		}
	}
	return err
}

// kindOf returns the kind that n has unless it is null: Null if that varies, and Float for any number.
func (p *Program) kindOf(n *node) (kind value.Kind) {
	switch {
	case n.kind == constantToken:
		kind = n.value.Kind()
	case n.kind == fieldToken:
		kind = p.fields[n.text].kind
	case !n.isArithmetic():
		kind = value.Bool
	case n.right == nil || !n.is("+", "-"):
		kind = value.Float
	}
	if kind == value.Int {
		return value.Float
	}
	return kind
}

func (p *Program) test(n *node) test {
	switch {
	case n.is("!"):
		inner := p.test(n.left)
		return func() bool { return !inner() }
	case n.is("&&"):
		left, right := p.test(n.left), p.test(n.right)
		return func() bool { return left() && right() }
	case n.is("||"):
		left, right := p.test(n.left), p.test(n.right)
		return func() bool { return left() || right() }
	case n.is("=~", "!~"):
		return p.match(n)
	case n.isComparison():
		return p.comparison(n)
	}
	v := p.term(n)
	return func() bool { return isTrue(v()) }
}

func (p *Program) term(n *node) term {
	var result value.Value
	switch {
	case n.kind == constantToken:
		return func() *value.Value { return &n.value }
	case n.kind == fieldToken:
		column := p.fields[n.text].column
		return func() *value.Value { return p.row.Field(column) }
	case !n.isArithmetic():
		holds := p.test(n)
		return func() *value.Value {
			result = value.OfBool(holds())
			return &result
		}
	}
	zero := value.OfInt(0)
	left, right := term(func() *value.Value { return &zero }), p.term(n.left)
	if n.right != nil {
		left, right = right, p.term(n.right)
	}
	return func() *value.Value {
		var err error
		result, err = calculate(n.text[0], *left(), *right(), p.times)
		if err != nil {
			p.fail(n, err)
		}
		return &result
	}
}

// refuseHyphen catches a name such as user-agent, which would be null for every record of JSON.
func (p *Program) refuseHyphen(n *node) {
	if n.is("-") && n.right != nil && n.right.kind == fieldToken && n.left.kind != constantToken && n.to == n.right.from {
		p.fail(n, fmt.Errorf("this is a subtraction; for the field, write `%s`", n.source))
	}
}

func (p *Program) match(n *node) test {
	p.refuseHyphen(n.left)
	subject, wanted, matches := p.term(n.left), n.is("=~"), matcher(n.pattern)
	var buf []byte
	return func() bool {
		switch v := subject(); v.Kind() {
		case value.Null:
			return !wanted
		case value.String:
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

func (p *Program) comparison(n *node) test {
	left, right := p.operand(n, n.left, n.right), p.operand(n, n.right, n.left)
	holds, ordered := outcomes[n.text], !n.is("==", "!=")
	orderTexts := textOrder(n)
	return func() bool {
		a, b := left(), right()
		switch ka, kb := a.Kind(), b.Kind(); {
		case ka == value.Int && kb == value.Int:
			return holds[equal+order(cmp.Compare(a.Int(), b.Int()))]
		case ka == value.String && kb == value.String && ordered:
			return holds[orderTexts(a, b)]
		case ka == value.String && kb == value.String:
			return value.Equal(*a, *b) == holds[equal]
		case ka == value.String && kb == value.Int: // as status == 200 is in a table
			if whole, ok := lex.ParseInt(a.Bytes()); ok {
				return holds[equal+order(cmp.Compare(whole, b.Int()))]
			}
		}
		o, err := compare(*a, *b, p.times)
		if err == nil && o == unlike && ordered {
			err = fmt.Errorf("%s and %s have no order", show(*a), show(*b))
		}
		if err != nil {
			p.fail(n, err)
		}
		return holds[o]
	}
}

// operand returns one side of a comparison. A constant is read as the other side's kind once, where that is known.
func (p *Program) operand(comparison, side, other *node) term {
	if side.kind != constantToken {
		return p.term(side)
	}
	v, err := convert(side.value, p.kindOf(other), p.times)
	if err != nil {
		p.fail(comparison, timeparse.ForConstant(err))
	}
	if _, err := convert(v, value.Float, p.times); err != nil {
		if _, err := convert(v, value.Time, p.times); err != nil {
			p.refuseHyphen(other)
		}
	}
	return func() *value.Value { return &v }
}
