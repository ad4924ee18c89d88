package expr

import (
	"slices"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/value"
)

// kindOf returns the kind that n has unless it is null: Null if that varies, and Float for any number.
func (p *Program) kindOf(n *node) (kind value.Kind) {
	switch {
	case n.kind == constantToken:
		kind = n.value.Kind()
	case n.kind == fieldToken, n.kind == aggregateToken:
		kind = p.columns[n].kind
	case n.kind == callToken && n.function.Chooses:
		kind = p.commonKind(n.args[n.function.FirstChoice:])
	case n.kind == callToken:
		kind = n.function.Kind
	case !n.isArithmetic():
		kind = value.Bool
	case n.right != nil && n.is("+", "-"):
		kind = kindOfSum(p.kindOf(n.left), p.kindOf(n.right))
	default:
		kind = value.Float
	}
	if kind == value.Int {
		return value.Float
	}
	return kind
}

// kindOfSum returns the kind of a sum or a difference. Text may spell a number or a time.
func kindOfSum(a, b value.Kind) value.Kind {
	switch {
	case a != value.Float && a != value.Time, b != value.Float && b != value.Time:
		return value.Null
	case a == b:
		return value.Float
	}
	return value.Time
}

// commonKind returns the kind that all the choices have, apart from the constant null.
func (p *Program) commonKind(choices []*node) (common value.Kind) {
	for _, n := range choices {
		if n.kind == constantToken && n.value.IsNull() {
			continue
		}
		kind := p.kindOf(n)
		if kind == value.Null || common != value.Null && kind != common {
			return value.Null
		}
		common = kind
	}
	return common
}

// meaningOf returns what the values of n would lose as JSON strings.
func (p *Program) meaningOf(n *node) (meaning record.Meaning) {
	switch f := n.function; {
	case n.kind == fieldToken, n.kind == aggregateToken:
		return p.columns[n].meaning
	case n.is("+", "-") && p.kindOf(n) != value.Float:
		return record.MeansTime // A sum is a number or a time, and only the time is written as a string.
	case f == nil:
	case f.Chooses:
		for _, choice := range n.args[f.FirstChoice:] {
			meaning = max(meaning, p.meaningOf(choice))
		}
		return meaning
	case f.LikeFirst && p.meaningOf(n.args[0]) == record.MeansUntyped:
		return record.MeansUntyped
	default:
		return f.Meaning
	}
	return record.MeansString
}

// hasField reports whether n, which may be nil, depends on the row.
func (n *node) hasField() bool {
	return n.has(func(n *node) bool { return n.kind == fieldToken || n.kind == aggregateToken })
}

// varies reports whether n, which may be nil, depends on the row or on the clock.
func (n *node) varies() bool {
	return n.hasField() || n.has(func(n *node) bool { return n.function != nil && n.function.Varies })
}

// has reports whether n or any node below it passes a test.
func (n *node) has(test func(*node) bool) bool {
	if n == nil {
		return false
	}
	return test(n) || n.right.has(test) || n.left.has(test) || slices.ContainsFunc(n.args, func(arg *node) bool { return arg.has(test) })
}
