package reshape

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/split/object"
)

// outlook is what is known of all records, after the steps that have been bound so far.
type outlook struct {
	input *record.Format
	// names has the fields that records are known to have, in order. open says that they may have others.
	names []string
	open  bool
	// meanings, othersUntyped and dashed are as in record.Objects.
	meanings      map[string]record.Meaning
	othersUntyped bool
	dashed        []string

	// changes has the fields that the steps write, in order. anyName says that a step may write any other too.
	changes []change
	anyName bool
	// hidden has the fields whose old values must not show again.
	hidden []string
	// pushed has the fields that steps have pushed aside, by their numbered names.
	pushed map[string]pushedField
	// disturbed says that some change may concern a field of the input. If none does, a record need not be taken apart.
	disturbed bool
	// readsText says that a step reads a name for which mayBeText holds.
	readsText bool
	// nest says that records may hold nested objects, so that a new dotted name should make them too.
	nest bool
}

// change is a field that a step writes.
type change struct {
	name string
	// always says that the step writes it in every record. Its values then have that kind, unless that is Null.
	always bool
	kind   value.Kind
}

// pushedField is a field that has got a number, because a step added another of its name.
type pushedField struct {
	stem string
	// hidden is how many fields were hidden at that time.
	hidden int
}

func newOutlook(f *record.Format) outlook {
	spec := f.Spec()
	isJSON := spec.Syntax == record.SyntaxJSONL
	o := outlook{input: f, open: !f.ListsFields(), meanings: map[string]record.Meaning{}, pushed: map[string]pushedField{}}
	o.othersUntyped, o.nest = spec.OthersUntyped || o.open && !isJSON, o.open && isJSON
	for _, name := range slices.Concat(f.AllNames(), spec.Members) {
		o.list(o.spell(name))
	}
	for _, name := range slices.Concat(o.names, f.KnownFields(), spec.Untyped, spec.Dashed) {
		name = o.spell(name)
		o.meanings[name] = f.MeaningOf(name)
		if f.DashIsNull(name) && !slices.Contains(o.dashed, name) {
			o.dashed = append(o.dashed, name)
		}
	}
	return o
}

// overlap reports whether two names are the same, or one leads into the value of the other.
func overlap(a, b string) bool { return a == b || object.IsUnder(a, b) || object.IsUnder(b, a) }

func overlapsAny(name string, others []string) bool {
	return slices.ContainsFunc(others, func(other string) bool { return overlap(name, other) })
}

// spell returns the name that a field has in the objects. A user may call the column Email by $2 or email, but JSON has
// just one spelling. If several tables spell a column differently, the objects follow the first table.
func (o *outlook) spell(name string) string {
	if slices.ContainsFunc(o.changes, func(c change) bool { return c.name == name }) {
		return name
	}
	column := o.input.ColumnName(name)
	name = cmp.Or(column, name)
	for _, other := range o.input.Spec().Others {
		if strings.EqualFold(other, name) && o.input.ColumnName(other) == column {
			return other
		}
	}
	return name
}

func (o *outlook) has(name string) bool { return slices.Contains(o.names, name) }

// lastChange returns the last of the changes that can concern a field.
func (o *outlook) lastChange(name string) (c change, found bool) {
	for _, c := range slices.Backward(o.changes) {
		if overlap(c.name, name) {
			return c, true
		}
	}
	return change{}, false
}

// mayChange reports whether any step can write a field.
func (o *outlook) mayChange(name string) bool {
	_, changed := o.lastChange(name)
	return changed || o.anyName
}

// unnumbered returns user.id for user_2.id, if a step may have given user its number. Otherwise it returns "".
func (o *outlook) unnumbered(name string) string {
	for end := range len(name) + 1 {
		if end < len(name) && name[end] != '.' {
			continue
		}
		if stem, number := object.CutNumber(name[:end]); number > 0 && o.mayChange(stem) {
			return stem + name[end:]
		}
	}
	return ""
}

// meaningOf returns the meaning of any field.
func (o *outlook) meaningOf(name string) record.Meaning {
	meaning, known := o.meanings[name]
	switch {
	case known:
		return meaning
	case o.othersUntyped:
		return max(record.MeansUntyped, o.input.MeaningOf(name))
	case o.input.Names() != nil && !record.IsContext(name) && name != "line" && !record.IsWord(name):
		return record.MeansString // It can only come from parsed JSON.
	}
	return o.input.MeaningOf(name)
}

// check returns an error if no record can have a field.
func (o *outlook) check(name string) error {
	if o.mayChange(name) || o.has(name) {
		return nil
	}
	// The value of a field that has got a number can still be an object.
	if o.unnumbered(name) != "" && overlapsAny(name, o.names) {
		return nil
	}
	_, err := rows.NewReader(o.input.Unwatched(), name)
	if err != nil && !record.IsGone(err) {
		return &record.NoFieldError{Name: name, Have: o.names}
	}
	return err
}

