package object

import (
	"cmp"
	"strings"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

// Remove takes out every value that a path leads to, and reports whether there was one. An item of an array becomes
// null, so that the others keep their numbers.
// With flattened, a key such as user.email counts as a part of user.
func (o *Object) Remove(path string, flattened bool) bool {
	return o.change(path, &operation{removes: true, flattened: flattened})
}

// operation is what becomes of the values of a path: they are removed, or else replaced with v.
type operation struct {
	removes, flattened bool
	v                  value.Value
}

// Set replaces every value that a path leads to. If there is none, it adds v to the innermost object on the path. With
// nest it makes the objects that are missing there, and otherwise the rest of the path is one key.
//
// A null is not added under a dotted name. So user.email=sha256(user.email) leaves a record that has no email as it is.
func (o *Object) Set(path string, v value.Value, nest bool) {
	switch {
	case o.change(path, &operation{v: v}):
	case strings.IndexByte(path, '.') < 0:
		o.Append(path, v)
	case !v.IsNull():
		o.insert(path, v, nest)
	}
}

// change does op to the values of a path, and reports whether there were any.
func (o *Object) change(path string, op *operation) (found bool) {
	kept, replaced := 0, false
	deep := o.isArray || strings.IndexByte(path, '.') >= 0
	for i := range o.members {
		m := &o.members[i]
		switch {
		case !m.isCalled(path) && (!op.flattened || !IsUnder(m.name, path)):
			if deep || m.isRecord {
				found = o.changeInside(m, path, op) || found
			}
		case op.removes && o.isArray:
			o.setValue(m, value.Value{})
			found = true
		case op.removes:
			found = true
			continue
		case replaced || m.name != path: // One member is enough to hold the new value.
			continue
		default:
			o.setValue(m, op.v)
			found, replaced = true, true
		}
		if kept < i {
			o.members[kept] = *m
		}
		kept++
	}
	o.members = o.members[:kept]
	return found
}

// changeInside is change for the value of m.
func (o *Object) changeInside(m *member, path string, op *operation) (found bool) {
	rest, leads := o.enter(m, path)
	if !leads || !o.open(m.value()) || !o.inner.change(rest, op) {
		return false
	}
	o.close(m)
	return true
}

// enter returns the part of a path that lies in the value of m, if any does.
func (o *Object) enter(m *member, path string) (rest string, leads bool) {
	switch {
	case IsUnder(path, m.name):
		return path[len(m.name)+1:], true
	case m.former != "" && IsUnder(path, m.former):
		return path[len(m.former)+1:], true
	}
	// A path that names no item of an array leads into each.
	return path, m.isRecord || o.isArray && !startsWithNumber(path)
}

func startsWithNumber(path string) bool {
	end := lex.SkipDigits(lex.Bytes(path), 0)
	return end > 0 && (end == len(path) || path[end] == '.')
}

// insert adds a value that o lacks, and reports whether it could. An array gets no further items.
func (o *Object) insert(path string, v value.Value, nest bool) bool {
	for i := range o.members {
		m := &o.members[i]
		if !IsUnder(path, m.name) {
			continue
		}
		text := m.value()
		if nest && string(text) == "null" {
			text = lex.Bytes("{}")
		}
		if o.open(text) && o.inner.insert(path[len(m.name)+1:], v, nest) {
			o.close(m)
			return true
		}
	}
	if o.isArray {
		return false
	}
	first, _, dotted := strings.Cut(path, ".")
	if nest && dotted && !o.Has(first) {
		o.Append(first, value.Value{})
		return o.insert(path, v, nest)
	}
	o.Append(path, v)
	return true
}

// open loads o.inner from a value, and reports whether that is an object or an array.
func (o *Object) open(text []byte) bool {
	if text[0] != '{' && text[0] != '[' {
		return false
	}
	if o.inner == nil {
		o.inner = &Object{scratch: o.scratch}
	}
	loaded := o.inner.load(text)
	if !loaded {
		o.err = cmp.Or(o.err, errTooDeep)
	}
	return loaded
}

// close makes o.inner the value of m.
func (o *Object) close(m *member) {
	if len(o.arena) > mostText {
		o.err = errTooDeep
		return
	}
	start := len(o.arena)
	o.arena = o.inner.AppendTo(append(o.arena, m.text[:m.valueAt]...))
	m.text = o.arena.Since(start)
}

func (o *Object) setValue(m *member, v value.Value) {
	start := len(o.arena)
	o.arena = append(o.arena, m.text[:m.valueAt]...)
	o.appendValue(v)
	m.text, m.isRecord = o.arena.Since(start), false
}
