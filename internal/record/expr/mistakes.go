package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

// findMistake refuses a condition, or a part of one, that comes out the same for
// every record, and is not plainly meant to. It would give a wrong answer in silence.
func (p *Program) findMistake(root *node) error {
	if p.isCondition && root.source != "0" && root.source != "1" { // those are awk's false and true
		if err := p.bareValue(root, nil, nil); err != nil {
			return err
		}
	}
	constant := p.isCondition && !root.varies()
	// A mistake further in is the likelier cause of one further out.
	for _, n := range slices.Backward(root.appendAll(nil)) {
		var err error
		switch {
		case n.is("!"):
			err = p.bareValue(n.left, nil, nil)
		case n.is("&&", "||"):
			err = p.wrongJoin(n)
		case n.kind == callToken:
			err = p.wrongCall(n, constant)
		}
		if err != nil {
			return err
		}
		for _, comparison := range n.comparisons() {
			if err := p.wrongComparison(comparison, constant); err != nil {
				return fmt.Errorf("%s: %w", n.source, err)
			}
		}
	}
	return nil
}

// wrongCall refuses a call whose first argument is no condition where it should be one, or is a field's name in quotes.
// constant says that the whole expression is a condition in which nothing varies.
func (p *Program) wrongCall(n *node, constant bool) error {
	switch {
	case len(n.args) == 0:
	case n.text == "if":
		return p.bareValue(n.args[0], nil, nil)
	case !n.varies() && p.isQuotedField(n.args[0], constant):
		return fmt.Errorf("%s: %w", n.source, quotedField(n.args[0]))
	}
	return nil
}

func (p *Program) isQuotedField(n *node, constant bool) bool {
	return n.isText() && (constant || slices.Contains(p.format.Names(), n.value.String()))
}

func quotedField(n *node) error {
	return fmt.Errorf("%s is text, so this is the same for all records; write a field's name with no quotes, or in backquotes", n.source)
}

// sameSubject reports whether a and b are the same field, or the same call of one.
func sameSubject(a, b *node) bool {
	if a.kind == fieldToken && b.kind == fieldToken {
		return a.text == b.text
	}
	return (a.kind == callToken || a.kind == aggregateToken) && a.source == b.source && a.hasField()
}

// wrongCase reports whether text is in a case that n never has.
func wrongCase(n, text *node) bool {
	if n.kind != callToken || !text.isText() {
		return false
	}
	s := text.value.String()
	return n.text == "lower" && strings.ContainsFunc(s, func(r rune) bool { return unicode.ToLower(r) != r }) ||
		n.text == "upper" && strings.ContainsFunc(s, func(r rune) bool { return unicode.ToUpper(r) != r })
}

func (n *node) isDuration() bool {
	d, err := lex.ParseDuration(strings.TrimPrefix(n.source, "-"))
	return err == nil && d > 0
}

func (n *node) isText() bool { return n.kind == constantToken && n.value.Kind() == value.String }

// bareValue refuses a value that stands where a condition should, as in status == 404 || 500.
// If it is a side of join, then beside is the other side.
func (p *Program) bareValue(n, join, beside *node) error {
	if p.kindOf(n) == value.Bool || n.hasField() {
		return nil
	}
	what := "a value"
	if n.isText() {
		what = "a string"
	}
	for beside != nil && beside.is("&&", "||") {
		beside = beside.right
	}
	cure := "line == " + n.source
	switch {
	case beside != nil && beside.isComparison():
		op := join.text
		switch beside.text {
		case "==":
			op = "||"
		case "!=", "!~":
			op = "&&"
		}
		cure = fmt.Sprintf("%s %s %s %s %s", beside.source, op, beside.left.source, beside.text, n.source)
	case beside != nil && beside.is("in"):
		cure = fmt.Sprintf("%s, %s)", strings.TrimSuffix(beside.source, ")"), n.source)
	case beside != nil && !p.isCondition && join.is("||") && p.kindOf(beside) != value.Bool:
		return fmt.Errorf("%s: || gives only true or false; for a value to fall back on, write coalesce(%s, %s), and to join texts, concat(%[2]s, %[3]s)",
			join.source, join.left.source, join.right.source)
	case n.isText():
		cure = "line =~ " + n.source
	}
	return fmt.Errorf("%s: %s is no condition; compare a field with it, as in %s", n.source, what, cure)
}

// wrongComparison refuses a comparison whose outcome no record can change. constant is as for wrongCall.
func (p *Program) wrongComparison(n *node, constant bool) error {
	f := p.format
	if n.left.kind == fieldToken && n.pattern != nil && n.pattern.String() == "^-$" && f.DashIsNull(n.left.text) {
		return dashIsNull(f, n, n.left)
	}
	sides := [][2]*node{{n.left, n.right}, {n.right, n.left}}
	if n.right == nil {
		sides = sides[:1]
	} else if sameSubject(n.left, n.right) {
		return errors.New("this compares a field with itself; text needs quotes")
	}
	for _, pair := range sides {
		side, other := pair[0], pair[1]
		switch {
		case p.isQuotedField(side, constant) && !other.hasField():
			return quotedField(side)
		case other == nil:
		case side.isDuration() && p.kindOf(other) == value.Time:
			return fmt.Errorf("%s is a duration, and %s is a time; for so long ago, write now() - %s",
				side.source, other.source, strings.TrimPrefix(side.source, "-"))
		case n.is("==", "!=") && wrongCase(side, other):
			return fmt.Errorf("%s is in %s case, and %s is not; write it in that case too", side.source, side.text, other.source)
		case side.isText() && side.value.String() == "-" && n.is("==", "!=") && other.kind == fieldToken && f.DashIsNull(other.text):
			return dashIsNull(f, n, other)
		case side.kind == constantToken && side.value.IsNull() && !n.is("==", "!="):
			return fmt.Errorf("nothing is less or greater than null; write %s != null", other.source)
		case p.kindOf(side) == value.Bool && p.neverBool(other):
			return fmt.Errorf("%s is true or false, and %s never is; compare values of one kind, and join comparisons with && or ||", side.source, other.source)
		}
	}
	return nil
}

