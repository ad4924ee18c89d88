// Package encode writes records of any format as JSON, CSV or TSV.
package encode

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

// Notation is a way to write records.
type Notation uint8

// The notations.
const (
	JSON Notation = iota
	CSV
	TSV
	// Tabs is like TSV, but for awk and cut alone: nothing is ever put in quotes.
	Tabs
)

// Options says what an [Encoder] writes.
type Options struct {
	To Notation
	// Fields are the fields to write; nil is all of the record's own.
	Fields []string
	// Window puts the context's window fields first, but for those in Fields.
	Window bool
	// Guard puts an apostrophe before text that a spreadsheet would run as a formula.
	Guard bool
	// Unguarded says that the reader drops such apostrophes, so a formula that already starts with one needs a second.
	Unguarded bool
	// QuoteEmpty writes empty text in CSV as "", which [record.Spec.BareNull] tells from null.
	QuoteEmpty bool
	// KeepBytes leaves invalid UTF-8 in JSON as it is. It is for records that stay in a stream.
	KeepBytes bool
}

// Encoder writes records as JSON objects or as the rows of a table.
type Encoder struct {
	options   Options
	splitter  *record.Splitter
	isJSON    bool           // the records are JSON
	ownBounds bool           // as in record.Spec
	members   []string       // as in record.Spec
	chosen    *record.Fields // for options.Fields
	keys      [][]byte       // `"name":` for each cell
	// chosenKeys is the same for options.Fields, if they are written as JSON.
	chosenKeys [][]byte

	row      []value.Member // the fields of the record in hand
	replaced int64
	times    value.TimeWriter

	columns []string
	places  map[string]int // of columns
	header  []byte         // the header row, once it has been needed
	slots   []value.Value
	text    []byte
}

// New returns an encoder of lines; see [Encoder.SetFormat].
func New(o Options) *Encoder {
	e := &Encoder{places: map[string]int{}}
	_ = e.SetFormat(record.Lines()) // with no options it cannot fail
	e.options = o
	return e
}

// SetFormat sets the format of the records to come. A table keeps its columns.
// The error is a [*record.NoFieldError].
func (e *Encoder) SetFormat(f *record.Format) (err error) {
	e.splitter, e.isJSON, e.keys = f.NewSplitter(), f.Spec().Syntax == record.SyntaxJSONL, e.keysOf(f.Names())
	e.ownBounds, e.members = f.Spec().OwnBounds, f.Spec().Members
	if len(e.options.Fields) > 0 {
		e.chosen, err = f.Fields(e.options.Fields...)
	}
	if e.options.To == JSON && utf8.ValidString(strings.Join(e.options.Fields, " ")) {
		e.chosenKeys = e.keysOf(lex.Distinct(slices.Clone(e.options.Fields)))
	}
	return err
}

// keysOf returns `"name":` for each name.
func (e *Encoder) keysOf(names []string) (keys [][]byte) {
	for _, name := range names {
		key, _ := e.appendString(nil, []byte(name))
		keys = append(keys, append(key, ':'))
	}
	return keys
}

// Replaced returns how many records had invalid UTF-8 replaced with U+FFFD.
func (e *Encoder) Replaced() int64 { return e.replaced }

// Append appends rec as one object or row, with a newline. On an error, which
// makes rec a reject, it appends nothing. ctx may be nil.
func (e *Encoder) Append(dst, rec []byte, ctx *record.Context) ([]byte, error) {
	e.leadWithWindow(ctx)
	return e.append(dst, rec, ctx)
}

// AppendChosen is Append for a caller that has read the values of [Options.Fields] itself.
func (e *Encoder) AppendChosen(dst []byte, values []value.Value, ctx *record.Context) ([]byte, error) {
	e.leadWithWindow(ctx)
	if len(e.row) > 0 || e.chosenKeys == nil {
		e.collectChosen(values)
		return e.appendCollected(dst)
	}
	return e.appendObject(dst, e.chosenKeys, values), nil
}

// OwnFields returns the fields whose values make [Encoder.AppendOwn] quicker than Append, or nil. That is so for the JSON of
// a format that names its fields, can be skimmed, and has no types.
// A typed cell can often be copied, which is quicker than writing its value.
func OwnFields(f *record.Format) []string {
	const mostColumns = 256 // with more, a tile has too few rows to gain
	if f.Names() == nil || len(f.Names()) > mostColumns || slices.ContainsFunc(f.Types(), func(t record.Type) bool { return t != record.Type{} }) {
		return nil
	}
	if x, err := f.Unwatched().Fields(f.Names()...); err != nil || !x.CanSkim() {
		return nil
	}
	return f.Names()
}

// AppendOwn is Append for a caller that wants JSON, and has read the values of [OwnFields] itself.
func (e *Encoder) AppendOwn(dst, rec []byte, values []value.Value, ctx *record.Context) ([]byte, error) {
	e.leadWithWindow(ctx)
	if e.leadClashes() {
		return e.append(dst, rec, ctx)
	}
	return e.appendObject(dst, e.keys, values), nil
}

// appendObject writes the fields in e.row, and then each key with its value.
func (e *Encoder) appendObject(dst []byte, keys [][]byte, values []value.Value) []byte {
	dst, replaced := e.appendMembers(append(dst, '{'), e.row)
	for i, key := range keys {
		var bad bool
		if v := &values[i]; v.Kind() == value.String {
			dst, bad = e.appendString(append(dst, key...), v.Bytes())
		} else {
			dst, bad = e.appendJSON(append(dst, key...), v)
		}
		dst, replaced = append(dst, ','), replaced || bad
	}
	return e.endObject(dst, replaced)
}

