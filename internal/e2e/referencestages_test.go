package e2e

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// This file makes the random stages of TestReference, each with its SQL.

// ask makes the whole question, around windows of this kind.
func (q *question) ask(kind windowKind) {
	q.startWithTable(oneOf(q, q.IntN(4), 30, 30, 100, 100, 100, 300, 300, 300, 300, 300, 4000))
	if !q.oneIn(3) {
		q.split()
	}
	switch q.IntN(12) {
	case 0:
		q.heldRecords(q.startWindow(kind, q.someKeys(0)), true)
		return
	case 1, 2:
		q.firstRecords(kind)
	case 3:
		q.changes()
	default:
		q.aggregates(kind, q.someKeys(0))
	}
	if q.oneIn(3) {
		q.aggregates(q.anyKind(), q.someKeys(0))
	}
}

// askOfManyKeys makes a question whose keys are so many that ss-window fetches them ahead.
func (q *question) askOfManyKeys(kind windowKind) {
	q.startWithTable(9000)
	q.aggregates(kind, termsWhere(q.columns, func(c sqlTerm) bool { return c.name == "s" }))
}

// askForManyRecords makes a question whose windows are large, and have neither keys nor an order, so that they fill slabs.
func (q *question) askForManyRecords(kind windowKind) {
	if !kind.timed {
		kind = windowKind{true, rangeOfTime}
	}
	q.startWithTable(4000)
	q.heldRecords(q.startWindow(kind, nil), false)
}

func (q *question) anyKind() windowKind {
	return oneOf(q, slices.DeleteFunc(slices.Clone(windowKinds), func(k windowKind) bool { return k.timed && q.clock == "" })...)
}

// split adds an ss-split. Its condition is tested after its steps, wherever it stands.
func (q *question) split() {
	var options []string
	lookUpAt := q.IntN(5)
	for step := range q.IntN(4) {
		if step == lookUpAt {
			options = append(options, q.lookUp())
		} else {
			options = append(options, q.set())
		}
	}
	if len(options) == 0 || q.oneIn(2) {
		condition := q.term(q.columns, truthKind, 1+q.IntN(2))
		options = append(options, "--if '"+condition.expr+"'")
		q.table = q.create("select * from %s where %s", q.table, condition.sql)
	}
	q.stages = append(q.stages, "ss-split "+strings.Join(options, " "))
}

// set returns a --set that adds fields, or replaces the field n.
func (q *question) set() string {
	var assignments []string
	for range 1 + q.IntN(3) {
		made, name := q.termOfAny(q.columns, "iidfssbt", 1+q.IntN(2)), q.newName("set")
		if made.kind == intKind && q.oneIn(4) {
			name = "n"
		}
		q.columns = termsWhere(q.columns, func(c sqlTerm) bool { return c.name != name })
		q.table = q.create("select seq, %s, %s as %s from %s", joinEach(q.columns, ", ", sqlTerm.fieldName), made.sql, name, q.table)
		q.columns = append(q.columns, made.named(name))
		assignments = append(assignments, name+"="+made.expr)
	}
	return "--set '" + strings.Join(assignments, ", ") + "'"
}

// lookUp returns a --lookup in a table that has only some of the values of c or of k.
func (q *question) lookUp() string {
	file, field, on := oneOf(q, "lookup.csv", "lookup.jsonl"), "c", "c"
	columns := []sqlTerm{newColumn("c", intKind), newColumn("label", textKind), newColumn("weight", intKind)}
	keys := []tableCell{intCell(-1), intCell(2), intCell(200), intCell(3)}
	if q.oneIn(2) {
		field, on, columns[0] = "k", "k=word", newColumn("word", textKind)
		keys = []tableCell{textCell("a"), textCell("A"), textCell("é"), textCell("a,b"), textCell("null")}
	}
	var rows [][]tableCell
	for _, key := range keys {
		rows = append(rows, []tableCell{key, textCell(oneOf(q, tableWords...)), intCell(q.Int64N(30) - 5)})
	}
	q.table = q.create("select own.*, label, weight from %s own left join %s other on own.%s = other.%s",
		q.table, q.writeTable(file, columns, rows), field, columns[0].name)
	for _, c := range columns[1:] {
		c.untyped = file == "lookup.csv"
		q.columns = append(q.columns, c)
	}
	return "--lookup " + file + " --on " + on
}

