package syslog_test

import (
	"strings"
	"testing"
	"time"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/recordtest"
	"shellstreaming/internal/record/timeparse"
)

func TestSyslog(t *testing.T) {
	s := record.Spec{Syntax: record.SyntaxSyslog, Zone: "Europe/Berlin", Era: timeparse.Era{AsOf: time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC).Unix()}}
	const usual = `{"time":"2026-03-04T10:00:00+01:00","host":"web","app":"sshd","pid":"12","message":"hi: there"}`
	for _, line := range []string{
		"Mar  4 10:00:00 web sshd[12]: hi: there",
		"<34>Mar 04 10:00:00.000 web sshd[12]: hi: there",
		"Mar  4 2026 10:00:00 web sshd[12]: hi: there",
		"Mar  4 10:00:00 2026 web sshd[12]: hi: there",
		"2026-03-04T10:00:00.000000+01:00 web sshd[12]: hi: there",
		"2026-03-04T10:00:00+0100 web sshd[12]: hi: there",
		"2026-03-04 10:00:00 web sshd[12]: hi: there",
		"Wed 2026-03-04 10:00:00 CET web sshd[12]: hi: there",
		"2026-03-04 10:00:00 +0100 web sshd[12]: hi: there",
		"2026-03-04 10:00:00.000 +01:00 web sshd[12]: hi: there",
		"2026-03-04 10:00:00 CET web sshd[12]: hi: there",
		"2026-03-04 10:00:00 +0100 CET web sshd[12]: hi: there",
		"2026-03-04 10:00:00 AM web sshd[12]: hi: there",
		"Mar  4 10:00:00 GMT+1 web sshd[12]: hi: there",
		"Mar  4 10:00:00 CET: web sshd[12]: hi: there",
		"Wed Mar  4 10:00:00 2026 web sshd[12]: hi: there",
		"Wed Mar  4 10:00:00 CET 2026 web sshd[12]: hi: there",
		"Wed, 04 Mar 2026 10:00:00 +0100 web sshd[12]: hi: there",
		"Mar  4 10:00:00 web auth.info sshd[12]: hi: there",
		"Mar  4 10:00:00 web auth|security:info sshd[12]: hi: there",
		"Mar  4 10:00:00 web notice sshd[12]: hi: there",
		"Mar  4 10:00:00 <auth.info> web sshd[12]: hi: there",
		"Mar  4 10:00:00 web AUTH.INFO sshd[12]: hi: there",
		"Mar  4 10:00:00 web auth INFO sshd[12]: hi: there",
		"Mar  4 10:00:00 web 10.0.0.1 [info] sshd[12]: hi: there",
		"Mar  4 10:00:00 auth.info web sshd[12]: hi: there",
		"Mar  4 10:00:00 <4.6> web sshd[12]: hi: there",
		"1772614800.000000 web sshd[12]: hi: there",
		"-- Boot 1f --\n<34>1 2026-03-04T10:00:00+01:00 web sshd 12 - - hi: there",
		`74 <34>1 2026-03-04T10:00:00+01:00 web sshd 12 ID [a b="\"]"][c] ` + lex.BOM + "hi: there",
	} {
		recordtest.ExpectJSON(t, s, line, usual)
	}
	recordtest.Expect(t, s, recordtest.Only("host", "app", "pid", "message"),
		"<13>Mar  4 10:00:00 cron: x", `{"host":null,"app":"cron","pid":null,"message":"x"}`,
		"Mar  4 10:00:00 fe80:: postfix/smtpd[1]: x", `{"host":"fe80::","app":"postfix/smtpd","pid":"1","message":"x"}`,
		"Mar  4 10:00:00 web kernel: [  1.5] x", `{"host":"web","app":"kernel","pid":null,"message":"[  1.5] x"}`,
		"Mar  4 10:00:00 web last message repeated 2 times", `{"host":"web","app":null,"pid":null,"message":"last message repeated 2 times"}`,
		"<1>1 - - - - - -", `{"host":null,"app":null,"pid":null,"message":""}`,
		"<1>1 - - - - - [a", "! 1: not syslog: the header…",
		"   at Main.run", "! 1: not syslog: it does not start with a time…")
}

