package expr

import (
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/rows"
)

const (
	sampleJSON = `{"id":9007199254740993,"n":7,"f":1.5,"s":"007","word":"n/a","blank":"","yes":true,"no":"false","nil":null,` +
		`"req":{"path":"/a/b.png"},"tags":["x","y"],"first name":"Ann","user-agent":"curl","größe":3,"t":"2025-05-17T10:00:00Z",` +
		`"huge":18446744073709551615,"q":"a\"b\\c\n"}` + "\n"
	sampleLog = `10.0.0.1 - - [17/May/2025:10:05:03 +0200] "GET /x HTTP/1.1" 404 -` + "\n"
)

// outcome returns "true" or "false", or the step that failed and why.
func outcome(format *record.Format, rec, text string) string {
	e, err := Parse(text)
	if err != nil {
		return "parse: " + err.Error()
	}
	reader, _ := rows.NewReader(format)
	p, err := CompileCondition(reader, e)
	if err != nil {
		return "bind: " + err.Error()
	}
	holds := false
	err = withRow(reader, rec, func(row rows.Row) (err error) {
		holds, err = p.Holds(row.Fields())
		return err
	})
	if err != nil {
		return "reject: " + err.Error()
	}
	return fmt.Sprint(holds)
}

// withRow reads one record, and returns the reason if it is a reject.
func withRow(reader *rows.Reader, rec string, use func(rows.Row) error) error {
	var b frame.Batch
	b.Records.Append([]byte(rec))
	return reader.Each(&b, func(r rows.Reject) error { return r.Reason }, use)
}

// valueOf returns the kind and the text of a value, or the step that failed and why.
func valueOf(format *record.Format, rec, text string) (got string) {
	e, err := Parse(text)
	if err != nil {
		return "parse: " + err.Error()
	}
	reader, _ := rows.NewReader(format)
	p, err := Compile(reader, e)
	if err != nil {
		return "bind: " + err.Error()
	}
	err = withRow(reader, rec, func(row rows.Row) error {
		v, err := p.Value(row.Fields())
		got = fmt.Sprintf("%v %s", v.Kind(), v)
		if v.IsUntyped() {
			got = "text " + v.String()
		}
		return err
	})
	if err != nil {
		return "reject: " + err.Error()
	}
	return got
}

func checkValues(t *testing.T, format *record.Format, rec string, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		got := valueOf(format, rec, text)
		step, part, failed := strings.Cut(want, ": ")
		if got != want && (!failed || !strings.HasPrefix(got, step) || !strings.Contains(got, part)) {
			t.Errorf("%.200s\n got %.300s\nwant %s", text, got, want)
		}
	}
}

func TestTypedValues(t *testing.T) {
	checkValues(t, record.JSONL(), sampleJSON, map[string]string{
		`n * 2`: "int 14", `n / 2`: "float 3.5", `word`: "string n/a", `n > 1`: "bool true", `nil + 1`: "null ",
		`t + 60`: "time 2025-05-17T10:01:00Z", `"a"`: "string a", `tags`: `json ["x","y"]`,
		`5m`: "int 300", `-1h30m`: "int -5400", `1d`: "int 86400", `500ms`: "float 0.5", `1.1s`: "float 1.1",
		`5M`: "int 5242880", `10k`: "int 10240", `1.5KiB`: "int 1536", `2GB`: "int 2147483648", `1w`: "parse: not a number, a duration or a size",
	})
}

func check(t *testing.T, format *record.Format, rec string, cases map[string][]string) {
	t.Helper()
	for want, texts := range cases {
		step, part, _ := strings.Cut(want, ": ")
		for _, text := range texts {
			if got := outcome(format, rec, text); !strings.HasPrefix(got, step) || !strings.Contains(got, part) {
				t.Errorf("%.80s\n got %.200s\nwant %s", text, got, want)
			}
		}
	}
}

