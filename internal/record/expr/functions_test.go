package expr

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/expr/builtin"
	"shellstreaming/internal/record/expr/pattern"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
)

// functionValues holds what expressions give for sampleJSON. "text" is untyped.
var functionValues = map[string]string{
	`lower("ÄB")`: "string äb", `upper(word)`: "string N/A", `trim(" a b\t\n")`: "string a b", `upper(nil)`: "null ", `lower(null)`: "null ",
	`length("größe")`: "int 5", `length(blank)`: "int 0", `length(f)`: "int 3", `length(tags)`: "int 2", `length(req)`: "int 1",
	`concat(word, "-", n, yes)`: "string n/a-7true", `concat(word, nil)`: "null ",
	`contains(word, "/")`: "bool true", `contains(tags, "y")`: "bool true", `contains(tags, ",")`: "bool false", `contains(nil, "")`: "null ",
	`starts_with(id, 9007)`: "bool true", `ends_with(req.path, ".jpg")`: "bool false",
	`sha256("abc")`: "string ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",

	`substr("größe", 3, 2)`: "text öß", `substr("größe", -2)`: "text ße", `substr(word, 9, 1)`: "text ", `substr(word, 1, 1e30)`: "text n/a",
	`substr("hello", -7, 4)`: "text he", `substr("hello", 3, -2)`: "text he", `substr("hello", n - 7, 2)`: "text h",
	`substr(word, 0, 1)`: "bind: at character 14: in substr(s, from[, n]), positions count from 1", `substr(word, f)`: "reject: 1.5 is not a whole number",
	`split_part(req.path, "/", 2)`: "text a", `split_part(req.path, ".", -1)`: "text png", `split_part("a::b", "::", -2)`: "text a",
	`split_part(word, "/", 3)`: "text ", `split_part(word, "/", -3)`: "text ", `split_part(word, "/", 1e18)`: "text ", `split_part(word, "", 1)`: "bind: separator is empty",
	`url_decode("a%20b+c%2F%c3%a9%F0%9F%99%82")`: "string a b+c/é🙂", `url_decode("100% %zz %E9%41 %2525 %4")`: "string 100% %zz %E9A %25 %4",

	`extract(req.path, "\.(\w+)$")`: "text png", `extract(t, "\d+")`: "text 2025", `extract(word, "\d")`: "null ", `extract(word, "(x)?a")`: "null ",
	`extract("é=1", "(.)=")`: "text é", `extract(req.path, tags.0)`: "null ", `extract(word, "(")`: "bind: at character 15: in extract(s, regex), error parsing",
	`extract(word, q)`: "reject: error parsing", `extract("a10", "\d+") > extract("a9", "\d+")`: "bool true",
	`replace(t, "\d", "#")`: "text ####-##-##T##:##:##Z", `replace(word, "(\w)", "$1x")`: "text nx/ax", `replace(word, "x*", "-")`: "text -n-/-a-",
	`replace(word, "(?P<l>n)(x)?", "${1}0$l$2$0$$1$HOME$")`: "text n0nn$1$HOME$/a", `replace(word, "^.", "")`: "text /a", `replace(s, "x", "y")`: "text 007",
	`replace(word, concat(n, "|/"), s)`: "text n007a", `replace(word, "a", "$1")`: "bind: has no group 1", `replace(word, "(a)", "\1")`: "bind: written as $1",

	`abs(-n)`: "int 7", `abs("-1.5")`: "float 1.5", `abs(-9223372036854775808)`: "float 9223372036854775808", `abs(blank)`: "null ",
	`abs(word)`: `reject: abs(word): "n/a" is not a number`, `abs("x")`: "bind: is not a number", `abs(n > 1)`: "bind: int(n > 1) is 1 or 0", `abs(now())`: "bind: is a time",
	`round(2.5)`: "int 3", `round(-2.5)`: "int -3", `round(2.675, 2)`: "float 2.68", `round(1.005, 2)`: "float 1.01", `round(-9.995, 2)`: "float -10",
	`round(-0.001, 2)`: "int 0", `round(1250, -2)`: "int 1300", `round(id, -1)`: "int 9007199254740990", `round(f, 99)`: "float 1.5", `round(f, -99)`: "int 0",
	`round(huge, -1)`: "float 18446744073709551620", `round(1.7e308, -308)`: "bind: too large", `round(n, 2)`: "int 7",
	`floor(-f)`: "int -2", `ceil(f)`: "int 2", `floor(id)`: "int 9007199254740993", `ceil(1e300)`: "float 1e+300",
	`log(1)`: "float 0", `round(log(10), 3)`: "float 2.303", `sqrt(n + 2)`: "float 3", `log(n - 7)`: "reject: 0 has no logarithm", `sqrt(-n)`: "reject: has no square root",

	`int("3.7")`: "int 3", `int(-f)`: "int -1", `int(s)`: "int 7", `int(yes)`: "int 1", `int(no)`: "int 0", `int(huge)`: "float 18446744073709551615",
	`int(time(t))`: "int 1747476000", `int(n * 1e30)`: "reject: too large for an int", `int(word)`: "reject: is not a number", `int(blank)`: "null ",
	`float(s)`: "float 7", `float(time(t) + 500ms)`: "float 1747476000.5", `string(n)`: "string 7", `string(tags)`: `string ["x","y"]`,
	`time(t)`: "time 2025-05-17T10:00:00Z", `time(1747476000)`: "time 2025-05-17T10:00:00Z", `time(20250517, "%Y%m%d")`: "time 2025-05-17T00:00:00Z",
	`time(blank)`: "null ", `time(word)`: `reject: with time(x, "STRFTIME")`, `time("03/04/2025")`: `bind: time(x, "%d/%m/%Y") or time(x, "%m/%d/%Y")`,
	`time(t, "YYYY")`: "bind: has no conversion", `time(202505)`: "bind: may be a date or an epoch time",
	`strftime(t, "%F %-H.%3N")`: "text 2025-05-17 10.000", `strftime("2025-05-17T23:30:00-05:00", "%d %H %z")`: "text 17 23 -0500",
	`strftime("%H", t)`: "bind: the time comes first", `strftime(t, "%Z")`: "bind: use %z", `strftime(t, "yyyy")`: "bind: has no directive", `now() - now() < 1m`: "bool true",

	`if(n > 5, "big", word * 2)`: "string big", `if(nil, 1, 2)`: "int 2", `if(n == 1 || 2, 1, 2)`: "bind: is no condition",
	`word || "none"`:                      `bind: write coalesce(word, "none")`,
	`coalesce(nil, missing, n, word * 2)`: "int 7", `coalesce(nil, missing)`: "null ", `coalesce(blank, 1)`: "string ", `coalesce(substr(word, 9), 1)`: "int 1",
	`cidr("10.1.2.3", "10.0.0.0/8")`: "bool true", `cidr("11.0.0.0", "10.9.9.9/8")`: "bool false", `cidr("::ffff:10.0.0.1", "10.0.0.1")`: "bool true",
	`cidr("[fe80::1%eth0]:80", "fe80::/10")`: "bool true", `cidr("10.0.0.1:80", "::ffff:10.0.0.0/104")`: "bool true", `cidr("::1", "0.0.0.0/0")`: "bool false",
	`cidr(blank, "::/0")`: "null ", `cidr(word, "::/0")`: "reject: is not an IP address", `cidr(word, "10.0.0/8")`: "bind: is not a network",

	`n + lowr(word)`: "parse: at character 5: there is no function lowr; did you mean lower?", `LOWER(word)`: "parse: did you mean lower?",
	`len(word)`: "parse: write length(s)", `regexp_extract(word, "a")`: "parse: write extract(s, regex)", `frobnicate(n)`: "parse: there are: abs ceil",
	`lower()`: "parse: lower cannot take 0 arguments; write lower(s)", `substr(word)`: "parse: cannot take 1 argument;", `now(1)`: "parse: write now()",
	`lower(word`: "parse: it ends where", `lower(word,)`: "parse: stands where", `sum(n)`: "parse: ss-window --agg", `max(n, 1)`: "parse: if(a > b, a, b)",
}

