package reshape

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/stage/split/object"
)

const (
	windowKey   = "window_key"
	cureForLost = "ss-split has dropped it; use it before that, or leave it out of --drop"
)

// ending is the part of a Draft that comes after the conditions: which fields go on, in the records and in their batches.
type ending struct {
	drops []drop
	// keeps is nil without --fields. kept is the object that is made of them.
	keeps []*field
	kept  *object.Object
	// takesBounds says that the fields of a window become the record's own, so that they can be changed like any other.
	takesBounds bool
	// lost has the fields that batches no longer have, with what to tell a user who asks for one.
	lost   map[string]string
	format *record.Format
}

// drop is a field to remove.
type drop struct {
	name string
	// sighting is set if the field's absence from all records is to be reported.
	sighting *record.Sighting
}

func (d *Draft) bindEnding(p *Plan, windowed bool) error {
	d.kept, d.lost = object.New(), map[string]string{}
	for _, name := range p.Fields {
		if err := d.bindKeep(name, p.Drop); err != nil {
			return fmt.Errorf("--fields: %w", err)
		}
	}
	for _, name := range p.Drop {
		if err := d.bindDrop(name); err != nil {
			return fmt.Errorf("--drop: %w", err)
		}
	}
	for _, name := range []string{"_file", "_host"} {
		if slices.Contains(d.hidden, name) {
			d.lost[name] = cureForLost
		}
	}
	if windowed {
		d.bindWindow()
	}
	return d.makeFormat(windowed)
}

func (d *Draft) bindKeep(given string, drops []string) error {
	name := d.spell(given)
	if slices.ContainsFunc(d.keeps, func(f *field) bool { return f.given == given }) {
		return fmt.Errorf("it names %s twice", given)
	}
	for _, dropped := range drops {
		if spelt := d.spell(dropped); spelt == name || object.IsUnder(name, spelt) {
			return fmt.Errorf("it keeps %s, but --drop removes %s; leave one of them out", given, dropped)
		}
	}
	// line and $N would bring back the record's old text, with all that was replaced or left out.
	isText := !d.has(name) && (name == "line" || record.IsWord(name) && !d.input.Lists("line"))
	if isText && (name != "line" || !d.open) {
		return fmt.Errorf("%s is no field, but the record's old text; to keep that, name it, as in --set 'text=%[1]s'", given)
	}
	f, err := d.field(given)
	if err != nil {
		return err
	}
	f.given = given
	if isText { // Only a record's own field called line may go on.
		f.edited, f.ofObject = true, true
	}
	d.keeps = append(d.keeps, f)
	return nil
}

func (d *Draft) bindDrop(given string) error {
	name := d.spell(given)
	if err := d.refuseWord(name); err != nil {
		return err
	}
	if err := d.check(name); err != nil && !record.IsGone(err) {
		return err
	}
	it := drop{name: name}
	if !d.has(name) && !record.IsContext(name) && name != "line" && d.keeps == nil {
		it.sighting = d.input.Sighting(given)
	}
	d.drops, d.hidden = append(d.drops, it), append(d.hidden, name)
	if former := d.unnumbered(name); former != "" {
		d.hidden = append(d.hidden, former)
	}
	if d.anyName && name != given { // A parsed field may be called email, beside a column called Email.
		d.drops = append(d.drops, drop{name: given})
	}
	d.disturbed = d.disturbed || overlapsAny(name, d.input.AllNames())
	return nil
}

// bindWindow decides what becomes of the fields that records have from their windows. They stay with the batch unless a
// step touches one. The window's key goes if it was made of a field that must not show.
func (d *Draft) bindWindow() {
	spec := d.input.Spec()
	isOfWindow := func(name string) bool { return record.IsContext(name) && strings.HasPrefix(name, "window_") }
	d.takesBounds = !spec.OwnBounds && d.keeps == nil && (d.input.RepeatsBounds() ||
		slices.ContainsFunc(d.hidden, isOfWindow) || slices.ContainsFunc(d.changes, func(c change) bool { return isOfWindow(c.name) }))

	_, changed := d.lastChange(windowKey)
	switch i := slices.IndexFunc(spec.KeyFields, d.hides); {
	case changed || slices.Contains(d.hidden, windowKey):
		d.lost[windowKey] = cureForLost
	case i >= 0 && !d.isKept(windowKey):
		d.lost[windowKey] = fmt.Sprintf("it would show %s, which ss-split has replaced or removed; to keep it, give ss-split --set key=window_key", spec.KeyFields[i])
		d.drops = append(d.drops, drop{name: windowKey})
	}
}