var jsonCases = map[string][]string{
	"true": {
		`id == 9007199254740993`, `id > 9007199254740992`, `id - 1 == 9007199254740992`, `id % 10 == 3`, `id == "9007199254740993"`,
		`huge == 18446744073709551615`, `huge > 18446744073709551614`, `-9223372036854775808 < -9223372036854775807`,
		`9223372036854775807 + 1 > 9223372036854775807`,
		`s == 7`, `s == "007"`, `s == n`, `s + 1 == 8`, `s < "1"`, `f == 1.50`, `f * 2 == 3`, `n / 2 == 3.5`, `-n % 4 == -3`, `f % 1 == .5`,
		`1 + 2 * 3 == 7`, `(1 + 2) * 3 == 9`, `10 - 3 - 2 == 5`, `n-1 == 6`, `n - -1 == 8`, `- -1 == 1`, `2e3 == 2000`, `n-f > 5`,
		`true || false && false`, `!false && true`, `!n == 8`, `!word =~ "x"`, `yes == !no`,
		`missing == null`, `nil == null`, `missing != 5`, `missing !~ ""`, `missing + 1 == null`, `blank != 0`, `blank + 1 == null`, `blank == ""`,
		`req.path =~ "\.png$"`, `req.path =~ '^/a/\w'`, `req.path =~ "b\\.p"`, `word =~ "(?i)N/A"`, `n =~ "7"`, `tags =~ "y"`, `tags.1 == "y"`,
		"`first name` == 'Ann'", "`user-agent` == 'curl'", `größe == 3`, `q == "a\"b\\c\n"`, `word == "n\u002fa"`,
		`yes`, `yes == true`, `no == false`, `word`, `n`, `tags`, `tags != 1`, `word != true`,
		`n in (1, 7)`, `s in (7)`, `n in ("7", "8")`, `word in ("a", "n/a")`, `n + 1 in (f, 2 * 4)`, `nil in (1, null)`, `!n in (1)`, `!(nil in (1))`,
		`in == null`, `count == null && if == null`, `in in (null)`, `n in (7, word)`, `now() > t`, `now() > "2025-01-01"`, `contains(word, "/")`,
		`word !~ "^\d+$" || word > 5`, `t + 60 > "2025-05-17T10:00:59Z"`, `t - "2025-05-17T09:00:00Z" == 3600`, `t - 0.5 < t`,
		strings.Repeat("(", MaxDepth) + "true" + strings.Repeat(")", MaxDepth), strings.Repeat("n==1||", 10000) + "n==7",
	},
	"false": {
		`id == 9007199254740992`, `s == "7"`, `missing < 5`, `missing >= 5`, `missing =~ ""`, `missing`, `blank`, `no`, `n - 7`,
		`n in (1, 2)`, `s in ("7")`, `nil in ("a")`, `blank in (0)`, `contains(nil, "a")`,
		`blank > -1`, `blank == null`, `word =~ "^a"`, `word =~ "^/$"`, `false && word > 5`,
	},
	`reject: "n/a" is not a number`:        {`word > 5`, `word == 5`, `word in (5)`, `word * 2 > 1`, `word + 1 > 1`, `!(5 <= word)`},
	"reject: division by zero":             {`n / 0 > 1`, `n % (n - 7) == 1`},
	"reject: have no order":                {`tags > 1`, `yes < 2`},
	"reject: too large":                    {`huge % 2 == 1`, `1e308 * 10 > 1`, `t + 1e300 > t`},
	"reject: a time takes only":            {`t + t > 1`, `1 - t > 1`},
	"bind: write `user-agent`":             {`user-agent == "curl"`, `user-agent =~ "c"`, `user-agent in ("curl")`, `lower(user-agent) == "c"`},
	"bind: a string is no condition":       {`"n > 5"`},
	"parse: character 3: = is no operator": {`n = 7`},
	"parse: write &&":                      {`n > 1 and n < 9`, `n > 1 & n < 9`, `n > 1 AND n < 9`},
	"parse: do not chain":                  {`1 < n < 9`, `n in (1) == true`},
	"parse: write !(x in (a, b))":          {`n not in (1)`, `n NOT IN (1)`},
	"parse: list in parentheses":           {`n in 1`, `n in [1, 2]`, `word in tags`},
	"parse: is empty":                      {`n in ()`},
	"parse: write !=":                      {`n <> 1`, `n is not null`, `n IS NOT NULL`},
	"parse: write x >= a && x <= b":        {`n between 1 and 2`},
	"parse: write if(condition, a, b)":     {`n > 1 ? 2 : 3`, `case when n > 1 then 2 end`},
	"parse: write concat(a, b)":            {`word . word`, `word " " word`},
	"parse: write in":                      {`n IN (1)`},
	"parse: it ends where":                 {``, `n >`, `(n > 1`, `!`},
	"parse: stands where":                  {`n > 1)`, `n 5`, `word =~ word`, `* 2`},
	"parse: text needs quotes":             {`req.path == /a`},
	"parse: never closed":                  {`word == "n/a`, "`first name"},
	"parse: missing closing ]":             {`word =~ "["`},
	"parse: a date needs quotes":           {`t > 2025-05-17`},
	"parse: is not a number":               {`n == 5xx`, `n == 10.0.0.1`, `n > 1e999`},
	"parse: write req.path":                {`.req.path == "x"`},
	"parse: tags.0":                        {`tags[0] == "x"`},
	"parse: more than 200 deep":            {strings.Repeat("(", 201) + "1", strings.Repeat("!", 9999) + "1", strings.Repeat("-", 9999) + "1"},
	"parse: the limit is 65536":            {strings.Repeat("1+", 40000) + "1"},
}

