package record

import (
	"bytes"
	"cmp"
	"slices"
	"unicode/utf8"
)

// Notation is a way to write records.
type Notation uint8

// The notations.
const (
	ToJSON Notation = iota
	ToCSV
	ToTSV
	// ToTabs is like ToTSV, but for awk and cut alone: nothing is ever put in quotes.
	ToTabs
)

// EncoderOptions says what an [Encoder] writes.
type EncoderOptions struct {
	To Notation
	// Fields are the fields to write; nil is all of the record's own.
	Fields []string
	// Window puts the context's window fields first, but for those in Fields.
	Window bool
	// Guard puts an apostrophe before text that a spreadsheet would run as a formula.
	Guard bool
	// Unguarded says that the reader takes such apostrophes away, so that text which starts with one needs another.
	Unguarded bool
	// QuoteEmpty writes empty text in CSV as "", which [Spec.BareNull] tells from null.
	QuoteEmpty bool
}

// Encoder writes records as JSON objects or as the rows of a table.
type Encoder struct {
	options EncoderOptions
	scanner
	chosen *Fields  // for options.Fields
	typed  *Fields  // the declared types of a format whose records name their fields
	keys   [][]byte // `"name":` for each cell

	row      []member // the fields of the record in hand
	retyped  []byte
	order    []int
	replaced int64
	minute   minute // of the last time written

	columns []string
	places  map[string]int // of columns
	header  []byte         // their row, once it has been needed
	slots   []Value
	text    []byte
}

// NewEncoder returns an encoder of lines; see [Encoder.SetFormat].
func NewEncoder(o EncoderOptions) *Encoder {
	e := &Encoder{options: o}
	e.scanner = Lines().newScanner()
	e.keys = jsonKeys(e.names)
	return e
}

// SetFormat sets the format of the records to come. A table keeps its columns.
// The error is a [*NoFieldError].
func (e *Encoder) SetFormat(f *Format) (err error) {
	e.scanner, e.keys, e.chosen, e.typed = f.newScanner(), jsonKeys(f.names), nil, nil
	typed := f.typed()
	for _, name := range f.inherited() {
		// In JSON, what was written has come back just as it would be written again.
		if f.spec.Syntax != SyntaxJSONL || f.typeOf(name).descent == asRead {
			typed = append(typed, name)
		}
	}
	switch {
	case len(e.options.Fields) > 0:
		e.chosen, err = f.Fields(e.options.Fields...)
	case (f.spec.Syntax == SyntaxJSONL || f.spec.Syntax == SyntaxLogfmt) && len(typed) > 0:
		// A field that was given a type and is missing is for the tool that declared it to tell of.
		e.typed, err = f.unwatched().Fields(typed...)
	}
	return err
}

func jsonKeys(names []string) [][]byte {
	keys := make([][]byte, len(names))
	for i, name := range names {
		key, _ := appendJSONString(nil, []byte(name))
		keys[i] = append(key, ':')
	}
	return keys
}

// Replaced returns how many records had invalid UTF-8 replaced with U+FFFD.
func (e *Encoder) Replaced() int64 { return e.replaced }

// Append appends rec as one object or row, with a newline. On an error, which
// makes rec a reject, it appends nothing. ctx may be nil.
func (e *Encoder) Append(dst, rec []byte, ctx *Context) ([]byte, error) {
	e.leadWithWindow(ctx)
	return e.append(dst, rec, ctx)
}

// AppendKept is Append with the kept fields first. A field of rec that has the
// name of a kept one gets a number, as in line_2.
func (e *Encoder) AppendKept(dst []byte, names []string, kept []Value, rec []byte) ([]byte, error) {
	e.row = e.row[:0]
	for i, name := range names {
		e.row = append(e.row, member{viewBytes(name), kept[i]})
	}
	return e.append(dst, rec, nil)
}

// AppendKeptAlone appends an object with the kept fields, and a null for each field that all records of f have.
func AppendKeptAlone(dst []byte, names []string, kept []Value, f *Format) []byte {
	var e Encoder
	for i, name := range names {
		e.row = append(e.row, member{viewBytes(name), kept[i]})
	}
	for _, name := range f.names {
		e.row = append(e.row, member{name: viewBytes(name)})
	}
	e.rename()
	return e.endObject(appendMembers(append(dst, '{'), e.row))
}

