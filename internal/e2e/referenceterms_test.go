package e2e

import (
	"fmt"
	"slices"
	"strings"
)

// This file makes the random expressions and aggregates of TestReference, each with its SQL.

// A termKind says what a term's values are, and so how closely SQLite can compute them.
// The letters stand for the kinds in the tables below.
type termKind byte

const (
	intKind     termKind = 'i' // small enough that no arithmetic overflows
	hugeKind    termKind = 'h' // any int of 64 bits
	hugeSumKind termKind = 'H' // an int of any size, which is text to SQLite
	decimalKind termKind = 'd' // at most three places, and compared exactly
	floatKind   termKind = 'f' // compared with a tolerance, so never a key, an order or part of a condition
	textKind    termKind = 's'
	truthKind   termKind = 'b'
	timeKind    termKind = 't' // nanoseconds to SQLite
)

// An sqlTerm is a field or an expression, in both languages.
type sqlTerm struct {
	name      string // empty for an expression
	expr, sql string
	kind      termKind
	// untyped says that the tools may have the value as text of no declared type.
	untyped bool
}

func newColumn(name string, kind termKind) sqlTerm {
	return sqlTerm{name: name, expr: name, sql: name, kind: kind}
}

func (c sqlTerm) fieldName() string { return c.name }

// named returns the column that holds the term's values.
func (c sqlTerm) named(name string) sqlTerm {
	c.name, c.expr, c.sql = name, name, name
	return c
}

func (c sqlTerm) isUntypedNumber() bool { return c.untyped && c.kind != textKind && c.kind != timeKind }

func (c sqlTerm) isExact() bool { return c.kind != floatKind && c.kind != hugeSumKind }

// A termForm makes a term of one kind from arguments of others, which stand in it as $1, $2 and $3.
type termForm struct {
	kind      termKind
	arguments string
	expr, sql string
}