func TestOnJSON(t *testing.T) { check(t, record.JSONL(), sampleJSON, jsonCases) }

func TestOnLog(t *testing.T) {
	format, err := record.New(record.Spec{Syntax: record.SyntaxCLF, Zone: "Europe/Berlin"})
	if err != nil {
		t.Fatal(err)
	}
	check(t, format, sampleLog, map[string][]string{
		"true": {
			`method == "GET" && status == "404"`, `bytes == null`, `time == "2025-05-17T08:05:03Z"`, `time == "2025-05-17 10:05:03"`,
			`time > "2025-05-17"`, `time == 1747469103`, `time =~ "^2025-05-17T10"`, `$1 == host`, `line =~ "404 -$"`,
		},
		"false":                                {`bytes < 10`, `time < "2025-05-17 10:00"`},
		`bind: has: host ident user`:           {`when > 1`, `method == GET`},
		`bind: is not a number`:                {`status == "4xx"`},
		`bind: text needs quotes, as in "GET"`: {`method == GET`, `method in (GET, "PUT")`, `contains(lower(method), GET)`, `status > 1 && !(GET != method)`},
		`bind: no field "methd"`:               {`methd == GET`, `methd == "GET"`},
		`bind: character 17: no field "n"`:     {`substr(path, 1, n) == "a"`},
		`bind: write a date as in`:             {`time > 202603`},
		`bind: yesterday`:                      {`time > "yesterday"`},
	})
}

func TestIntegersAreExact(t *testing.T) {
	edges := rapid.OneOf(rapid.Int64(), rapid.SampledFrom([]int64{math.MinInt64, -1, 0, 1, math.MaxInt64}))
	rapid.Check(t, func(t *rapid.T) {
		a, b := edges.Draw(t, "a"), edges.Draw(t, "b")
		op := rapid.SampledFrom([]byte("+-*")).Draw(t, "op")
		want := new(big.Int)
		map[byte]func(a, b *big.Int) *big.Int{'+': want.Add, '-': want.Sub, '*': want.Mul}[op](big.NewInt(a), big.NewInt(b))
		if got, exact := calculateInts(op, a, b); exact != want.IsInt64() || exact && got != want.Int64() {
			t.Fatalf("got %d, exact %v; want %v", got, exact, want)
		}
	})
}

// FuzzParse checks that nothing panics, and that an expression and its denial never agree.
func FuzzParse(f *testing.F) {
	for _, texts := range jsonCases {
		for _, text := range texts {
			if len(text) < 100 {
				f.Add(text, sampleJSON)
			}
		}
	}
	for _, text := range slices.Concat(slices.Collect(maps.Keys(functionValues)), []string{"a=p95(n) / count(), max(t) - min(t)"}) {
		f.Add(text, sampleJSON)
	}
	f.Fuzz(func(t *testing.T, text, rec string) {
		valueOf(record.JSONL(), rec, text)
		checkLists(t, text)
		if strings.Contains(text, "now") {
			return
		}
		got := outcome(record.JSONL(), rec, text)
		if e, err := Parse(text); err == nil && (e.String() == "0" || e.String() == "1") {
			return // these are conditions only where they stand alone
		}
		if want := map[string]string{"true": "false", "false": "true"}[got]; want != "" && len(text) < MaxDepth-2 {
			if denied := outcome(record.JSONL(), rec, "!("+text+")"); denied != want {
				t.Fatalf("%s is %s, and its denial is %s", text, got, denied)
			}
		}
	})
}
