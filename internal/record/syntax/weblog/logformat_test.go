package weblog_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/encode"
	"shellstreaming/internal/record/recordtest"
	"shellstreaming/internal/record/syntax/weblog"
	"shellstreaming/internal/record/value"
)

func logFormat(text string) record.Spec {
	return record.Spec{Syntax: record.SyntaxCLF, LogFormat: text}
}

func TestLogFormatAsPasted(t *testing.T) {
	for _, format := range []string{
		`$remote_addr "$request_uri" $status`,
		`$remote_addr \"$request_uri\" ${status}`,
		`'$remote_addr "$request_uri" $status'`,
		`"$remote_addr \"$request_uri\" $status";`,
		`'$remote_addr ' '"$request_uri" ' '$status'`,
		`main '$remote_addr "$request_uri" $status';`,
		`escape=default $remote_addr "$request_uri" $status`,
		`log_format main escape=none '$remote_addr "$request_uri" $status'`,
		`log_format "main" $remote_addr ' "$request_uri" ' $status ;`,
		"  # ours\r\n  log_format  main  '$remote_addr '  # who's there\r\n\t'\"$request_uri\" '\r\n\t\"$status\";  # done\r\n",
		`%h "%U%q" %>s`,
		`%h \"%U%q\" %>s`,
		`"%h \"%U%q\" %>s"`,
		`"%h \"%U%q\" %>s" short`,
		`LogFormat "%a \"%U%q\" %s\n"`,
		`logformat '%h "%U%q" %!304,302>s' short`,
		"LogFormat \"%h \\\n\\\"%U%q\\\" %>s\" \\\n  short",
		`CustomLog "|/bin/rotatelogs log.%F 86400" "%h \"%U%q\" %>s" env=!quiet`,
	} {
		if got := recordtest.Convert(t, logFormat(format), encode.Options{}, `::1 "/a?b" 200`); got != `{"host":"::1","path":"/a?b","status":200}` {
			t.Errorf("%s\n got: %s", format, got)
		}
	}
	for format, line := range map[string]string{
		`"$remote_addr" "$status"`:                   `"::1" "200"`,
		`"$remote_addr","$status"`:                   `"::1","200"`,
		`"$remote_addr" $status`:                     `"::1" 200`,
		`$remote_addr;$status;`:                      `::1;200;`,
		`$remote_addr #$status 100%`:                 `::1 #200 100%`,
		`ip $remote_addr's\t$status`:                 "ip ::1's\t200",
		`log_format t '$remote_addr\t\\$status\'s';`: "::1\t\\200's",
		`"%h" "%>s"`:                                 `"::1" "200"`,
		`LogFormat "%h\t%>s %% $5" t`:                "::1\t200 % $5",
	} {
		if got := recordtest.Convert(t, logFormat(format), encode.Options{}, line); got != `{"host":"::1","status":200}` {
			t.Errorf("%s\n got: %s", format, got)
		}
	}
}

func TestLogFormatMistakes(t *testing.T) {
	for format, want := range map[string]string{
		`combined`:                                   "has no variable",
		`CustomLog log combined`:                     "has no variable",
		`log_format main ' -  [] ';`:                 "has no variable",
		`log_format main '$status`:                   "quotes do not match",
		`log_format main escape=xml '$status';`:      "escape=xml is unknown",
		`log_format a '$status'; log_format b '$a'`:  "give one log_format",
		`LogFormat %h %l %u common`:                  "single quotes",
		`%h %J`:                                      "%J is not a directive",
		`%h %{Referer`:                               "cannot read the directive",
		"$status\n$request":                          "holds a line end",
		strings.Repeat("$a ", weblog.MaxVariables+1): "limit of 1000",
	} {
		if _, err := record.New(logFormat(format)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %s", format, err, want)
		}
	}
}

