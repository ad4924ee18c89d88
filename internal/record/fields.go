package record

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/syntax/words"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
)

// NoFieldError reports a field that no record of a format can have.
type NoFieldError struct {
	Name string
	Have []string
}

func (e *NoFieldError) Error() string {
	const most = 40
	var list strings.Builder
	for i, name := range e.Have {
		if i == most {
			fmt.Fprintf(&list, " and %d more", len(e.Have)-most)
			break
		}
		if strings.ContainsFunc(name, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
			name = strconv.Quote(name)
		}
		list.WriteString(" " + name)
	}
	if len(e.Have) == 1 && e.Have[0] == "line" {
		list.WriteString(" $1 $2 …; --format, --columns or --pattern on ss-source or ss-shell gives it more, and ss-shell --format same keeps those of its input")
	}
	if nearest := lex.Nearest(e.Name, e.Have); nearest != "" {
		fmt.Fprintf(&list, "; did you mean %q?", nearest)
	}
	return fmt.Sprintf("no field %q; this stream has:%s", e.Name, list.String())
}

// Fields reads some fields of each record, in one pass that stops at the last of them.
type Fields struct {
	scanner
	wants  []want
	values []value.Value
	need   int             // how many cells, from the first, must be split off
	paths  jsontext.Finder // in JSON
	json   []byte          // the text that the paths were found in
	keyed  bool            // the record must be split into pairs
	// skims is nil until it is needed; see [Fields.skimming].
	skims *skims
	// watched has an entry for each want, until every field has been found in some record; see [Sightings].
	watched []*Sighting
}

// want says where to look for a field. Each place is -1 if the field cannot be there, and the first place that has it
// counts.
type want struct {
	name    string
	context int
	cell    int
	path    int
	word    int // 0 is the whole record
	typ     Type
	// otherwise is where to look in a record that lacks the field.
	otherwise *want
	optional  bool // see [Fields.Optional]
}

// Fields prepares to read the named fields. It returns a [*NoFieldError] for one
// that f cannot have, and a [*GoneError] for one that it no longer can.
func (f *Format) Fields(names ...string) (*Fields, error) {
	x := &Fields{values: make([]value.Value, len(names))}
	x.init(f)
	var cells []int
	for _, name := range names {
		w, err := x.locate(name)
		if err != nil {
			return nil, err
		}
		x.wants, cells = append(x.wants, w), append(cells, w.cell)
		if f.sightings != nil {
			x.watched = append(x.watched, f.sightings.of(name))
		}
	}
	if f.log != nil {
		x.access.Want(cells)
	}
	return x, nil
}

// Having returns names without those that f cannot have. A type may be declared for a column, such as $9, that one
// table lacks.
func (f *Format) Having(names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool {
		_, err := f.Unwatched().Fields(name)
		return err != nil
	})
}

// ListsFields reports whether f knows all the fields that its records can have.
func (f *Format) ListsFields() bool { return f.names != nil || f.spec.Members != nil }

// Lists reports whether f lists its fields, and has one of that name.
func (f *Format) Lists(name string) bool {
	return f.names != nil && (f.column(name) >= 0 || f.isOther(name)) || slices.Contains(f.spec.Members, name)
}

// Times returns the parser that reads the times among the fields.
func (x *Fields) Times() *timeparse.Parser { return &x.times }

// locate works out where records hold a field, and makes Read split them that far.
func (x *Fields) locate(name string) (want, error) {
	w := want{name: name, context: slices.Index(contextNames[:], name), cell: x.column(name), path: -1, word: wordNumber(name), typ: x.typeOf(name)}
	if name == "line" {
		w.word = 0
	}
	if w.context >= windowFields && (w.cell >= 0 || x.isOther(name)) {
		w.context = -1
	}
	if own, ok := pushedAside(name); ok && w.cell < 0 && (x.names == nil || x.column(own) >= 0 || x.isOther(own)) {
		otherwise, _ := x.locate(own) // the format can have it
		otherwise.context = -1
		w.otherwise = &otherwise
	}
	switch {
	case w.cell >= 0:
		x.need, w.typ = max(x.need, w.cell+1), x.types[w.cell]
	case w.context < 0 && w.word != 0 && w.otherwise == nil && x.lacksMember(name):
		return w, &NoFieldError{Name: name, Have: x.spec.Members}
	case x.spec.Syntax == SyntaxJSONL:
		w.path = x.paths.Add(name)
	case x.syntax.pairs != nil:
		x.keyed = true
	case x.isOther(name) || x.names == nil || w.otherwise != nil:
	case x.spec.Gone[name] != "":
		return w, &GoneError{Name: name, Cure: x.spec.Gone[name]}
	case w.context < 0 && (w.word < 0 || w.word > 0 && len(x.spec.Columns) > 0):
		return w, &NoFieldError{Name: name, Have: x.AllNames()}
	}
	return w, nil
}

