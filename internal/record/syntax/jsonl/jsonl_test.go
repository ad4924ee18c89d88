package jsonl_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/recordtest"
	"shellstreaming/internal/record/value"
)

// usual holds records that must be skimmed.
var usual = []string{
	`{"a":12,"b":{"c":"x","d":[1,null]},"e":-1.5e3}`,
	`{"a": 0.25, "b": {"c": "\u00e9\"\\", "d": {}}, "e": "é"}`,
	` { "b" : 3, "a" : true } ` + "\r",
	`{"b":{"c":1,"c":2},"\u0061":[],"a":0,"b":{"d":false}}`,
	`{"e":10,"a name that is longer than thirty-two bytes":"` + strings.Repeat("long ", 30) + `","":{"":1}}`,
	`{"a":` + strings.Repeat("1234567", 8) + `.` + strings.Repeat("1234567", 9) + `}`,
	`{}`,
}

var pathLists = [][]string{{"a"}, {"b.c"}, {"e", "b.d", "z"}, {"b", "b.c", "b.c.d", "."}, {"0"}}

// check holds the skimmer to the general way, and returns how many lines it took.
func check(t interface{ Fatal(...any) }, text string) (skimmed int) {
	for _, nulls := range [][]string{{"", "x", "17", "true"}, nil} {
		f, err := record.New(record.Spec{Syntax: record.SyntaxJSONL, Nulls: nulls})
		for i := 0; i < len(pathLists) && err == nil; i++ {
			skimmed, err = recordtest.CheckSkim(f, []byte(text), pathLists[i]...)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return skimmed
}

func TestUsualRecordsAreSkimmed(t *testing.T) {
	const times = 100
	if got := check(t, strings.Repeat(strings.Join(usual, "\n")+"\n", times)); got != times*len(usual) {
		t.Errorf("%d of %d records were skimmed", got, times*len(usual))
	}
}

// Each changed record follows the good one, so that it meets what the skimmer has learnt from that.
func TestRecordsThatDifferInOneByte(t *testing.T) {
	for _, rec := range usual {
		var text strings.Builder
		for i := range len(rec) {
			fmt.Fprintf(&text, "%s\n%s\n%[1]s\n%[3]s\n", rec, rec[:i], rec[:i]+rec[i+1:])
			for _, c := range " \t\n\"\\{}[],:.0ae-" {
				fmt.Fprintf(&text, "%s\n%s\n%[1]s\n%[3]s\n", rec, rec[:i+1]+string(c)+rec[i+1:], rec[:i]+string(c)+rec[i+1:])
			}
		}
		if _, err := recordtest.CheckSkim(record.JSONL(), []byte(text.String()), "a", "b", "b.c", "e"); err != nil {
			t.Error(err)
		}
	}
}

func TestRecordsBeyondTheLimits(t *testing.T) {
	var names strings.Builder
	const records = 3000
	for i := range records {
		fmt.Fprintf(&names, `{"k%d":{"c":1},"b":{"k%[1]d":2,"c":%[1]d},"a":%[1]d}`+"\n", i)
	}
	if got := check(t, names.String()+usual[0]+"\n"); got != records+1 {
		t.Errorf("%d of %d records with ever new names were skimmed", got, records+1)
	}
	for _, depth := range []int{7, 8, 9, 10, 999, 1000, 1001} {
		check(t, strings.Repeat(strings.Repeat(`{"b":`, depth)+"1"+strings.Repeat("}", depth)+"\n", 2))
	}
	for size := 1<<16 - 160; size < 1<<16; size += 7 {
		check(t, usual[0]+"\n"+`{"e":"`+strings.Repeat("x", size)+`","a":1}`+"\n"+usual[0]+"\n")
	}
}

func TestRowsFollowThePlanOfTheirOffsets(t *testing.T) {
	var offsets, others frame.Offsets
	text := []byte(`{"a":1,"b":2}` + "\n")
	record.JSONL().NewChecker().Prepare(&offsets, text)
	checker := record.JSONL().NewChecker()
	checker.Prepare(&others, []byte(`{"b":1,"c":2}`+"\n"))
	count, _ := checker.Skim(&offsets, text, 1)

	reader, _ := record.JSONL().Unwatched().Fields("b")
	if adopted := reader.Adopt(&offsets); count != 1 || !adopted {
		t.Fatalf("%d records were skimmed, by the plan %q", count, offsets.Plan)
	}
	values := make([]value.Value, 1)
	reader.ReadTile(text, offsets.Rows, offsets.Width, values, 1)
	if values[0] != value.OfInt(2) {
		t.Errorf("b is %v", values[0])
	}
}

// drawValue draws JSON with few names, some of which hold dots, so that paths often have several matches.
func drawValue(t *rapid.T, depth int) string {
	pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "") }
	if depth > 3 || depth > 0 && rapid.Bool().Draw(t, "") {
		return pick(`0`, `-0`, `17`, `0.5`, `1E2`, `""`, `"x"`, `"\n"`, `null`, `true`, `[]`, `[{"c":1}]`, `NaN`, `01`)
	}
	members := make([]string, rapid.IntRange(0, 3).Draw(t, ""))
	for i := range members {
		members[i] = pick(`"a"`, `"b"`, `"c"`, `"d"`, `"b.c"`, `"c.d"`, `"\u0062"`, `""`, `"0"`) + pick(":", ": ", " :\t") + drawValue(t, depth+1)
	}
	return "{" + strings.Join(members, pick(",", ", ")) + "}"
}

func TestRandomRecords(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var text strings.Builder
		for range 12 {
			text.WriteString(drawValue(t, 0) + "\n")
		}
		check(t, text.String()+text.String())
	})
}

func FuzzSkim(f *testing.F) {
	for _, rec := range usual {
		f.Add(rec + "\n" + rec + "\n")
	}
	f.Fuzz(func(t *testing.T, text string) { check(t, text) })
}

func BenchmarkSkim(b *testing.B) {
	var text []byte
	const records = 4 * record.TileRows
	for i := range uint32(records) {
		n := i * 2654435761
		text = fmt.Appendf(text, `{"time":"2025-05-17T10:00:00.%03dZ","level":"%s","path":"/orders/%d","ms":%d.%d,"user":{"id":%d}}`+"\n",
			n%1000, []string{"info", "error"}[n>>31], n>>(n%32), n%200, n%7, n%20000)
	}
	x, _ := record.JSONL().Fields("time", "path", "ms")
	var offsets frame.Offsets
	values := make([]value.Value, 3*record.TileRows)
	for b.Loop() {
		for rest := text; len(rest) > 0; {
			x.Prepare(&offsets, rest)
			_, size := x.SkimTile(&offsets, rest, record.TileRows)
			x.ReadTile(rest, offsets.Rows, offsets.Width, values, 3)
			rest = rest[size:]
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*records), "ns/record")
}