func TestLogFormatNamesAndTypes(t *testing.T) {
	const at, iso = "04/Mar/2026:10:00:00 +0100", "2026-03-04T10:00:00+01:00"
	for _, c := range [][3]string{
		{`$host $remote_addr:$remote_port $request_time`, `example.org ::1:80 0.250`, `{"host_2":"example.org","host":"::1","remote_port":80,"request_time":0.25}`},
		{`$remote_addr $remote_port $status`, `unix:  200`, `{"host":"unix:","remote_port":null,"status":200}`},
		{`"%m %U%q %H" %>s`, `"GET /a b?c HTTP/1.1" 200`, `{"method":"GET","path":"/a b?c","protocol":"HTTP/1.1","status":200}`},
		{`$msec $time_iso8601 $time_local`, `1.5 ` + iso + ` ` + at, `{"msec":1.5,"time":"` + iso + `","time_local":"` + iso + `"}`},
		{`$msec $status $status`, `1772614800.250 009 -`, `{"time":"2026-03-04T09:00:00.25Z","status":9,"status_2":null}`},
		{`$request_method "$request"`, `GET "GET / HTTP/1.1"`, `{"request_method":"GET","method":"GET","path":"/","protocol":"HTTP/1.1"}`},
		{`$scheme://$host$request_uri $a$b`, `http://example.org/a/b xy`, `{"scheme":"http","host":"example.org","path":"/a/b","a_b":"xy"}`},
		{`$scheme://$host$request_uri $status`, `http://_- 400`, `{"scheme":"http","host":"_","path":null,"status":400}`},
		{`$upstream_status $upstream_response_time $content_length`, `200 0.010 7`, `{"upstream_status":200,"upstream_response_time":0.01,"content_length":7}`},
		{`$upstream_status $upstream_response_time $a`, `502, 502 : 200 0.1, - : 0.2 x y`, `{"upstream_status":"502, 502 : 200","upstream_response_time":"0.1, - : 0.2","a":"x y"}`},
		{`%v:%p %a %h %s %>s %O %b %D`, `a:80 ::1 pc 302 200 9 - 7`, `{"server_name":"a","server_port":80,"remote_addr":"::1","host":"pc","original_status":302,"status":200,"bytes_sent":9,"bytes":null,"request_time_us":7}`},
		{`%{X-Id}i %{ETag}o %{sid}C %{UNIQUE_ID}e`, `a b c d`, `{"http_x_id":"a","sent_http_etag":"b","cookie_sid":"c","unique_id":"d"}`},
		{`[%{%d/%b/%Y %T}t.%{msec_frac}t %{%z}t] %>s`, `[04/Mar/2026 10:00:00.250 +0100] 200`, `{"time":"2026-03-04T10:00:00.25+01:00","status":200}`},
		{`%{%F}t %{%T}t %{end:%F %T}t`, `2026-03-04 10:00:00 2026-03-04 10:00:01`, `{"time":"2026-03-04T10:00:00Z","end_time":"2026-03-04T10:00:01Z"}`},
		{`%{sec}t.%{usec_frac}t`, `1772614800.000250`, `{"time":"2026-03-04T09:00:00.00025Z"}`},
		{`%{msec}t %{%H:%M}t`, `1772614800250 10:00`, `{"time":"2026-03-04T09:00:00.25Z","time_text":"10:00"}`},
		{`%t %{sec}t`, `[` + at + `] 7`, `{"time":"` + iso + `","sec":7}`},
		{`log_format j escape=json '{"u":"$remote_user","a":"$a","n":$status}';`, `{"u":"","a":"\"\\x\t\u001B","n":200}`, `{"user":null,"a":"\"\\x\t\u001b","status":200}`},
		{`log_format n escape=none '"$a" $b $status';`, `"x"\x41"  200`, `{"a":"x\"\\x41","b":null,"status":200}`},
	} {
		if got := recordtest.Convert(t, logFormat(c[0]), encode.Options{}, c[1]+"\n"); got != c[2] {
			t.Errorf("%s\n got: %s\nwant: %s", c[0], got, c[2])
		}
	}
	s := logFormat(`$status $a`)
	s.Types = recordtest.Types(t, "a", "int", "status", "string")
	recordtest.ExpectJSON(t, s, `200 7`, `{"status":"200","a":7}`, `200 x`, `! 1: a: "x" is not an int…`)
}

