package table_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/skim"
	"shellstreaming/internal/record/syntax/table"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/sys/seedtest"
)

func TestMain(m *testing.M) { seedtest.Main(m) }

// skimCase is a table's dialect, columns and header row.
type skimCase struct {
	table.Dialect
	columns []string
	header  string
}

// Every case parts its cells by commas or by spaces, so that one text serves them all.
var skimCases = []skimCase{
	{table.Dialect{Sep: []byte(","), Width: 3, Guarded: true}, []string{"id", "b", "c"}, "id,b,c"},
	{table.Dialect{Sep: []byte(","), Width: 3, Lenient: true}, []string{"id", "b", "c"}, "id,b,c"},
	{table.Dialect{Sep: []byte(","), Width: 3, Padded: true}, []string{"id", "b"}, `"id","b",""`},
	{table.Dialect{Sep: []byte(","), Width: 3, Lenient: true, BareNull: true}, []string{"id", "b"}, "id,b,"},
	{table.Dialect{Sep: []byte(","), Width: 1, BareNull: true}, []string{"id"}, "id"},
	{table.Dialect{Sep: []byte(","), Width: 1, Lenient: true}, []string{"id"}, "id"},
	{table.Dialect{Sep: []byte(" "), Width: 2}, []string{"id", "b"}, "id b"},
}

// skimAll skims text, so many rows at a time, and holds each row that is taken to the general way. It returns the lines that
// were declined.
func (c skimCase) skimAll(text []byte, most int) (declined []string, err error) {
	s := c.NewSkimmer(len(c.columns), []byte(c.header))
	width := s.Width(text)
	for len(text) > 0 {
		rows := make([]uint16, most*width)
		count, size := s.Skim(text, rows, width)
		tile := skim.Tile{Text: text[:size], Rows: rows[:count*width], Width: width, Stride: len(c.columns), Arena: new(lex.Arena)}
		lines := slices.Collect(bytes.Lines(tile.Text))
		if len(lines) != count {
			return nil, fmt.Errorf("%q is taken for %d rows", tile.Text, count)
		}
		start := 0
		for i, line := range lines {
			if int(rows[i*width]) != len(line) || line[len(line)-1] != '\n' {
				return nil, fmt.Errorf("%q has the offsets %d", line, rows[i*width:][:width])
			}
			tile.Starts, start = append(tile.Starts, uint32(start)), start+len(line)
		}
		values := make([]value.Value, (count+1)*tile.Stride)
		for i, name := range c.columns {
			s.Column(name, i)(&tile, values[i:])
		}
		for i, line := range lines {
			if err := c.checkRow(lex.TrimNewline(line), values[i*tile.Stride:]); err != nil {
				return nil, fmt.Errorf("%q in %+v: %w", line, c, err)
			}
		}
		text = text[size:]
		if count < most && len(text) > 0 {
			var line []byte
			line, text, _ = bytes.Cut(text, []byte("\n"))
			declined = append(declined, string(line))
		}
	}
	return declined, nil
}

func (c skimCase) checkRow(row []byte, values []value.Value) error {
	if c.ScanLine(row, false) != nil || c.IsEmpty(row) || c.HasCellsOf(row, []byte(c.header), c.Width) {
		return errors.New("it is taken, though it may be no whole row of data")
	}
	cells := make([][]byte, len(c.columns))
	if short, err := c.Split(row, cells, c.columns, new(lex.Arena)); short || err != nil {
		return errors.Join(errors.New("it is taken, though it is short or bad"), err)
	}
	for i, cell := range cells {
		if v := values[i]; v.IsNull() != (cell == nil) || v.IsUntyped() != (cell != nil) || !bytes.Equal(v.Bytes(), cell) {
			return fmt.Errorf("cell %d is the %v %q, and not %q", i, v.Kind(), v, cell)
		}
	}
	return nil
}

func TestSkimmerTakesOrdinaryRows(t *testing.T) {
	ordinary := "1,ann,2.5\n2,,\r\n\"3\",\"a, b\",\"\"\r\n4,\"5\"\" nail\",x\ni,b,c\n5," + strings.Repeat("x", 20000) + ",\"y\"\n"
	odd := []string{
		"", ",,", " , ,\r", "id,b,c", "c,id,b", `"id","b","c"`, lex.BOM + "id,b,c", "1,2", "3", "1,2,3,4", `1,"a`, `b",2`,
		`1,"a"b,2`, "1,2,\"a\"\r\r", "1,2," + strings.Repeat("x", skim.MaxLine-4), "1,2,3",
	}
	for _, most := range []int{1, 7, 256} {
		text := strings.Repeat(ordinary, 2) + strings.Join(odd, "\n"+ordinary)
		declined, err := skimCases[0].skimAll([]byte(text), most)
		if err != nil || !slices.Equal(declined, odd) {
			t.Errorf("%d rows at a time, it declines %.40q: %v", most, declined, err)
		}
	}
}

func TestSkimmerAgreesWithTheGeneralWay(t *testing.T) {
	cell := rapid.SampledFrom([]string{
		"1", "22", "three", "", `""`, `"a,b"`, `"a""b"`, `"id"`, `"b"`, "id", "b", "c", " ", " x ", `'=1`, `"'=1"`, `$'a\tb'`,
		`"`, `"a`, `a"`, ` "a"`, `"a" `, "\r", "\"\n\"", strings.Repeat("w", 59), lex.BOM + "id",
	})
	end := rapid.SampledFrom([]string{"\n", "\r\n"})
	rapid.Check(t, func(t *rapid.T) {
		c := rapid.SampledFrom(skimCases).Draw(t, "case")
		var text []byte
		for range 60 {
			n := max(c.Width+rapid.SampledFrom([]int{0, 0, 0, 0, 0, -1, -2, 1}).Draw(t, "more"), 0)
			text = append(text, strings.Join(rapid.SliceOfN(cell, n, n).Draw(t, "cells"), string(c.Sep))+end.Draw(t, "end")...)
		}
		if _, err := c.skimAll(text, rapid.IntRange(1, 40).Draw(t, "most")); err != nil {
			t.Fatal(err)
		}
	})
}

func FuzzSkimmer(f *testing.F) {
	f.Add([]byte(strings.Repeat("1,\"a,\"\"b\",\r\nb,id,c\n, x ,'=1\n\"2\"\n1 $'\\t'\n", 4)), uint8(5))
	f.Fuzz(func(t *testing.T, text []byte, most uint8) {
		for _, c := range skimCases {
			if _, err := c.skimAll(text, int(most)+1); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func BenchmarkSkimmer(b *testing.B) {
	const lines, tileRows = 1 << 15, 256
	for name, quoteEvery := range map[string]int{"bare": lines + 1, "some quotes": 20, "all quotes": 1} {
		var text []byte
		random := rand.New(rand.NewPCG(1, 2))
		for i := range lines {
			note := ""
			if quoteEvery <= lines && random.IntN(quoteEvery) == 0 {
				note = `"late, by card"`
			}
			text = fmt.Appendf(text, "%d,customer-%d,BR,%.2f,%s\n", 1e6+i, random.IntN(1e5), random.Float64()*1e3, note)
		}
		s := table.Dialect{Sep: []byte(","), Width: 5}.NewSkimmer(5, []byte("id,name,country,amount,note"))
		width := s.Width(text)
		rows := make([]uint16, tileRows*width)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				for rest := text; len(rest) > 0; {
					_, size := s.Skim(rest, rows, width)
					rest = rest[size:]
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*lines), "ns/row")
		})
	}
}
