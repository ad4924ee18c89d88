package expr

import (
	"errors"
	"fmt"
	"slices"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/value"
)

// findMistake refuses a condition, or a part of one, that comes out the same for
// every record of f, and is not plainly meant to. It would give a wrong answer in silence.
func (p *Program) findMistake(f *record.Format, root *node) error {
	if root.kind == constantToken && (root.source == "0" || root.source == "1") {
		return nil // awk's false and true
	}
	if err := bareValue(root, nil, nil); err != nil {
		return err
	}
	// A mistake further in is the likelier cause of one further out.
	for _, n := range slices.Backward(root.appendAll(nil)) {
		var err error
		switch {
		case n.is("!"):
			err = bareValue(n.left, nil, nil)
		case n.is("&&", "||"):
			err = p.wrongJoin(n)
		case n.isComparison():
			if err := p.wrongComparison(f, n, root); err != nil {
				return fmt.Errorf("%s: %w", n.source, err)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// hasField reports whether a field occurs in n, which may be nil.
func (n *node) hasField() bool {
	return n != nil && (n.kind == fieldToken || n.right.hasField() || n.left.hasField())
}

func (n *node) isText() bool { return n.kind == constantToken && n.value.Kind() == value.String }

// bareValue refuses a value that stands where a condition should, as in status == 404 || 500.
// If it is a side of join, then beside is the other side.
func bareValue(n, join, beside *node) error {
	constant := n.kind == constantToken && n.value.Kind() != value.Bool
	if !constant && (!n.isArithmetic() || n.hasField()) {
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
	case n.isText():
		cure = "line =~ " + n.source
	}
	return fmt.Errorf("%s: %s is no condition; compare a field with it, as in %s", n.source, what, cure)
}

// wrongComparison refuses a comparison whose outcome no record of f can change.
func (p *Program) wrongComparison(f *record.Format, n, root *node) error {
	if n.left.kind == fieldToken && n.pattern != nil && n.pattern.String() == "^-$" && f.DashIsNull(n.left.text) {
		return dashIsNull(f, n, n.left)
	}
	sides := [][2]*node{{n.left, n.right}, {n.right, n.left}}
	if n.right == nil {
		sides = sides[:1]
	} else if n.left.kind == fieldToken && n.right.kind == fieldToken && n.left.text == n.right.text {
		return errors.New("this compares a field with itself; text needs quotes")
	}
	for _, pair := range sides {
		side, other := pair[0], pair[1]
		switch {
		case side.isText() && !other.hasField() && (!root.hasField() || slices.Contains(f.Names(), side.value.String())):
			return fmt.Errorf("%s is text, so this is the same for all records; write a field's name with no quotes, or in backquotes", side.source)
		case other == nil:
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
	return fmt.Errorf("in %s a - is read as null; write %s %s null", f.Name(), field.source, op)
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
	if err := bareValue(n.left, n, n.right); err != nil {
		return err
	}
	if err := bareValue(n.right, n, n.left); err != nil {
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
		if a, ok := limitOf(before); ok && a.field.text == b.field.text {
			return p.wrongLimits(a, n.text, b)
		}
	}
	return nil
}

// limit is a comparison of a field with a constant.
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
	return limit{n.source, field, constant.value, holds}, field.kind == fieldToken && constant.kind == constantToken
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
