package expr

import (
	"testing"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/value"
)

func format(t testing.TB, s record.Spec) *record.Format {
	f, err := record.New(s)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestMistakesAreRefusedWithTheirCure(t *testing.T) {
	check(t, format(t, record.Spec{Syntax: record.SyntaxCLF}), sampleLog, map[string][]string{
		`bind: as in status == 404 || status == 500`:      {`status == 404 || 500`, `500 || status == 404`, `bytes > 1 && (status == 404 || 500)`, `status == 404 && 500`},
		`bind: as in status != 404 && status != 500`:      {`status != 404 && 500`, `status != 404 || 500`},
		`bind: as in method == "GET" || method == "POST"`: {`method == "GET" || "POST"`},
		`bind: as in path =~ "a" || path =~ "b"`:          {`path =~ "a" || "b"`},
		`bind: is no condition`:                           {`500`, `null`, `!404`, `status == (404 || 500)`, `status == 0 || 1`, `status == 1 || -1`, `status == 1 || 2 * 3`, `user == "a" || null`, `now()`, `lower(null)`, `status in (404 || 500)`, `if(1, status, 0)`},
		`bind: write referer != null`:                     {`referer != "-"`, `"-" != referer`, `referer !~ "^-$"`, `referer > null`, `referer != "-" && path in ("a")`},
		`bind: write bytes == null`:                       {`bytes == "-"`, `bytes in (0, "-")`, `status > 1 && !(bytes == '-')`},
		`bind: write status != 404 && status != 500`:      {`status != 404 || status != 500`, `status != 404 || bytes > 1 || status != 500`},
		`bind: write status >= 400 && status < 500`:       {`status >= 400 || status < 500`},
		`bind: write status < 200 || 299 < status`:        {`status < 200 && 299 < status`},
		`bind: write method == "GET" || method == "POST"`: {`method == "GET" && method == "POST"`},
		`bind: holds for no value`:                        {`time > "2025-06-01" && time < "2025-05-01"`, `length(path) > 9 && length(path) < 3`},
		`bind: with no quotes`:                            {`"method" == "GET"`, `bytes > 1 && "path" =~ "x"`, `"status" >= 500`, `"nothing" == "x"`, `contains("a", "b")`, `bytes > 1 && lower("path") == "x"`, `"method" in ("GET")`},
		`bind: with itself`:                               {`method == method`, `lower(user) == lower(user)`},
		`bind: is true or false, and`:                     {`status == true`, `contains(path, "x") == 1`, `(status > 1) == 404`, `(status > 1) != "yes"`},
		`bind: as in status in (1, 2, 500)`:               {`status in (1, 2) || 500`},
		`bind: write now() - 5m`:                          {`time > 5m`, `-5m < time`},
		`bind: write it in that case too`:                 {`lower(method) == "GET"`, `upper(method) in ("GET", "put")`},
		"true": {
			`time > time("2025-01-01")`, `time < now() - 1h`, `contains("GET PUT", method)`, `lower(method) == "get"`, `if(bytes, false, true)`,
			`1`, `true || status == 1`, `referer == null`, `$2 == "-"`, `line =~ "-"`, `"all" == "all" || user == "all"`, `(status > 1) == "true"`,
			`status == 404 || status == 500`, `status >= 400 && status < 500`, `status < 200 || status > 299`, `status != 1 && status != 2`,
			`status == 404 && status == "404.0"`, `status > 1 && status > 2`, `status % 2 || status / 2`, `status == 1 && bytes == 1 || status == 404`,
		},
		"false": {`0`, `status >= 404 && status < 404`},
	})
	check(t, format(t, record.Spec{Syntax: record.SyntaxSyslog}), "<1>1 2025-05-17T10:00:00Z box app - - - -\n", map[string][]string{
		`bind: write pid != null`: {`pid != "-"`},
		"true":                    {`pid == null`, `message == "-"`},
	})
	check(t, record.JSONL(), sampleJSON, map[string][]string{
		`bind: holds for any value`: {`word != "a" || word != "b"`},
		`bind: with no quotes`:      {`"word" == "n/a"`},
		"true":                      {`word != "-"`, `n == "7" && n == "07"`, `s < "9" && s < "10"`},
	})
}

func TestUntypedNumbersAreOrderedAsNumbers(t *testing.T) {
	table := record.Spec{
		Syntax: record.SyntaxCSV, Sep: ",", Columns: []string{"nine", "hundred", "padded", "word", "blank", "day", "code"},
		Types: map[string]record.Type{"code": {Kind: value.String}},
	}
	check(t, format(t, table), "9,100,009,1a,,2024-05-01,10\n", map[string][]string{
		"true": {
			`nine < hundred`, `$2 >= $1`, `nine <= padded`, `nine >= padded`, `nine != padded`, `nine < word`, `word > hundred`,
			`hundred > "30"`, `"30" < hundred`, `day < "2025"`, `nine > ""`, `nine < "a"`, `code < nine`, `code < "9"`, `blank < word`,
		},
		"false": {`nine == padded`, `nine == "9.0"`, `nine < blank`, `nine > blank`, `padded < nine`},
	})
	check(t, format(t, record.Spec{Syntax: record.SyntaxLogfmt}), "a=9 b=100\n", map[string][]string{"true": {`a < b`}})
	check(t, record.JSONL(), `{"a":"9","b":"100"}`, map[string][]string{"true": {`a > b`, `a > "100"`}})
}