// refuseWord refuses to change a word of a line, since the line would still hold it.
func (o *outlook) refuseWord(name string) error {
	if !record.IsWord(name) || o.has(name) {
		return nil
	}
	cure := "name the field that holds it"
	if o.has("line") {
		cure = "give ss-source --columns, or use --set 'line=replace(line, ...)'"
	}
	return fmt.Errorf("%s is only a word of the record's text, which would keep it; %s", name, cure)
}

// mayBeText reports whether a name can stand for the text of a record that has no field called line, or for a word of it.
// Where records name their own fields, only the record can tell.
func (o *outlook) mayBeText(name string) bool {
	return (name == "line" || record.IsWord(name)) && !o.has(name) && !o.has("line")
}

// set notes that a step gives every record a field, in place of any that it has.
func (o *outlook) set(name string, kind value.Kind, meaning record.Meaning) {
	inside := o.canNest() && slices.ContainsFunc(o.names, func(outer string) bool { return object.IsUnder(name, outer) })
	if o.open || overlapsAny(name, o.names) || record.IsContext(name) {
		o.hidden = append(o.hidden, name)
	}
	if !inside {
		o.list(name)
	}
	maps.DeleteFunc(o.meanings, func(inner string, _ record.Meaning) bool { return object.IsUnder(inner, name) && !o.has(inner) })
	o.meanings[name] = meaning
	o.note(change{name: name, always: true, kind: kind})
}

// canNest reports whether the value of a field can be an object.
func (o *outlook) canNest() bool { return o.input.Names() == nil || len(o.changes) > 0 }

// add notes that a step gives some or all records a field. If they have one of that name already, it is pushed aside.
func (o *outlook) add(name string, meaning record.Meaning, always bool) {
	old, known := o.meanings[name]
	if o.has(name) || known {
		o.pushAside(name)
	}
	if !always {
		meaning = max(meaning, old)
	}
	o.meanings[name] = meaning
	o.list(name)
	o.note(change{name: name, always: always})
}

// pushAside notes that a field such as id may be renamed id_2, to make way for a new id.
func (o *outlook) pushAside(name string) {
	highest := int64(1)
	for _, other := range o.names {
		if stem, n := object.CutNumber(other); stem == name {
			highest = max(highest, n)
		}
	}
	numbered := name + "_" + strconv.FormatInt(highest+1, 10)
	o.meanings[numbered] = o.meanings[name]
	if i := slices.Index(o.names, name); i >= 0 && !o.open {
		o.names[i], o.pushed[numbered] = numbered, pushedField{name, len(o.hidden)}
	}
}

// goesWithStem reports whether a name is like id_2, and its field has gone because a later step replaced or dropped id.
func (o *outlook) goesWithStem(name string) bool {
	p, ok := o.pushed[name]
	return ok && slices.Contains(o.hidden[p.hidden:], p.stem)
}

// parse notes that a step adds the fields of a format, whose text is in the field source.
func (o *outlook) parse(f *record.Format, source string) {
	for _, name := range f.Names() {
		if name == source {
			o.set(name, value.Null, max(f.MeaningOf(name), o.meaningOf(name)))
			o.changes[len(o.changes)-1].always = false
		} else {
			o.add(name, f.MeaningOf(name), false)
		}
		if f.DashIsNull(name) {
			o.dashed = append(o.dashed, name)
		}
	}
	if f.Names() != nil {
		return
	}
	isJSON := f.Spec().Syntax == record.SyntaxJSONL
	o.open, o.anyName, o.disturbed = true, true, true
	o.nest, o.othersUntyped = o.nest || isJSON, o.othersUntyped || !isJSON
	// The text may name any field, and so push it aside. A time must still be a time under its numbered name.
	for _, name := range slices.Sorted(maps.Keys(o.meanings)) {
		if o.meanings[name] == record.MeansTime {
			o.pushAside(name)
		}
	}
	for _, name := range f.KnownFields() {
		o.meanings[name] = max(o.meanings[name], f.MeaningOf(name))
	}
	for i := range o.changes { // A parsed field of any kind may now take the name of one that was set.
		o.changes[i].kind = value.Null
	}
}

func (o *outlook) list(name string) {
	if !o.has(name) {
		o.names = append(o.names, name)
	}
}

func (o *outlook) note(c change) {
	o.disturbed = o.disturbed || o.open || overlapsAny(c.name, o.input.AllNames())
	o.dashed = slices.DeleteFunc(o.dashed, func(name string) bool { return name == c.name })
	o.changes = append(o.changes, c)
	delete(o.pushed, c.name)
}

// objects describes the records as they are now.
func (o *outlook) objects() record.Objects {
	objects := record.Objects{
		Meanings: maps.Clone(o.meanings), OthersUntyped: o.othersUntyped, Dashed: slices.Clone(o.dashed),
		Zone: o.input.Spec().Zone, OwnBounds: o.input.Spec().OwnBounds,
	}
	if !o.open {
		objects.Members = slices.Clone(o.names)
	}
	return objects
}
