// Package reshape adds, replaces and removes the fields of records, and writes the records as JSON objects.
//
// A [Plan] says what to do. For each format and core it gives a [Draft], which takes one row after another. The steps
// only note their edits, and read what no edit has touched from the row's columns. So a record is taken apart only if
// it goes on, and a condition that drops it costs little more than it does with no steps.
package reshape

import (
	"errors"
	"fmt"
	"sync/atomic"

	"shellstreaming/internal/record/expr"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/split/lookup"
)

// Plan is the steps in their order, and the fields that are left out or kept at the end.
type Plan struct {
	Steps []Step
	// Fields is nil to keep all that Drop does not name.
	Drop, Fields []string
}

// IsEmpty reports whether p leaves records as they are.
func (p *Plan) IsEmpty() bool { return len(p.Steps)+len(p.Drop)+len(p.Fields) == 0 }

// Step is a [Set], a [*Parse] or a [*Lookup].
type Step interface {
	// bind tells d's outlook what the step changes, and returns the function that does it for d's row.
	bind(d *Draft) (func() error, error)
}

// Set gives a field the value of an expression.
type Set expr.Named

func (s Set) bind(d *Draft) (func() error, error) {
	name := d.spell(s.Name)
	if err := d.refuseWord(name); err != nil {
		return nil, fmt.Errorf("--set: %w", err)
	}
	f, err := d.compile(s.Expr, expr.Compile)
	if err != nil {
		return nil, fmt.Errorf("--set %s: %w", s.Name, err)
	}
	checkLine, err := d.guardLine(name)
	if err != nil {
		return nil, fmt.Errorf("--set: %w", err)
	}
	// --set email also means a column called Email. An earlier --parse may have added a second field called email, and
	// that twin must not keep its old value.
	twin, how := d.anyName && name != s.Name, set
	if d.nest {
		how = setNested
	}
	d.set(name, f.program.Kind(), f.program.Meaning())
	return func() error {
		if err := checkLine(); err != nil {
			return fmt.Errorf("--set: %w", err)
		}
		if err := f.fill(); err != nil {
			return err
		}
		v, err := f.program.Value(f.columns)
		if err != nil {
			return err
		}
		if twin {
			d.edit(remove, s.Name, value.Value{})
		}
		d.edit(how, name, *v)
		return nil
	}, nil
}

var errLineIsText = errors.New("line is the record's whole text here, and changing it would leave the fields as they are; " +
	"set those fields, or read plain lines, change them, and then --parse line")

// guardLine is for a step that is about to replace a field. If that is line, and the steps have read line as the record's
// text, the user means to change the whole record, but would only add a field to it. This is refused at once if no record
// can have a field called line, and otherwise by the function that it returns, which checks the row in hand.
func (d *Draft) guardLine(name string) (check func() error, err error) {
	switch {
	case name != "line" || !d.readsText || d.has("line"):
		return func() error { return nil }, nil
	case !d.open:
		return nil, errLineIsText
	}
	return func() error {
		if err := d.applyEdits(); err != nil {
			return err
		}
		if !d.object.Has("line") {
			return errLineIsText
		}
		return nil
	}, nil
}

// Lookup adds the columns of the table's row whose key a field holds.
type Lookup struct {
	Field string
	File  *lookup.File
	// Unmatched counts the records that have no row.
	Unmatched *atomic.Int64
}

func (l *Lookup) bind(d *Draft) (func() error, error) {
	on, err := d.field(l.Field)
	if err != nil {
		return nil, fmt.Errorf("--on: %w", err)
	}
	columns := l.File.Table().Columns
	for _, name := range columns {
		d.add(name, l.File.Table().MeaningOf(name), true)
	}
	values, unmatched := make([]value.Value, len(columns)), d.newTally(l.Unmatched)
	var key []byte
	return func() error {
		v, err := d.get(on)
		if err != nil {
			return err
		}
		clear(values)
		found := false
		if !v.IsNull() {
			key = v.AppendKeyText(key[:0])
			found = l.File.Table().Find(key, values)
		}
		if !found {
			unmatched.count++
		}
		for i, name := range columns {
			d.edit(add, name, values[i])
		}
		return nil
	}, nil
}
