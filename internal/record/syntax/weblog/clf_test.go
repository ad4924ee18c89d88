package weblog_test

import (
	"strings"
	"testing"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/encode"
	"shellstreaming/internal/record/recordtest"
)

func TestCLF(t *testing.T) {
	const at = " [04/Mar/2026:10:00:00 +0100] "
	clf := record.Spec{Syntax: record.SyntaxCLF}
	recordtest.ExpectJSON(t, clf,
		`::1 id ann`+at+`"GET /a?b=c HTTP/1.1" 200 512 "http://x/" "curl/8 (a; b)"`,
		`{"host":"::1","ident":"id","user":"ann","time":"2026-03-04T10:00:00+01:00","method":"GET","path":"/a?b=c","protocol":"HTTP/1.1","status":200,"bytes":512,"referer":"http://x/","agent":"curl/8 (a; b)"}`,
		`h - -`+at+`"-" 408 -`,
		`{"host":"h","ident":null,"user":null,"time":"2026-03-04T10:00:00+01:00","method":null,"path":null,"protocol":null,"status":408,"bytes":null,"referer":null,"agent":null}`,
		`h - -`+at+`"GET /cut`, `! 1: not clf: no "REQUEST"…`,
		`h - -`+at+`"GET / HTTP/1.1" 200`, `! 1: not clf: no "REQUEST"…`,
		`h - -`+at+`"GET / HTTP/1.1" 2x0 1`, `! 1: not clf: no "REQUEST"…`,
		`h - - [31/Feb/2026:10:00:00 +0100] "GET /" 200 1`, `! 1: time: "31/Feb/2026:10:00:00 +0100" names a day that does not exist`,
		`Mar 4 web nginx: h - -`+at+`"GET /" 200 1`, "! 1: not clf: it does not start…",
		"hello", "! 1: not clf: it does not start…")
	recordtest.Expect(t, clf, recordtest.Only("host", "user"),
		`10.0.0.1, 10.0.0.2 - -`+at+`"GET /" 200 1`, `{"host":"10.0.0.1, 10.0.0.2","user":null}`,
		`example.org:443 10.0.0.1 - ann`+at+`"GET /" 200 1`, `{"host":"10.0.0.1","user":"ann"}`,
		`h - Ann [x] Lee`+at+`"GET /" 200 1`, `{"host":"h","user":"Ann [x] Lee"}`)
	recordtest.Expect(t, clf, recordtest.Only("method", "path", "protocol"),
		`h - -`+at+`"GET /a b\" 404 \\ HTTP/1.0" 200 1`, `{"method":"GET","path":"/a b\" 404 \\","protocol":"HTTP/1.0"}`,
		`h - -`+at+`"GET /"x" HTTP/2.0" 200 1`, `{"method":"GET","path":"/\"x\"","protocol":"HTTP/2.0"}`,
		`h - -`+at+`"GET /caf\xC3\xA9\x22" 200 1`, `{"method":"GET","path":"/café\"","protocol":null}`,
		`h - -`+at+`"\x16\x03\xfe a" 400 0`, `{"method":null,"path":"\\x16\\x03\\xfe a","protocol":null}`)
	recordtest.Expect(t, clf, recordtest.Only("referer", "agent"),
		`h - -`+at+`"GET /" 200 1 "-" "a \"b\"" "10.0.0.9" 0.012`, `{"referer":null,"agent":"a \"b\""}`,
		`h - -`+at+`"GET /" 200 1 "r" "Mozilla/5.0 (cut`, `{"referer":"r","agent":"Mozilla/5.0 (cut"}`,
		`h - -`+at+`"GET /" 200 1 3301`, `{"referer":null,"agent":null}`)
}