func TestFunctions(t *testing.T) {
	checkValues(t, record.JSONL(), sampleJSON, functionValues)
	checkValues(t, record.JSONL(), sampleJSON, map[string]string{strings.Repeat("abs(", 9999) + "n": "parse: more than 200 deep"})
	table := format(t, record.Spec{Syntax: record.SyntaxCSV, Sep: ",", Columns: []string{"a", "empty"}, Zone: "Asia/Kolkata"})
	checkValues(t, table, " A\xff ,\n", map[string]string{
		`lower(trim(a))`: "text a\xff", `length(a)`: "int 4", `coalesce(empty, 0)`: "int 0", `lower("a")`: "bind: with no quotes",
		`strftime(now(), "%z")`: "text +0530", `time("2025-05-17 10:00")`: "time 2025-05-17T10:00:00+05:30",
		`1 + length(empyt)`: `bind: at character 12: no field "empyt"; this stream has: a empty; did you mean "empty"?`,
	})
}

func TestEveryFunctionIsTestedAndDescribed(t *testing.T) {
	page, err := os.ReadFile("../../../man/ss-expressions.7")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range builtin.Names() {
		if !strings.Contains(fmt.Sprint(functionValues), " "+name+"(") && !strings.Contains(fmt.Sprint(functionValues), "["+name+"(") {
			t.Errorf("%s is not in functionValues", name)
		}
		if !strings.Contains(string(page), "Fn "+name+" ") && !strings.Contains(string(page), "Fn "+name+"\n") {
			t.Errorf("%s is not in ss-expressions(7)", name)
		}
	}
}

