package record

import (
	"bytes"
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
	options  EncoderOptions
	splitter *Splitter
	isJSON   bool     // the records are JSON
	chosen   *Fields  // for options.Fields
	keys     [][]byte // `"name":` for each cell

	row      []member // the fields of the record in hand
	replaced int64
	times    TimeWriter

	columns []string
	places  map[string]int // of columns
	header  []byte         // their row, once it has been needed
	slots   []Value
	text    []byte
}

// NewEncoder returns an encoder of lines; see [Encoder.SetFormat].
func NewEncoder(o EncoderOptions) *Encoder {
	e := &Encoder{}
	_ = e.SetFormat(Lines()) // with no options it cannot fail
	e.options = o
	return e
}

// SetFormat sets the format of the records to come. A table keeps its columns.
// The error is a [*NoFieldError].
func (e *Encoder) SetFormat(f *Format) (err error) {
	e.splitter, e.isJSON, e.keys = f.NewSplitter(), f.Spec().Syntax == SyntaxJSONL, nil
	for _, name := range f.Names() {
		key, _ := appendJSONString(nil, []byte(name))
		e.keys = append(e.keys, append(key, ':'))
	}
	if len(e.options.Fields) > 0 {
		e.chosen, err = f.Fields(e.options.Fields...)
	}
	return err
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
		e.row = append(e.row, member{name: viewBytes(name), value: kept[i]})
	}
	return e.append(dst, rec, nil)
}

// AppendKeptAlone appends an object with the kept fields, and a null for each field that all records of f have.
func AppendKeptAlone(dst []byte, names []string, kept []Value, f *Format) []byte {
	var e Encoder
	for i, name := range names {
		e.row = append(e.row, member{name: viewBytes(name), value: kept[i]})
	}
	for _, name := range f.Names() {
		e.row = append(e.row, member{name: viewBytes(name)})
	}
	e.rename()
	return e.endObject(appendMembers(append(dst, '{'), e.row))
}

func (e *Encoder) leadWithWindow(ctx *Context) {
	e.row = e.row[:0]
	if e.options.Window {
		e.row = ctx.AppendWindow(e.row, e.options.Fields)
	}
}

// append writes the fields in e.row and then those of rec.
func (e *Encoder) append(dst, rec []byte, ctx *Context) ([]byte, error) {
	if e.options.To == ToJSON && e.chosen == nil {
		switch {
		case e.splitter.Names() != nil && !e.leadClashes():
			return e.appendCells(dst, rec)
		case e.isJSON && len(e.row) == 0:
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
		if slices.Contains(e.splitter.Names(), viewString(e.row[i].name)) {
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
	cells, plain, err := e.splitter.Cells(rec)
	if err != nil {
		return dst, err
	}
	out, replaced := appendMembers(append(dst, '{'), e.row)
	keys, types := e.keys[:len(cells)], e.splitter.Types()[:len(cells)]
	for i, cell := range cells {
		out = append(out, keys[i]...)
		var bad bool
		switch {
		case cell == nil:
			out = append(out, "null"...)
		case types[i].Kind > String:
			if types[i].Number().isWritten(cell) {
				out = append(out, cell...)
				break
			}
			v, err := e.splitter.Value(i)
			if err != nil {
				return dst, err
			}
			if v.Kind() == Time {
				out = append(e.times.Append(append(out, '"'), v), '"')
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
	text, err := e.splitter.JSON(rec)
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

// collect adds the fields of rec to e.row, under names that are all different.
func (e *Encoder) collect(rec []byte, ctx *Context) error {
	lead := len(e.row)
	if e.chosen != nil {
		values, err := e.chosen.Read(rec, ctx)
		for i, v := range values {
			e.row = append(e.row, member{name: viewBytes(e.options.Fields[i]), value: v})
		}
		e.rename()
		return err
	}
	namesItsOwn := e.splitter.Names() == nil
	mayClash := namesItsOwn || e.leadClashes()
	row, err := e.splitter.AppendMembers(e.row, rec)
	e.row = row
	if err != nil || !mayClash {
		return err
	}
	if lead > 0 {
		// An answer that repeats a kept field, or a field of its window, says nothing new.
		own := slices.DeleteFunc(row[lead:], func(m member) bool {
			return namesItsOwn && slices.ContainsFunc(row[:lead], m.equal) || e.isBound(m, lead, ctx)
		})
		e.row = row[:lead+len(own)]
	}
	e.rename()
	return nil
}

// isBound reports whether m is one of the window's fields that lead the row, come back from a command.
func (e *Encoder) isBound(m member, lead int, ctx *Context) bool {
	return ctx != nil && e.splitter.repeatsBounds() && slices.ContainsFunc(e.row[:lead], m.repeats)
}

// equal reports whether two members have the same name and equal values.
func (m member) equal(other member) bool {
	return bytes.Equal(m.name, other.name) && Equal(m.value, other.value)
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