func TestLogFormatLines(t *testing.T) {
	const rest = ` [04/Mar/2026:10:00:00 +0100] "GET / HTTP/1.1" 200 5 "-" `
	const misfit, unsure = "! 1: does not fit --log-format: …", "! 1: fits --log-format in more than one way…"
	for _, format := range []string{recordtest.NginxCombined, recordtest.ApacheCombined} {
		recordtest.Expect(t, logFormat(format), recordtest.Only("host", "user", "agent"),
			`10.0.0.1 - Ann [x] Lee`+rest+`"a \"b\" \x5C"`+" \r\n", `{"host":"10.0.0.1","user":"Ann [x] Lee","agent":"a \"b\" \\"}`,
			`10.0.0.1 - ""`+rest+`"cut sho`+"\n", `{"host":"10.0.0.1","user":"","agent":"cut sho"}`,
			`10.0.0.1 - -`+rest+`"a" "more"`+"\n", misfit,
			`10.0.0.1 - -`+rest+`"a" 0.003`+"\n", misfit,
			`10.0.0.1 - -`+strings.TrimSuffix(rest, ` "-" `)+"\n", misfit,
			`example.org - - -`+rest+`"a"`+"\n", misfit,
			`example.org 10.0.0.1 - bob`+rest+`"a"`+"\n", misfit)
	}
	recordtest.ExpectJSON(t, logFormat(`$status $request_time`),
		`200 fast`, `! 1: does not fit --log-format: "fast" is not $request_time and then the end of the line; give the format…`,
		`0.003 200`, `! 1: does not fit --log-format: "0.003 200" is not $status and then " "; give the format…`)
	recordtest.ExpectJSON(t, logFormat(`$http_user_agent|$http_a|$status`),
		`a b|c|200`, `{"agent":"a b","http_a":"c","status":200}`,
		`a|b|c|200`, "! 1: fits --log-format in more than one way, since the end of $http_user_agent is not marked…",
		strings.Repeat("|", 1<<20), unsure)
	recordtest.ExpectJSON(t, logFormat(`a=$http_a b=$http_b`), `a=1 b=2 b=3`, unsure)
	recordtest.Expect(t, logFormat(`$http_x_forwarded_for $remote_user $request $status $http_referer $http_user_agent`), recordtest.Only("http_x_forwarded_for", "path", "agent"),
		`10.0.0.1, ::1 - GET /a HTTP/1.1 200 http://r/ Mozilla/5.0 (X11; Linux)`, `{"http_x_forwarded_for":"10.0.0.1, ::1","path":"/a","agent":"Mozilla/5.0 (X11; Linux)"}`)
	recordtest.ExpectJSON(t, logFormat(`$remote_user $http_user_agent`), `- a b`, `{"user":null,"agent":"a b"}`, `Ann Lee curl`, unsure)
}

// Whatever clients send, a line is read as it was written, or not at all. With quotes around their text, it is always read.
func TestALastURLSwallowsNoFields(t *testing.T) {
	for _, last := range []string{"$request_uri", "$http_referer"} {
		recordtest.Expect(t, logFormat("$status "+last), recordtest.Only("status"), "200 /a", `{"status":200}`, "200 /a 0.123", "! 1: does not fit --log-format…")
	}
}