// SQL has three truth values where a condition has two, and SQLite knows the case of ASCII letters only.
var termForms = []termForm{
	{'i', "ii", "($1 + $2)", "($1 + $2)"},
	{'i', "ii", "($1 - $2)", "($1 - $2)"},
	{'i', "ii", "($1 * ($2 % 10))", "($1 * ($2 % 10))"},
	{'i', "ii", "($1 % (abs($2) + 1))", "($1 % (abs($2) + 1))"},
	{'i', "i", "($1 % 3)", "($1 % 3)"},
	{'i', "i", "($1 + 1K - 2m)", "($1 + 1024 - 120)"},
	{'i', "i", "abs($1)", "abs($1)"},
	{'i', "i", "int(string($1))", "$1"},
	{'i', "ii", "coalesce(int($1), int($2), 7)", "coalesce($1, $2, 7)"},
	{'i', "bii", "if($1, int($2), -$3)", "iif($1, $2, - $3)"},
	{'i', "d", "int(floor($1))", "cast(floor($1) as int)"},
	{'i', "d", "int(ceil($1))", "cast(ceil($1) as int)"},
	{'i', "d", "int(round($1))", "cast(round($1) as int)"},
	{'i', "s", "length($1)", "length($1)"},
	{'d', "i", "($1 / 8)", "($1 / 8.0)"},
	{'d', "i", "float($1)", "($1 + 0.0)"},
	{'d', "d", "abs($1)", "abs($1)"},
	{'d', "d", "round($1, 1)", "(round(round($1 * 1000) / 100) / 10)"},
	{'f', "ii", "($1 / ($2 + 0.5))", "($1 / ($2 + 0.5))"},
	{'f', "i", "sqrt(abs($1))", "sqrt(abs($1))"},
	{'f', "d", "log(abs($1) + 1)", "ln(abs($1) + 1)"},
	{'f', "di", "($1 * $2)", "($1 * $2)"},
	{'f', "fd", "(abs($1) + abs($2))", "(abs($1) + abs($2))"},
	{'f', "fi", "($1 / (abs($2) + 1))", "($1 / (abs($2) + 1))"},
	{'f', "tt", "($1 - $2)", "(($1 - $2) / 1e9)"},
	{'t', "ti", "($1 + $2 % 100)", "($1 + $2 % 100 * 1000000000)"},
	{'s', "i", "string(int($1))", "cast($1 as text)"},
	{'s', "s", "lower($1)", "replace(replace(lower($1), 'É', 'é'), 'Я', 'я')"},
	{'s', "s", "upper($1)", "replace(replace(upper($1), 'é', 'É'), 'я', 'Я')"},
	{'s', "s", "trim($1)", "trim($1)"},
	{'s', "ss", `concat($1, "-", $2)`, "($1 || '-' || $2)"},
	{'s', "s", "substr($1, 2, 2)", "substr($1, 2, 2)"},
	{'s', "s", `split_part($1, "/", 1)`, "substr($1, 1, instr($1 || '/', '/') - 1)"},
	{'s', "s", `extract($1, "/(.*)")`, "iif(instr($1, '/'), substr($1, instr($1, '/') + 1), null)"},
	{'s', "s", `replace($1, "[a日]", "_")`, "replace(replace($1, 'a', '_'), '日', '_')"},
	{'s', "s", `coalesce(string($1), "none")`, "coalesce($1, 'none')"},
	{'s', "bs", `if($1, string($2), "other")`, "iif($1, $2, 'other')"},
	{'s', "t", `strftime($1, "%F %H:%M")`, "strftime('%Y-%m-%d %H:%M', $1 / 1000000000, 'unixepoch')"},
	{'b', "i", "($1 > 1)", "($1 > 1 is true)"},
	{'b', "i", "($1 != 2)", "($1 is not 2)"},
	{'b', "i", "($1 in (0, 2, 5, 200))", "($1 in (0, 2, 5, 200) is true)"},
	{'b', "i", "(int($1) != null)", "($1 is not null)"},
	{'b', "d", "($1 <= 1.5)", "($1 <= 1.5 is true)"},
	{'b', "di", "(float($1) < $2)", "($1 < $2 is true)"},
	{'b', "h", "($1 > 9007199254740992)", "($1 > 9007199254740992 is true)"},
	{'b', "s", `($1 >= "ab")`, "($1 >= 'ab' is true)"},
	{'b', "s", `($1 in ("a", "é", "b", ""))`, "($1 in ('a', 'é', 'b', '') is true)"},
	{'b', "s", `($1 =~ "^a|b$")`, "(($1 glob 'a*' or $1 glob '*b') is true)"},
	{'b', "s", `contains($1, "a")`, "(instr($1, 'a') > 0)"},
	{'b', "s", `starts_with($1, "a")`, "($1 glob 'a*')"},
	{'b', "s", `ends_with($1, "b")`, "($1 glob '*b')"},
	{'b', "b", "(!$1)", "($1 is not true)"},
	// The right sides are like no other form, because a condition that contradicts itself is a usage error.
	{'b', "bi", "($1 && $2 % 5 != 1)", "($1 is true and $2 % 5 is not 1)"},
	{'b', "bi", "($1 || $2 % 5 == 1)", "($1 is true or $2 % 5 is 1)"},
}

func termsWhere(terms []sqlTerm, keep func(sqlTerm) bool) []sqlTerm {
	return slices.DeleteFunc(slices.Clone(terms), func(c sqlTerm) bool { return !keep(c) })
}

func termsOfKind(terms []sqlTerm, kind termKind) []sqlTerm {
	return termsWhere(terms, func(c sqlTerm) bool { return c.kind == kind })
}

// canMake reports whether term can make all these kinds. Most can be made from an int.
func canMake(leaves []sqlTerm, kinds string) bool {
	return !strings.ContainsFunc(kinds, func(kind rune) bool {
		return strings.ContainsRune("hHt", kind) && len(termsOfKind(leaves, termKind(kind))) == 0
	})
}

// term returns a random term of this kind, about depth forms deep. One of the leaves must be an int.
func (q *question) term(leaves []sqlTerm, kind termKind, depth int) sqlTerm {
	fitting := termsOfKind(leaves, kind)
	forms := slices.DeleteFunc(slices.Clone(termForms), func(f termForm) bool {
		return f.kind != kind || !canMake(leaves, f.arguments) || depth <= 0 && strings.Trim(f.arguments, "i") != ""
	})
	if len(forms) == 0 || depth <= 0 && len(fitting) > 0 {
		return oneOf(q, fitting...)
	}
	form := oneOf(q, forms...)
	made := sqlTerm{expr: form.expr, sql: form.sql, kind: kind}
	if kind == textKind && !strings.HasPrefix(form.expr, "string(") {
		// Most functions give text of no declared type, which SQLite would not order as the number that it may spell.
		made.expr = "string(" + made.expr + ")"
	}
	for i, kind := range []byte(form.arguments) {
		argument, place := q.term(leaves, termKind(kind), q.IntN(max(depth, 1))), fmt.Sprint("$", i+1)
		made.expr = strings.ReplaceAll(made.expr, place, argument.expr)
		made.sql = strings.ReplaceAll(made.sql, place, argument.sql)
	}
	return made
}

