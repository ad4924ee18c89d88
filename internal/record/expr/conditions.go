package expr

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"shellstreaming/internal/record/expr/builtin"
	"shellstreaming/internal/record/expr/pattern"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
)

// refuseHyphen catches a name such as user-agent where text is wanted. It would be null for every record of JSON.
func (p *Program) refuseHyphen(n *node) {
	if n.is("-") && n.right != nil && n.right.kind == fieldToken && n.left.kind != constantToken && n.to == n.right.from {
		p.fail(n, fmt.Errorf("this is a subtraction; for the field, write `%s`", n.source))
	}
}

func (p *Program) match(n *node) test {
	p.refuseHyphen(n.left)
	subject, wanted, matches := p.term(n.left), n.is("=~"), pattern.Matcher(n.pattern)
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

func (p *Program) compare(n *node, left, right term) test {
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
			return bytes.Equal(a.Bytes(), b.Bytes()) == holds[equal]
		case ka == value.String && kb == value.Int: // as status == 200 is in a table
			if whole, ok := lex.ParseInt(a.Bytes()); ok {
				return holds[equal+order(cmp.Compare(whole, b.Int()))]
			}
		}
		o, err := compare(*a, *b, p.times)
		if err == nil && o == unlike && ordered {
			err = fmt.Errorf("%s and %s have no order", builtin.Show(*a), builtin.Show(*b))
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

// membership does what == with each item would do, joined by ||, but evaluates the left side once.
func (p *Program) membership(n *node) test {
	subject := p.term(n.left)
	var v *value.Value
	var items []test
	// A long list is mostly of one kind, and a set then answers for a value of that kind.
	texts, ints := map[string]bool{}, map[int64]bool{}
	allTexts, allInts := true, true
	for _, item := range n.comparisons() {
		items = append(items, p.compare(item, func() *value.Value { return v }, p.operand(item, item.right, item.left)))
		constant := item.right.value
		texts[constant.String()], ints[constant.Int()] = true, true
		allTexts, allInts = allTexts && constant.Kind() == value.String, allInts && constant.Kind() == value.Int
	}
	return func() bool {
		v = subject()
		switch {
		case allTexts && v.Kind() == value.String:
			return texts[string(v.Bytes())]
		case allInts && v.Kind() == value.Int:
			return ints[v.Int()]
		case allInts && v.Kind() == value.String:
			if whole, ok := lex.ParseInt(v.Bytes()); ok {
				return ints[whole]
			}
		}
		return slices.ContainsFunc(items, func(holds test) bool { return holds() })
	}
}
