package hold

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/encode"
	"shellstreaming/internal/record/eras"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/engine"
)

// maxFormats is how many different formats the held records can have.
const maxFormats = 10_000

// Formats lists the formats of the records that are held. A record names its format by the index.
type Formats []*record.Format

// Number returns the index of f, which it adds if it is new.
func (fs *Formats) Number(f *record.Format) (int, error) {
	if i := slices.IndexFunc(*fs, f.Equal); i >= 0 {
		return i, nil
	}
	if len(*fs) == maxFormats {
		return 0, fmt.Errorf("the open windows hold records of more than %d formats; give the inputs one format", maxFormats)
	}
	*fs = append(*fs, f)
	return len(*fs) - 1, nil
}

// blend gives a window one format, though its records came in several.
type blend struct {
	format *record.Format
	// encoders rewrite the records of each format. There are none if they can stay as they are.
	encoders map[int]*encode.Encoder
	// restampers, if there are any, spell out the times that would be misread in the era of the blend.
	restampers map[int]*eras.Restamper
	text       []byte
}

// newBlend blends the formats with the given numbers. The function each visits the window's records.
// Tables become CSV with the columns of all, and any other mixture becomes JSON Lines.
func newBlend(fs Formats, numbers []int, each func(func(*engine.Record) error) error) (*blend, error) {
	b := &blend{format: fs[numbers[0]]}
	same, tables := true, true
	for _, n := range numbers {
		f := fs[n]
		same = same && alike(f, b.format)
		tables = tables && f.IsTable()
		if f.Spec().AsOf > b.format.Spec().AsOf {
			b.format = f
		}
	}
	if same {
		if joined, err := b.joinEras(fs, numbers, each); joined || err != nil {
			return b, err
		}
	}

	spec := record.Spec{Syntax: record.SyntaxJSONL, Zone: b.format.Spec().Zone}
	if same {
		spec.Types = timeTypes(b.format)
	}
	if !tables {
		keepMeanings(&spec, fs, numbers)
	}
	options := encode.Options{To: encode.JSON}
	if tables {
		// A column that a table lacks must stay null, and not become empty text.
		spec.Syntax, spec.Sep, spec.BareNull, spec.Others = record.SyntaxCSV, ",", true, b.format.Spec().Others
		spec.Verbatim = true
		spec.Columns, spec.Types = allColumns(fs, numbers)
		options = encode.Options{To: encode.CSV, QuoteEmpty: true}
	}
	b.encoders = map[int]*encode.Encoder{}
	for _, n := range numbers {
		e := encode.New(options)
		if err := e.SetFormat(fs[n]); err != nil {
			return nil, err
		}
		b.encoders[n] = e
		if tables {
			e.SetColumns(spec.Columns)
			spec.Header = bytes.TrimRight(e.AppendHeader(nil), "\r\n")
			e.SetColumns(spelling(spec.Columns, fs[n]))
		}
	}
	var err error
	b.format, err = record.New(spec)
	return b, err
}

// joinEras finds one era for records whose formats are alike. It reports false
// if some time cannot be written so that it reads correctly in that era.
func (b *blend) joinEras(fs Formats, numbers []int, each func(func(*engine.Record) error) error) (joined bool, err error) {
	differs := func(n int) bool { return fs[n].Spec().Era != b.format.Spec().Era }
	if !slices.ContainsFunc(numbers, differs) || !b.format.HasTimes() {
		return true, nil
	}
	var finder eras.Finder
	if err := each(func(e *engine.Record) error {
		finder.Add(fs[e.Format], e.Data)
		return nil
	}); err != nil {
		return false, err
	}
	b.format, b.restampers = finder.Best(b.format), map[int]*eras.Restamper{}
	for _, n := range numbers {
		b.restampers[n] = eras.NewRestamper(fs[n], b.format.Spec().Era)
	}
	joined, changed := true, false
	err = each(func(e *engine.Record) error {
		text, problem := b.rewrite(e)
		joined, changed = joined && problem == nil, changed || !bytes.Equal(text, e.Data)
		return nil
	})
	if !joined || !changed {
		b.restampers = nil
	}
	return joined, err
}

// keepMeanings gives spec the times and the untyped text that any of the formats has from record.Objects.
func keepMeanings(spec *record.Spec, fs Formats, numbers []int) {
	var times record.Heritage
	for _, n := range numbers {
		own := fs[n].Spec()
		spec.Untyped, spec.OthersUntyped = append(spec.Untyped, own.Untyped...), spec.OthersUntyped || own.OthersUntyped
		for _, name := range fs[n].KnownFields() {
			if own.Syntax == record.SyntaxJSONL && fs[n].MeaningOf(name) == record.MeansTime && own.Heritage != nil {
				times = times.With(name, value.Time)
				spec.Heritage = &times
			}
		}
	}
	spec.Untyped = slices.Compact(slices.Sorted(slices.Values(spec.Untyped)))
}

// timeTypes returns the types that make f's time fields still read as times in JSON.
func timeTypes(f *record.Format) map[string]record.Type {
	types := map[string]record.Type{}
	for _, name := range f.TimeFields() {
		types[name] = record.Type{Kind: value.Time}
	}
	return types
}

// allColumns returns the columns of all the tables, and the types that they agree on.
func allColumns(fs Formats, numbers []int) (columns []string, types map[string]record.Type) {
	types = map[string]record.Type{}
	for _, n := range numbers {
		f := fs[n]
		spelt := spelling(columns, f)
		for _, name := range f.Names() {
			// Times and numbers are written anew, so they need no layout.
			t := record.Type{Kind: f.TypeOf(name).Kind}
			if i := slices.Index(spelt, name); i < 0 {
				columns = append(columns, name)
				if t.Kind != value.Null {
					types[name] = t
				}
			} else if types[columns[i]] != t {
				delete(types, columns[i])
			}
		}
	}
	return columns, types
}

// spelling returns columns as the table f spells them. Names that differ only in case are one column.
func spelling(columns []string, f *record.Format) []string {
	spelt := slices.Clone(columns)
	for _, name := range f.Names() {
		if slices.Contains(columns, name) {
			continue
		}
		alike := func(column string) bool {
			return strings.EqualFold(column, name) && !slices.Contains(f.Names(), column)
		}
		if i := slices.IndexFunc(spelt, alike); i >= 0 {
			spelt[i] = name
		}
	}
	return spelt
}

// alike reports whether each of two formats reads the other's records correctly, apart from their era.
func alike(f, g *record.Format) bool {
	spec := f.Spec()
	spec.Era, spec.Header, spec.Others = g.Spec().Era, g.Spec().Header, g.Spec().Others
	spec.Gone, spec.Heritage, spec.KeyFields = g.Spec().Gone, g.Spec().Heritage, g.Spec().KeyFields
	if slices.Equal(slices.Sorted(slices.Values(spec.Members)), slices.Sorted(slices.Values(g.Spec().Members))) {
		spec.Members = g.Spec().Members
	}
	h, err := record.New(spec)
	return err == nil && h.Equal(g)
}

// rewrite returns e's record in the blend's format. It is valid until the next call.
func (b *blend) rewrite(e *engine.Record) (_ []byte, err error) {
	if b.restampers != nil {
		return b.restampers[e.Format].Restamp(e.Data)
	}
	b.text, err = b.encoders[e.Format].Append(b.text[:0], e.Data, nil)
	return b.text, err
}