func TestSyslogSenders(t *testing.T) {
	for _, c := range [][2]string{ // what follows the time; host|app|pid|message
		{"mac Photo Viewer[412]: hi", "mac|Photo Viewer|412|hi"},
		{"mac Web Helper (Renderer)[412] <Notice>: hi", "mac|Web Helper (Renderer)|412|<Notice>: hi"},
		{"mac launchd[1] (org.example[7]): hi", "mac|launchd|1|(org.example[7]): hi"},
		{"mac app: see list[4]: hi", "mac|app||see list[4]: hi"},
		{"mac cannot read list[4] at all", "mac|||cannot read list[4] at all"},
		{"mac cannot read [4]: hi", "mac|||cannot read [4]: hi"},
		{"2020 daemon.info dnsmasq[12]: ready", "|dnsmasq|12|ready"},
		{"1970 [0000000005.250] kern.warn kernel: [ 5.2] up", "|kernel||[ 5.2] up"},
		{"2020 daemon.info link is up", "|||link is up"},
		{"mac Mail Helper[3]: hi", "mac|Mail Helper|3|hi"},
		{"ap U6,v4.3: hi", "ap|U6,v4.3||hi"},
		{"(none) user.notice : hi", "(none)|||hi"},
		{"box syslog.info syslogd started: v1", "box|||syslogd started: v1"},
		{"box error reading: disk", "box|||error reading: disk"},
		{"www.info app[web.1]: hi", "www.info|app|web.1|hi"},
		{"box CRON:(root) CMD", "box|CRON||(root) CMD"},
		{"CAT app: hi", "CAT|app||hi"},
		{"HOST Photo Viewer[412]: hi", "HOST|Photo Viewer|412|hi"},
		{"[2001:db8::1] (sd-pam)[9]: hi", "[2001:db8::1]|(sd-pam)|9|hi"},
		{"- /usr/bin/app:hi", "|/usr/bin/app||hi"},
		{`gate app:{"a":1}`, `gate|app||{"a":1}`},
		{`{"user": "kim"}`, `|||{"user": "kim"}`},
		{"date=1 a=b: c", "|||date=1 a=b: c"},
	} {
		checkSender(t, c[0], c[1])
	}
	for _, message := range []string{
		`{"user":"kim"}`, `{"user": "kim"}`, `{"ids":[1]}`, `["a"]: b`, `"a": b`, `<a href="b:c">`, "user=kim: hi", "at=10:30", "a[1]=2",
		"10:30 is late", "10.0.0.1:443 is up", "db:5432 is up", "fe80::1 is up", "aa:bb:cc:dd:ee:ff joined", `C:\temp is full`,
		"https://example.org/", "CEF:0|a|b", "1,2026/03/04 10:00:00,x", "[error] hi", "",
	} {
		checkSender(t, "gate "+message, "gate|||"+message)
	}
}

func checkSender(t *testing.T, sender, want string) {
	t.Helper()
	x, _ := recordtest.Format(t, record.Spec{Syntax: record.SyntaxSyslog}).Fields("time", "host", "app", "pid", "message")
	values, err := x.Read([]byte("Tue Jun 23 13:17:42 "+sender), nil)
	if err != nil {
		t.Fatalf("%s: %v", sender, err)
	}
	var parts []string
	for _, v := range values[1:] {
		parts = append(parts, string(v.Bytes()))
	}
	if got := strings.Join(parts, "|"); got != want {
		t.Errorf("%s\n got: %s\nwant: %s", sender, got, want)
	}
}

func TestSyslogWithNoStructuredData(t *testing.T) {
	recordtest.Expect(t, record.Spec{Syntax: record.SyntaxSyslog}, recordtest.Only("app", "pid", "message"),
		"<40>1 2026-03-04T10:00:00Z host app web.3 - State changed", `{"app":"app","pid":"web.3","message":"State changed"}`,
		"<40>1 2026-03-04T10:00:00Z host app - State changed", "! 1: not syslog…")
}

func FuzzSyslog(f *testing.F) {
	recordtest.FuzzSyntax(f, record.Spec{Syntax: record.SyntaxSyslog}, recordtest.Samples(f)["syslog"].Line,
		`9 <34>1 2026-03-04T10:00:00Z h a 1 - [a b="\"]"] m`, "Wed 2026-03-04 10:00:00 CET h a: m",
		"Tue Jun 23 13:17:42 +0200 2020 <4.6> h auth.info A b[1]: m")
}