// A windowStage is an ss-window that is being put together.
type windowStage struct {
	sqlWindows
	words []string
	keys  []sqlTerm
	// records is the table that sqlWindows calls $R, and reached is its $T.
	records, reached string
}

// startWindow chooses the sizes and the time of an ss-window with these keys.
func (q *question) startWindow(kind windowKind, keys []sqlTerm) *windowStage {
	w := &windowStage{sqlWindows: kind.draw(q)}
	w.words = append([]string{"ss-window"}, strings.Fields(w.options)...)
	at, lateness := "0", time.Minute
	if kind.timed || q.clock != "" && q.oneIn(2) {
		at, w.words = q.clock, append(w.words, "--time", q.clock)
	}
	if kind.timed && q.oneIn(2) {
		lateness = tableDisorder + 10*time.Second
		w.words = append(w.words, "--lateness", lateness.String())
	}

	var given []string
	values, order := "", []string{"null"}
	for _, key := range keys {
		switch {
		case key.name == "":
			name := q.newName("key")
			given, values = append(given, name+"="+key.expr), values+", "+key.sql+" as "+name
			w.keys = append(w.keys, key.named(name))
		case slices.Contains(w.keys, key):
			continue
		default:
			given, w.keys = append(given, key.name), append(w.keys, key)
		}
		// Keys that are text are ordered by their bytes, even if they spell numbers.
		if key.isUntypedNumber() {
			key.sql = "cast(" + key.sql + " as text)"
		}
		order = append(order, key.sql)
	}
	if len(given) > 0 {
		w.words = append(w.words, "--key", "'"+strings.Join(given, ",")+"'")
	}
	w.records = q.create("select *%s, %s at, dense_rank() over (order by %s) g from %s", values, at, strings.Join(order, ", "), q.table)
	w.reached = fmt.Sprintf("(select coalesce(max(at) - %d, 0) from %s)", lateness, w.records)
	return w
}

func (q *question) someKeys(least int) (keys []sqlTerm) {
	for range max(least, oneOf(q, 0, 1, 1, 2, 3)) {
		keys = append(keys, q.key())
	}
	return keys
}

// key returns a field, often one that has few values, or an expression.
func (q *question) key() sqlTerm {
	if q.oneIn(3) {
		return q.termOfAny(q.columns, "idsbb", 1)
	}
	fields := termsWhere(q.columns, func(c sqlTerm) bool {
		return c.isExact() && c.kind != timeKind && !strings.HasPrefix(c.name, "window_")
	})
	few := termsWhere(fields, func(c sqlTerm) bool { return c.name == "k" || c.name == "c" || c.name == "label" })
	return oneOf(q, slices.Concat(fields, few, few, few, few)...)
}

func (w *windowStage) fill(sql string) string {
	return strings.NewReplacer("$R", w.records, "$T", w.reached).Replace(sql)
}

func (q *question) membersOf(w *windowStage) string { return q.create("%s", w.fill(w.members)) }

// addEmptySpans adds --empty, and a member with no record to each span that it adds.
func (q *question) addEmptySpans(w *windowStage, members string) {
	w.words = append(w.words, "--empty")
	wanted := fmt.Sprintf("select distinct g, ws + %d ws from %s", w.slide, members)
	if len(w.keys) == 0 {
		wanted = fmt.Sprintf("select 1 g, (select min(ws) from %s) + value * %d ws from generate_series(0, %d)", members, w.slide, time.Hour/w.slide)
	}
	fmt.Fprintf(&q.sql, `insert into %[1]s (g, ws, we, partial, closer) select g, ws, ws + %[2]d, ws + %[2]d > %[3]s, 0
		from (%[4]s except select g, ws from %[1]s) where ws <= (select max(ws) from %[1]s);`+"\n", members, w.size, w.reached, wanted)
}

