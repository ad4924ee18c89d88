package reshape

import (
	"slices"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/expr"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/split/object"
)

// field says how one step finds a field, after the steps before it.
type field struct {
	// name is the field's spelling in the objects, and given is the user's.
	name, given string
	kind        value.Kind
	// column is where the input has the field, or -1.
	column int
	// edited says that the input's column may not have the value any more, so the edits must be searched first.
	edited bool
	// numbered says that the name is like id_2, which a step may have given to the record's id.
	numbered bool
	// ofObject says that the value must always be read from the edited object, which reader does.
	ofObject bool
	reader   *rows.Reader
	// word is set for $N, if a step changes line. The other members then describe line, and word cuts $N from its value.
	word *rows.Reader
	// sighting is set if a step may supply the field. It is then not missing just because the input lacks it.
	sighting *record.Sighting
}

// field prepares to read a field as the steps so far leave it.
func (d *Draft) field(given string) (*field, error) {
	name := d.spell(given)
	_, lineChanged := d.lastChange("line")
	if record.IsWord(name) && !d.has(name) && lineChanged && d.input.Lists("line") {
		f, err := d.field("line")
		if err == nil {
			f.kind = value.Null
			f.word, err = rows.NewReader(record.Lines(), name)
		}
		return f, err
	}
	if err := d.check(name); err != nil {
		return nil, err
	}
	d.readsText = d.readsText || d.mayBeText(name)
	f := &field{name: name, given: given, column: -1}
	f.numbered = d.unnumbered(name) != ""
	// If --type names a value inside this field, only the object has that value written as its type.
	f.ofObject = d.input.Names() == nil && slices.ContainsFunc(d.input.KnownFields(), func(typed string) bool { return object.IsUnder(typed, name) })
	f.edited = f.numbered || f.ofObject || d.mayChange(name)
	if last, _ := d.lastChange(name); last.always && last.name == name {
		f.kind = last.kind
		return f, d.prepareReader(f)
	}
	// If the input cannot have the field, only the steps can give it.
	column, kind, err := d.reader.Want(name)
	switch {
	case !f.edited:
		f.column, f.kind = column, kind
	case err == nil:
		f.column = column
	}
	if f.edited && (d.open || !d.has(name)) {
		f.sighting = d.input.Sighting(given)
	}
	return f, d.prepareReader(f)
}

// prepareReader makes the reader that gives a field of the edited object its type.
func (d *Draft) prepareReader(f *field) error {
	objects := d.objects()
	objects.Members = nil
	format, err := objects.Format()
	if err == nil {
		f.reader, err = rows.NewReader(format, f.name)
	}
	return err
}

// get returns the value of a field. It lasts until the next row.
func (d *Draft) get(f *field) (value.Value, error) {
	if !f.edited {
		return d.columns[f.column], nil
	}
	v, found, err := d.find(f)
	if err != nil {
		return v, err
	}
	if f.sighting != nil {
		f.sighting.Note(found)
	}
	if f.word == nil || v.IsNull() {
		return v, nil
	}
	words, err := f.word.One(v.Text(), nil)
	if err != nil {
		return v, err
	}
	return words[0], nil
}

// find looks for a field in the edits, from the last to the first, and then in the input.
func (d *Draft) find(f *field) (v value.Value, found bool, err error) {
	if f.ofObject {
		return d.reread(f)
	}
	for i := len(d.edits) - 1; i >= 0; i-- {
		switch e := &d.edits[i]; {
		case e.action == repeat:
		case e.name == f.name || e.name == f.given:
			return e.value, true, nil
		case object.IsUnder(f.name, e.name) || object.IsUnder(e.name, f.name):
			return d.reread(f)
		}
	}
	if f.numbered {
		v, found, err = d.reread(f)
	}
	if !found && err == nil && f.column >= 0 {
		v = d.columns[f.column]
		found = !v.IsNull()
	}
	return v, found, err
}

// reread reads a field from the object with all edits so far, just as the next tool would.
func (d *Draft) reread(f *field) (v value.Value, found bool, err error) {
	if err := d.applyEdits(); err != nil {
		return v, false, err
	}
	text := d.object.Around(f.name)
	if text == nil {
		return v, false, nil
	}
	values, err := f.reader.One(text, nil)
	if err != nil {
		return v, false, err
	}
	return values[0], !values[0].IsNull(), nil
}

// formula is an expression and the fields that it reads. It is the expression's expr.Scope.
type formula struct {
	draft   *Draft
	format  *record.Format
	program *expr.Program
	fields  []*field
	columns []value.Value
}

func (f *formula) Format() *record.Format { return f.format }

func (f *formula) Want(name string) (column int, kind value.Kind, err error) {
	column = slices.IndexFunc(f.fields, func(have *field) bool { return have.given == name && have.word == nil })
	if column < 0 {
		wanted, err := f.draft.field(name)
		if err != nil {
			return 0, value.Null, err
		}
		column, f.fields, f.columns = len(f.fields), append(f.fields, wanted), append(f.columns, value.Value{})
	}
	return column, f.fields[column].kind, nil
}

// compile compiles an expression that sees the steps so far.
func (d *Draft) compile(e *expr.Expr, compiler func(expr.Scope, *expr.Expr) (*expr.Program, error)) (_ *formula, err error) {
	objects := d.objects()
	for _, name := range e.Fields() {
		objects.Meanings[name] = d.meaningOf(d.spell(name))
	}
	f := &formula{draft: d, format: d.input}
	if len(d.changes) > 0 || d.anyName {
		f.format, err = objects.Format()
		if err != nil {
			return nil, err
		}
		f.format = f.format.InEra(d.input.Era()).WatchedLike(d.input)
	}
	f.program, err = compiler(f, e)
	return f, err
}

// fill reads the formula's columns from the draft's row.
func (f *formula) fill() (err error) {
	for i, field := range f.fields {
		f.columns[i], err = f.draft.get(field)
		if err != nil {
			return err
		}
	}
	return nil
}

// Condition compiles a condition on the draft's row. It sees what the steps have made, and the fields that will be dropped.
func (d *Draft) Condition(e *expr.Expr) (func() (bool, error), error) {
	f, err := d.compile(e, expr.CompileCondition)
	return func() (bool, error) {
		if err := f.fill(); err != nil {
			return false, err
		}
		return f.program.Holds(f.columns)
	}, err
}