func TestLogFormatNeverShiftsFields(t *testing.T) {
	escape := strings.NewReplacer(`\`, `\x5C`, `"`, `\x22`)
	sent := rapid.StringOfN(rapid.RuneFrom([]rune(`a1 |,:"\[]=`)), 1, 6, -1)
	rapid.Check(t, func(t *rapid.T) {
		var format, line string
		var want []string
		quoted := rapid.Bool().Draw(t, "quoted")
		for i := range rapid.IntRange(1, 5).Draw(t, "fields") {
			name, value, mark := fmt.Sprint("$http_", i), sent.Draw(t, "value"), ""
			if rapid.Bool().Draw(t, "number") {
				name, value = "$pid", "11"
			} else if quoted {
				mark = `"`
			}
			before := rapid.SampledFrom([]string{" ", "|", ",", ", ", " a=", "] ["}).Draw(t, "before")
			format, line = format+before+mark+name+mark, line+before+mark+escape.Replace(value)+mark
			want = append(want, value)
		}
		f, err := record.New(logFormat("log_format f '" + format + ".';"))
		if err != nil {
			t.Fatal(err)
		}
		rec := []byte(line + ".\n")
		if err := f.NewChecker().Check(rec); err != nil {
			if quoted {
				t.Fatal(err)
			}
			return
		}
		for i, name := range f.Names() {
			x, _ := f.Fields(name)
			if got, err := x.Read(rec, nil); err != nil || got[0].String() != want[i] {
				t.Fatalf("%s of %q by %q: got %v, %v; want %q", name, line, format, got, err, want[i])
			}
		}
	})
}

func TestLogFormatWaysAgree(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	for range 10000 {
		format, line := "log_format f escape="+pick("default", "default", "json", "none")+" '", ""
		for range 1 + r.IntN(4) {
			text := pick("", " ", " ", `"`, `" "`, ` "`, `" `, ":", ", ", " - ", "-", "|", " [", " : ")
			format += text + pick("$a", "$remote_user", "$request", "$args", "$host", "$request_uri", "$remote_addr", "$pid", "$upstream_addr", "$time_local")
			line += text
			for range 1 + r.IntN(2) {
				line += pick("-", "1", "1", "/a", "", " ", ":", ", ", `""`, `\"`, `\`, " - ", "04/Mar/2026:10:00:00 +0100")
			}
		}
		end := pick("", `"`, "]")
		checkLogLine(t, format+end+"';", line+end)
	}
}

func FuzzLogFormat(f *testing.F) {
	line := strings.TrimSpace(recordtest.Samples(f)["clf"].Line)
	f.Add(recordtest.NginxCombined, line)
	f.Add(`LogFormat "`+recordtest.ApacheCombined+`" combined`, line)
	f.Add(`log_format a escape=none '$remote_user $upstream_addr|"$a" ' "$host$request_uri";`, `a b c, d|"e"" f/g`)
	f.Add(`escape=json {"a":"$a","t":$msec,$remote_addr:$pid}`, `{"a":"\u00e9\"","t":1.5,::1:80}`)
	f.Add(`%{%F %T}t.%{msec_frac}t %v%U%q %u "%r" %D`, `2026-03-04 10:00:00.250 a/b?c "" "-" 7`)
	f.Fuzz(checkLogLine)
}

// checkLogLine checks that the short way through a line agrees with the search, and a part of a line with the whole.
func checkLogLine(t *testing.T, format, line string) {
	compiled, err := record.New(logFormat(format))
	if err != nil || format == "" || len(line) > 300 {
		return
	}
	recordtest.StaysValid(t, compiled, line)
	layout, _ := weblog.Compile(format, true)
	if err := layout.CompareWays(compiled.Trim([]byte(line))); err != nil {
		t.Errorf("%q by %s: %v", line, format, err)
	}
	if compiled.NewChecker().Check([]byte(line)) != nil {
		return
	}
	all, _ := compiled.Fields(compiled.Names()...)
	want, err := all.Read([]byte(line), nil)
	if err != nil {
		t.Fatal(err)
	}
	for i, name := range compiled.Names() {
		x, _ := compiled.Fields(name)
		if got, err := x.Read([]byte(line), nil); err != nil || !value.Equal(got[0], want[i]) {
			t.Errorf("%q by %s: %s alone is %v, %v; want %v", line, format, name, got, err, want[i])
		}
	}
}