// termOfAny is like term, for a random one of the kinds that can be made. Some of them must be.
func (q *question) termOfAny(leaves []sqlTerm, kinds string, depth int) sqlTerm {
	for {
		kind := oneOf(q, []byte(kinds)...)
		if canMake(leaves, string(kind)) {
			return q.term(leaves, termKind(kind), depth)
		}
	}
}

// An aggregateForm is an aggregate of the argument $A. SQLite has few of its own, so most are built on $B,
// a window function over the same group, and on $N, the number of values that the group has.
type aggregateForm struct {
	function string
	// arguments are the kinds that it takes. With no kind, the result has that of the argument.
	arguments   string
	kind        termKind
	sql, window string
}

var aggregateForms = []aggregateForm{
	{"count", "idfhst", 'i', "count($A)", ""},
	{"count_if", "b", 'i', "count(nullif($A, 0))", ""},
	{"count_distinct", "idhsbt", 'i', "count(distinct $A)", ""},
	{"sum", "i", 'i', "sum($A)", ""},
	{"sum", "d", 'd', "sum(cast(round($A * 1000) as int)) / 1000.0", ""},
	{"sum", "f", 'f', "iif(count($A), cast(decimal_sum(quote($A + 0.0)) filter (where $A is not null) as real), null)", ""},
	{"sum", "hHi", 'H', "iif(count($A), decimal_sum($A), null)", ""},
	{"mean", "idh", 'f', "cast(decimal_sum($A) as real) / count($A)", ""},
	{"min", "idfhst", 0, "min($A)", ""},
	{"max", "idfhst", 0, "max($A)", ""},
	{"stddev", "id", 'f', "sqrt(sum(($A - $B) * ($A - $B)) / (count($A) - 1))", "avg($A) over (partition by w)"},
	{"first", "idfhsbt", 0, "max(iif($B = 1, $A, null))", "row_number() over (partition by w order by $A is null, at, seq)"},
	{"last", "idfhsbt", 0, "max(iif($B = 1, $A, null))", "row_number() over (partition by w order by $A is null, at desc, seq desc)"},
	percentileForm("median", 500),
	percentileForm("p0", 0),
	percentileForm("p25", 250),
	percentileForm("p95", 950),
	percentileForm("p99.9", 999),
	percentileForm("p100", 1000),
}

// percentileForm weighs each value by how near its rank is to the wanted one, which leaves at most two.
func percentileForm(function string, thousandths int) aggregateForm {
	return aggregateForm{
		function, "idf", 'f',
		fmt.Sprintf("sum($A * max(0, 1000 - abs(1000 * ($B - 1) - %d * ($N - 1))) / 1000.0)", thousandths),
		"row_number() over (partition by w order by $A nulls last)",
	}
}

// A grouping collects the columns of the three queries that work out some aggregates, one after the other.
type grouping struct{ arguments, windows, results []string }

// aggregate adds a random aggregate of the question's columns to g. Its name is the one that ss-window gives it, if that is plain.
func (q *question) aggregate(g *grouping) sqlTerm {
	form := oneOf(q, aggregateForms...)
	argument := q.termOfAny(q.columns, form.arguments, oneOf(q, 0, 0, 0, 1, 2))
	a, b, n, result := q.newName("argument"), q.newName("beside"), q.newName("number"), q.newName("result")
	fill := strings.NewReplacer("$A", a, "$B", b, "$N", n).Replace

	if argument.untyped {
		argument.sql = "nullif(" + argument.sql + ", '')"
	}
	g.arguments = append(g.arguments, argument.sql+" as "+a)
	if form.window != "" {
		g.windows = append(g.windows, fill(form.window+" as $B, count($A) over (partition by w) as $N"))
	}
	g.results = append(g.results, fill(form.sql)+" as "+result)

	made := sqlTerm{expr: form.function + "(" + argument.expr + ")", sql: result, kind: form.kind}
	if form.kind == 0 {
		// The least or greatest cell comes out as the number that it spells.
		made.kind, made.untyped = argument.kind, argument.untyped && (form.window != "" || !argument.isUntypedNumber())
	}
	if argument.expr == argument.name && !strings.Contains(form.function, ".") {
		made.name = form.function + "_" + argument.name
	}
	return made
}
