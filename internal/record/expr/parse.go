// Package expr is the language of expressions on a record's fields; ss-expressions(7) describes it.
//
// [Parse] checks what can be checked without a stream. [Compile] makes a program that gives a typed
// value for each row. Programs that share a reader also share its one scan of each record. The functions are in package builtin.
package expr

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"shellstreaming/internal/record/expr/builtin"
	"shellstreaming/internal/record/value"
)

// Limits on an expression.
const (
	MaxLength = 64 << 10 // bytes
	MaxDepth  = 200      // parentheses and signs inside each other
)

// Expr is an expression that has been parsed. It is immutable.
type Expr struct {
	root *node
	text string // is all that the user wrote, such as a list of which this is one item
}

// String returns the expression as it was written.
func (e *Expr) String() string { return e.root.source }

// place adds to an error where n stands in e.
func (e *Expr) place(n *node, err error) error {
	if n.source == e.text {
		return err
	}
	return fmt.Errorf("%.200s: at character %d: %w", e.text, utf8.RuneCountInString(e.text[:n.start])+1, err)
}

// node is a constant, a field, a call, or an operator with its operands. An operator with one operand has it in left.
type node struct {
	token
	left, right *node
	args        []*node // of a function, or the list after in
	function    *builtin.Function
	pattern     *regexp.Regexp // the right of =~ and !~
	aggregate   *Aggregate
	source      string
	start       int // is the offset of source
}

// The operators between two operands, from the loosest to the tightest.
var levels = [][]string{{"||"}, {"&&"}, {"==", "!=", "<", "<=", ">", ">=", "=~", "!~"}, {"+", "-"}, {"*", "/", "%"}}

// comparisons is the index in levels of == and its like.
const comparisons = 2

func (t token) is(ops ...string) bool {
	return t.kind == operatorToken && slices.Contains(ops, t.text)
}

func (n *node) isArithmetic() bool { return n.is("+", "-", "*", "/", "%") }
func (n *node) isComparison() bool { return n.is(levels[comparisons]...) }

type parser struct {
	text  string
	token token
	done  int // the offset at which the previous token ended
	depth int
	// ofRows says that aggregates are allowed, and inAggregate that the token is inside one.
	ofRows, inAggregate bool
}

// Parse reads an expression. Its errors say where the fault is.
func Parse(text string) (*Expr, error) {
	p := &parser{text: text}
	if err := p.start(); err != nil {
		return nil, err
	}
	root, err := p.binary(0)
	if err != nil {
		return nil, err
	}
	if p.token.kind != endToken {
		return nil, p.unexpected("an operator")
	}
	return &Expr{root, text}, nil
}

func (p *parser) start() error {
	if len(p.text) > MaxLength {
		return fmt.Errorf("it has %d bytes, and the limit is %d", len(p.text), MaxLength)
	}
	return p.next()
}

// expect moves past an operator that must come now.
func (p *parser) expect(op, wanted string) error {
	if !p.token.is(op) {
		return p.unexpected(wanted)
	}
	return p.next()
}

func (p *parser) unexpected(wanted string) error {
	t := p.token
	found := p.text[t.from:t.to]
	if p.isWord("not") && strings.EqualFold(p.peek().text, "in") {
		return p.fault(t.from, "not in is no operator; write !(x in (a, b))")
	}
	if p.isWord("is") && strings.EqualFold(p.peek().text, "not") {
		return p.fault(t.from, "is not is no operator; write !=")
	}
	if ours := misspelt[strings.ToLower(found)]; ours != "" {
		return p.fault(t.from, "%s is no operator; write %s", found, ours)
	}
	if t.kind == endToken {
		return p.fault(t.from, "it ends where %s should come", wanted)
	}
	if t.kind == constantToken && t.value.Kind() == value.String {
		return p.fault(t.from, "%s stands where %s should; to join texts, write concat(a, b)", found, wanted)
	}
	return p.fault(t.from, "%s stands where %s should", found, wanted)
}

