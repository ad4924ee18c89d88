package expr

import (
	"cmp"
	"errors"
	"fmt"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
)

// Scope says where an expression finds its fields. A *rows.Reader is one.
type Scope interface {
	// Want returns the column of a field, and the kind that it has unless it is null. The kind is Null if it varies.
	Want(name string) (column int, kind value.Kind, err error)
	Format() *record.Format
}

// Program is an expression that has been compiled for the columns of one scope. It belongs to one goroutine.
type Program struct {
	expr    *Expr
	format  *record.Format
	columns map[*node]field
	times   *timeparse.Parser
	ofRows  bool // says that it comes from [CompileRow]
	kind    value.Kind
	meaning record.Meaning
	value   term
	holds   test

	row []value.Value // is being evaluated
	err error         // is the first fault that its evaluation has met
}

// field says where a scope has a field or an aggregate, and what is known of its values.
type field struct {
	column  int
	kind    value.Kind
	meaning record.Meaning
}

type (
	// term evaluates a node. The value lasts until the term's next call.
	term func() *value.Value
	// test evaluates a node as a condition, which saves making a value of each true or false.
	test func() bool
)

// Compile asks s for the fields that e needs, and returns e's program. An error means that e
// can mean nothing for any record of s's format.
func Compile(s Scope, e *Expr) (*Program, error) { return newProgram(s, e).compile(s) }

func newProgram(s Scope, e *Expr) *Program {
	return &Program{expr: e, format: s.Format(), columns: map[*node]field{}, times: s.Format().TimeParser()}
}

func (p *Program) compile(s Scope) (*Program, error) {
	root := p.expr.root
	for _, n := range root.appendAll(nil) {
		if n.kind == aggregateToken && !p.ofRows {
			return nil, p.expr.place(n, errors.New("an aggregate cannot stand here"))
		}
		if n.kind != fieldToken {
			continue
		}
		column, kind, err := s.Want(n.text)
		if err != nil {
			return nil, p.explainMissing(n, err, s)
		}
		p.columns[n] = field{column, kind, p.format.MeaningOf(n.text)}
	}
	p.kind, p.meaning = p.kindOf(root), p.meaningOf(root)
	if column, ok := p.columns[root]; ok {
		p.kind = column.kind
	}
	p.value, p.holds = p.term(root), p.test(root)
	return p, p.err
}

// CompileCondition is like Compile, but also refuses a condition that by mistake is the same for all records.
func CompileCondition(s Scope, e *Expr) (*Program, error) {
	p, err := Compile(s, e)
	if p == nil {
		return nil, err
	}
	// A mistake is often the cause of the other error.
	return p, cmp.Or(p.findMistake(p.format, e.root), err)
}

// Kind returns the kind of the program's values, unless they are null. It is Null if that varies. A
// bare field has the kind that its scope gave it; otherwise Float stands for any number, an Int too.
func (p *Program) Kind() value.Kind { return p.kind }

// Meaning returns what the program's values would lose as JSON strings.
func (p *Program) Meaning() record.Meaning { return p.meaning }

// Value evaluates the program for the columns of a row. The value lasts until the next call, and
// may point into columns. An error makes the row a reject.
func (p *Program) Value(columns []value.Value) (*value.Value, error) {
	p.row, p.err = columns, nil
	v := p.value()
	return v, p.err
}

// Holds reports whether the program's value for the columns of a row counts as true.
func (p *Program) Holds(columns []value.Value) (bool, error) {
	p.row, p.err = columns, nil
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
	nodes = n.right.appendAll(n.left.appendAll(append(nodes, n)))
	for _, arg := range n.args {
		nodes = arg.appendAll(nodes)
	}
	return nodes
}

// explainMissing adds the place to an error about a field. If that word is compared with a field, it adds the likely cure.
func (p *Program) explainMissing(word *node, err error, s Scope) error {
	missing, ok := errors.AsType[*record.NoFieldError](err)
	if !ok {
		return p.expr.place(word, err)
	}
	for _, n := range p.expr.root.appendAll(nil) {
		if !n.isComparison() || n.right == nil {
			continue
		}
		for _, sides := range [][2]*node{{n.left, n.right}, {n.right, n.left}} {
			if word, other := sides[0], sides[1]; word.source == missing.Name && other.kind == fieldToken {
				if _, _, otherErr := s.Want(other.text); otherErr == nil {
					return fmt.Errorf("%s: text needs quotes, as in %q; there is %w", n.source, word.source, err)
				}
			}
		}
	}
	return p.expr.place(word, err)
}

// meaningOf returns what the values of n would lose as JSON strings.
func (p *Program) meaningOf(n *node) record.Meaning {
	switch {
	case n.kind == fieldToken, n.kind == aggregateToken:
		return p.columns[n].meaning
	case n.is("+", "-") && p.kindOf(n) != value.Float:
		return record.MeansTime // A sum is a number or a time, and only the time is written as a string.
	}
	return record.MeansString
}

// kindOf returns the kind that n has unless it is null: Null if that varies, and Float for any number.
func (p *Program) kindOf(n *node) (kind value.Kind) {
	switch {
	case n.kind == constantToken:
		kind = n.value.Kind()
	case n.kind == fieldToken, n.kind == aggregateToken:
		kind = p.columns[n].kind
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
	case n.kind == fieldToken, n.kind == aggregateToken:
		column := p.columns[n].column
		return func() *value.Value { return &p.row[column] }
	case !n.isArithmetic():
		return boolTerm(p.test(n))
	}
	zero := value.OfInt(0)
	left, right := term(func() *value.Value { return &zero }), p.term(n.left)
	if n.right != nil {
		left, right = right, p.term(n.right)
	}
	return func() *value.Value {
		var err error
		result, err = calculate(n.text[0], *left(), *right(), p.times)
		if err != nil && (!p.ofRows || !errors.Is(err, errDivision)) {
			p.fail(n, err)
		}
		return &result
	}
}

func boolTerm(holds test) term {
	var result value.Value
	return func() *value.Value {
		result = value.OfBool(holds())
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