// allRows is more rows than any window has.
const allRows = 1 << 30

// sortAndTop adds --sort by some of these columns, and perhaps --top. It returns their order in SQL, and how many rows stay.
func (q *question) sortAndTop(w *windowStage, columns []sqlTerm) (order string, top int) {
	// SQLite has null for a blank cell, which the tools sort as text.
	sortable := termsWhere(columns, func(c sqlTerm) bool { return c.isExact() && !c.isUntypedNumber() && c.expr == c.name })
	for range 1 + q.IntN(2) {
		name, direction := oneOf(q, sortable...).name, oneOf(q, "asc", "desc")
		w.words = append(w.words, "--sort", name+":"+direction)
		order += name + " " + direction + ", "
	}
	if q.oneIn(3) {
		return order, allRows
	}
	top = 1 + q.IntN(4)
	w.words = append(w.words, "--top", fmt.Sprint(top))
	return order, top
}

// maybeClosed may add --closed. It returns the condition for a window to come out.
func (q *question) maybeClosed(w *windowStage) string {
	if !w.closes || !q.oneIn(4) {
		return "true"
	}
	w.words = append(w.words, "--closed")
	return "not partial"
}

// ownColumns returns the fields that the windows give to their records or rows.
func (q *question) ownColumns(w *windowStage) (columns []sqlTerm) {
	if w.bounds != 0 {
		columns = []sqlTerm{newColumn("window_start", w.bounds), newColumn("window_end", w.bounds)}
	}
	q.onlyColumns = !w.closes || !q.oneIn(4)
	if !q.onlyColumns {
		columns = append(columns, newColumn("window_partial", truthKind))
	}
	return columns
}

func (q *question) endWindow(w *windowStage) { q.stages = append(q.stages, strings.Join(w.words, " ")) }

// aggregates adds an ss-window --agg.
func (q *question) aggregates(kind windowKind, by []sqlTerm) {
	w := q.startWindow(kind, by)
	members := q.membersOf(w)
	if w.slide > 0 && q.oneIn(3) {
		q.addEmptySpans(w, members)
	}
	if w.withoutRecords != "" && len(w.keys) == 0 {
		fmt.Fprintf(&q.sql, "insert into %s (g, closer, ws, we, partial) select 1, 0, %s where not exists (select * from %[1]s);\n", members, w.fill(w.withoutRecords))
	}
	g := grouping{arguments: []string{"seq", "at"}, windows: []string{"*"}, results: []string{"count(seq) as records"}}
	results, formulas := q.results(w, &g)

	table := q.create("select * from (select *, dense_rank() over (order by closer, we, g) w from %s where %s) left join (select %s from %s) using (seq)",
		members, q.maybeClosed(w), strings.Join(g.arguments, ", "), w.records)
	table = q.create("select w, g, ws, we, partial, %s from (select %s from %s) group by w", strings.Join(g.results, ", "), strings.Join(g.windows, ", "), table)
	keys := joinEach(w.keys, "", func(c sqlTerm) string { return ", " + c.name })
	table = q.create("select w, ws window_start, we window_end, partial window_partial%s, %s from %s left join (select g%[1]s from %[4]s group by g) using (g)",
		keys, formulas, table, w.records)

	results = slices.Concat(w.keys, results)
	if w.spans && q.oneIn(2) {
		order, top := q.sortAndTop(w, results)
		table = q.create("select *, row_number() over (partition by window_end order by %s w) place from %s", order, table)
		table = q.create("select *, row_number() over (order by window_end, place) seq from %s where place <= %d", table, top)
	} else {
		table = q.create("select *, w seq from %s", table)
	}
	q.columns, q.clock = slices.Concat(q.ownColumns(w), results), ""
	q.table = q.create("select seq, %s from %s", joinEach(q.columns, ", ", sqlTerm.fieldName), table)
	if w.spans && w.bounds == timeKind {
		q.clock = "window_start"
	}
	q.endWindow(w)
}