func (p *parser) binary(level int) (*node, error) {
	from := p.token.from
	switch {
	case level == len(levels):
		return p.operand()
	case level == comparisons && p.token.is("!"):
		// In !path =~ "x", the ! denies the match and not the path.
		return p.prefixed(comparisons)
	}
	left, err := p.binary(level + 1)
	for first := true; err == nil && p.atOperator(level); first = false {
		if level == comparisons && !first {
			return nil, p.fault(p.token.from, "comparisons do not chain; join two with &&")
		}
		if p.token.kind == fieldToken {
			left, err = p.membership(left, from)
			continue
		}
		n := &node{token: p.token, left: left, start: from}
		if err := p.next(); err != nil {
			return nil, err
		}
		if n.is("=~", "!~") {
			n.pattern, err = p.pattern()
		} else {
			n.right, err = p.binary(level + 1)
		}
		n.source, left = p.text[from:p.done], n
	}
	return left, err
}

// atOperator reports whether the token is an operator of that level. Only here is the word in one; elsewhere it is a field.
func (p *parser) atOperator(level int) bool {
	return p.token.is(levels[level]...) || level == comparisons && p.spelling(p.token) == "in"
}

func (p *parser) pattern() (*regexp.Regexp, error) {
	if p.token.kind != constantToken || p.token.value.Kind() != value.String {
		return nil, p.unexpected("a regular expression in quotes")
	}
	pattern, err := regexp.Compile(p.token.value.String())
	if err != nil {
		return nil, p.fault(p.token.from, "%v", err)
	}
	return pattern, p.next()
}

// prefixed reads an opening token, and then an expression of that level.
func (p *parser) prefixed(level int) (*node, error) {
	n := &node{token: p.token, start: p.token.from}
	p.depth++
	if p.depth > MaxDepth {
		return nil, p.fault(n.from, "it is nested more than %d deep, which is the limit", MaxDepth)
	}
	err := p.next()
	if err == nil {
		n.left, err = p.binary(level)
		n.source = p.text[n.from:p.done]
	}
	p.depth--
	return n, err
}

func (p *parser) operand() (*node, error) {
	switch t := p.token; {
	case t.kind == fieldToken && t.text == p.spelling(t) && p.peek().is("("):
		return p.call()
	case t.kind == constantToken, t.kind == fieldToken:
		return &node{token: t, source: p.spelling(t), start: t.from}, p.next()
	case t.is("!", "+"):
		return p.prefixed(len(levels))
	case t.is("-"):
		n, err := p.prefixed(len(levels))
		if err == nil && n.left.kind == constantToken {
			// A sign is part of its number, which then keeps every digit.
			if v, ok := value.ParseNumber([]byte("-" + n.left.source)); ok {
				n.kind, n.value, n.left = constantToken, v, nil
			}
		}
		return n, err
	case t.is("("):
		n, err := p.prefixed(0)
		if err != nil {
			return nil, err
		}
		return n.left, p.expect(")", "an operator or )")
	case t.is("/"): // as in path == /api
		return nil, fmt.Errorf("%w; text needs quotes", p.unexpected("a field or a value"))
	}
	return nil, p.unexpected("a field or a value")
}

// membership reads the rest of "x in (a, b)".
func (p *parser) membership(left *node, from int) (*node, error) {
	n := &node{token: p.token, left: left, start: from}
	n.kind = operatorToken
	if !p.peek().is("(") {
		return nil, p.fault(n.from, `in takes a list in parentheses, as in %s in ("a", "b")`, left.source)
	}
	if err := p.arguments(n); err != nil {
		return nil, err
	}
	if len(n.args) == 0 {
		return nil, p.fault(n.from, "the list after in is empty")
	}
	n.source = p.text[from:p.done]
	return n, nil
}

// comparisons returns the comparisons that n makes itself. For a list after in, that is an == for each item.
func (n *node) comparisons() (all []*node) {
	switch {
	case n.isComparison():
		return []*node{n}
	case n.is("in"):
		for _, item := range n.args {
			all = append(all, &node{token: token{kind: operatorToken, text: "=="}, left: n.left, right: item, source: n.source})
		}
	}
	return all
}
