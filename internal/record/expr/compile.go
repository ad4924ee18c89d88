package expr

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/expr/builtin"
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
	expr        *Expr
	format      *record.Format
	columns     map[*node]field
	times       *timeparse.Parser
	ofRows      bool // says that it comes from [CompileRow]
	isCondition bool // says that it comes from [CompileCondition]
	kind        value.Kind
	meaning     record.Meaning
	value       term
	holds       test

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
			p.noteBareWords(n)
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
	// A mistake is often the cause of the other error.
	if err := cmp.Or(p.findMistake(root), p.err); err != nil {
		return nil, err
	}
	return p, nil
}

// CompileCondition is like Compile, but e as a whole must be a condition, and not one that by mistake is the same for all records.
func CompileCondition(s Scope, e *Expr) (*Program, error) {
	p := newProgram(s, e)
	p.isCondition = true
	return p.compile(s)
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

// fail makes the row a reject, or refuses the program if it is still being compiled. A row of aggregates cannot be a
// reject for a calculation that has no answer, as an empty window often leads to one; the result is then just null.
func (p *Program) fail(n *node, err error) {
	if _, undefined := errors.AsType[builtin.UndefinedError](err); undefined && p.ofRows {
		return
	}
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

// explainMissing adds the place to an error about a field. If that word stands beside a field that there is, and is
// like the name of none, it adds the likely cure.
func (p *Program) explainMissing(word *node, err error, s Scope) error {
	missing, ok := errors.AsType[*record.NoFieldError](err)
	if ok && missing.Name == "$NF" {
		return p.expr.place(word, errors.New(`there is no $NF; the last word of a line is extract(line, "(\S+)\s*$")`))
	}
	if !ok || word.source != missing.Name || lex.Nearest(missing.Name, missing.Have) != "" {
		return p.expr.place(word, err)
	}
	isKnownField := func(n *node) bool {
		if n.kind != fieldToken {
			return false
		}
		_, _, err := s.Want(n.text)
		return err == nil
	}
	for _, n := range p.expr.root.appendAll(nil) {
		if slices.Contains(n.textOperands(), word) && n.has(isKnownField) {
			return p.expr.place(word, fmt.Errorf("text needs quotes, as in %q; there is %w", word.source, err))
		}
	}
	return p.expr.place(word, err)
}

// textOperands returns the operands of n that are often text in quotes: the sides of a comparison, and the arguments
// that a function takes as text, but for its first.
func (n *node) textOperands() (operands []*node) {
	for _, c := range n.comparisons() {
		operands = append(operands, c.left, c.right)
	}
	for i, arg := range n.args {
		if n.function != nil && i > 0 && n.function.TakesText(i) {
			operands = append(operands, arg)
		}
	}
	return operands
}

// noteBareWords arranges that the warning about a field that no record has says to use quotes, where that may be the cure.
func (p *Program) noteBareWords(n *node) {
	// Beside a constant, as in status == 200, a word can hardly be meant as text.
	if n.isComparison() && (n.right == nil || n.left.kind == constantToken || n.right.kind == constantToken) {
		return
	}
	for _, word := range n.textOperands() {
		if word.kind == fieldToken && word.source == word.text {
			p.format.Sighting(word.text).MayBeText()
		}
	}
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
		return p.compare(n, p.operand(n, n.left, n.right), p.operand(n, n.right, n.left))
	case n.is("in"):
		return p.membership(n)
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
	case n.kind == callToken:
		return p.call(n)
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
		if err != nil {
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