func TestTextCannotGrowWithoutBound(t *testing.T) {
	rec := `{"a":"` + strings.Repeat("x", pattern.MaxMatches+1) + `"}`
	checkValues(t, record.JSONL(), rec, map[string]string{
		`replace(substr(a, 1, 99), "x", a)`:          "reject: longer than the limit",
		`concat(a` + strings.Repeat(", a", 99) + `)`: "reject: longer than the limit",
		`replace(a, "x", "")`:                        "reject: more matches than the limit",
	})
}

func compileOnLog(t testing.TB, text string) (*Program, []value.Value) {
	t.Helper()
	e, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	reader, _ := rows.NewReader(format(t, record.Spec{Syntax: record.SyntaxCLF}))
	p, err := Compile(reader, e)
	if err != nil {
		t.Fatal(err)
	}
	columns, err := reader.One([]byte(sampleLog), nil)
	if err != nil {
		t.Fatal(err)
	}
	return p, columns
}

func TestKindAndMeaningAreKnownAtTheStart(t *testing.T) {
	meanings := []string{record.MeansString: "typed", record.MeansUntyped: "untyped", record.MeansTime: "time"}
	for text, want := range map[string]string{
		`status`: "int typed", `status + 1`: "float typed", `time + 1m`: "time time", `time - now()`: "float typed", `$1 + 1`: "null time",
		`lower($1)`: "string untyped", `lower(status)`: "string typed", `sha256($1)`: "string typed", `status in (1)`: "bool typed",
		`if(bytes, time, null)`: "time time", `coalesce(bytes, 0)`: "float typed", `coalesce(bytes, substr(path, 2))`: "null untyped",
	} {
		p, _ := compileOnLog(t, text)
		if got := p.Kind().String() + " " + meanings[p.Meaning()]; got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestFunctionsAllocateNothing(t *testing.T) {
	for _, text := range []string{
		`concat(lower(method), trim(path), status, sha256(host), url_decode(concat(path, "%20")))`, `substr(split_part(host, ".", -1), -1)`,
		`extract(line, "\[(\d+)/")`, `replace(line, "(\d+)\.", "$1-")`, `round(-status / 7, 2) + int(sqrt(status)) + length(status)`,
		`strftime(time + 1, "%F %3N")`, `time(string(time)) < now()`, `cidr(host, "10.0.0.0/8") && method in ("GET", "PUT")`,
	} {
		p, columns := compileOnLog(t, text)
		if n := testing.AllocsPerRun(10, func() { _, _ = p.Value(columns) }); n > 0 {
			t.Errorf("%s allocates %v times", text, n)
		}
	}
}