// Members returns the fields that Append would write. They last until the next call.
func (e *Encoder) Members(rec []byte, ctx *record.Context) ([]value.Member, error) {
	e.leadWithWindow(ctx)
	err := e.collect(rec, ctx)
	return e.row, err
}

// AppendKept is Append with the kept fields first. A field of rec that has the
// name of a kept one gets a number, as in line_2.
func (e *Encoder) AppendKept(dst []byte, names []string, kept []value.Value, rec []byte) ([]byte, error) {
	e.row = e.row[:0]
	for i, name := range names {
		e.row = append(e.row, value.Member{Name: lex.Bytes(name), Value: kept[i]})
	}
	return e.append(dst, rec, nil)
}

// AppendKeptAlone appends an object with the kept fields, and a null for each field that all records of f have.
func AppendKeptAlone(dst []byte, names []string, kept []value.Value, f *record.Format) []byte {
	var e Encoder
	for i, name := range names {
		e.row = append(e.row, value.Member{Name: lex.Bytes(name), Value: kept[i]})
	}
	for _, name := range f.Names() {
		e.row = append(e.row, value.Member{Name: lex.Bytes(name)})
	}
	e.rename()
	return e.endObject(e.appendMembers(append(dst, '{'), e.row))
}

func (e *Encoder) leadWithWindow(ctx *record.Context) {
	e.row = e.row[:0]
	if e.options.Window && !e.ownBounds {
		e.row = ctx.AppendWindow(e.row, e.options.Fields)
	}
}

// append writes the fields in e.row and then those of rec.
func (e *Encoder) append(dst, rec []byte, ctx *record.Context) ([]byte, error) {
	if e.options.To == JSON && e.chosen == nil {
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
	return e.appendCollected(dst)
}

// appendCollected writes the fields in e.row.
func (e *Encoder) appendCollected(dst []byte) ([]byte, error) {
	if e.options.To != JSON {
		return e.appendRow(dst)
	}
	dst, replaced := e.appendMembers(append(dst, '{'), e.row)
	return e.endObject(dst, replaced), nil
}

// leadClashes reports whether a field in e.row has the name of a cell.
func (e *Encoder) leadClashes() bool {
	for i := range e.row {
		if slices.Contains(e.splitter.Names(), lex.String(e.row[i].Name)) {
			return true
		}
	}
	return false
}

// appendMembers appends each member and a comma.
func (e *Encoder) appendMembers(dst []byte, members []value.Member) (_ []byte, replaced bool) {
	for i := range members {
		var inName, inValue bool
		dst, inName = e.appendString(dst, members[i].Name)
		dst, inValue = e.appendJSON(append(dst, ':'), &members[i].Value)
		dst, replaced = append(dst, ','), replaced || inName || inValue
	}
	return dst, replaced
}

func (e *Encoder) appendString(dst, text []byte) (_ []byte, replaced bool) {
	return jsontext.AppendQuoted(dst, text, e.options.KeepBytes)
}

func (e *Encoder) appendJSON(dst []byte, v *value.Value) (_ []byte, replaced bool) {
	if e.options.KeepBytes {
		return v.AppendMember(dst), false
	}
	return v.AppendJSONReplacing(dst)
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
	cells, err := e.splitter.Cells(rec)
	if err != nil {
		return dst, err
	}
	out, replaced := e.appendMembers(append(dst, '{'), e.row)
	keys, types := e.keys[:len(cells)], e.splitter.Types()[:len(cells)]
	for i, cell := range cells {
		out = append(out, keys[i]...)
		var bad bool
		switch {
		case cell == nil:
			out = append(out, "null"...)
		case types[i].Kind > value.String:
			if types[i].Number().IsCanonical(cell) {
				out = append(out, cell...)
				break
			}
			v, err := e.splitter.Value(i)
			if err != nil {
				return dst, err
			}
			if v.Kind() == value.Time {
				out = append(e.times.Append(append(out, '"'), v), '"')
			} else {
				out, bad = e.appendJSON(out, &v)
			}
		default:
			out, bad = e.appendString(out, cell)
		}
		out, replaced = append(out, ','), replaced || bad
	}
	return e.endObject(out, replaced), nil
}

// collect adds the fields of rec to e.row, under names that are all different.
func (e *Encoder) collect(rec []byte, ctx *record.Context) error {
	lead := len(e.row)
	if e.chosen != nil {
		values, err := e.chosen.Read(rec, ctx)
		e.collectChosen(values)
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
		// An answer that repeats a kept field says nothing new. Nor does a field of the window that the command was sent
		// and has printed again.
		repeatsBounds := ctx != nil && e.splitter.RepeatsBounds()
		own := slices.DeleteFunc(row[lead:], func(m value.Member) bool {
			return namesItsOwn && slices.ContainsFunc(row[:lead], m.Equal) || repeatsBounds && slices.ContainsFunc(row[:lead], m.Repeats)
		})
		e.row = row[:lead+len(own)]
	}
	e.rename()
	return nil
}

// collectChosen adds the values of [Options.Fields] to e.row.
func (e *Encoder) collectChosen(values []value.Value) {
	for i, v := range values {
		e.row = append(e.row, value.Member{Name: lex.Bytes(e.options.Fields[i]), Value: v})
	}
	e.rename()
}

// rename gives a number to each name that e.row repeats. In a row of few fields it first looks for a repeat, which is
// cheaper.
func (e *Encoder) rename() {
	const few = 24
	repeats := len(e.row) > few
	for i := 1; i < len(e.row) && !repeats; i++ {
		for j := range i {
			repeats = repeats || bytes.Equal(e.row[i].Name, e.row[j].Name)
		}
	}
	if !repeats {
		return
	}
	for i, name := range value.DistinctNames(e.row) {
		e.row[i].Name = lex.Bytes(name)
	}
}