func dashIsNull(f *record.Format, comparison, field *node) error {
	op := "=="
	if comparison.is("!=", "!~") {
		op = "!="
	}
	where := f.Name()
	if f.Spec().Dashed != nil {
		where = "the log that this field comes from,"
	}
	return fmt.Errorf("in %s a - is read as null; write %s %s null", where, field.source, op)
}

// neverBool reports whether n has a kind that cannot be read as true or false.
func (p *Program) neverBool(n *node) bool {
	if n.isText() {
		v, _ := convert(n.value, value.Bool, p.times)
		return v.Kind() == value.String
	}
	kind := p.kindOf(n)
	return kind == value.Float || kind == value.Time
}

// wrongJoin refuses a bare value on either side of && or ||, and one of them where the other is meant.
func (p *Program) wrongJoin(n *node) error {
	if err := p.bareValue(n.left, n, n.right); err != nil {
		return err
	}
	if err := p.bareValue(n.right, n, n.left); err != nil {
		return err
	}
	// In a longer chain, each comparison is checked against the nearest earlier one on the same field.
	b, ok := limitOf(n.right)
	if !ok {
		return nil
	}
	for chain := n; chain.is(n.text); chain = chain.left {
		before := chain.left
		if before.is(n.text) {
			before = before.right
		}
		if a, ok := limitOf(before); ok && sameSubject(a.field, b.field) {
			return p.wrongLimits(a, n.text, b)
		}
	}
	return nil
}

// limit is a comparison of a field, or of a call on one, with a constant.
type limit struct {
	source string
	field  *node
	value  value.Value
	// holds says whether it holds for a field that is less than the value, equal, or greater.
	holds [orders]bool
}

func limitOf(n *node) (limit, bool) {
	if !n.isComparison() || n.right == nil {
		return limit{}, false
	}
	field, constant, holds := n.left, n.right, outcomes[n.text]
	if field.kind == constantToken {
		field, constant = constant, field
		holds[less], holds[greater] = holds[greater], holds[less]
	}
	return limit{n.source, field, constant.value, holds}, field.hasField() && constant.kind == constantToken
}

// wrongLimits refuses two limits on one field that no value meets, or that none escapes.
// Two limits with the same constant are allowed: a script may well fill in a range that is empty.
func (p *Program) wrongLimits(a limit, join string, b limit) error {
	low, high := a, b
	switch p.orderLimits(a, b) {
	case less:
	case greater:
		low, high = b, a
	default:
		return nil
	}
	// A value lies below both constants, at one of them, between them or above both.
	some, all := false, true
	for _, at := range [][2]order{{less, less}, {equal, less}, {greater, less}, {greater, equal}, {greater, greater}} {
		meetsLow, meetsHigh := low.holds[at[0]], high.holds[at[1]]
		some, all = some || meetsLow && meetsHigh, all && (meetsLow || meetsHigh)
	}
	switch {
	case join == "&&" && !some:
		return fmt.Errorf("%s && %s holds for no value; for either of them, write %[1]s || %[2]s", a.source, b.source)
	case join == "||" && all:
		return fmt.Errorf("%s || %s holds for any value; for both of them, write %[1]s && %[2]s", a.source, b.source)
	}
	return nil
}

// orderLimits orders the constants of two limits, or returns unlike if that depends on the record.
func (p *Program) orderLimits(a, b limit) order {
	kind := p.kindOf(a.field)
	x, errX := convert(a.value, kind, p.times)
	y, errY := convert(b.value, kind, p.times)
	switch {
	case errX != nil || errY != nil:
		return unlike
	case isNumber(x.Kind()) && isNumber(y.Kind()), x.Kind() == value.Time && y.Kind() == value.Time:
		return equal + order(value.Compare(x, y))
	case x.Kind() != value.String || y.Kind() != value.String:
		return unlike
	case a.holds[less] != a.holds[greater] || b.holds[less] != b.holds[greater]:
		return unlike // how text is ordered depends on the field's value
	}
	// Where the field's kind varies, two texts may spell one of its values.
	for _, as := range []value.Kind{value.Float, value.Time, value.Bool} {
		readX, errX := convert(x, as, p.times)
		readY, errY := convert(y, as, p.times)
		if kind == value.Null && errX == nil && errY == nil && value.Equal(readX, readY) {
			return unlike
		}
	}
	return equal + order(value.Compare(x, y))
}
