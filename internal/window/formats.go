package window

import (
	"bytes"
	"fmt"
	"slices"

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

	spec, to := record.Spec{Syntax: record.SyntaxJSONL, Zone: b.format.Spec().Zone}, record.ToJSON
	if tables {
		spec.Syntax, spec.Sep, to = record.SyntaxCSV, ",", record.ToCSV
		spec.Columns, spec.Types = allColumns(fs, numbers)
	}
	b.encoders = map[int]*record.Encoder{}
	for _, n := range numbers {
		e := record.NewEncoder(record.EncoderOptions{To: to})
		if err := e.SetFormat(fs.list[n]); err != nil {
			return nil, err
		}
		if b.encoders[n] = e; tables {
			e.SetColumns(spec.Columns)
			spec.Header = bytes.TrimRight(e.AppendHeader(nil), "\r\n")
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
		spec := fs.list[n].Spec()
		for _, name := range spec.Columns {
			// A time is written anew in RFC 3339, so it needs no layout.
			t := record.Type{Kind: spec.Types[name].Kind}
			if !slices.Contains(columns, name) {
				if columns = append(columns, name); t.Kind > record.String {
					types[name] = t
				}
			} else if types[name] != t {
				delete(types, name)
			}
		}
	}
	return columns, types
}

// alike reports whether each of two formats reads the other's records rightly.
func alike(f, g *record.Format) bool {
	spec := f.Spec()
	spec.AsOf, spec.Header, spec.Others = g.Spec().AsOf, g.Spec().Header, g.Spec().Others
	spec.Gone = g.Spec().Gone
	h, err := record.New(spec)
	return err == nil && h.Equal(g)
}

// rewrite returns e's record in the blend's format. It is good until the next call.
func (b *blend) rewrite(e *entry) (_ []byte, err error) {
	b.text, err = b.encoders[e.format].Append(b.text[:0], e.record, nil)
	return b.text, err
}