func TestCLFDecodesUsers(t *testing.T) {
	const rest = ` [04/Mar/2026:10:00:00 +0100] "GET /" 200 1`
	recordtest.Expect(t, record.Spec{Syntax: record.SyntaxCLF}, recordtest.Only("host", "user"),
		`h - CORP\\bob`+rest, `{"host":"h","user":"CORP\\bob"}`,
		`h - CORP\x5Cbob`+rest, `{"host":"h","user":"CORP\\bob"}`,
		`h - J\xc3\xb6rg \"J\"`+rest, `{"host":"h","user":"Jörg \"J\""}`,
		`h - ""`+rest, `{"host":"h","user":""}`,
		`h - a [b`+rest, `{"host":"h","user":"a [b"}`,
		`127.0.1.1:80 ::1 - Ann Lee`+rest, `{"host":"::1","user":"Ann Lee"}`,
		`example.org:80 pc.example.net - -`+rest, `{"host":"pc.example.net","user":null}`,
		`example.org 10.0.0.1, 10.0.0.2 - -`+rest, `{"host":"10.0.0.1, 10.0.0.2","user":null}`)
	recordtest.Expect(t, record.Spec{Syntax: record.SyntaxCLF, Nulls: []string{"0"}}, recordtest.Only("bytes"),
		`10.0.0.1 - - [04/Mar/2026:10:00:00 +0100] "GET /" 200 0`+"\n", `{"bytes":null}`)
}

func TestCLFRejectsOtherLayouts(t *testing.T) {
	const at, get = " [04/Mar/2026:10:00:00 +0100] ", `"GET / HTTP/1.1" `
	for _, line := range []string{
		`shop.example.org - - -` + at + get + `200 1`,
		`shop.example.org - - bob` + at + get + `200 1`,
		`shop.example.org 10.0.0.1 -` + at + get + `200 1`,
		`10.0.0.1 shop.example.org - -` + at + get + `200 1`,
		`10.0.0.1 10.0.0.2 - -` + at + get + `200 1`,
		`10.0.0.1 - 10.0.0.2 - -` + at + get + `200 1`,
		`10.0.0.1 - -` + at + `"shop.example.org" ` + get + `200 1`,
		`10.0.0.1 - -` + at + get + `"shop.example.org" 200 1`,
		`10.0.0.1 - -` + at + get + `80 200 1`,
		`10.0.0.1 - -` + at + get + `0.003 200 1`,
		`10.0.0.1 - -` + at + get + `200 0.003 1`,
		`10.0.0.1 - -` + at + get + `200 1 0.003 "-" "curl/8"`,
		`10.0.0.1 - -` + at + get + `200 1 - "http://r/" "curl/8"`,
		`10.0.0.1 - -` + at + get + `200 1 "0.003" "http://r/" "bot"`,
		`10.0.0.1 - -` + at + get + `200 1 "shop.example.org" "-" "-"`,
		`10.0.0.1 - -` + at + get + `200 1 "-" "-" "curl/8"`,
		`10.0.0.1 - -` + at + get + `200 1 "-" 0.003 "curl/8"`,
		`10.0.0.1 - -` + at + get + `200 1 "http://r/" 0.003 "curl/8"`,
		`10.0.0.1 - -` + at + get + `200 1 "curl/8" "-"`,
		`10.0.0.1 - -` + at + get + `200 1 "curl/8"`,
	} {
		got := recordtest.Convert(t, record.Spec{Syntax: record.SyntaxCLF}, encode.Options{}, line+"\n")
		if !strings.HasPrefix(got, "! 1: not clf: ") || !strings.HasSuffix(got, "--log-format") {
			t.Errorf("%s\n got: %s", line, got)
		}
	}
	recordtest.Expect(t, record.Spec{Syntax: record.SyntaxCLF}, recordtest.Only("referer", "agent"),
		`h - -`+at+get+`200 1 "-" "-" "10.0.0.9"`, `{"referer":null,"agent":null}`,
		`h - -`+at+get+`200 1 "example.org" "curl/8" "-"`, `{"referer":"example.org","agent":"curl/8"}`,
		`h - -`+at+get+`200 1 "-" "http://bot.example/" "-"`, `{"referer":null,"agent":"http://bot.example/"}`,
		`h - -`+at+get+`200 1 "-" "-" 7 "web@docker"`, `{"referer":null,"agent":null}`)
}

func FuzzCLF(f *testing.F) {
	recordtest.FuzzSyntax(f, record.Spec{Syntax: record.SyntaxCLF}, recordtest.Samples(f)["clf"].Line, `v:80 a, b - u [0] "G /\x22\" H/1" - - "\xc3\xa9" "cut`)
}