// hides reports whether the input's value of a field must not show any more, as a whole or in part.
func (d *Draft) hides(given string) bool {
	name := d.spell(given)
	if (name == "line" || record.IsWord(name)) && !d.input.Lists(name) { // It is made of the record's text.
		if !d.input.Lists("line") {
			return len(d.hidden) > 0 || d.keeps != nil
		}
		name = "line"
	}
	return overlapsAny(name, d.hidden) || d.keeps != nil && !d.isKept(name)
}

func (d *Draft) isDropped(name string) bool {
	return slices.ContainsFunc(d.drops, func(it drop) bool { return it.name == name })
}

func (d *Draft) isKept(name string) bool {
	return slices.ContainsFunc(d.keeps, func(f *field) bool { return f.word == nil && (f.name == name || object.IsUnder(name, f.name)) })
}

func (d *Draft) makeFormat(windowed bool) error {
	o := d.objects()
	o.OwnBounds = o.OwnBounds || d.takesBounds || windowed && d.keeps != nil
	if d.takesBounds {
		o.Members = nil
		for _, name := range []string{"window_start", "window_end", windowKey} {
			o.Meanings[name] = d.meaningOf(name)
		}
	}
	if d.keeps != nil {
		o.Members = nil
		for _, f := range d.keeps {
			o.Members, o.Meanings[f.given] = append(o.Members, f.given), d.meaningOf(d.spell(f.given))
		}
	}
	isOut := func(name string) bool {
		if d.keeps != nil {
			return !overlapsAny(name, o.Members) || d.isDropped(name)
		}
		return d.isDropped(name) || d.goesWithStem(name)
	}
	maps.DeleteFunc(o.Meanings, func(name string, _ record.Meaning) bool { return isOut(name) })
	o.Dashed = slices.DeleteFunc(o.Dashed, isOut)
	o.Members = slices.DeleteFunc(slices.Clone(o.Members), isOut)
	f, err := o.Format()
	if err != nil {
		return err
	}
	spec := d.input.Spec()
	gone := maps.Clone(d.lost)
	maps.Copy(gone, spec.Gone)
	// Text that a later tool reads as a time still needs its era.
	d.format = f.InEra(spec.Era).WithGone(gone)
	if d.lost[windowKey] == "" {
		keyFields := slices.Clone(spec.KeyFields)
		for i, name := range keyFields {
			keyFields[i] = d.outputName(name)
		}
		d.format = d.format.WithKeyFields(keyFields)
	}
	return nil
}

// outputName returns the name under which a field of the input goes on.
func (d *Draft) outputName(given string) string {
	name := d.spell(given)
	if i := slices.IndexFunc(d.keeps, func(f *field) bool { return f.word == nil && f.name == name }); i >= 0 {
		return d.keeps[i].given
	}
	return name
}

// Format returns the format of the objects that d writes.
func (d *Draft) Format() *record.Format { return d.format }

// Scrub takes out of a batch's description what is no longer true of its records, or must not show.
func (d *Draft) Scrub(m *frame.Meta) {
	if name := m.Stamp.Field; name != "" && (d.mayChange(name) || d.hides(name) || d.outputName(name) != name) {
		m.Stamp = frame.Stamp{}
	}
	if d.lost["_file"] != "" {
		m.File, m.Line = "", 0
	}
	if d.lost["_host"] != "" {
		m.Host = ""
	}
	if d.lost[windowKey] != "" && m.Window != nil && m.Window.Keyed {
		w := *m.Window
		w.Keyed, w.Key, w.KeyJSON, w.Untyped = false, "", "", false
		m.Window = &w
	}
}

// Append appends the row in hand as one line of JSON. An error makes the row a reject.
func (d *Draft) Append(dst []byte) ([]byte, error) {
	o, err := d.finish()
	if err != nil {
		return dst, err
	}
	return append(o.AppendTo(dst), '\n'), nil
}

// Skip is for a row that no output takes. It still looks for the fields to drop, until each has been found once.
// Otherwise a field that only such rows have would be reported as misspelt.
func (d *Draft) Skip() {
	if slices.ContainsFunc(d.drops, func(it drop) bool { return it.sighting != nil && !it.sighting.Found() }) {
		_, _ = d.finish()
	}
}

// finish returns the object with the fields that go on.
func (d *Draft) finish() (*object.Object, error) {
	o := d.object
	if d.keeps != nil {
		o = d.kept
		o.Reset()
	} else if err := d.applyEdits(); err != nil {
		return nil, err
	}
	for _, f := range d.keeps {
		v, err := d.get(f)
		if err != nil {
			return nil, err
		}
		o.Append(f.given, v)
	}
	for _, it := range d.drops {
		found := o.Remove(it.name, d.open)
		if it.sighting == nil {
			continue
		}
		if !found && !it.sighting.Missed() {
			it.sighting.Suggest(o.AppendTo(nil))
		}
		it.sighting.Note(found)
	}
	return o, o.Err()
}