// Kind returns the kind that field i has whenever it is not null, or Null if that varies.
func (x *Fields) Kind(i int) value.Kind {
	switch w := &x.wants[i]; {
	case w.context >= 0 || w.otherwise != nil || w.typ.descent != declared:
		return value.Null
	case x.names == nil:
		return w.typ.Kind
	default:
		return max(w.typ.Kind, value.String)
	}
}

// Read returns the fields of rec, in the order of their names. They last until
// the next call. An error means that rec is a reject. ctx may be nil.
func (x *Fields) Read(rec []byte, ctx *Context) ([]value.Value, error) {
	text := x.begin(rec)
	var err error
	switch {
	case x.need > 0:
		err = x.split(text, x.need)
	case x.keyed:
		err = x.splitPairs(text)
	case len(x.paths.Spans) > 0 || x.paths.All:
		x.json, err = x.readJSON(text, x.paths.Find)
	}
	if err != nil {
		return nil, err
	}
	for i := range x.wants {
		w := &x.wants[i]
		x.values[i], err = x.value(w, text, ctx)
		if err != nil {
			return nil, fieldError(w.name, err)
		}
	}
	if x.watched != nil {
		x.sight()
	}
	return x.values, nil
}

// Retain makes the values read so far last until Release. Further ones are read into next.
func (x *Fields) Retain(next []value.Value) { x.values, x.retained = next, len(x.arena) }

// Release lets go of all text that was retained.
func (x *Fields) Release() { x.arena, x.retained = x.arena[:0], 0 }

func (x *Fields) value(w *want, text []byte, ctx *Context) (value.Value, error) {
	if w.context >= 0 && w.context < windowFields && !x.spec.OwnBounds {
		if v, ok := ctx.field(w.context); ok {
			return v, nil
		}
	}
	switch {
	case w.cell >= 0:
		return w.typ.Parse(x.cells[w.cell], &x.times)
	case w.path >= 0:
		if at := x.paths.Spans[w.path]; at.Found() {
			return w.typ.convert(value.OfJSON(&x.arena, x.json[at.Start:at.End]), &x.times)
		}
	case x.keyed:
		if m := x.member(w.name); m != nil {
			return w.typ.convert(m.Value, &x.times)
		}
	}
	switch {
	case w.word == 0:
		return w.typ.Parse(text, &x.times)
	case w.word > 0:
		return w.typ.Parse(words.Nth(text, w.word), &x.times)
	case w.otherwise != nil:
		return x.value(w.otherwise, text, ctx)
	case w.context >= 0:
		if v, ok := ctx.field(w.context); ok {
			return v, nil
		}
		if cure := x.spec.Gone[w.name]; cure != "" && ctx != nil {
			return value.Value{}, &GoneError{Name: w.name, Cure: cure}
		}
	case w.optional:
		return value.Absent(), nil
	}
	return value.Value{}, nil
}

// Checker tells the records that fit a format from those that are rejects.
type Checker struct {
	// Fields reads the fields that have a type, and as much more of a record as is needed to check its syntax.
	*Fields
	// tileValues has room for the typed fields of a tile.
	tileValues []value.Value
}

// NewChecker returns a checker of f's syntax and types. It returns nil if no record can be a reject, or f is not known yet.
func (f *Format) NewChecker() *Checker {
	if f.syntax.acceptsAll && len(f.spec.Types) == 0 || !f.Known() {
		return nil
	}
	var names []string
	for i, t := range f.types {
		// A line fits a --log-format only if its numbers are numbers.
		checked := f.log != nil && f.spec.LogFormat != "" && t.Kind != value.Time && len(f.spec.Types) == 0
		if t.Kind > value.String && t.descent == declared && !checked {
			names = append(names, f.names[i])
		}
	}
	for _, name := range f.Having(f.typed()) {
		if f.column(name) < 0 {
			names = append(names, name)
		}
	}
	x, _ := f.Fields(names...) // f has each of them
	x.times.Wary = true
	if f.syntax.check != nil {
		f.syntax.check(x)
	} else {
		x.need, x.keyed = len(f.names), f.syntax.pairs != nil
	}
	return &Checker{Fields: x}
}

// Check returns why rec is a reject, or nil.
func (x *Checker) Check(rec []byte) error {
	x.times.ResetGuesses()
	_, err := x.Read(rec, nil)
	return err
}

// IsShort reports whether the row just checked has fewer cells than the table has columns.
func (x *Checker) IsShort() bool { return x.short }

// Values returns the typed fields of the record just checked.
func (x *Checker) Values() []value.Value { return x.values }