// results adds --agg, and returns its columns and the SQL that makes them from the results of g.
func (q *question) results(w *windowStage, g *grouping) (columns []sqlTerm, formulas string) {
	terms := []sqlTerm{{name: "count", expr: "count()", sql: "records", kind: intKind}}
	for range 1 + q.IntN(10) {
		terms = append(terms, q.aggregate(g))
	}
	aggregates := slices.Clone(terms)
	for range q.IntN(3) {
		terms = append(terms, q.termOfAny(aggregates, "idffsb", 1))
	}
	if q.oneIn(3) {
		// Only here is a division by zero null, as it is in SQL. In a record's expression it is a reject.
		above, below := q.termOfAny(aggregates, "idf", 0), q.term(aggregates, intKind, 0)
		terms = append(terms, sqlTerm{expr: above.expr + " / " + below.expr, sql: above.sql + " * 1.0 / " + below.sql, kind: floatKind})
	}

	var given, selected []string
	for _, term := range terms {
		taken := slices.ContainsFunc(slices.Concat(w.keys, columns), func(c sqlTerm) bool { return c.name == term.name })
		if term.name == "" || taken || q.oneIn(2) {
			term.name = q.newName("agg")
			term.expr = term.name + "=" + term.expr
		}
		given, selected = append(given, term.expr), append(selected, term.sql+" as "+term.name)
		columns = append(columns, term.named(term.name))
	}
	w.words = append(w.words, "--agg", "'"+strings.Join(given, oneOf(q, ", ", "' --agg '"))+"'")
	return columns, strings.Join(selected, ", ")
}

// heldRecords finishes an ss-window that keeps its records.
func (q *question) heldRecords(w *windowStage, sorted bool) {
	order, top := "", allRows
	if sorted {
		order, top = q.sortAndTop(w, append(slices.Clone(q.columns), newColumn("id", intKind)))
	}
	if w.mixed {
		order += "at, "
	}
	table := q.create("select *, dense_rank() over (order by closer, we, g) w from %s where %s", q.membersOf(w), q.maybeClosed(w))
	table = q.create("select *, row_number() over (partition by w order by %s seq) place from %s join %s using (seq)", order, table, w.records)
	q.table = q.create(`select row_number() over (order by w, place) seq, ws window_start, we window_end, partial window_partial, id
		from %s where place <= %d`, table, top)
	q.columns = append(q.ownColumns(w), q.columns[0])
	q.onlyColumns = false
	q.endWindow(w)
}

// firstRecords adds an ss-window --first.
func (q *question) firstRecords(kind windowKind) {
	w := q.startWindow(kind, q.someKeys(1))
	w.words = append(w.words, "--first")
	firsts := w.fill(w.firsts)
	if firsts == "" {
		firsts = fmt.Sprintf("select min(seq) from %s group by g, ws", q.membersOf(w))
	}
	q.table = q.create("select * from %s where seq in (%s)", q.table, firsts)
	q.endWindow(w)
}

// changes adds an ss-window --changes.
func (q *question) changes() {
	q.clock = ""
	w := q.startWindow(windowKinds[0], q.someKeys(0))
	fields := termsWhere(q.columns[2:], sqlTerm.isExact)
	watched := slices.Compact([]sqlTerm{oneOf(q, fields...), oneOf(q, fields...)}[:1+q.IntN(2)])
	w.words = append(w.words, "--changes", joinEach(watched, ",", sqlTerm.fieldName))
	differs := joinEach(watched, " or ", func(c sqlTerm) string { return fmt.Sprintf("%s is not lag(%[1]s) over own", c.name) })
	q.table = q.create(`select * from %s where seq in (select seq from (
		select seq, row_number() over own = 1 or %s passes from %s window own as (partition by g order by seq)) where passes)`, q.table, differs, w.records)
	q.clock = "t"
	q.endWindow(w)
}
