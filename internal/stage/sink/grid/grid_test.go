package grid_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/sink/grid"
	"shellstreaming/internal/stage/sink/screen"
)

// pause stands among rows for a flush.
const pause = ""

// draw returns the text of rows that are given as JSON. A width of 0 is none.
func draw(t rapid.TB, style grid.Style, width int, rows ...string) string {
	t.Helper()
	if width > 0 {
		style.Width = func() int { return width }
	}
	var out bytes.Buffer
	g := grid.New(&out, style)
	for _, row := range append(slices.Clone(rows), pause) {
		var err error
		if row == pause {
			err = g.Flush()
		} else {
			fields, _ := value.AppendMembers([]byte(row), nil, new(lex.Arena))
			err = g.Add(fields, 0)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return out.String()
}

func inWindow(minute int, open bool, rest string) string {
	return fmt.Sprintf(`{"window_start":"2025-05-17T10:%02d:00Z","window_end":"2025-05-17T10:%02d:00Z","window_partial":%v,%s}`, minute, minute+1, open, rest)
}

func TestLayouts(t *testing.T) {
	table, chart := grid.Style{}, grid.Style{Chart: true}
	keyed := []string{inWindow(0, false, `"path":"/a","n":8`), inWindow(0, false, `"path":"/b","n":2`), inWindow(1, true, `"path":"/a","n":4`)}
	series := []string{inWindow(0, false, `"n":8`), inWindow(1, true, `"n":4`)}
	fractions := []string{
		`{"n":338.0769230769231}`, `{"n":-0.0003333333333333333}`, `{"n":1234567.3333333333}`, `{"n":0.99999999999}`, `{"n":0.123456789}`,
	}
	for name, c := range map[string]struct {
		style grid.Style
		width int
		rows  []string
		want  string
	}{
		"later rows that fit keep the header": {table, 0, []string{`{"a":"xy","n":10}`, pause, `{"a":"z","n":2}`, pause, `{"n":300,"b":true}`}, `
a    n
xy  10
z    2

a     n  b
    300  true
`},
		"text that is cut anyway needs no new header": {table, 8, []string{`{"a":"0123456789"}`, pause, `{"a":"0123456789abc"}`}, `
a
0123456…
0123456…
`},
		"columns in the middle are hidden": {table, 20, []string{`{"a":"first","b":111111,"c":222222,"d":333333}`}, `
a      …       d
first  …  333333
`},
		"a number is never cut": {table, 5, []string{`{"n":1234567}`, `{"n":1}`}, `
n
1234567
1
`},
		"a screen rounds long fractions": {table, 40, fractions, `
                n
    338.08
     -0.00033333
1234567.33
      1.00000
      0.123456789
`},
		"nothing else does": {table, 0, fractions[:1], "\n                n\n338.0769230769231\n"},
		"a table that is too wide gets captions": {table, 60, keyed, `
2025-05-17T10:00:00Z to 2025-05-17T10:01:00Z
path  n
/a    8
/b    2

2025-05-17T10:01:00Z to 2025-05-17T10:02:00Z, so far
path  n
/a    4
`},
		"a narrow series loses its end, and the start of its times": {table, 30, series, `
window_start  window_part…  n
…7T10:00:00Z  false         8
…7T10:01:00Z  true          4
`},
		"windows share a scale": {chart, 16, keyed, `
2025-05-17T10:00:00Z to 2025-05-17T10:01:00Z
path  n
/a    8 ████████
/b    2 ██

2025-05-17T10:01:00Z to 2025-05-17T10:02:00Z, so far
path  n
/a    4 ████
`},
		"a series is labelled by its starts": {chart, 47, series, `
window_start          n
2025-05-17T10:00:00Z  8 ████████████████
2025-05-17T10:01:00Z  4 ████████ so far
`},
		"a scale lasts until it is outgrown": {chart, 14, []string{`{"n":4}`, pause, `{"n":2}`, pause, `{"n":6}`, pause, `{"n":9}`}, `
n
4 ████████████
2 ██████

n (new scale)
6 ████████
9 ████████████
`},
		"a null does not give way to the number before it": {chart, 22, []string{`{"status":200,"mean":4}`, `{"status":404,"mean":null}`, `{"status":500,"mean":0}`}, `
status  mean
   200     4 █████████
   404     -
   500     0
`},
		"huge numbers of both signs": {chart, 20, []string{`{"n":1e308}`, `{"n":-1e308}`, `{"n":5e-324}`}, `
      n
 1e308        │█████
-1e308   █████│
 5e-324       │▏
`},
		"only zeros": {chart, 20, []string{`{"n":0}`}, "\nn\n0\n"},
	} {
		if got := "\n" + draw(t, c.style, c.width, c.rows...); got != c.want {
			t.Errorf("%s: got%swant%s", name, got, c.want)
		}
	}
}

func TestAPeakIsForgotten(t *testing.T) {
	rows := []string{`{"n":1000}`, pause}
	for range 210 {
		rows = append(rows, `{"n":1}`, pause)
	}
	if got := draw(t, grid.Style{Chart: true}, 17, rows...); !strings.HasSuffix(got, "   1 ████████\n") || strings.Count(got, "new scale") != 1 {
		t.Errorf("got %s", got)
	}
}

func TestOutputGrowsWithTheInputAlone(t *testing.T) {
	rows := []string{fmt.Sprintf(`{"a":%q,"b":1}`, strings.Repeat("x", 100_000))}
	for i := range 5000 {
		rows = append(rows, fmt.Sprintf(`{"a":"x","key%d":1}`, i))
	}
	if size := len(draw(t, grid.Style{}, 0, rows...)); size > 1000*len(rows) {
		t.Errorf("%d rows make %d bytes", len(rows), size)
	}
}

func TestLinesFitAndNumbersStayWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOfN(rapid.RuneFrom([]rune("ab 東é\u0301👍")), 0, 40, -1)
		numbers := map[string]bool{}
		anyValue := rapid.Custom(func(t *rapid.T) string {
			switch rapid.IntRange(0, 4).Draw(t, "kind") {
			case 0:
				return "null"
			case 1, 2:
				return `"` + text.Draw(t, "text") + `"`
			}
			n := fmt.Sprint(float64(rapid.IntRange(-99999, 99999).Draw(t, "n")) / 100)
			numbers[n] = true
			return n
		})
		var rows []string
		for range rapid.IntRange(1, 6).Draw(t, "rows") {
			var members []string
			for _, name := range rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a", "b", "c", "d", "e", "a_long_name", "東京"}), rapid.ID).Draw(t, "names") {
				members = append(members, fmt.Sprintf("%q:%s", name, anyValue.Draw(t, "value")))
			}
			rows = append(rows, "{"+strings.Join(members, ",")+"}")
			if rapid.Bool().Draw(t, "pause") {
				rows = append(rows, pause)
			}
		}
		style := grid.Style{Chart: rapid.Bool().Draw(t, "chart"), ASCII: rapid.Bool().Draw(t, "ascii")}
		width := rapid.IntRange(1, 120).Draw(t, "width")
		for line := range strings.Lines(draw(t, style, width, rows...)) {
			if width >= 13 && screen.Width([]byte(strings.TrimSuffix(line, "\n"))) > width {
				t.Fatalf("%q is too wide", line)
			}
			for _, word := range strings.Fields(line) {
				if strings.ContainsAny(word, "0123456789") && !numbers[word] {
					t.Fatalf("%q has a number that no row has", line)
				}
			}
		}
	})
}
