package window

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"shellstreaming/internal/record"
)

// maxFormats is how many formats the records that are held can have among them.
const maxFormats = 10_000

// formats numbers the formats of the records that are held.
type formats struct {
	list  []*record.Format
	index map[string]int
}

func (fs *formats) number(f *record.Format) (int, error) {
	if i, ok := fs.index[string(f.JSON())]; ok {
		return i, nil
	}
	if len(fs.list) == maxFormats {
		return 0, fmt.Errorf("the open windows hold records of more than %d formats; give the inputs one format", maxFormats)
	}
	if fs.index == nil {
		fs.index = map[string]int{}
	}
	fs.index[string(f.JSON())], fs.list = len(fs.list), append(fs.list, f)
	return len(fs.list) - 1, nil
}

// blend gives a window one format, though its records came in several.
type blend struct {
	format *record.Format
	// encoders rewrite the records of each format. There are none if they can stay as they are.
	encoders map[int]*record.Encoder
	text     []byte
}

// newBlend blends the formats with the given numbers. Tables become CSV with the columns
// of all, and any other mixture becomes JSON Lines.
func newBlend(fs *formats, numbers []int) (*blend, error) {
	b := &blend{format: fs.list[numbers[0]]}
	same, tables := true, true
	for _, n := range numbers {
		f := fs.list[n]
		same = same && alike(f, b.format)
		tables = tables && f.IsTable()
		if f.Spec().AsOf > b.format.Spec().AsOf {
			b.format = f
		}
	}
	if same {
		return b, nil
	}

	spec := record.Spec{Syntax: record.SyntaxJSONL, Zone: b.format.Spec().Zone}
	options := record.EncoderOptions{To: record.ToJSON}
	if tables {
		// A column that a table lacks must stay null, and not become empty text.
		spec.Syntax, spec.Sep, spec.BareNull, spec.Others = record.SyntaxCSV, ",", true, b.format.Spec().Others
		spec.Columns, spec.Types = allColumns(fs, numbers)
		options = record.EncoderOptions{To: record.ToCSV, QuoteEmpty: true}
	}
	b.encoders = map[int]*record.Encoder{}
	for _, n := range numbers {
		e := record.NewEncoder(options)
		if err := e.SetFormat(fs.list[n]); err != nil {
			return nil, err
		}
		if b.encoders[n] = e; tables {
			e.SetColumns(spec.Columns)
			spec.Header = bytes.TrimRight(e.AppendHeader(nil), "\r\n")
			e.SetColumns(spelling(spec.Columns, fs.list[n]))
		}
	}
	var err error
	b.format, err = record.New(spec)
	return b, err
}

// allColumns returns the columns of all the tables, and the types that they agree on.
func allColumns(fs *formats, numbers []int) (columns []string, types map[string]record.Type) {
	types = map[string]record.Type{}
	for _, n := range numbers {
		f := fs.list[n]
		spelt := spelling(columns, f)
		for _, name := range f.Names() {
			// Times and numbers are written anew, so they need no layout.
			t := record.Type{Kind: f.TypeOf(name).Kind}
			if i := slices.Index(spelt, name); i < 0 {
				columns = append(columns, name)
				if t.Kind != record.Null {
					types[name] = t
				}
			} else if types[columns[i]] != t {
				delete(types, columns[i])
			}
		}
	}
	return columns, types
}

// spelling returns columns as the table f spells them. One name finds a column in any case, so those are one column.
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

// alike reports whether each of two formats reads the other's records rightly.
func alike(f, g *record.Format) bool {
	spec := f.Spec()
	spec.AsOf, spec.Header, spec.Others = g.Spec().AsOf, g.Spec().Header, g.Spec().Others
	spec.Gone, spec.Heritage = g.Spec().Gone, g.Spec().Heritage
	h, err := record.New(spec)
	return err == nil && h.Equal(g)
}

// rewrite returns e's record in the blend's format. It is good until the next call.
func (b *blend) rewrite(e *entry) (_ []byte, err error) {
	b.text, err = b.encoders[e.format].Append(b.text[:0], e.record, nil)
	return b.text, err
}
