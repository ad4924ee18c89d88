package encode_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/encode"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/recordtest"
)

// readsBack writes a table as ss-sink does, and reads it as ss-source does.
func readsBack(fail func(string, ...any), to encode.Notation, guard bool, names []string, rows [][]string) {
	e := encode.New(encode.Options{To: to, Guard: guard && to == encode.CSV, Unguarded: true})
	e.SetColumns(names)
	text := e.AppendHeader(nil)
	for _, row := range rows {
		text = e.AppendStrings(text, row)
	}
	spec := recordtest.CSV
	if to == encode.TSV {
		spec = recordtest.TSV
		if n := strings.Count(string(text), "\n"); n != 1+len(rows) {
			fail("%q has %d lines", text, n)
		}
	}
	format, _ := record.New(spec)
	for _, step := range []int{len(text), 3} {
		o := recordtest.CutAll(format, string(text), step, 0, 0)
		if o.Err != nil || o.Rejects != nil || len(o.Records) != len(rows) || !slices.Equal(o.Format.Names(), names) {
			fail("%q gives the names %q, and %+v", text, o.Format.Names(), o)
		}
		s := o.Format.NewSplitter()
		for i, rec := range o.Records {
			cells, err := s.Cells([]byte(rec))
			if err != nil || !slices.EqualFunc(cells, rows[i], func(got []byte, want string) bool { return string(got) == want }) {
				fail("%q: row %d is %q, %v; want %q", text, i, cells, err, rows[i])
			}
		}
	}
}

// isName reports whether a reader leaves text as it is in a header row.
func isName(text string) bool {
	return text != "" && text == strings.TrimSpace(strings.ToValidUTF8(text, "")) && !strings.Contains(text, "\x00") &&
		!strings.Contains(strings.ToLower(text), "sep=")
}

func TestWrittenTablesReadBack(t *testing.T) {
	parts := []string{
		"a", "b", "a b", "1", "2024", `"`, `"`, ",", ", ", ";", "|", "\t", "\n", "\r", " ", `\`, `\t`, "'", "$'", "=", "-", "# ", lex.BOM,
	}
	cell := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 0, 4), func(s []string) string { return strings.Join(s, "") })
	rapid.Check(t, func(r *rapid.T) {
		for range 20 {
			names := rapid.SliceOfNDistinct(cell.Filter(isName), 1, 3, rapid.ID).Draw(r, "names")
			value := rapid.OneOf(cell, cell, rapid.SampledFrom(names))
			rows := rapid.SliceOfN(rapid.SliceOfN(value, len(names), len(names)), 0, 5).Draw(r, "rows")
			readsBack(r.Fatalf, encode.TSV, false, names, rows)
			readsBack(r.Fatalf, encode.CSV, rapid.Bool().Draw(r, "guard"), names, rows)
		}
	})
}

// FuzzWrittenTables takes the cells of a table from text, in which ^ parts them.
func FuzzWrittenTables(f *testing.F) {
	f.Add("a^b^\"open^1^close\"^x\ty^b^a^'=1^$'\\t'", uint8(1))
	f.Add("# a;b^1;2^^ ", uint8(0))
	f.Fuzz(func(t *testing.T, text string, which uint8) {
		cells, width := strings.Split(text, "^"), 1+int(which%3)
		rows := slices.Collect(slices.Chunk(cells[:len(cells)/width*width], width))
		if len(rows) == 0 || slices.ContainsFunc(rows[0], func(name string) bool { return !isName(name) }) ||
			!slices.Equal(lex.Distinct(slices.Clone(rows[0])), rows[0]) {
			return
		}
		readsBack(t.Fatalf, encode.TSV, false, rows[0], rows[1:])
		readsBack(t.Fatalf, encode.CSV, which < 128, rows[0], rows[1:])
	})
}
