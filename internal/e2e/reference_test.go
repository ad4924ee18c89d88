package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// TestReference puts random questions to random tables, once as a pipeline and once as SQL for SQLite,
// and requires the same answer. The SQL is written from the manual, and shares no code with the tools.
//
//	REFERENCE_CASES=5000   how many seeds to try
//	REFERENCE_SEED=7       the first seed; alone, run just that one
//	REFERENCE_KEEP=DIR     copy the files of each case that fails into this folder
func TestReference(t *testing.T) {
	t.Parallel()
	Needs(t, "sqlite3")
	cases := uint64(120)
	first, err := strconv.ParseUint(os.Getenv("REFERENCE_SEED"), 10, 64)
	if err == nil {
		cases = 1
	}
	if n, err := strconv.ParseUint(os.Getenv("REFERENCE_CASES"), 10, 64); err == nil {
		cases = n
	}
	for seed := first; seed < first+cases; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			checkAgainstSQLite(t, seed)
		})
	}
}

// A question is a pipeline, and the SQL that must give the same rows. Both grow a stage at a time.
type question struct {
	*rand.Rand
	box *Sandbox

	source string
	stages []string
	sql    strings.Builder

	// table is the SQL table that holds the output of the last stage. Its column seq gives the order.
	table   string
	columns []sqlTerm
	// clock is the field that can serve as --time, if there is one.
	clock string
	// onlyColumns says that the records have just these columns, so that ss-sink needs no --fields.
	onlyColumns bool
	// large says that the input has thousands of records.
	large bool
	names int
}

func oneOf[T any](q *question, choices ...T) T { return choices[q.IntN(len(choices))] }

func (q *question) oneIn(n int) bool { return q.IntN(n) == 0 }

func (q *question) newName(prefix string) string {
	q.names++
	return fmt.Sprint(prefix, q.names)
}

// create stores the result of a query in a new table, and returns its name.
func (q *question) create(format string, args ...any) string {
	name := q.newName("table")
	fmt.Fprintf(&q.sql, "create table %s as %s;\n", name, fmt.Sprintf(format, args...))
	return name
}

// pipeline returns the whole command line, with these options for its source.
func (q *question) pipeline(sourceOptions string) string {
	sink := "ss-sink"
	if !q.onlyColumns {
		sink += " --fields " + joinEach(q.columns, ",", sqlTerm.fieldName)
	}
	return strings.Join(slices.Concat([]string{q.source + sourceOptions}, q.stages, []string{sink}), " | ")
}

func checkAgainstSQLite(t *testing.T, seed uint64) {
	box := New(t)
	q := &question{Rand: rand.New(rand.NewPCG(seed, 0)), box: box}
	// The seeds take turns at the kinds of window, so that a short run has them all.
	kinds := uint64(len(windowKinds))
	switch kind := windowKinds[seed%kinds]; seed / kinds % 12 {
	case 0:
		q.askOfManyKeys(kind)
	case 1:
		q.askForManyRecords(kind)
	default:
		q.ask(kind)
	}
	box.Write("query.sql", fmt.Sprintf("%sselect %s from %s order by seq;\n", &q.sql, joinEach(q.columns, ", ", sqlTerm.fieldName), q.table))
	box.Write("pipeline", q.pipeline("")+"\n")
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		t.Logf("seed %d: %s\nTo repeat it, and keep its files in /tmp/reference/%[1]d:\n"+
			"REFERENCE_SEED=%[1]d REFERENCE_KEEP=/tmp/reference go test ./internal/e2e -run TestReference", seed, q.pipeline(""))
		if dir := os.Getenv("REFERENCE_KEEP"); dir != "" {
			box.Expect(0, fmt.Sprintf(`mkdir -p "$REFERENCE_KEEP/%d" && cp * "$REFERENCE_KEEP/%[1]d"`, seed))
		}
	})

	want := box.Output("sqlite3 -init /dev/null -bail -json <query.sql")
	got := box.Output("export GOMAXPROCS=2; " + q.pipeline(""))
	q.compare(t, got, want)
	for _, other := range []string{
		"export GOMAXPROCS=1; " + q.pipeline(""),
		"export GOMAXPROCS=1; " + q.pipeline(" --batch 1"),
		"export GOMAXPROCS=2; " + q.pipeline(fmt.Sprint(" --batch ", 2+q.IntN(40))),
	} {
		if again := box.Output(other); again != got {
			box.Write("got", got)
			box.Write("again", again)
			t.Fatalf("other bytes come from %s\n%s", other, box.Run("diff got again | head").Stdout)
		}
	}
}

// A jsonRow holds each field's JSON text.
type jsonRow map[string]json.RawMessage

// compare requires that the lines from ss-sink are the rows of SQLite's array, in order.
func (q *question) compare(t *testing.T, lines, array string) {
	var want []jsonRow
	// SQLite prints nothing for no rows.
	if err := json.Unmarshal([]byte(array), &want); err != nil && array != "" {
		t.Fatalf("SQLite's answer: %v", err)
	}
	got := slices.Collect(strings.Lines(lines))
	for i := range min(len(got), len(want)) {
		var row jsonRow
		if err := json.Unmarshal([]byte(got[i]), &row); err != nil {
			t.Fatalf("row %d: %v: %s", i+1, err, got[i])
		}
		inOrder := joinEach(q.columns, ",", func(c sqlTerm) string { return fmt.Sprintf("%q:%s", c.name, row[c.name]) })
		if got[i] != "{"+inOrder+"}\n" {
			t.Fatalf("row %d should have the fields %s: %s", i+1, joinEach(q.columns, " ", sqlTerm.fieldName), got[i])
		}
		for _, c := range q.columns {
			if !c.agrees(string(row[c.name]), string(want[i][c.name])) {
				t.Fatalf("row %d differs in %s:\n  tools: %s SQLite: %s", i+1, c.name, got[i], want[i])
			}
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%d rows, and SQLite has %d. The others start with %s%s", len(got), len(want),
			got[min(len(want), len(got)):min(len(want)+1, len(got))], want[min(len(got), len(want)):min(len(got)+1, len(want))])
	}
}

// agrees reports whether two JSON values are the same value of this column.
func (c sqlTerm) agrees(got, want string) bool {
	if c.isUntypedNumber() {
		// SQLite has as numbers, or as null, what are still cells of text to the tools.
		got = strings.Trim(strings.Replace(got, `""`, "null", 1), `"`)
	}
	if got == "null" || want == "null" {
		return got == want
	}
	switch c.kind {
	case textKind:
		var a, b string
		return json.Unmarshal([]byte(got), &a) == nil && json.Unmarshal([]byte(want), &b) == nil && a == b
	case truthKind:
		return got == "true" && want == "1" || got == "false" && want == "0"
	case timeKind:
		var at time.Time
		return json.Unmarshal([]byte(got), &at) == nil && fmt.Sprint(at.UnixNano()) == want
	case intKind, hugeKind, hugeSumKind:
		a, okA := new(big.Int).SetString(got, 10)
		b, okB := new(big.Int).SetString(strings.Trim(want, `"`), 10)
		return okA && okB && a.Cmp(b) == 0
	}
	a, errA := strconv.ParseFloat(got, 64)
	b, errB := strconv.ParseFloat(want, 64)
	tolerance := 0.0
	if c.kind == floatKind {
		tolerance = 1e-10 * max(1, math.Abs(b))
	}
	return errA == nil && errB == nil && math.Abs(a-b) <= tolerance
}

func joinEach[T any](items []T, separator string, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, separator)
}
