package e2e

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// This file makes the random tables of TestReference, each as a file for the tools and as a table in SQL.

const (
	// tableSpan is short enough that no filter can leave a jump that ss-window would take for a wrong clock.
	tableSpan     = 11 * time.Minute
	tableDisorder = 20 * time.Second
)

var (
	tableStart = time.Date(2025, 12, 31, 23, 54, 7, 0, time.UTC)
	tableWords = []string{"a", "b", "A", "ab", "é", "É", "日本", "я😀", " a ", "a,b", `say "a"`, `a\b`, "null", ""}
)

// A tableCell is one value, as a file spells it and as SQL does. The zero cell is null.
type tableCell struct{ text, sql string }

func intCell(n int64) tableCell { return tableCell{fmt.Sprint(n), fmt.Sprint(n)} }

func textCell(text string) tableCell { return tableCell{text, "'" + text + "'"} }

// decimalCell leaves the division to SQLite, which would not always round the digits correctly if it read them.
func decimalCell(thousandths int) tableCell {
	return tableCell{strconv.FormatFloat(float64(thousandths)/1000, 'f', -1, 64), fmt.Sprint(thousandths, "/1000.0")}
}

// startWithTable starts the question with a random table.
func (q *question) startWithTable(records int) {
	q.large = records > 1000
	syntax, typed := "jsonl", true
	if !q.oneIn(3) {
		syntax, typed = "csv", q.oneIn(2)
	}
	q.columns = []sqlTerm{
		newColumn("id", intKind), newColumn("t", timeKind), newColumn("k", textKind), newColumn("c", intKind),
		newColumn("n", intKind), newColumn("x", decimalKind), newColumn("big", hugeKind), newColumn("s", textKind),
	}
	for i := range q.columns {
		q.columns[i].untyped = !typed
	}
	q.source, q.clock = "ss-source --format "+syntax+" in."+syntax, "t"
	switch {
	case syntax == "csv" && typed:
		q.source += " --null-as NA --type id:int --type t:time --type k:string --type c:int" +
			" --type n:int --type x:float --type big:int --type s:string"
	case syntax == "jsonl" && q.oneIn(2):
		q.source += " --type t:time"
	default:
		q.columns[1].expr = "time(t)"
	}

	rows := make([][]tableCell, records)
	nullsOneIn := oneOf(q, 2, 8, 8, 1000)
	for id, at := range q.times(records) {
		rows[id] = q.row(id, at)
		for i, c := range q.columns[2:] {
			// Without --null-as, a table cannot say that text is null.
			if q.oneIn(nullsOneIn) && (typed || c.kind != textKind) {
				rows[id][2+i] = tableCell{}
			}
		}
	}
	q.table = q.writeTable("in."+syntax, q.columns, rows)
}

// times returns times that are a little out of order, with ties, and with some long pauses.
func (q *question) times(n int) []time.Time {
	steps, total := make([]float64, n), 0.0
	for i := range steps {
		steps[i] = q.Float64()
		if q.IntN(n) < 4 {
			steps[i] += q.Float64() * float64(n) / 6
		}
		total += steps[i]
	}
	grain, disorder := oneOf(q, time.Millisecond, time.Second, 5*time.Second), oneOf(q, 1, tableDisorder, tableDisorder)
	times, at := make([]time.Time, n), tableStart
	for i, step := range steps {
		at = at.Add(time.Duration(step / total * float64(tableSpan)))
		times[i] = at.Add(-time.Duration(q.Int64N(int64(disorder)))).Truncate(grain)
	}
	return times
}

func (q *question) row(id int, at time.Time) []tableCell {
	word := func() string { return oneOf(q, tableWords...) }
	path := oneOf(q, word(), word()+"/"+word(), "/"+word()+"/"+word()+"/"+word())
	if q.large && !q.oneIn(8) {
		path = fmt.Sprint("/", word(), "/", q.IntN(1000))
	}
	return []tableCell{
		intCell(int64(id)),
		{at.Format(time.RFC3339Nano), fmt.Sprint(at.UnixNano())},
		textCell(tableWords[min(q.IntN(len(tableWords)), q.IntN(2*len(tableWords)))]),
		intCell(oneOf[int64](q, -1, 0, 2, 2, 2, 10, 200)),
		intCell(oneOf(q, q.Int64N(10), q.Int64N(10000)-3000)),
		decimalCell(oneOf(q, 100*q.IntN(4), 500*q.IntN(9)-2000, q.IntN(2000000)-500000)),
		intCell(oneOf(q, math.MaxInt64-q.Int64N(3), math.MinInt64+1+q.Int64N(3), 1<<53+q.Int64N(3), q.Int64(), q.Int64N(100))),
		textCell(path),
	}
}

// writeTable writes a file in the syntax that its name ends in, and returns the SQL table of the same rows.
func (q *question) writeTable(file string, columns []sqlTerm, rows [][]tableCell) string {
	if strings.HasSuffix(file, ".jsonl") {
		q.box.Write(file, q.asJSONLines(columns, rows))
	} else {
		q.box.Write(file, asCSV(columns, rows))
	}
	table := q.newName("table")
	fmt.Fprintf(&q.sql, "create table %s (seq, %s);\n", table, joinEach(columns, ", ", sqlTerm.fieldName))
	for seq, row := range rows {
		values := joinEach(row, ", ", func(c tableCell) string { return cmp.Or(c.sql, "null") })
		fmt.Fprintf(&q.sql, "insert into %s values (%d, %s);\n", table, seq, values)
	}
	return table
}

// tablePadding makes the batch of a large table long enough to be shared among cores.
var tablePadding = strings.Repeat("p", 50)

func (q *question) asJSONLines(columns []sqlTerm, rows [][]tableCell) string {
	var out strings.Builder
	for _, row := range rows {
		pairs := []string{`"padding":"` + tablePadding + `"`}
		for i, c := range columns {
			value := row[i].text
			switch {
			case row[i].sql == "" && q.oneIn(2):
				continue
			case row[i].sql == "":
				value = "null"
			case c.kind == textKind || c.kind == timeKind:
				quoted, _ := json.Marshal(value)
				value = string(quoted)
			case c.kind == decimalKind && q.oneIn(4):
				value += "e0"
			}
			pairs = slices.Insert(pairs, q.IntN(len(pairs)+1), fmt.Sprintf("%q:%s", c.name, value))
		}
		fmt.Fprintf(&out, "{%s}\n", strings.Join(pairs, ","))
	}
	return out.String()
}

func asCSV(columns []sqlTerm, rows [][]tableCell) string {
	var out strings.Builder
	out.WriteString(joinEach(columns, ",", sqlTerm.fieldName) + ",padding\n")
	table := csv.NewWriter(&out)
	for _, row := range rows {
		var cells []string
		for i, c := range row {
			if c.sql == "" && columns[i].kind == textKind {
				c.text = "NA"
			}
			cells = append(cells, c.text)
		}
		_ = table.Write(append(cells, tablePadding))
	}
	table.Flush()
	return out.String()
}