func (e *Encoder) leadWithWindow(ctx *Context) {
	e.row = e.row[:0]
	if !e.options.Window || !ctx.inWindow() {
		return
	}
	for i, name := range contextNames[:windowFields] {
		if v, ok := ctx.field(i); ok && !slices.Contains(e.options.Fields, name) {
			e.row = append(e.row, member{viewBytes(name), v})
		}
	}
}

// append writes the fields in e.row and then those of rec.
func (e *Encoder) append(dst, rec []byte, ctx *Context) ([]byte, error) {
	if e.options.To == ToJSON && e.chosen == nil {
		switch {
		case e.names != nil && !e.leadClashes():
			return e.appendCells(dst, rec)
		case e.spec.Syntax == SyntaxJSONL && len(e.row) == 0:
			return e.appendValue(dst, rec)
		}
	}
	if err := e.collect(rec, ctx); err != nil {
		return dst, err
	}
	if e.options.To != ToJSON {
		return e.appendRow(dst)
	}
	dst, replaced := appendMembers(append(dst, '{'), e.row)
	return e.endObject(dst, replaced), nil
}

// leadClashes reports whether a field in e.row has the name of a cell.
func (e *Encoder) leadClashes() bool {
	for i := range e.row {
		if slices.Contains(e.names, viewString(e.row[i].name)) {
			return true
		}
	}
	return false
}

// appendMembers appends each member and a comma.
func appendMembers(dst []byte, members []member) (_ []byte, replaced bool) {
	for i := range members {
		var inName, inValue bool
		dst, inName = appendJSONString(dst, members[i].name)
		dst, inValue = members[i].value.appendJSON(append(dst, ':'))
		dst, replaced = append(dst, ','), replaced || inName || inValue
	}
	return dst, replaced
}

func (e *Encoder) endObject(dst []byte, replaced bool) []byte {
	if replaced {
		e.replaced++
	}
	if last := len(dst) - 1; dst[last] == ',' {
		dst = dst[:last]
	}
	return append(dst, '}', '\n')
}

// appendCells is the short way to JSON for a format with fixed fields.
func (e *Encoder) appendCells(dst, rec []byte) ([]byte, error) {
	text := e.begin(rec)
	if err := e.split(text, len(e.cells)); err != nil {
		return dst, err
	}
	// One look at the whole record mostly shows that no cell needs an escape.
	plain := e.spec.Syntax != SyntaxCLF && plainPrefix(text) == len(text)
	out, replaced := appendMembers(append(dst, '{'), e.row)
	keys, types := e.keys[:len(e.cells)], e.types[:len(e.cells)]
	for i, cell := range e.cells {
		out = append(out, keys[i]...)
		var bad bool
		switch {
		case cell == nil:
			out = append(out, "null"...)
		case types[i].Kind > String:
			if types[i].isWritten(cell) {
				out = append(out, cell...)
				break
			}
			v, err := e.cell(i)
			if err != nil {
				return dst, err
			}
			if v.kind == Time {
				out = append(e.minute.write(append(out, '"'), v), '"')
			} else {
				out, bad = v.appendJSON(out)
			}
		case plain || plainPrefix(cell) == len(cell):
			out = append(append(append(out, '"'), cell...), '"')
		default:
			out, bad = appendJSONString(out, cell)
		}
		out, replaced = append(out, ','), replaced || bad
	}
	return e.endObject(out, replaced), nil
}

// appendValue is the short way from JSON to JSON.
func (e *Encoder) appendValue(dst, rec []byte) ([]byte, error) {
	text, err := e.retype(e.begin(rec))
	if err == nil {
		text, err = e.readJSON(text, checkJSON)
	}
	if err != nil {
		return dst, err
	}
	if bytes.IndexByte(text, '\n') < 0 && bytes.IndexByte(text, '\r') < 0 && isTight(text) && utf8.Valid(text) {
		return append(append(dst, text...), '\n'), nil
	}
	dst, replaced := appendCompact(dst, text)
	if replaced {
		e.replaced++
	}
	return append(dst, '\n'), nil
}

