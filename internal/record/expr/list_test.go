package expr

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
)

func TestSplitList(t *testing.T) {
	want := []string{"a", ` b=if(c, ",)", f(d, e))`, "`x,y`", `'\',"'`, ""}
	if got := SplitList(strings.Join(want, ",")); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func describe(list []Named, err error) string {
	if err != nil {
		return err.Error()
	}
	var parts []string
	for _, item := range list {
		parts = append(parts, item.Name+" is "+item.String())
		for _, a := range item.Aggregates() {
			parts = append(parts, a.Function+a.Percent)
		}
	}
	return strings.Join(parts, "; ")
}

func TestParseAssignments(t *testing.T) {
	for text, want := range map[string]string{
		"a=b==1, `x y` = c =~ 'd',e=-1": "a is b==1; x y is c =~ 'd'; e is -1",
		`a==1`:                          "at character 1: this needs a name: write NAME=a==1",
		`a=1, user-agent=2`:             "at character 6: such a name needs backquotes: write `user-agent`=",
		`a=b=1`:                         "at character 4: = is no operator; write ==",
		`a+1 as b`:                      "at character 5: the name comes first: write b=a+1",
		`a=1,`:                          "at character 5: it ends where a field or a value should come",
		`a=1 b=2`:                       "at character 5: b stands where an operator or a comma should",
		`a=p95(x)`:                      "at character 3: p95 is an aggregate of many records, and only ss-window --agg takes those",
	} {
		if got := describe(ParseAssignments(text)); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestParseAggregates(t *testing.T) {
	for text, want := range map[string]string{
		`count(), sum(req.bytes), p99.9(ms)`: "count is count(); count; sum_req_bytes is sum(req.bytes); sum; p99_9_ms is p99.9(ms); percentile99.9",
		`m=round(median(x)), k`:              "m is round(median(x)); percentile50; k is k",
		`count_if(s >= 500) / count()`:       "count_if_s_ge_500_per_count is count_if(s >= 500) / count(); count_if; count",
		`1, true, ""`:                        `value_1 is 1; value_true is true; value is ""`,
		`count(distinct)`:                    "count_distinct is count(distinct); count",
		`count(), avg(x)`:                    "at character 10: there is no function avg; write mean(x)",
		`medain(x)`:                          "at character 1: there is no function medain; did you mean median?",
		`percentile(x, 95)`:                  "at character 1: there is no function percentile; write p95(x), or any from p0 to p100",
		`p100.1(x)`:                          "at character 1: there is no p100.1; percentiles go from p0 to p100, as in p95 or p99.9",
		`count(*)`:                           "at character 7: * is no argument; count() counts all records",
		`count(DISTINCT x)`:                  "at character 7: distinct is no operator; count_distinct(x) counts the different values",
		`sum(x) AS total`:                    "at character 8: the name comes first: write total=sum(x)",
		`sum()`:                              "at character 1: sum cannot take 0 arguments; write sum(x)",
		`sum(abs(count()))`:                  "at character 9: count stands inside another aggregate; for an aggregate of aggregates, add a second ss-window --agg",
	} {
		if got := describe(ParseAggregates(text)); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

// rowScope has each aggregate in column 0.
type rowScope struct{ *rows.Reader }

func (s rowScope) Aggregate(a Aggregate) (int, value.Kind, record.Meaning, error) {
	_, err := CompileArgument(s.Reader, a)
	return 0, value.Int, record.MeansString, err
}

func TestRowsOfAggregates(t *testing.T) {
	for text, want := range map[string]string{
		`count() + 2`: "int 2", `1 / count()`: "null ", `coalesce(5 % count(), log(count()), -1)`: "int -1", `max(time) * 0`: "int 0",
		`1 + sum(time)`:              "at character 9: in sum(time), a time is not a number",
		`mean(status > 1)`:           "write count_if(status > 1)",
		`count(status > 1)`:          "write count_if(status > 1)",
		`sum("bytes")`:               "with no quotes",
		`count_if(status == 1 || 2)`: "2: a value is no condition",
		`p50(byts)`:                  `at character 5: no field "byts"`,
		`count() > 5 && count() < 2`: "holds for no value",
	} {
		list, err := ParseAggregates(text)
		if err != nil {
			t.Fatal(err)
		}
		reader, _ := rows.NewReader(format(t, record.Spec{Syntax: record.SyntaxCLF}))
		p, err := CompileRow(rowScope{reader}, list[0].Expr)
		got := fmt.Sprint(err)
		if err == nil {
			v, err := p.Value([]value.Value{value.OfInt(0)})
			if err != nil {
				t.Errorf("%s: %v", text, err)
			}
			got = fmt.Sprintf("%v %s", v.Kind(), v)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

// checkLists checks that SplitList and the parser agree on the items of a list, and that a default name is a bare field.
func checkLists(t *testing.T, text string) {
	_, _ = ParseAssignments(text)
	list, err := ParseAggregates(text)
	if err != nil {
		return
	}
	if items := SplitList(text); len(items) != len(list) {
		t.Fatalf("%q has %d items, but splits into %q", text, len(list), items)
	}
	for _, item := range list {
		reader, _ := rows.NewReader(record.JSONL())
		_, _ = CompileRow(rowScope{reader}, item.Expr)
		if _, isField := item.Field(); isField {
			continue
		}
		name := item.DefaultName()
		if e, err := Parse(name); len(name) <= MaxLength && (err != nil || e.root.kind != fieldToken) {
			t.Fatalf("%s has the name %q, which is no field: %v", item, name, err)
		}
	}
}