// isTight guesses from its first key that an object has no blanks between its
// tokens. A wrong guess only leaves some blanks in.
func isTight(text []byte) bool {
	if !hasPrefix(text, `{"`) || text[len(text)-1] != '}' {
		return false
	}
	keyEnd, value := skipKey(text, 1)
	return value == keyEnd+1
}

// retype returns a JSON record with each value of a declared type written as that type.
func (e *Encoder) retype(text []byte) ([]byte, error) {
	if e.typed == nil {
		return text, nil
	}
	values, err := e.typed.Read(text, nil)
	if err != nil {
		return nil, err
	}
	spans, text := e.typed.paths.spans, e.typed.json
	e.order = e.order[:0]
	for i, at := range spans {
		if at.depth != notFound {
			e.order = append(e.order, i)
		}
	}
	slices.SortFunc(e.order, func(a, b int) int { return cmp.Compare(spans[a].start, spans[b].start) })
	out, done := e.retyped[:0], 0
	for _, i := range e.order {
		if at := spans[i]; at.start >= done {
			out, done = values[i].AppendJSON(append(out, text[done:at.start]...)), at.end
		}
	}
	e.retyped = append(out, text[done:]...)
	return e.retyped, nil
}

// collect adds the fields of rec to e.row, under names that are all different.
func (e *Encoder) collect(rec []byte, ctx *Context) error {
	lead := len(e.row)
	if e.chosen != nil {
		values, err := e.chosen.Read(rec, ctx)
		for i, v := range values {
			e.row = append(e.row, member{viewBytes(e.options.Fields[i]), v})
		}
		e.rename()
		return err
	}
	text := e.begin(rec)
	if e.names == nil {
		if err := e.splitMembers(text); err != nil {
			return err
		}
		for _, m := range e.members {
			// An answer that repeats a kept field says nothing new.
			if !slices.ContainsFunc(e.row[:lead], m.equal) && !e.isBound(m, lead, ctx) {
				e.row = append(e.row, m)
			}
		}
		e.rename()
		return nil
	}
	clashes := e.leadClashes()
	if err := e.split(text, len(e.cells)); err != nil {
		return err
	}
	for i, name := range e.names {
		v, err := e.cell(i)
		if err != nil {
			return err
		}
		if m := (member{viewBytes(name), v}); !clashes || !e.isBound(m, lead, ctx) {
			e.row = append(e.row, m)
		}
	}
	if clashes {
		e.rename()
	}
	return nil
}

// isBound reports whether m is one of the window's fields that lead the row, come back from a command.
func (e *Encoder) isBound(m member, lead int, ctx *Context) bool {
	return ctx != nil && e.repeatsBounds() && slices.ContainsFunc(e.row[:lead], m.repeats)
}

func (m member) equal(other member) bool {
	return bytes.Equal(m.name, other.name) && Equal(m.value, other.value)
}

// splitMembers fills e.members from a record that names its fields. Any other is the field line.
func (e *Encoder) splitMembers(text []byte) (err error) {
	switch e.spec.Syntax {
	case SyntaxLogfmt:
		if err := e.splitLogfmt(text); err != nil || e.typed == nil {
			return err
		}
		for i := range e.typed.wants {
			w := &e.typed.wants[i]
			if m := e.member(w.name); m != nil {
				m.value, err = w.typ.convert(m.value, &e.times)
				if err != nil {
					return fieldError(w.name, err)
				}
			}
		}
	case SyntaxJSONL:
		text, err = e.retype(text)
		if err != nil {
			return err
		}
		var isObject bool
		text, err = e.readJSON(text, func(text []byte) (err error) {
			isObject, err = e.splitObject(text)
			return err
		})
		if isObject || err != nil {
			return err
		}
		e.members = append(e.members, member{viewBytes("line"), e.arena.jsonValue(trimBlanks(text))})
	default:
		e.members = append(e.members[:0], member{viewBytes("line"), StringValue(text)})
	}
	return nil
}

// rename numbers the names that e.row repeats.
func (e *Encoder) rename() {
	const few = 24
	repeats := len(e.row) > few
	for i := 1; i < len(e.row) && !repeats; i++ {
		for j := range i {
			repeats = repeats || bytes.Equal(e.row[i].name, e.row[j].name)
		}
	}
	if !repeats {
		return
	}
	for i, name := range distinctNames(e.row) {
		e.row[i].name = viewBytes(name)
	}
}
